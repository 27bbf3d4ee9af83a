"""Runs stay loadable and resumable after a pause, a kill, a full disk or file corruption."""

import errno
import itertools
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from rnn_tui.engine import UserError, list_runs, load, open_run, resume, train
from rnn_tui.engine.atomic_write import TEMPORARY_FILE_GLOB
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.checkpoint_manager import CheckpointManager
from rnn_tui.engine.training.schedules import LRSchedule
from rnn_tui.engine.training.trainer import Trainer
from tests.benchmarks.kills import kill_and_check
from tests.engine.training.mock_clock import install_mock_clock
from tests.helpers import (
    REPOSITORY_ROOT,
    generate_names,
    generate_prose,
    load_weight_bytes,
    resume_in_process,
    run_cli,
    train_in_process,
    wait_until,
    write_file,
)

SMALL_MODEL = {"hidden": 32, "dropout": 0.1, "device": "cpu"}

# Saves after every interval up to step 20, and kills its own process at step 40.
KILLED_WORKER_SCRIPT = """
import os, signal, sys
from rnn_tui.engine.runs.checkpoint_manager import CheckpointManager
from tests.helpers import train_in_process

def should_save_or_kill(self, seconds):
    self.wait_for_saves()
    step = self._state_writer.state.step
    if step >= 40:
        os.kill(os.getpid(), signal.SIGKILL)
    return step < 20

CheckpointManager.should_save = should_save_or_kill
train_in_process(sys.argv[1], name="killed", steps=100, hidden=32, dropout=0.1)
"""


def request_pauses(monkeypatch, steps):
    """Request a pause at the first host sync from each of `steps` on."""
    train_interval = Trainer._train_interval
    remaining_steps = list(steps)

    def train_interval_and_request_pause(self):
        result = train_interval(self)
        if remaining_steps and self.counters.step >= remaining_steps[0]:
            remaining_steps.pop(0)
            Path(paths.PAUSE_REQUEST_FILE).touch()  # the working directory is the run's
        return result

    monkeypatch.setattr(Trainer, "_train_interval", train_interval_and_request_pause)


def assert_steps_strictly_increase(history):
    for points in (history.train, history.held_out):
        steps = [point.step for point in points]
        assert steps == sorted(set(steps))


def list_validation_losses(run):
    return [(point.step, point.loss) for point in run.history.held_out]


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (generate_prose(), {}),
        (generate_prose(), {"cell": "gru", "optimizer": "muon", "window": 8}),
        ("\n".join(generate_names()), {"optimizer": "rmsprop"}),
        ("\n".join(generate_names()), {"cell": "rnn", "optimizer": "sgd"}),
    ],
    ids=["text-lstm-adam", "text-gru-muon", "lines-lstm-rmsprop", "lines-rnn-sgd"],
)
def test_resume_after_pause_is_bitwise_identical(tmp_path, monkeypatch, content, settings):
    file = write_file(tmp_path, content)
    reference_run = train_in_process(file, steps=60, **SMALL_MODEL, **settings)
    request_pauses(monkeypatch, (3, 20))
    run = train_in_process(file, steps=60, **SMALL_MODEL, **settings)
    file.unlink()  # a resume reads only the run's own copy of the corpus
    assert run.state.status == "paused"
    assert resume_in_process(run.name).state.status == "paused"
    assert resume_in_process(run.name).state.status == "finished"
    for file_name in (paths.LATEST_CHECKPOINT, paths.BEST_CHECKPOINT):
        assert load_weight_bytes(run, file_name) == load_weight_bytes(reference_run, file_name)
    assert_steps_strictly_increase(run.history)


def test_resume_after_sigkill_is_bitwise_identical(corpus_file):
    command = [sys.executable, "-c", KILLED_WORKER_SCRIPT, corpus_file]
    assert subprocess.run(command, cwd=REPOSITORY_ROOT, timeout=120).returncode == -signal.SIGKILL
    run = open_run("killed")
    assert run.state.status == "interrupted"
    assert 0 < load("killed@latest").trained_steps < 40
    assert resume_in_process("killed").state.status == "finished"
    reference_run = train_in_process(corpus_file, steps=100, **SMALL_MODEL)
    assert load_weight_bytes(run) == load_weight_bytes(reference_run)
    assert_steps_strictly_increase(run.history)
    assert list_validation_losses(run) == list_validation_losses(reference_run)


def test_run_resumes_after_sigkill_at_random_times(corpus_file):
    run = train(corpus_file, time="1h", **SMALL_MODEL)
    rng = random.Random(0)
    for mid_save in (False, True, False):
        kill_and_check(run, rng, mid_save=mid_save)
        assert_steps_strictly_increase(run.history)
        resume(run.name)


def test_interval_between_saves_is_bounded(corpus_file, monkeypatch):
    install_mock_clock(monkeypatch, step_seconds=0.5)
    monkeypatch.setattr(LRSchedule, "get_steps_until_sync", lambda *_: 1)
    save = CheckpointManager.save
    save_seconds = [0]

    def record_and_save(self, seconds, *arguments, **options):
        save_seconds.append(seconds)
        save(self, seconds, *arguments, **options)
        self.wait_for_saves()

    monkeypatch.setattr(CheckpointManager, "save", record_and_save)
    # A pending snapshot would postpone a save by a time that depends on the disk.
    monkeypatch.setattr(CheckpointManager, "should_save_snapshot", lambda *_: False)
    train_in_process(corpus_file, steps=240, batch=2, window=4, **SMALL_MODEL)
    assert save_seconds[-1] >= 120
    for previous, current in itertools.pairwise(save_seconds):
        assert current - previous <= min(max(2, previous), 20) + 0.6


def test_sigterm_saves_a_checkpoint_and_pauses(corpus_file):
    run = train(corpus_file, time="1h", **SMALL_MODEL)
    step_before_signal = wait_until(lambda: run.state.step)
    os.kill(run.state.pid, signal.SIGTERM)
    state = run.wait()
    assert state.status == "paused"
    assert load(f"{run.name}@latest").trained_steps == state.step >= step_before_signal


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="requires Linux")
def test_failed_checkpoint_write_keeps_the_previous_weights(finished_runs):
    expected_scores = load("prose").score("the cat")
    run = resume("prose", time="1h")
    resource.prlimit(run.state.pid, resource.RLIMIT_FSIZE, (70_000, 70_000))
    state = run.wait()
    assert state.status == "failed"
    assert os.strerror(errno.EFBIG) in state.error
    assert load("prose").score("the cat") == expected_scores
    assert not list(run.directory.glob(TEMPORARY_FILE_GLOB))
    assert resume_in_process("prose", time=0.2).state.status == "finished"


def test_unwritable_data_directory_is_reported(corpus_file, monkeypatch):
    monkeypatch.setenv("RNN_TUI_HOME", str(corpus_file / "data"))  # its parent is a regular file
    with pytest.raises(UserError, match=r"Cannot write in .*RNN_TUI_HOME"):
        train(corpus_file)


def test_insufficient_disk_space_error_gives_the_maximum_corpus_size(corpus_file, monkeypatch):
    usage = shutil.disk_usage(corpus_file)._replace(free=50_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(UserError, match="would fit"):
        train(corpus_file)
    assert not list(paths.get_runs_directory().iterdir())


@pytest.mark.parametrize("seed", range(12))
def test_corrupt_run_is_listed_and_deletable_and_raises_only_user_errors(finished_runs, seed):
    rng = random.Random(seed)
    run = open_run("list")
    files = rng.sample(sorted(run.directory.iterdir()), 5)
    if seed % 2:
        files.append(run.directory / paths.STATE_FILE)
    for file in files:
        content = file.read_bytes()
        truncated_content = content[: len(content) // 2]
        file.write_bytes(
            rng.choice([b"", b"[]", b'{"version": 1, "step": "x"}', truncated_content])
        )
    assert len(list_runs()) == 5
    for read_property in (
        lambda: run.history,
        lambda: run.command,
        lambda: run.recipe,
        lambda: load("list").copies,
    ):
        with suppress(UserError):
            read_property()
    run.delete()
    assert {state.status for state in list_runs()} == {"finished"}


def test_run_of_format_1_loads_and_resumes(data_directory):
    fixture_directory = REPOSITORY_ROOT / "tests/fixtures/format-1"
    shutil.copytree(fixture_directory / "run", data_directory / "runs/stored")
    expected = json.loads((fixture_directory / "expected.json").read_text())
    run = open_run("stored")
    for model in ("stored", fixture_directory / "exported.safetensors"):
        assert load(model).score(expected["text"]) == pytest.approx(expected["scores"], abs=1e-4)
    assert (run.state.status, run.state.step) == ("paused", expected["step"])
    assert run.history.held_out
    assert [load(f"stored@{step}").trained_steps for step in run.snapshots] == expected["snapshots"]
    assert run_cli("logs", "stored").stdout
    state = resume_in_process("stored").state
    assert (state.status, state.step) == ("finished", run.settings.steps)
