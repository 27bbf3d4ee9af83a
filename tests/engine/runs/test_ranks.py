"""Distributed training, with real processes on the gloo backend."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from rnn_tui.engine import open_run
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.runs import paths, ranks, worker
from rnn_tui.engine.training.step_runner import StepRunner
from tests.helpers import CLI_EXECUTABLE, resume_in_process, train_in_process, wait_until

SETTINGS = {"steps": 24, "hidden": 16, "mlp": 16, "batch": 7, "shards": 3, "dropout": 0.1}


@pytest.fixture
def set_rank_count(monkeypatch):
    """Make an in-process worker start followers, as `--device cuda:0,1` does, but on the CPU."""
    for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        monkeypatch.setenv(name, "lo")

    def set_count(count):
        monkeypatch.setattr(worker, "lead_followers", lambda _: ranks.lead_followers([0] * count))

    return set_count


def call_at_step(monkeypatch, step, action):
    """Call `action` after the first interval that reaches `step`. It may return new metrics."""
    run_interval = StepRunner.run_interval

    def run_interval_and_act(self, schedule):
        first_step = self._counters.step
        metrics = run_interval(self, schedule)
        if first_step < step <= self._counters.step:
            return action(metrics) or metrics
        return metrics

    monkeypatch.setattr(StepRunner, "run_interval", run_interval_and_act)


def list_followers():
    children = psutil.Process().children()
    running = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in running if ranks.__name__ in child.cmdline()]


def assert_same_training(run, expected_run):
    assert run.state.status == "finished", run.state.error
    actual, expected = (
        Checkpoint.load(each.directory / paths.BEST_CHECKPOINT) for each in (run, expected_run)
    )
    assert actual.step == expected.step
    for name, array in expected.weights.items():
        np.testing.assert_allclose(actual.weights[name], array, atol=2e-3, err_msg=name)
    assert run.state.val_loss == pytest.approx(expected_run.state.val_loss, abs=1e-5)


def test_ranks_match_one_process_through_a_rollback_and_a_resume_on_more_ranks(
    corpus_file, monkeypatch, set_rank_count
):
    call_at_step(monkeypatch, 4, lambda metrics: metrics._replace(loss=100))
    expected_run = train_in_process(corpus_file, **SETTINGS)
    assert any("Restored the best weights" in note for note in expected_run.state.notes)

    call_at_step(monkeypatch, 10, lambda _: Path(paths.PAUSE_REQUEST_FILE).touch())
    set_rank_count(2)
    run = train_in_process(corpus_file, **SETTINGS)
    assert (run.state.status, run.state.device) == ("paused", "cpu ×2"), run.state.error
    set_rank_count(3)
    assert_same_training(resume_in_process(run.name), expected_run)
    assert not list_followers()


def test_killed_follower_fails_the_run_and_one_process_resumes_it(
    corpus_file, monkeypatch, set_rank_count
):
    expected_run = train_in_process(corpus_file, **SETTINGS)
    with monkeypatch.context() as patch:
        call_at_step(patch, 8, lambda _: list_followers()[0].kill())
        set_rank_count(2)
        run = train_in_process(corpus_file, **SETTINGS)
    assert run.state.status == "failed"
    assert "Rank 0 of 2 lost contact" in run.state.error
    set_rank_count(1)
    assert_same_training(resume_in_process(run.name), expected_run)


def test_follower_that_cannot_start_fails_the_run(corpus_file, monkeypatch, set_rank_count):
    monkeypatch.setattr(sys, "executable", "false")
    set_rank_count(2)
    assert "Rank 1 exited with status 1" in train_in_process(corpus_file, **SETTINGS).state.error


def test_torchrun_trains_one_run_and_a_follower_exits_with_its_leader(corpus_file):
    command = [
        sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1",
        "--rdzv-endpoint=127.0.0.1:0", "--nproc-per-node=2", "--no-python", CLI_EXECUTABLE,
        "train", corpus_file, "--name=shared", "--device=cpu", "--time=1h", "--hidden=16",
    ]  # fmt: skip
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as launcher:
        try:
            wait_until(lambda: (paths.get_runs_directory() / "shared").exists(), timeout=120)
            run = open_run("shared")
            wait_until(lambda: run.state.step > 10, timeout=120)
            processes = psutil.Process(launcher.pid).children()
        finally:
            launcher.terminate()  # as a scheduler does: torchrun forwards it to every rank
    state = run.state
    assert (state.status, state.device, state.weights_step) == ("paused", "cpu ×2", state.step)
    assert len(processes) == 2
    assert not any(process.is_running() for process in processes)
