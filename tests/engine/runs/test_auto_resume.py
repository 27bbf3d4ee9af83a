"""`train --auto-resume`. Another host is simulated by the host name in state.json."""

import json
import os
from contextlib import contextmanager
from dataclasses import replace

import pytest

from rnn_tui.engine import UserError, list_runs, train
from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.runs import locking, paths, resumption
from rnn_tui.engine.runs.launcher import create_run
from rnn_tui.engine.runs.locking import LeaseLostError, RunLease, read_lock_heartbeat
from rnn_tui.engine.runs.state import load_state_file
from rnn_tui.engine.runs.worker import Worker
from rnn_tui.engine.settings import RunSettings
from rnn_tui.tui.cli.app import dispatch
from tests.helpers import generate_prose, run_worker_in_process, wait_until, write_file

SETTINGS = {"name": "job", "steps": 3, "hidden": 4}
OPTIONS = ["--name", "job", "--steps", "3", "--hidden", "4", "--auto-resume", "--foreground"]


@pytest.fixture
def remote_job(corpus_file):
    """A job whose run has a fresh heartbeat from a host that does not share locks with this one."""
    job = create_run(corpus_file, RunSettings(**SETTINGS))
    replace(job.run.state, host="old-container").save(job.run.directory)
    (job.run.directory / paths.LOCK_FILE).unlink()
    (job.run.directory / paths.LOCK_FILE).touch()
    return job


@contextmanager
def send_remote_heartbeats(run, monkeypatch):
    monkeypatch.setattr(locking, "_HEARTBEAT_INTERVAL_SECONDS", 0.01)
    descriptor = os.open(run.directory / paths.LOCK_FILE, os.O_RDWR)
    with RunLease(descriptor) as lease, lease.send_heartbeats():
        yield


def test_same_command_starts_continues_and_then_does_nothing(corpus_file, mock_spawn, capsys):
    run = train(corpus_file, auto_resume=True, **SETTINGS)
    assert run.state.status == "interrupted"
    corpus_file.unlink()
    for _ in range(2):
        assert dispatch(["train", str(corpus_file), *OPTIONS, "--device", "cpu", "--json"]) == 0
        state = json.loads(capsys.readouterr().out)
        assert (state["status"], state["step"], state["attempt"]) == ("finished", 3, 1)
    assert len(list_runs()) == 1


def test_name_is_derived_from_the_corpus_and_the_settings(corpus_file, mock_spawn, monkeypatch):
    name = train(corpus_file, auto_resume=True, steps=3).name
    monkeypatch.chdir(corpus_file.parent)
    assert train(f"./{corpus_file.name}", auto_resume=True, steps=3, device="cpu").name == name
    assert train(corpus_file, auto_resume=True, steps=4).name != name
    with pytest.raises(UserError, match="needs --name"):
        train(text="abc", auto_resume=True)


def test_other_settings_or_another_corpus_are_refused(corpus_file, mock_spawn, tmp_path):
    train(corpus_file, auto_resume=True, **SETTINGS)
    other_file = write_file(tmp_path, generate_prose(seed=1))
    with pytest.raises(UserError, match="another CORPUS, --lr"):
        train(other_file, auto_resume=True, lr=0.5, **SETTINGS)


def test_live_local_worker_is_not_replaced(corpus_file):
    with create_run(corpus_file, RunSettings(**SETTINGS)).lease:
        assert train(corpus_file, auto_resume=True, **SETTINGS).state.attempt == 0
        with pytest.raises(UserError, match="already running"):
            dispatch(["train", str(corpus_file), *OPTIONS])


def test_live_remote_worker_is_not_replaced(corpus_file, remote_job, monkeypatch):
    with (
        remote_job.lease,
        send_remote_heartbeats(remote_job.run, monkeypatch),
        pytest.raises(UserError, match="already running on old-container"),
    ):
        dispatch(["train", str(corpus_file), *OPTIONS])
    assert remote_job.run.state.attempt == 0


def test_silent_remote_worker_is_replaced_and_can_no_longer_write(
    corpus_file, remote_job, monkeypatch
):
    monkeypatch.setattr(resumption, "TAKEOVER_TIMEOUT_SECONDS", 0.1)
    run = remote_job.run
    stale_state = load_state_file(run.directory)
    assert run.state.status == "running"
    assert dispatch(["train", str(corpus_file), *OPTIONS]) == 0
    with pytest.raises(LeaseLostError):
        stale_state.save(run.directory)

    def read_files():
        return {file: file.read_bytes() for file in run.directory.iterdir() if file.is_file()}

    expected_files = read_files()
    run_worker_in_process(remote_job)  # as if it had been suspended
    assert read_files() == expected_files


def test_worker_sends_heartbeats_while_it_takes_no_step(corpus_file, monkeypatch):
    monkeypatch.setattr(locking, "_HEARTBEAT_INTERVAL_SECONDS", 0.01)
    job = create_run(corpus_file, RunSettings(**SETTINGS))
    first_heartbeat = read_lock_heartbeat(job.run.directory)

    def wait_for_heartbeat(*_):
        wait_until(lambda: read_lock_heartbeat(job.run.directory) != first_heartbeat, timeout=20)
        return RunStatus.PAUSED

    monkeypatch.setattr(Worker, "run", wait_for_heartbeat)
    run_worker_in_process(job)
    assert read_lock_heartbeat(job.run.directory) != first_heartbeat
