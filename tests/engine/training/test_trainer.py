import math
import random
from dataclasses import replace

import pytest
import torch

from rnn_tui.engine import UserError, load
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.runs import paths, worker
from rnn_tui.engine.training.schedules import LRSchedule
from rnn_tui.engine.training.train_step import StepMetrics, TrainStep
from rnn_tui.engine.training.trainer import Trainer
from rnn_tui.engine.training.validation import ValidationMetrics, Validator
from tests.engine.training.mock_clock import install_mock_clock
from tests.helpers import POEMS, generate_names, generate_prose, train_in_process, write_file


@pytest.mark.parametrize(
    "settings",
    [{"optimizer": optimizer} for optimizer in ("adam", "muon", "rmsprop", "sgd")]
    + [{"cell": cell, "layers": 2} for cell in ("lstm", "gru", "rnn")],
    ids=str,
)
def test_default_hyperparameters_train_every_cell_and_optimizer(corpus_file, settings):
    run = train_in_process(corpus_file, steps=100, hidden=32, ngrams=0, window=16, **settings)
    assert run.state.val_loss < 0.7 * run.state.baseline


def test_hidden_state_is_carried_across_windows(tmp_path):
    """An item's last letter depends on its first, at a distance of up to two windows."""
    rng = random.Random(0)
    letters = rng.choices("abcd", k=2000)
    items = [f"{letter}{'.' * rng.randint(1, 9)}={letter.upper()}" for letter in letters]
    file = write_file(tmp_path, "\n".join(items))
    run = train_in_process(file, format="lines", val=0, steps=400, hidden=32, window=6, ngrams=0)
    for letter in "abcd":
        assert load(run.name).score(f"{letter}{'.' * 9}={letter.upper()}")[-1] > math.log(0.9)


def test_five_character_corpus_is_memorized_without_validation(tmp_path):
    run = train_in_process(write_file(tmp_path, "hello"), steps=60)
    assert any("There is no validation split" in note for note in run.state.notes)
    assert next(load(run.name).sample("h", length=4, temperature=0)) == "hello"


def test_validation_loss_on_random_text_equals_its_entropy(tmp_path):
    random_text = "".join(random.Random(0).choices("ACGT", k=5000))
    state = train_in_process(write_file(tmp_path, random_text), steps=200).state
    assert (state.format, state.val_loss) == ("text", pytest.approx(math.log(4), abs=0.03))


def inject_loss_spikes(monkeypatch, steps):
    """Sync after every step, and fill the output weights with NaN after each of `steps`."""
    train_interval = Trainer._train_interval

    def train_interval_with_nan(self):
        if self.counters.step in steps:
            self.model.output.weight.data.fill_(math.nan)
        return train_interval(self)

    monkeypatch.setattr(Trainer, "_train_interval", train_interval_with_nan)
    monkeypatch.setattr(LRSchedule, "get_steps_until_sync", lambda *_: 1)


def assert_stored_values_are_finite(run):
    for file in run.directory.glob("*.safetensors"):
        assert Checkpoint.load(file)  # raises on non-finite weights
    metrics_text = (run.directory / paths.METRICS_FILE).read_text()
    assert "NaN" not in metrics_text
    assert "null" not in metrics_text  # msgspec's encoding of a non-finite float


def test_loss_spike_restores_best_weights_and_lowers_the_learning_rate(corpus_file, monkeypatch):
    inject_loss_spikes(monkeypatch, (60, 70))
    run = train_in_process(corpus_file, steps=100, hidden=32, lr=0.01)
    assert run.state.status == "finished"
    assert "step 71. Restored the best weights, with learning rate 0.0025" in run.state.notes[-1]
    assert run.history.held_out[-1].loss < 0.5 * run.state.baseline
    assert_stored_values_are_finite(run)


def test_repeated_loss_spikes_fail_the_run(corpus_file, monkeypatch):
    inject_loss_spikes(monkeypatch, range(5, 100))
    run = train_in_process(corpus_file, steps=100, hidden=32)
    assert run.state.status == "failed"
    assert "Training diverged: 13 loss spikes (maximum 12)" in run.state.error
    assert_stored_values_are_finite(run)


@pytest.mark.parametrize("validation_fraction", [None, 0])
def test_diverged_run_fails_and_keeps_the_initial_weights(corpus_file, validation_fraction):
    run = train_in_process(corpus_file, steps=3, hidden=32, lr=1000, val=validation_fraction)
    assert run.state.status == "failed"
    assert "diverged at --lr 1000" in run.state.error
    model = load(run.name)
    assert model.trained_steps == 0
    assert -sum(model.score(generate_prose(500))) / 500 < 1.1 * run.state.baseline


def test_weights_worse_than_the_initial_ones_are_never_best(corpus_file):
    state = train_in_process(corpus_file, steps=1, hidden=32, lr=30).state
    assert state.val_loss < 1.1 * state.baseline
    assert "No checkpoint beat the initial weights" in state.notes[-1]


def test_out_of_memory_halves_the_batch_size(corpus_file, monkeypatch):
    run_eager = TrainStep.run_eager

    def run_eager_with_oom(self):
        if self._config.batch_size > 8:
            raise torch.OutOfMemoryError("CUDA out of memory")
        run_eager(self)

    monkeypatch.setattr(TrainStep, "run_eager", run_eager_with_oom)
    state = train_in_process(corpus_file, steps=20, hidden=32, batch=32).state
    assert state.status == "finished"
    assert state.notes[-1] == "Out of memory: lowered the batch size to 8."


def test_default_budget_stops_early_when_validation_loss_rises(corpus_file, monkeypatch):
    losses = iter([2, 1, *[1.5] * 1000])
    monkeypatch.setattr(Validator, "evaluate", lambda _: ValidationMetrics(next(losses), None))
    install_mock_clock(monkeypatch, step_seconds=0.02)
    run = train_in_process(corpus_file, hidden=32, val=0.02)
    assert any("Stopping early" in note for note in run.state.notes)
    assert load(run.name).trained_steps == run.history.held_out[1].step < run.state.step


def test_first_cycle_is_validated_up_to_its_end(corpus_file, monkeypatch):
    """In an hour's budget, the first scheduled validation is at 1 s, which is step 1000 here."""
    resolve_train_config = worker.resolve_train_config
    train = Trainer.train

    def resolve_with_first_cycle(*arguments):
        return replace(resolve_train_config(*arguments), first_cycle_steps=100, sync_interval=32)

    def train_until_step_200(self, metrics, checkpoints, should_pause, check_lease):
        return train(self, metrics, checkpoints, lambda: self.counters.step >= 200, check_lease)

    monkeypatch.setattr(worker, "resolve_train_config", resolve_with_first_cycle)
    monkeypatch.setattr(Trainer, "train", train_until_step_200)
    install_mock_clock(monkeypatch, step_seconds=0.001)
    run = train_in_process(corpus_file, time="1h", hidden=8, batch=2, window=4, ngrams=0)
    assert run.state.step >= 200
    assert [point.step for point in run.history.held_out] == [32, 64, 96, 100]


def test_fine_tuning_extends_the_vocabulary_and_keeps_the_base_weights(finished_runs, tmp_path):
    file = write_file(tmp_path, generate_prose(5000, seed=1) + POEMS)
    fine_tuned = load(train_in_process(file, from_model="prose", steps=2).name)
    base = load("prose")
    assert set(fine_tuned.output_vocabulary.tokens) == {*base.output_vocabulary.tokens, *POEMS}
    text = generate_prose(500)
    assert sum(fine_tuned.score(text)) == pytest.approx(sum(base.score(text)), rel=0.1)
    with pytest.raises(UserError, match=r"--hidden 64 \(it has 48\)"):
        train_in_process(file, from_model="prose", hidden=64)


def test_text_model_fine_tuned_on_lines_learns_to_emit_eos(finished_runs, tmp_path):
    file = write_file(tmp_path, "\n".join(generate_names()))
    run = train_in_process(file, from_model="prose", steps=60)
    assert max(map(len, load(run.name).sample(count=20, seed=0))) < 20


def test_out_of_memory_keeps_the_optimizer_state(corpus_file, monkeypatch):
    run_eager = TrainStep.run_eager

    def run_eager_with_late_oom(self):
        if self._config.batch_size > 8 and self.optimizer.state["step.output.weight"] == 16:
            raise torch.OutOfMemoryError("CUDA out of memory")
        run_eager(self)

    monkeypatch.setattr(TrainStep, "run_eager", run_eager_with_late_oom)
    run = train_in_process(corpus_file, steps=20, hidden=32, batch=32)
    assert run.state.notes[-1] == "Out of memory: lowered the batch size to 8."
    tensors = Checkpoint.load(run.directory / paths.LATEST_CHECKPOINT).training_tensors
    assert tensors["optimizer.step.output.weight"] == 20


def test_skipped_steps_are_counted_across_short_intervals(corpus_file, monkeypatch):
    monkeypatch.setattr(LRSchedule, "get_steps_until_sync", lambda *_: 1)
    monkeypatch.setattr(TrainStep, "pop_metrics", lambda _: StepMetrics(1.0, 0, 1, skipped_count=1))
    state = train_in_process(corpus_file, steps=12, hidden=32).state
    assert any("not finite at step 9" in note for note in state.notes)
