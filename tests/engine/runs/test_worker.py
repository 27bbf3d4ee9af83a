"""The worker's state writes, signal handling and side effects, in this process."""

import json
import signal
import threading

import pytest
import torch

from rnn_tui.engine import load
from rnn_tui.engine.runs import metrics_logger, paths, state
from rnn_tui.engine.runs.launcher import create_run
from rnn_tui.engine.runs.locking import is_locked
from rnn_tui.engine.runs.worker_process import run_worker
from rnn_tui.engine.settings import RunSettings
from rnn_tui.engine.training.step_runner import StepRunner
from tests.engine.training.mock_clock import install_mock_clock
from tests.helpers import resume_in_process, run_worker_in_process, train_in_process

TINY_MODEL = {"hidden": 16, "dropout": 0.1, "device": "cpu"}


@pytest.fixture(autouse=True)
def mock_clock(monkeypatch):
    return install_mock_clock(monkeypatch)


def call_before_each_interval(monkeypatch, callback):
    run_interval = StepRunner.run_interval

    def call_and_run_interval(self, schedule):
        callback()
        return run_interval(self, schedule)

    monkeypatch.setattr(StepRunner, "run_interval", call_and_run_interval)


def test_device_lock_reserves_no_run_name(corpus_file):
    names = ["lock", "device-lock", "other"]
    for name in names:
        run = train_in_process(corpus_file, name=name, steps=1, **TINY_MODEL)
        assert run.state.status == "finished"
    assert {entry.name for entry in paths.get_runs_directory().iterdir()} == set(names)


def test_format_1_run_with_ngrams_1_resumes(format_1_run):
    request_file = format_1_run.directory / paths.REQUEST_FILE
    request = json.loads(request_file.read_text())
    request["settings"]["ngrams"] = 1
    request_file.write_text(json.dumps(request))
    assert resume_in_process(format_1_run.name).state.status == "finished"


def test_failed_preview_does_not_fail_the_run(corpus_file, monkeypatch):
    def raise_error(*_, **__):
        raise ValueError("simulated preview error")

    monkeypatch.setattr(metrics_logger, "generate_preview", raise_error)
    run = train_in_process(corpus_file, steps=2, **TINY_MODEL)
    assert (run.state.status, load(run.name).trained_steps) == ("finished", 2)
    assert "simulated preview error" in run.read_log()


def test_state_writes_are_durable_and_progress_writes_are_asynchronous(corpus_file, monkeypatch):
    write_json = state.write_json
    writes = []

    def record_and_write(path, run_state, *, durable=True):
        writes.append((run_state.step, durable, threading.current_thread()))
        write_json(path, run_state, durable=durable)

    monkeypatch.setattr(state, "write_json", record_and_write)
    train_in_process(corpus_file, steps=12, **TINY_MODEL)
    assert all(durable for _, durable, _ in writes)
    progress_threads = {thread for step, _, thread in writes if 0 < step < 12}
    assert progress_threads
    assert threading.main_thread() not in progress_threads


def test_worker_writes_nothing_after_losing_its_lease(corpus_file, monkeypatch):
    job = create_run(corpus_file, RunSettings.parse(steps=4, **TINY_MODEL))
    directory = job.run.directory
    expected_contents = {}

    def read_files():
        return {file.name: file.read_bytes() for file in directory.iterdir() if file.is_file()}

    def create_later_lease():
        (directory / paths.LEASE_TEMPLATE.format(job.lease.attempt + 1)).symlink_to("remote-host")
        expected_contents.update(read_files())

    call_before_each_interval(monkeypatch, create_later_lease)
    run_worker_in_process(job)
    assert read_files() == expected_contents
    assert not is_locked(directory)


@pytest.mark.parametrize(
    ("signal_number", "handler", "expected_status", "expected_signal"),
    [
        (signal.SIGHUP, signal.SIG_IGN, "finished", None),
        (signal.SIGHUP, signal.SIG_DFL, "paused", signal.SIGHUP),
        (signal.SIGTERM, signal.SIG_DFL, "paused", signal.SIGTERM),
    ],
)
def test_signal_pauses_unless_it_is_an_ignored_sighup(
    corpus_file, monkeypatch, signal_number, handler, expected_status, expected_signal
):
    call_before_each_interval(monkeypatch, lambda: signal.raise_signal(signal_number))
    job = create_run(corpus_file, RunSettings.parse(steps=4, **TINY_MODEL))
    previous_handler = signal.signal(signal_number, handler)
    try:
        result = run_worker(job.run.directory, job.lease, job.device, job.additional_seconds)
        assert signal.getsignal(signal_number) == handler
    finally:
        signal.signal(signal_number, previous_handler)
    assert (job.run.state.status, result.signal_number) == (expected_status, expected_signal)


def test_training_restores_global_torch_state(corpus_file):
    previous_thread_count = torch.get_num_threads()
    torch.set_num_threads(2)
    expected_rng_state = torch.get_rng_state()
    try:
        train_in_process(corpus_file, steps=2, **TINY_MODEL)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(previous_thread_count)
    assert torch.equal(torch.get_rng_state(), expected_rng_state)
    assert torch.tensor(1e-38) / 100 > 0  # denormals are not flushed to zero


def test_step_metrics_are_recorded_with_each_loss(corpus_file, tmp_path):
    run = train_in_process(
        corpus_file, steps=60, hidden=16, lr=0.01, tensorboard=str(tmp_path / "events")
    )
    lines = (run.directory / "metrics.jsonl").read_text().splitlines()
    records = [record for record in map(json.loads, lines) if "loss" in record]
    assert records[0]["learning_rate"] == pytest.approx(
        0.01 / 15, rel=1e-3
    )  # the first of the warmup
    for record in records:
        assert 0 < record["learning_rate"] <= 0.01
        assert 0.01 < record["gradient_norm"] < 100
        assert record["chars_per_second"] > 0
    (event_file,) = (tmp_path / "events" / run.name).iterdir()
    assert event_file.read_bytes().count(b"optimizer/gradient_norm") == len(records)
