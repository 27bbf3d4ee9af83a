"""Resuming after an interrupted save, and with missing or corrupt checkpoints."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from rnn_tui.engine import UserError, load, open_run
from rnn_tui.engine.model.checkpoint import ArrayDict, Checkpoint
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.checkpoint_manager import CheckpointManager
from rnn_tui.engine.runs.paths import BEST_CHECKPOINT, LATEST_CHECKPOINT
from rnn_tui.engine.training.schedules import LRSchedule
from rnn_tui.engine.training.step_runner import StepRunner
from rnn_tui.engine.training.trainer import Trainer
from rnn_tui.engine.training.validation import ValidationMetrics, Validator
from tests.engine.training.mock_clock import install_mock_clock
from tests.helpers import load_weight_bytes, resume_in_process, train_in_process


@pytest.fixture(autouse=True)
def mock_clock(monkeypatch):
    return install_mock_clock(monkeypatch)


class TrainerStart(NamedTuple):
    step: int
    best_step: int
    training_tensors: ArrayDict


def record_trainer_starts(monkeypatch):
    """Return a list that receives the state of each `Trainer` before its first step."""
    initialize = Trainer.__init__
    starts = []

    def initialize_and_record(self, *arguments, **options):
        initialize(self, *arguments, **options)
        best_step = self.best_tracker.checkpoint.step if self.best_tracker.checkpoint else 0
        starts.append(TrainerStart(self.counters.step, best_step, self.runner.export_tensors()))

    monkeypatch.setattr(Trainer, "__init__", initialize_and_record)
    return starts


def save_only_at_steps(monkeypatch, steps):
    def should_save(self, _):
        self.wait_for_saves()
        return self._state_writer.state.step in steps

    monkeypatch.setattr(CheckpointManager, "should_save", should_save)
    monkeypatch.setattr(LRSchedule, "get_steps_until_sync", lambda *_: 1)


@pytest.mark.parametrize("is_committed", [False, True], ids=["before latest", "after latest"])
@pytest.mark.parametrize("crash_index", [0, 1])
def test_resume_after_a_crash_within_a_save_is_bitwise_identical(
    corpus_file, monkeypatch, crash_index, is_committed
):
    save_only_at_steps(monkeypatch, (8, 16))
    settings = {"steps": 24, "hidden": 16, "ngrams": 3, "dropout": 0.1}
    reference_run = train_in_process(corpus_file, **settings)
    save = Checkpoint.save
    saved_steps = []

    def save_or_crash(self, path, **options):
        if path.name != LATEST_CHECKPOINT:
            save(self, path, **options)
            return
        should_crash = len(saved_steps) == crash_index
        saved_steps.append(self.step)
        if is_committed or not should_crash:
            save(self, path, **options)
        if should_crash:
            raise OSError("simulated crash")

    monkeypatch.setattr(Checkpoint, "save", save_or_crash)
    run = train_in_process(corpus_file, **settings)
    assert "simulated crash" in run.state.error
    assert saved_steps[-1] < 24
    starts = record_trainer_starts(monkeypatch)
    assert resume_in_process(run.name).state.status == "finished"
    # The validation loss decreases monotonically here, so the best step is the last one validated.
    validated_steps = [
        point.step for point in reference_run.history.held_out if point.step <= starts[0].step
    ]
    assert starts[0].best_step == max(validated_steps, default=0)
    for file_name in (LATEST_CHECKPOINT, BEST_CHECKPOINT):
        assert load_weight_bytes(run, file_name) == load_weight_bytes(reference_run, file_name)
    assert run.snapshots == reference_run.snapshots


@pytest.mark.parametrize(
    ("file_name", "model_name"), [(LATEST_CHECKPOINT, "prose@latest"), (BEST_CHECKPOINT, "prose")]
)
def test_resume_with_one_corrupt_checkpoint_uses_the_other(finished_runs, file_name, model_name):
    os.truncate(open_run("prose").directory / file_name, 5000)
    with pytest.raises(UserError, match="corrupt"):
        load(model_name)
    state = resume_in_process("prose", time=0.2).state
    assert state.status == "finished"
    assert f"{file_name} is corrupt" in state.notes[-1]
    assert state.val_loss < 0.5 * state.baseline


def test_corrupt_latest_never_lets_a_lower_accuracy_replace_best(finished_runs, monkeypatch):
    run = open_run("pairs")
    initial_state = run.state
    expected_weights = load_weight_bytes(run, BEST_CHECKPOINT)
    assert initial_state.accuracy > 0.6
    os.truncate(run.directory / LATEST_CHECKPOINT, 5000)
    run_interval = StepRunner.run_interval
    less_accurate_metrics = ValidationMetrics(loss=initial_state.val_loss / 2, accuracy=0.55)

    def run_interval_and_lower_accuracy(self, schedule):
        monkeypatch.setattr(Validator, "evaluate", lambda _: less_accurate_metrics)
        return run_interval(self, schedule)

    monkeypatch.setattr(StepRunner, "run_interval", run_interval_and_lower_accuracy)
    state = resume_in_process("pairs", time=0.2).state
    assert (state.status, state.accuracy) == ("finished", initial_state.accuracy)
    assert load_weight_bytes(run, BEST_CHECKPOINT) == expected_weights


def test_spike_with_best_missing_does_not_restore_the_initial_weights(finished_runs, monkeypatch):
    run = open_run("prose")
    expected_loss = run.state.val_loss
    (run.directory / BEST_CHECKPOINT).unlink()
    run_interval = StepRunner.run_interval
    loss_offsets = iter([1000])  # only the first interval spikes

    def run_interval_with_spike(self, schedule):
        metrics = run_interval(self, schedule)
        return metrics._replace(loss=metrics.loss + next(loss_offsets, 0))

    monkeypatch.setattr(StepRunner, "run_interval", run_interval_with_spike)
    assert resume_in_process("prose", time=0.2).state.val_loss < 1.05 * expected_loss


def test_resume_without_best_and_latest_uses_the_last_snapshot(finished_runs, monkeypatch):
    run = open_run("prose")
    snapshot_steps = run.snapshots
    for file_name in (BEST_CHECKPOINT, LATEST_CHECKPOINT):
        (run.directory / file_name).unlink()
    starts = record_trainer_starts(monkeypatch)
    state = resume_in_process("prose", time=0.2).state
    assert state.status == "finished"
    assert starts[0].step == snapshot_steps[-1]
    assert run.snapshots[: len(snapshot_steps)] == snapshot_steps
    assert f"continues from step-{snapshot_steps[-1]}.safetensors" in state.notes[-1]


@pytest.mark.parametrize(
    "pattern", ["*.safetensors", "[bl]*.safetensors"], ids=["all", "best and latest"]
)
def test_corrupt_checkpoints_are_not_overwritten(finished_runs, pattern):
    files = list(open_run("prose").directory.glob(pattern))
    for file in files:
        os.truncate(file, 100)
    assert "is corrupt" in resume_in_process("prose", time=0.2).state.error
    assert {file.stat().st_size for file in files} == {100}


def test_resume_without_any_checkpoint_fails_and_keeps_the_metrics(finished_runs):
    run = open_run("prose")
    expected_points = list(run.history.train)
    for file in run.directory.glob("*.safetensors"):
        file.unlink()
    assert "step 200 is missing" in resume_in_process("prose", time=0.2).state.error
    assert run.history.train == expected_points


def test_file_with_an_invalid_snapshot_name_is_ignored(finished_runs):
    file = open_run("prose").directory / paths.SNAPSHOT_TEMPLATE.format("16 copy")
    file.touch()
    assert resume_in_process("prose", time=0.2).state.status == "finished"
    assert file.exists()


def test_resume_restores_every_training_tensor(format_1_run, monkeypatch):
    expected = Checkpoint.load(format_1_run.directory / LATEST_CHECKPOINT).training_tensors
    starts = record_trainer_starts(monkeypatch)
    assert resume_in_process(format_1_run.name).state.status == "finished"
    restored = starts[0].training_tensors
    assert restored.keys() == expected.keys()
    for name, tensor in restored.items():
        assert tensor.tobytes() == expected[name].tobytes(), name


@pytest.mark.parametrize(
    ("name", "stored_name"),
    [
        ("optimizer.exp_avg.output.weight", "resume.mean.output.weight"),
        ("optimizer.step.norm.bias", "resume.count.norm.bias"),
        ("ngram_optimizer.sum_squares", "resume.table.squares"),
        ("loss_scale", "resume.scale"),
        ("recurrent_state", "resume.state"),
        ("rng_state", "resume.random"),
    ],
)
def test_missing_training_tensor_is_an_error(format_1_run, name, stored_name):
    file = format_1_run.directory / LATEST_CHECKPOINT
    checkpoint = Checkpoint.load(file)
    tensors = dict(checkpoint.training_tensors)
    del tensors[name]
    replace(checkpoint, training_tensors=tensors).save(file)
    expected_bytes = file.read_bytes()
    assert stored_name in resume_in_process(format_1_run.name).state.error
    assert file.read_bytes() == expected_bytes


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_finished_run_stores_a_large_embedding_once(corpus_file, monkeypatch, has_hard_links):
    if not has_hard_links:
        monkeypatch.setattr(Path, "hardlink_to", mock.Mock(side_effect=PermissionError))
    run = train_in_process(corpus_file, steps=3, hidden=16, embedding=32, ngram_buckets=2**16)
    best, latest = (run.directory / name for name in ("best.safetensors", "latest.safetensors"))
    assert best.samefile(latest) == has_hard_links
    assert latest.stat().st_size < 2.4 * 2**21  # two bytes per weight
    assert Checkpoint.load(best).val_loss == run.state.val_loss
    load(run.name).export(export_path := corpus_file.with_suffix(".safetensors"))
    assert not Checkpoint.load(export_path).training_tensors
    state = resume_in_process(run.name, time=0.1).state
    assert (state.status, state.step > 3) == ("finished", True), state.error
    assert not [note for note in state.notes if "new optimizer state" in note]
