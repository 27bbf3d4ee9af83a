"""The validation sample, the loss measured on it, and its cost in time and memory."""

import random

import pytest
import torch

from rnn_tui.engine import load
from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.training.validation import Validator, select_validation_sample
from tests.engine.training.mock_clock import install_mock_clock
from tests.helpers import generate_prose, train_in_process, write_file

TINY_MODEL = {"hidden": 16, "ngrams": 0}
FIRST_CJK_CODE_POINT = 0x4E00


def test_state_checkpoint_and_metrics_report_the_same_best_loss(tmp_path):
    run = train_in_process(write_file(tmp_path, generate_prose(200_000)), steps=20, **TINY_MODEL)
    model = load(run.name)
    losses_by_step = {point.step: point.loss for point in run.history.held_out}
    assert run.state.val_loss == model.val_loss == losses_by_step[model.trained_steps]
    assert run.state.val_loss == min(losses_by_step.values())


def test_validation_uses_the_full_softmax_when_training_samples_it(tmp_path):
    vocabulary = [chr(FIRST_CJK_CODE_POINT + rank) for rank in range(3000)]
    zipf_weights = [1 / (rank + 9) for rank in range(3000)]
    text = "".join(random.Random(0).choices(vocabulary, zipf_weights, k=25_700))
    run = train_in_process(write_file(tmp_path, text), steps=20, hidden=32, val=0.01)
    assert run.recipe.sampled_softmax
    # The validation split is one passage: 257 characters, of which the first is only an input.
    expected_loss = -sum(load(run.name).score(text[-257:])[1:]) / 256
    assert run.state.val_loss == pytest.approx(expected_loss, rel=0.003)


def test_validation_sample_is_independent_of_model_and_budget(tmp_path, monkeypatch):
    file = write_file(tmp_path, generate_prose(20_000) * 100)
    score_batch = Validator._score_batch
    span_starts_by_run = []

    def record_and_score_batch(self, spans):
        span_starts_by_run[-1].update(spans.starts.tolist())
        return score_batch(self, spans)

    monkeypatch.setattr(Validator, "_score_batch", record_and_score_batch)
    install_mock_clock(monkeypatch, step_seconds=20)
    for settings in ({"steps": 1, "hidden": 8}, {"time": 60, "hidden": 16, "cell": "gru"}):
        span_starts_by_run.append(set())
        train_in_process(file, val=0.5, **settings)
    assert span_starts_by_run[0] == span_starts_by_run[1]
    assert len(span_starts_by_run[0]) == 63  # passages of 257 characters


def test_large_vocabulary_shrinks_the_validation_sample(tmp_path):
    characters = [chr(FIRST_CJK_CODE_POINT + index) for index in range(8192)] * 5
    random.Random(0).shuffle(characters)
    file = write_file(tmp_path, "".join(characters))
    run = train_in_process(file, steps=1, val=0.5, **TINY_MODEL)
    corpus = TokenizedCorpus.load(run.directory)
    sample = select_validation_sample(corpus, corpus.split(0.5, seed=0).validation)
    assert sample.token_count == pytest.approx(4096, abs=257)


@pytest.mark.parametrize("validation_seconds", [0.05, 0.15, 0.4])
def test_validation_fits_the_time_budget(corpus_file, monkeypatch, validation_seconds):
    clock = install_mock_clock(monkeypatch, 0.1, validation_seconds)
    state = train_in_process(corpus_file, time=10, **TINY_MODEL).state
    assert state.status == "finished"
    assert 9 < state.seconds <= 10.11  # an overrun of at most one step
    assert (clock.validation_count - 1) * validation_seconds <= 0.05 * 10
    assert not [note for note in state.notes if "over its budget" in note]


def test_unavoidable_overrun_is_reported(corpus_file, monkeypatch):
    clock = install_mock_clock(monkeypatch, step_seconds=4, validation_seconds=5)
    state = train_in_process(corpus_file, time=3, **TINY_MODEL).state
    assert (state.status, state.step, clock.validation_count) == ("finished", 1, 1)
    assert "took 9.0 s, over its budget of 3 s" in state.notes[-1]


def limit_validation_memory(monkeypatch, max_batch_size):
    score_batch = Validator._score_batch

    def score_batch_with_oom(self, spans):
        if len(spans) > max_batch_size:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return score_batch(self, spans)

    monkeypatch.setattr(Validator, "_score_batch", score_batch_with_oom)


def test_out_of_memory_lowers_the_validation_batch_size(corpus_file, monkeypatch):
    expected_loss = train_in_process(corpus_file, steps=5, **TINY_MODEL).state.val_loss
    limit_validation_memory(monkeypatch, max_batch_size=2)
    state = train_in_process(corpus_file, steps=5, **TINY_MODEL).state
    assert state.status == "finished"
    assert state.val_loss == pytest.approx(expected_loss, rel=1e-3)


def test_out_of_memory_at_one_sequence_names_the_remedy(corpus_file, monkeypatch):
    limit_validation_memory(monkeypatch, max_batch_size=0)
    state = train_in_process(corpus_file, steps=5, **TINY_MODEL).state
    assert "Use a lower --hidden" in state.error
