"""The NumPy backend against the torch module that training uses."""

import tracemalloc

import numpy as np
import pytest

from rnn_tui.engine import Model
from rnn_tui.engine.data.special_tokens import EOS_ID
from rnn_tui.engine.enums import CellType
from rnn_tui.engine.inference import numpy_backend, parallel_matmul
from tests.engine.inference.model_helpers import SAMPLE_TEXT, run_torch_reference
from tests.helpers import make_random_checkpoint

ARCHITECTURES = {
    **{cell.value: {"cell": cell} for cell in CellType},
    "lstm-matches-mlp": {"cell": "lstm", "match_orders": (1, 2, 5), "mlp_size": 20},
    "gru-matches": {"cell": "gru", "match_orders": (2, 3)},
}
for_each_architecture = pytest.mark.parametrize(
    "architecture", ARCHITECTURES.values(), ids=ARCHITECTURES
)


def select_log_probs(checkpoint, distributions, text):
    """Return the log-probability of each character in the distribution that precedes it."""
    output_indices = [checkpoint.tokens.index(char) for char in text]
    return np.log(distributions[np.arange(len(text)), output_indices])


def test_vanilla_rnn_matches_the_elman_equations():
    checkpoint = make_random_checkpoint("rnn", layer_count=1)
    assert len(checkpoint.weights) == 3
    W_xh = checkpoint.weights["layers.0.W_xh"]
    W_hh = checkpoint.weights["layers.0.W_hh"]
    W_hy = checkpoint.weights["output.weight"]
    one_hot = np.eye(checkpoint.config.input_vocab_size)
    h = np.zeros(checkpoint.config.hidden_size)
    expected = []
    for token_id in [EOS_ID, *Model(checkpoint, "").encode(SAMPLE_TEXT)]:
        h = np.tanh(W_hh @ h + W_xh @ one_hot[token_id])
        logits = W_hy @ h
        expected.append(np.exp(logits) / np.exp(logits).sum())
    distributions, _ = run_torch_reference(checkpoint, SAMPLE_TEXT)
    np.testing.assert_allclose(distributions, expected, atol=1e-5)


@for_each_architecture
@pytest.mark.parametrize("layer_count", [1, 3])
def test_step_and_score_match_torch(architecture, layer_count):
    checkpoint = make_random_checkpoint(layer_count=layer_count, **architecture)
    model = Model(checkpoint, "")
    expected, _ = run_torch_reference(checkpoint, SAMPLE_TEXT)
    probabilities, _ = model.step("")
    np.testing.assert_allclose(list(probabilities.values()), expected[0], atol=1e-5)
    state = None
    for char, distribution in zip(SAMPLE_TEXT, expected[1:], strict=True):
        probabilities, state = model.step(char, state)
        np.testing.assert_allclose(list(probabilities.values()), distribution, atol=1e-5)
    expected_log_probs = select_log_probs(checkpoint, expected, SAMPLE_TEXT)
    np.testing.assert_allclose(model.score(SAMPLE_TEXT), expected_log_probs, atol=1e-4)


@for_each_architecture
def test_reported_probabilities_are_independent_of_temperature_and_top_k(architecture):
    checkpoint = make_random_checkpoint(**architecture)
    steps = list(Model(checkpoint, "").generate("ab", length=20, temperature=3, top_k=4, seed=1))
    expected, _ = run_torch_reference(checkpoint, "ab" + "".join(step.char for step in steps))
    for step, distribution in zip(steps, expected[2:-1], strict=True):
        assert step.p == pytest.approx(distribution[checkpoint.tokens.index(step.char)], abs=1e-5)
        top_indices = np.argsort(-distribution)[:5]
        assert [char for char, _ in step.top] == [checkpoint.tokens[i] for i in top_indices]
        assert [p for _, p in step.top] == pytest.approx(distribution[top_indices], abs=1e-5)


@for_each_architecture
def test_scoring_in_parallel_chunks_matches_a_sequential_pass(architecture):
    checkpoint = make_random_checkpoint(**architecture)
    text = "".join(np.random.default_rng(0).choice(checkpoint.tokens, 6001))
    distributions, _ = run_torch_reference(checkpoint, text)
    expected = select_log_probs(checkpoint, distributions, text)
    np.testing.assert_allclose(Model(checkpoint, "").score(text), expected, atol=1e-4)


def test_large_tensors_are_not_copied_and_give_the_same_scores(monkeypatch):
    checkpoint = make_random_checkpoint(hidden_size=128, mlp_size=64)
    checkpoint.weights["ngram_embedding"] = checkpoint.weights["ngram_embedding"].astype(np.float16)
    expected = Model(checkpoint, "").score("abcd")
    monkeypatch.setattr(numpy_backend, "_MAX_COPIED_SIZE", 0)
    monkeypatch.setattr(parallel_matmul, "_MIN_PARALLEL_SIZE", 0)
    tracemalloc.start()
    try:
        backend = numpy_backend.NumpyBackend(checkpoint.config, checkpoint.weights)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < sum(array.nbytes for array in checkpoint.weights.values()) / 2
    assert backend.weights["ngram_embedding"] is checkpoint.weights["ngram_embedding"]
    np.testing.assert_allclose(Model(checkpoint, "").score("abcd"), expected, atol=1e-4)
