"""`resume --time`: the snapshots that it keeps, and its record in `Run.command`."""

import shlex
from dataclasses import replace

import pytest

from rnn_tui.engine import load, open_run, resume
from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.launcher import acquire_run
from tests.helpers import load_weight_bytes, resume_in_process, train_in_process


@pytest.fixture
def finished_run(corpus_file):
    return train_in_process(corpus_file, name="base", steps=10, hidden=8)


def test_extending_a_finished_run_keeps_its_weights_as_snapshots(finished_run):
    run = finished_run
    best_file = run.directory / paths.BEST_CHECKPOINT
    best = Checkpoint.load(best_file)
    halved_weights = {name: weight / 2 for name, weight in best.weights.items()}
    replace(best, step=7, weights=halved_weights).save(best_file)
    expected_weights_by_step = {
        7: load_weight_bytes(run, paths.BEST_CHECKPOINT),
        10: load_weight_bytes(run, paths.LATEST_CHECKPOINT),
    }
    expected_samples = list(load("base").sample(length=20, seed=1))
    assert resume_in_process("base", time=0.1).state.status == "finished"
    for step, expected_weights in expected_weights_by_step.items():
        assert load_weight_bytes(run, paths.SNAPSHOT_TEMPLATE.format(step)) == expected_weights
    assert list(load("base@7").sample(length=20, seed=1)) == expected_samples
    assert not Checkpoint.load(run.directory / paths.SNAPSHOT_TEMPLATE.format(10)).training_tensors


def test_command_includes_each_extension(finished_run):
    train_command = finished_run.command
    resume_in_process("base", time=0.1)
    resume_in_process("base", time="0.2s")
    finished_run.rename("a b")
    name = shlex.quote("a b-repeat")
    assert open_run("a b").command == (
        f"{train_command} --name {name} && rnn-tui resume {name} --time 0.1s"
        f" && rnn-tui resume {name} --time 0.2s"
    )


def test_command_includes_the_step_at_which_a_budget_was_replaced(finished_run, mock_spawn):
    replace(finished_run.state, status=RunStatus.PAUSED).save(finished_run.directory)
    assert resume("base", time=5).command.endswith(
        "--name base-repeat  # pause at step 10\nrnn-tui resume base-repeat --time 5s"
    )


def test_pending_extension_is_retried_or_replaced(finished_run, mock_spawn):
    resume("base", time=5)
    job = acquire_run("base")
    job.spawn()
    assert job.additional_seconds == 5
    command = resume("base", time=9).command
    assert command.endswith("--name base-repeat && rnn-tui resume base-repeat --time 9s")
