"""A sample of a model's predictions, from which the lookahead estimates its bigram approximation."""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.inference.backend import FloatArray, count_dense_weights
from rnn_tui.engine.inference.base_model import BaseModel
from rnn_tui.engine.inference.generation import prefill
from rnn_tui.engine.inference.options import Sampling
from rnn_tui.engine.inference.sampling import GeneratedTokens, create_sample_rng, generate_tokens

_PREDICTION_COUNT_RANGE = (256, 2048)
_MAX_WEIGHT_READS = 7 * 10**8  # predictions × dense weights, within that range
_MAX_SEQUENCE_LENGTH = 64
_MAX_PROMPT_LENGTH = 200
_MIN_ACTIVE_FRACTION = 0.25  # of a batch of items; below it, a new batch is more efficient


class ModelStatistics(NamedTuple):
    previous_indices: IntArray  # the output before each prediction
    probs: FloatArray  # [predictions, outputs]


_latest_statistics: WeakKeyDictionary[BaseModel, tuple[str, ModelStatistics]] = WeakKeyDictionary()


def get_model_statistics(model: BaseModel, prompt: str) -> ModelStatistics:
    """The result depends on no seed, and is cached for each model's latest prompt."""
    prompt = prompt[-_MAX_PROMPT_LENGTH:]
    entry = _latest_statistics.get(model)
    if entry is None or entry[0] != prompt:
        entry = (prompt, _collect_statistics(model, prompt))
        _latest_statistics[model] = entry
    return entry[1]


def _collect_statistics(model: BaseModel, prompt: str) -> ModelStatistics:
    prediction_count = _MAX_WEIGHT_READS // count_dense_weights(model.config)
    prediction_count = int(np.clip(prediction_count, *_PREDICTION_COUNT_RANGE))
    batch_size = prediction_count // _MAX_SEQUENCE_LENGTH
    previous_indices = np.zeros(batch_size, np.int64)  # arbitrary for a first prediction
    index_batches = []
    prob_batches = []
    for rows, ids, log_probs in _iter_generated_tokens(model, prompt, batch_size):
        index_batches.append(previous_indices[rows])
        prob_batches.append(np.exp(log_probs))
        previous_indices[rows] = ids - model.config.output_id_offset
        prediction_count -= len(rows)
        if prediction_count <= 0:
            break
    return ModelStatistics(np.concatenate(index_batches), np.concatenate(prob_batches))


def _iter_generated_tokens(
    model: BaseModel, prompt: str, batch_size: int
) -> Iterator[GeneratedTokens]:
    """Sample batch after batch of continuations of `prompt`, without end."""
    labels = [model.resolve_label(None, 0, index) for index in range(batch_size)]
    prompts = [model.encode_prompt(prompt, label) for label in labels]
    log_probs, state = prefill(model.backend, prompts)
    rngs = [create_sample_rng(0, index) for index in range(batch_size)]
    sampling = Sampling(temperature=1)
    while True:
        for generated in generate_tokens(
            model.backend, log_probs, state, sampling, rngs, _MAX_SEQUENCE_LENGTH
        ):
            yield generated
            if len(generated.rows) < _MIN_ACTIVE_FRACTION * batch_size:
                break
