"""Models that cover every cell, format and input feature, and the engine's outputs for them."""

from dataclasses import replace

import numpy as np

from rnn_tui.engine import Model
from rnn_tui.engine.data.formats import FORMAT_HANDLERS
from rnn_tui.engine.data.special_tokens import EOS_ID, SPECIAL_TOKEN_COUNT
from rnn_tui.engine.enums import CellType, DataFormat
from rnn_tui.engine.inference.backend import iter_log_probs
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.model.config import ModelConfig
from tests.helpers import REPOSITORY_ROOT

TOLERANCE = 1e-3  # of a log-probability, which is stricter than that of a probability
FORMAT_1_FILES = sorted(REPOSITORY_ROOT.glob("tests/fixtures/format-1/runs/*/best.safetensors"))
_FEATURES = {"max_ngram_length": 4, "match_orders": (1, 3, 9), "mlp_size": 10}
_CHINESE_TOKENS = [chr(0x4E00 + index) for index in range(7000)]


def make_checkpoint(
    cell, data_format, tokens="ab c\n月", *, labels=(), dtype=np.float32, input_only=0, **options
):
    """The last `input_only` tokens are not outputs. `options` are fields of `ModelConfig`."""
    generates_eos = FORMAT_HANDLERS[data_format].generates_eos
    offset = EOS_ID if generates_eos else SPECIAL_TOKEN_COUNT
    input_vocab_size = SPECIAL_TOKEN_COUNT + len(tokens)
    config = ModelConfig(
        cell=CellType(cell),
        hidden_size=12,
        embedding_size=6,
        input_vocab_size=input_vocab_size,
        output_id_offset=offset,
        output_vocab_size=input_vocab_size - offset - input_only,
        **{"layer_count": 2, "ngram_bucket_count": 256} | options,
    )
    rng = np.random.default_rng(0)
    weights = {
        name: rng.normal(0, 0.3, shape).astype(dtype)
        for name, shape in config.get_parameter_shapes().items()
    }
    checkpoint = Checkpoint(
        config=config, format=DataFormat(data_format), tokens=list(tokens), weights=weights
    )
    return replace(checkpoint, labels=list(labels))


CHECKPOINTS = {
    "rnn-text": make_checkpoint("rnn", "text"),
    "rnn-lines-float16": make_checkpoint("rnn", "lines", "abc", dtype=np.float16, layer_count=1),
    "plain-lstm-text": make_checkpoint("lstm", "text", layer_count=3),
    "plain-gru-lines": make_checkpoint("gru", "lines", "abc"),
    "lstm-text": make_checkpoint("lstm", "text", **_FEATURES),
    "lstm-text-float16": make_checkpoint("lstm", "text", dtype=np.float16, **_FEATURES),
    "gru-documents": make_checkpoint("gru", "documents", **_FEATURES),
    "lstm-labeled-lines": make_checkpoint("lstm", "lines", "abc", labels=["a", "bc"], **_FEATURES),
    "lstm-pairs": make_checkpoint("lstm", "pairs", "ABabc", input_only=3, **_FEATURES),
    "gru-tags": make_checkpoint("gru", "tags", ["B-PER", "O", *"abc"], input_only=3, **_FEATURES),
    "text-from-tags": make_checkpoint("lstm", "text", ["B-PER", *"abc"], **_FEATURES),
    "bigrams": make_checkpoint("lstm", "text", max_ngram_length=2, layer_count=1),
    "chinese-8-grams": make_checkpoint(
        "lstm", "text", _CHINESE_TOKENS, max_ngram_length=8, ngram_bucket_count=2**15
    ),
}


def generate_ids(checkpoint, length, batch_size=1):
    """Return [length, batch]: EOS, and then random ids that end with a repeat of their start."""
    rng = np.random.default_rng(1)
    choices = np.delete(np.arange(checkpoint.config.input_vocab_size), EOS_ID)
    ids = rng.choice(choices, (length, batch_size))
    ids[-(length // 3) :] = ids[: length // 3]
    ids[0] = EOS_ID
    return ids


def generate_window_edge_ids():
    """Return two rows, in which a phrase recurs at distance 1,024 and at 1,025 after a long match."""
    phrase = [3, 4, 5, 6, 4, 3, 6, 5, 3, 5, 4, 6]
    rows = [
        [EOS_ID, *phrase, *[7] * (distance - len(phrase)), *phrase, 8][: 1025 + len(phrase) + 1]
        for distance in (1024, 1025)
    ]
    return np.array(rows).T


def compute_engine_log_probs(checkpoint, ids):
    """Return [length, batch, outputs]."""
    return np.stack(list(iter_log_probs(Model(checkpoint, "").backend, ids)))


def assert_log_probs_equal(actual, expected):
    is_masked = np.isneginf(expected)
    assert not np.exp(actual[is_masked]).any()
    np.testing.assert_allclose(actual[~is_masked], expected[~is_masked], rtol=0, atol=TOLERANCE)
