"""Sampling tokens from log-probabilities, and the autoregressive decoding loop."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rnn_tui.engine.data.special_tokens import EOS_ID, SPECIAL_TOKEN_COUNT
from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.inference.backend import (
    FloatArray,
    InferenceBackend,
    RecurrentState,
    get_next_log_probs,
)
from rnn_tui.engine.inference.options import Sampling
from rnn_tui.engine.model.config import ModelConfig

_MIN_TEMPERATURE = 1e-6  # below this, sampling is greedy
_MIN_COPY_LENGTH = 8  # a shorter match is often a repeated word or identifier
_MIN_COPY_ODDS_RATIO = 0.5
_MIN_PROBABILITY = 1e-12
_MAX_TEMPERATURE = 1e30  # within the range of float32


class GeneratedTokens(NamedTuple):
    rows: IntArray  # the batch rows that have not yet sampled EOS
    ids: IntArray  # the token sampled for each of them
    log_probs: FloatArray  # [rows, outputs], before temperature, top-k and top-p


class CopyOutputs(NamedTuple):
    """The batch rows that are inside a long match, and the output that would continue each."""

    rows: IntArray
    indices: IntArray


def create_sample_rng(seed: int, sample_index: int = 0) -> random.Random:
    """Each sample has its own stream, so that its output does not depend on the batch size."""
    return random.Random(f"{seed}/{sample_index}")


def find_copy_outputs(config: ModelConfig, state: RecurrentState) -> CopyOutputs | None:
    if not config.match_orders:
        return None
    rows, token_ids = state.find_long_matches(_MIN_COPY_LENGTH)
    if not len(rows):
        return None
    is_output = (token_ids >= SPECIAL_TOKEN_COUNT) & (token_ids < config.output_ids.stop)
    return CopyOutputs(rows[is_output], token_ids[is_output] - config.output_id_offset)


def is_greedy(sampling: Sampling) -> bool:
    return sampling.temperature < _MIN_TEMPERATURE or sampling.top_k == 1


def compute_unnormalized_probs(
    log_probs: FloatArray, sampling: Sampling, copy_outputs: CopyOutputs | None = None
) -> FloatArray:
    """Apply a positive temperature, top-k, top-p and the limit on copying to each row."""
    temperature = min(sampling.temperature, _MAX_TEMPERATURE)
    unnormalized_probs: FloatArray = np.exp(
        (log_probs - log_probs.max(-1, keepdims=True)) / temperature
    )
    if sampling.top_k or sampling.top_p is not None:
        apply_top_k_top_p(unnormalized_probs, sampling)
    if copy_outputs and temperature < 1:
        _limit_copy_probability(unnormalized_probs, log_probs, copy_outputs, temperature)
    return unnormalized_probs


def sample_output_indices(
    log_probs: FloatArray,
    sampling: Sampling,
    uniform_samples: Sequence[float],
    copy_outputs: CopyOutputs | None = None,
) -> IntArray:
    """Return an output index per row, by inverse transform sampling of a value in [0, 1) each."""
    if sampling.temperature < _MIN_TEMPERATURE:
        return np.asarray(log_probs.argmax(-1))
    unnormalized_probs = compute_unnormalized_probs(log_probs, sampling, copy_outputs)
    cumulative_probs = unnormalized_probs.cumsum(-1, dtype=np.float64)
    thresholds = cumulative_probs[:, -1:] * np.array(uniform_samples)[:, None]
    return np.asarray((cumulative_probs > thresholds).argmax(-1))


def generate_tokens(
    backend: InferenceBackend,
    log_probs: FloatArray,
    state: RecurrentState,
    sampling: Sampling,
    rngs: Sequence[random.Random],
    max_length: int,
) -> Iterator[GeneratedTokens]:
    """Sample up to `max_length` tokens per row, after a prefill. A row stops after it samples EOS."""
    rows = np.arange(len(rngs))
    for length in range(1, max_length + 1):
        uniform_samples = [rngs[row].random() for row in rows.tolist()]
        copy_outputs = find_copy_outputs(backend.config, state)
        indices = sample_output_indices(log_probs, sampling, uniform_samples, copy_outputs)
        ids = indices + backend.config.output_id_offset
        yield GeneratedTokens(rows, ids, log_probs)
        is_unfinished = ids != EOS_ID
        if not is_unfinished.all():
            rows = rows[is_unfinished]
            ids = ids[is_unfinished]
            state = state.select_rows(is_unfinished)
        if length == max_length or not len(rows):
            return
        log_probs, state = get_next_log_probs(backend, ids[None], state)


def _limit_copy_probability(
    unnormalized_probs: FloatArray,
    log_probs: FloatArray,
    copy_outputs: CopyOutputs,
    temperature: float,
) -> None:
    """Limit, in place, the odds of continuing a long match to a multiple of the model's own.

    The multiple is temperature², but at least `_MIN_COPY_ODDS_RATIO`.

    A temperature below 1 would raise the odds at every character, which compounds into long
    repeats, and it also starts more matches. An output that top-k or top-p left as the only one is
    unchanged.
    """
    rows, indices = copy_outputs
    weights = unnormalized_probs[rows, indices]
    unnormalized_probs[rows, indices] = 0
    other_weights = unnormalized_probs[rows].sum(-1, dtype=np.float64)
    model_probs = np.exp(log_probs[rows, indices], dtype=np.float64)
    model_odds = model_probs / np.maximum(1 - model_probs, _MIN_PROBABILITY)
    max_weights = other_weights * model_odds * max(temperature**2, _MIN_COPY_ODDS_RATIO)
    limited_weights = np.minimum(weights, max_weights)
    unnormalized_probs[rows, indices] = np.where(other_weights > 0, limited_weights, weights)


def apply_top_k_top_p(unnormalized_probs: FloatArray, sampling: Sampling) -> None:
    """Zero, in place, the entries outside the top-k and then outside their top-p nucleus."""
    sorted_probs = np.sort(unnormalized_probs)[:, ::-1][:, : sampling.top_k]
    cumulative_probs = sorted_probs.cumsum(-1, dtype=np.float64)
    top_p = 1 if sampling.top_p is None else sampling.top_p
    last_ranks = (cumulative_probs < cumulative_probs[:, -1:] * top_p).sum(-1)
    min_probs = sorted_probs[np.arange(len(sorted_probs)), last_ranks]
    unnormalized_probs[unnormalized_probs < min_probs[:, None]] = 0
