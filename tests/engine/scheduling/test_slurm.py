"""`sweep --slurm`, against a real Slurm cluster that the tests start."""

import re

import pytest

from rnn_tui.engine import UserError, list_runs
from rnn_tui.engine.runs.queue_entry import load_entry
from rnn_tui.engine.runs.store import open_runs
from rnn_tui.engine.scheduling import dispatcher
from rnn_tui.engine.scheduling.slurm_task import run_task
from rnn_tui.engine.scheduling.sweeps import resume_on_slurm, sweep
from rnn_tui.tui.cli.app import dispatch
from tests.engine.scheduling.slurm_cluster import get_skip_reason, run_cluster, run_command
from tests.helpers import wait_until

SETTINGS = {"time": "1h", "hidden": 8, "batch": 4, "window": 8, "shards": 1}


@pytest.fixture(scope="module")
def slurm_cluster():
    if reason := get_skip_reason():
        pytest.skip(reason)
    with pytest.MonkeyPatch.context() as monkeypatch, run_cluster(monkeypatch):
        yield


def get_task_id(run):
    return str(load_entry(run.directory).slurm_task)


def list_task_ids(state="all"):
    command = ["squeue", "--array", "--noheader", "--format=%i", f"--states={state}"]
    return run_command(*command).split()


def test_requeued_job_continues_from_its_checkpoint(slurm_cluster, corpus_file, mock_queue):
    runs = sweep(corpus_file, {"seed": [1, 2]}, slurm=True, jobs=1, **SETTINGS)
    run, canceled_run = runs
    task_id = get_task_id(run)
    run.rename("renamed while pending")
    wait_until(lambda: run.state.status == "running")
    assert list_task_ids("pending") == [get_task_id(canceled_run)]  # the node has four CPUs
    assert canceled_run.pause().status == "paused"
    assert list_task_ids("pending") == []

    first_state = wait_until(lambda: (state := run.state).step and state)
    run_command("scontrol", "requeue", task_id)
    wait_until(lambda: "Paused at step" in run.read_log())
    saved_step = int(re.search(r"Paused at step ([\d,]+)", run.read_log())[1].replace(",", ""))
    assert saved_step >= first_state.step
    assert run.state.status.is_active
    assert mock_queue.dispatch() == []  # the local queue leaves it to Slurm

    wait_until(lambda: run.state.step > saved_step, timeout=120)
    assert f"Training from step {saved_step:,} " in run.read_log()
    assert (run.state.attempt, list_task_ids("running")) == (2, [task_id])
    assert run.pause().status == "paused"
    steps = [point.step for point in run.history.train]
    assert steps == sorted(set(steps))


def test_run_of_a_canceled_job_is_paused_and_can_be_submitted_again(
    slurm_cluster, corpus_file, mock_queue, monkeypatch, capsys
):
    monkeypatch.setattr(dispatcher, "_SLURM_POLL_SECONDS", 0)
    options = ["--slurm", "--sbatch-option=--hold", "--steps", "2", "--hidden", "4"]
    assert (
        dispatch(["sweep", str(corpus_file), "--grid", "lr=0.1,0.2", "--name", "x", *options]) == 0
    )
    assert "Submitted as Slurm job" in capsys.readouterr().err
    first_run, second_run = open_runs("x")
    run_command("scancel", get_task_id(first_run))
    assert mock_queue.dispatch() == []
    assert (first_run.state.status, second_run.state.status) == ("paused", "queued")
    assert "ended before training" in first_run.read_log()

    with pytest.raises(UserError, match="invalid partition"):
        resume_on_slurm("x", sbatch_options=["--partition=missing"])
    assert first_run.state.status == "paused"
    assert [run.name for run in resume_on_slurm("x", sbatch_options=["--hold"])] == [first_run.name]
    assert get_task_id(first_run) in list_task_ids("pending")
    task = load_entry(first_run.directory).slurm_task
    run_task(task.submission_id, task.index)
    assert first_run.state.status == "finished"

    task = load_entry(second_run.directory).slurm_task
    second_run.pause()
    with pytest.raises(UserError, match="has been paused"):
        run_task(task.submission_id, task.index)


def test_rejected_submission_creates_no_run(slurm_cluster, corpus_file):
    with pytest.raises(UserError, match=r"sbatch failed: .*(?i:generic resource|gres)"):
        sweep(corpus_file, {"lr": [0.1]}, slurm=True, device="cuda")  # the cluster has no GPU
    assert list_runs() == []


def test_missing_sbatch_is_reported(corpus_file, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match="needs sbatch"):
        sweep(corpus_file, {"lr": [0.1]}, slurm=True)
