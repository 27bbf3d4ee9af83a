"""Batched generation: prefill, decoding to text and sequence labeling."""

import itertools
from collections.abc import Iterator, Sequence
from random import Random

import numpy as np

from rnn_tui.engine.data.special_tokens import EOS_ID
from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.inference.backend import (
    FloatArray,
    InferenceBackend,
    RecurrentState,
    get_next_log_probs,
    iter_log_probs,
)
from rnn_tui.engine.inference.base_model import BaseModel
from rnn_tui.engine.inference.completions import Completion, TruncatedCompletion, warn_truncated
from rnn_tui.engine.inference.options import Sampling
from rnn_tui.engine.inference.sampling import generate_tokens


def prefill(
    backend: InferenceBackend, prompts: Sequence[IntArray]
) -> tuple[FloatArray, RecurrentState]:
    """Run each prompt from a zero state. Return the next log-probabilities and the states."""
    log_probs = np.empty((len(prompts), backend.config.output_vocab_size), np.float32)
    state = backend.create_state(len(prompts))
    for rows, ids in group_by_length(prompts):
        log_probs[rows], group_state = get_next_log_probs(
            backend, ids, backend.create_state(len(rows))
        )
        state.assign_rows(rows, group_state)
    return log_probs, state


def generate_sequences(
    backend: InferenceBackend,
    log_probs: FloatArray,
    state: RecurrentState,
    sampling: Sampling,
    rngs: Sequence[Random],
    max_length: int,
) -> list[list[int]]:
    """Return the token ids sampled for each row, without the final EOS."""
    sequences: list[list[int]] = [[] for _ in rngs]
    for rows, ids, _ in generate_tokens(backend, log_probs, state, sampling, rngs, max_length):
        for row, token_id in zip(rows.tolist(), ids.tolist(), strict=True):
            if token_id != EOS_ID:
                sequences[row].append(token_id)
    return sequences


def generate_completions(
    model: BaseModel,
    backend: InferenceBackend,
    log_probs: FloatArray,
    state: RecurrentState,
    sampling: Sampling,
    rngs: Sequence[Random],
    max_length: int,
    *,
    warn: bool,
) -> list[Completion]:
    """Generate up to `max_length` characters per row. With `warn`, truncation issues a warning."""
    # One more step distinguishes an item of exactly `max_length` characters from a longer one.
    step_count = max_length + 1 if model.format_handler.generates_eos else max_length
    completions = []
    for ids in generate_sequences(backend, log_probs, state, sampling, rngs, step_count):
        completion_class = TruncatedCompletion if len(ids) > max_length else Completion
        completions.append(completion_class(model.output_vocabulary.decode(ids[:max_length])))
    if warn and any(completion.truncated for completion in completions):
        warn_truncated(max_length)
    return completions


def iter_label_log_probs(backend: InferenceBackend, ids: IntArray) -> Iterator[FloatArray]:
    """Yield the label distribution [batch, labels] for each token of `ids` after the BOS."""
    return itertools.islice(iter_log_probs(backend, ids), 1, None)


def predict_labels(backend: InferenceBackend, inputs: Sequence[IntArray]) -> list[list[int]]:
    """Return the token id of the most probable label for each token after each input's BOS."""
    sequences: list[list[int]] = [[] for _ in inputs]
    for rows, ids in group_by_length(inputs):
        label_ids = np.empty((len(ids) - 1, len(rows)), np.int64)
        for position, log_probs in enumerate(iter_label_log_probs(backend, ids)):
            label_ids[position] = log_probs.argmax(-1) + backend.config.output_id_offset
        for row, sequence in zip(rows.tolist(), label_ids.T.tolist(), strict=True):
            sequences[row] = sequence
    return sequences


def group_by_length(sequences: Sequence[IntArray]) -> Iterator[tuple[IntArray, IntArray]]:
    """For each length, yield the indices of the sequences and their ids as [time, batch]."""
    indices_by_length: dict[int, list[int]] = {}
    for index, sequence in enumerate(sequences):
        indices_by_length.setdefault(len(sequence), []).append(index)
    for indices in indices_by_length.values():
        yield np.array(indices), np.stack([sequences[index] for index in indices], 1)
