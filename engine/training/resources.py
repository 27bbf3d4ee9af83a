"""Estimates of the memory and disk space that training needs."""

import math
from dataclasses import replace

from rnn_tui.engine import limits
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.model.config import ModelConfig
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.throughput import MAX_FULL_SOFTMAX_SIZE
from rnn_tui.engine.translation import _

SNAPSHOT_STEP_RATIO = 4  # between consecutive snapshots

# Weights, gradients, two optimizer moments, the best weights, and the copies being saved.
_BYTES_PER_PARAMETER = 48
_ACTIVATIONS_PER_UNIT = 16  # float32 values per token that the backward pass keeps or creates
_ACTIVATIONS_PER_MLP_UNIT = 4
_ACTIVATIONS_PER_OUTPUT = 4
_MAX_SAMPLED_OUTPUTS = 4 * MAX_FULL_SOFTMAX_SIZE
_HIDDEN_SIZE_GRANULARITY = 32


def get_max_parameter_count(available_bytes: float) -> float:
    return min(limits.MAX_PARAMETER_COUNT, available_bytes / _BYTES_PER_PARAMETER)


def check_model_memory(model: ModelConfig, available_bytes: int) -> None:
    """Raise `UserError`, with a hidden size that fits, if `model` is too large to train."""
    max_parameter_count = get_max_parameter_count(available_bytes)
    if model.parameter_count <= max_parameter_count:
        return
    increment = _HIDDEN_SIZE_GRANULARITY
    fitting_sizes = (
        size
        for size in range(model.hidden_size // increment * increment, 0, -increment)
        if replace(model, hidden_size=size).parameter_count <= max_parameter_count
    )
    message = _(
        "{model} has {millions:,.0f}M parameters; the limit is {max_millions:.0f}M, and "
        "{free_gigabytes:.1f} GB of free memory is enough for {fitting_millions:,.0f}M. "
        "Use --hidden {hidden_size} or less."
    )
    raise UserError(
        message.format(
            model=model,
            millions=model.parameter_count / 1e6,
            max_millions=limits.MAX_PARAMETER_COUNT / 1e6,
            free_gigabytes=available_bytes / 1e9,
            fitting_millions=available_bytes / _BYTES_PER_PARAMETER / 1e6,
            hidden_size=next(fitting_sizes, increment // 2),
        )
    )


def get_max_cpu_batch_size(config: TrainConfig, available_bytes: int) -> int:
    """On a CPU the limit is computed in advance: the OOM killer raises no catchable error."""
    model = config.model
    activations_per_token = (
        _ACTIVATIONS_PER_UNIT * model.hidden_size + _ACTIVATIONS_PER_MLP_UNIT * model.mlp_size
    ) * model.layer_count + _ACTIVATIONS_PER_OUTPUT * min(
        model.output_vocab_size, _MAX_SAMPLED_OUTPUTS
    )
    bytes_per_sequence = 4 * activations_per_token * config.sequence_length
    remaining_bytes = available_bytes - _BYTES_PER_PARAMETER * model.parameter_count
    return max(1, remaining_bytes // bytes_per_sequence)


def estimate_checkpoint_bytes(config: TrainConfig) -> int:
    """Return an upper bound on the disk use of a run's latest, best and snapshot checkpoints."""
    model = config.model
    ngram_parameter_count = model.ngram_bucket_count * model.embedding_size
    dense_parameter_count = model.parameter_count - ngram_parameter_count
    model_bytes = (
        4 * dense_parameter_count + 2 * ngram_parameter_count
    )  # the n-gram embedding is stored in float16
    # The latest checkpoint adds two optimizer moments, the Adagrad sums and the recurrent state.
    state_element_count = math.prod(model.get_state_shape(config.batch_size))
    latest_bytes = 4 * (
        3 * dense_parameter_count
        + ngram_parameter_count
        + model.ngram_bucket_count
        + state_element_count
    )
    snapshot_count = 1 + math.ceil(math.log(config.expected_steps, SNAPSHOT_STEP_RATIO))
    # An atomic replacement keeps the old file until the new one is complete.
    # A snapshot has at most a byte per weight.
    return 2 * latest_bytes + model_bytes + snapshot_count * model.parameter_count
