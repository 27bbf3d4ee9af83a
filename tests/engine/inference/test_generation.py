"""The batch limits: they bound memory, and do not change results."""

import math
import tracemalloc

import numpy as np
import pytest

from rnn_tui.engine import Model
from rnn_tui.engine.inference import backend, prediction
from tests.engine.inference.model_helpers import make_checkpoint


def count_items(iterator):
    return sum(1 for _ in iterator)


@pytest.mark.parametrize(
    ("data_format", "vocab_size", "run_inference"),
    [
        ("lines", 20_000, lambda model: model.score(("一" * 31 + "\n") * 64)),
        ("text", 40_000, lambda model: count_items(model.sample(count=512, length=1))),
        ("pairs", 40_000, lambda model: count_items(model.predict(["一"] * 512, length=1))),
        ("pairs", 8, lambda model: count_items(model.predict(["一" * 255] * 512, length=1))),
        ("tags", 8, lambda model: count_items(model.predict(["一" * 255] * 512))),
        ("tags", 4000, lambda model: count_items(model.predict(["一" * 12] * 512))),
        ("tags", 20_000, lambda model: count_items(model.generate("一" * 1000))),
    ],
    ids=[
        "score", "sample", "predict-pairs", "predict-long-pairs",
        "predict-long-tags", "predict-many-labels", "generate-tags",
    ],
)  # fmt: skip
def test_peak_memory_is_bounded(data_format, vocab_size, run_inference):
    tokens = ["一", *map(chr, range(0x20000, 0x20000 + vocab_size))]
    model = Model(make_checkpoint(data_format, tokens, hidden_size=64), "")
    tracemalloc.start()
    try:
        run_inference(model)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 200e6


@pytest.mark.parametrize("data_format", ["lines", "pairs", "tags"])
def test_results_are_independent_of_the_batch_limits(monkeypatch, data_format):
    rng = np.random.default_rng(0)
    inputs = ["".join(rng.choice(list("abcdefg"), size)) for size in rng.integers(0, 9, 40)]

    def run_inference():
        model = Model(make_checkpoint(data_format), "")
        texts = list(model.sample("abc", count=20, length=9, seed=0))
        texts += [step.char for step in model.generate("abcdefg", length=9, seed=0)]
        if data_format == "lines":
            return texts, model.score("\n".join(inputs))
        texts += model.predict(inputs, length=9)
        return texts, model.score("\n".join(f"{text}\t{text}" for text in inputs))

    expected_texts, expected_log_probs = run_inference()
    monkeypatch.setattr(backend, "MAX_LOGIT_COUNT", 30)
    monkeypatch.setattr(backend, "MAX_TOKEN_COUNT", 5)
    monkeypatch.setattr(prediction, "_MAX_BATCH_CHARS", 12)
    texts, log_probs = run_inference()
    assert texts == expected_texts
    assert any(map(math.isfinite, log_probs))
    assert log_probs == pytest.approx(expected_log_probs, abs=1e-5, nan_ok=True)
