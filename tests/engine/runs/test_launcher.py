"""Creating and resuming runs, with the worker process mocked wherever it is not under test."""

import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from rnn_tui.engine import UserError, list_runs, race, resume
from rnn_tui.engine.data.corpus import IDS_FILE, TokenizedCorpus
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.launcher import WorkerJob, acquire_run, create_run
from rnn_tui.engine.settings import RunSettings
from tests.helpers import generate_prose, resume_in_process, run_worker_in_process

THREAD_COUNT = 4


def create_jobs_concurrently(create_job):
    """Call `create_job` on each thread, and return the jobs of the calls that succeed."""
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        futures = [pool.submit(create_job) for _ in range(THREAD_COUNT)]
    assert all(isinstance(future.exception(), UserError | None) for future in futures)
    jobs = [future.result() for future in futures if not future.exception()]
    for job in jobs:
        job.lease.release()
    return jobs


def test_concurrently_created_runs_never_share_a_name(corpus_file):
    jobs = create_jobs_concurrently(lambda: create_run(corpus_file, RunSettings(name="same")))
    assert len(jobs) == 1
    jobs = create_jobs_concurrently(lambda: create_run(corpus_file, RunSettings()))
    assert len({job.run.name for job in jobs}) == THREAD_COUNT


def test_only_one_concurrent_resume_succeeds(finished_runs):
    assert len(create_jobs_concurrently(lambda: acquire_run("prose", time="1s"))) == 1


def test_resuming_a_finished_run_requires_time(finished_runs):
    with pytest.raises(UserError, match="--time"):
        resume("prose")
    assert resume_in_process("prose", time=0.3, device="cpu").state.step > 200


def test_interrupt_while_reading_the_corpus_leaves_no_files(corpus_file):
    def raise_interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        create_run(corpus_file, RunSettings(), raise_interrupt)
    assert not list(paths.get_runs_directory().iterdir())


@pytest.mark.parametrize(
    "start_runs",
    [
        lambda corpus, progress: create_run(corpus, RunSettings(), progress).spawn(),
        lambda corpus, progress: race(corpus, progress=progress),
    ],
    ids=["create_run", "race"],
)
def test_exception_from_the_final_progress_call_leaves_no_run(corpus_file, mock_spawn, start_runs):
    def cancel_when_staged(fraction):
        if list(paths.get_runs_directory().glob(f"{paths.STAGING_PREFIX}*/{paths.STATE_FILE}")):
            assert (fraction, list_runs()) == (1, [])
            raise UserError("Canceled.")

    with pytest.raises(UserError, match="Canceled"):
        start_runs(corpus_file, cancel_when_staged)
    assert not list(paths.get_runs_directory().iterdir())


def test_race_reads_standard_input_once(monkeypatch):
    monkeypatch.setattr(WorkerJob, "spawn", run_worker_in_process)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(generate_prose(5000).encode())))
    rnn_run, lstm_run = race("-", steps=2, hidden=8, device="cpu")
    assert (rnn_run.name, lstm_run.name) == ("stdin-rnn-1", "stdin-lstm-1")
    for run, cell in ((rnn_run, "rnn"), (lstm_run, "lstm")):
        assert (run.state.status, run.state.step, run.recipe.model.cell) == ("finished", 2, cell)
        assert TokenizedCorpus.load(run.directory).token_count == 5000
    assert (rnn_run.directory / IDS_FILE).samefile(lstm_run.directory / IDS_FILE)


def test_race_uses_name_as_a_prefix(corpus_file, mock_spawn):
    assert [run.name for run in race(corpus_file, name="pair")] == ["pair-rnn", "pair-lstm"]


def test_race_rejects_an_empty_name(corpus_file, mock_spawn):
    with pytest.raises(UserError, match="cannot name a run"):
        race(corpus_file, name="")


def test_race_creates_neither_run_after_a_name_conflict_during_reading(corpus_file, mock_spawn):
    def create_conflicting_run(_):
        if not list_runs():
            create_run(corpus_file, RunSettings(name="pair-lstm")).spawn()

    with pytest.raises(UserError, match="already a run called pair-lstm"):
        race(corpus_file, name="pair", progress=create_conflicting_run)
    assert [entry.name for entry in paths.get_runs_directory().iterdir()] == ["pair-lstm"]


@pytest.mark.parametrize(
    ("key", "value"), [("cell", "gru"), ("ngrams", 3), ("from_model", "prose")]
)
def test_race_rejects_settings_that_it_cannot_apply(corpus_file, mock_spawn, key, value):
    with pytest.raises(UserError, match=key):
        race(corpus_file, **{key: value})


def test_format_1_settings_that_are_now_invalid_are_migrated(corpus_file, mock_spawn):
    run = create_run(corpus_file, RunSettings(steps=2, hidden=8, device="cpu")).spawn()
    request_file = run.directory / paths.REQUEST_FILE
    request = json.loads(request_file.read_text()) | {"version": 1}
    request["settings"] = {"steps": 2, "hidden": 8, "device": "cpu", "ngrams": 1, "seed": True}
    request_file.write_text(json.dumps(request))
    assert run.command.endswith("--seed 1 --hidden 8 --ngrams 0 --device cpu")
    assert resume_in_process(run.name).state.status == "finished"
