"""Automatic hyperparameters: one function per decision that the user's settings leave open.

This does not import torch, so that the app can show the result before it starts a worker. The
constants were tuned with the benchmarks of docs/performance.md.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rnn_tui.engine.enums import DeviceType, OptimizerName
from rnn_tui.engine.model.config import ModelConfig
from rnn_tui.engine.settings import RunSettings
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.dataset_stats import DatasetStats
from rnn_tui.engine.training.explicit_settings import apply_training_settings
from rnn_tui.engine.training.model_sizing import (
    MAX_USEFUL_EPOCHS,
    build_model_config,
    choose_hidden_size,
    choose_ngram_bucket_count,
    choose_ngram_length,
)
from rnn_tui.engine.training.text_model_sizing import choose_text_model, uses_text_model
from rnn_tui.engine.training.throughput import HardwareProfile, has_large_vocab

_REFERENCE_HIDDEN_SIZE = 192  # at which the default budget and the learning rates are defined

# Sequence length
_CPU_TEXT_SEQUENCE_LENGTH = 48
_GPU_TEXT_SEQUENCE_LENGTH = 32  # a GPU step's duration is nearly proportional to its length
_MAX_PAIR_SEQUENCE_LENGTH = 256
_PAIR_LENGTH_QUANTILE = 0.97
_ITEM_SEQUENCE_LENGTHS = range(6, 49)

# Batch size
_CPU_TOKENS_PER_STEP = 3072
_GPU_TOKENS_PER_STEP = 8192
_MIN_MEMORY_BOUND_HIDDEN_SIZE = 512  # from here a CPU step is limited by reading the weights
_MIN_STEPS_PER_EPOCH = 48
_BATCH_SIZE_MULTIPLE = 8
_MAX_BATCH_SIZE = 256
_MIN_FULL_BATCH_STEPS = 400
_MIN_HALVED_BATCH_SIZE = 64  # a shard of under 16 rows is inefficient
_STEP_DOUBLING_THRESHOLD = 8000  # steps in a run
_MAX_STEP_DOUBLINGS = 3

# Default time budget
_DEFAULT_EPOCHS = 20
_DEFAULT_SECONDS_RANGE = (3, 60)
_MAX_SINGLE_EPOCH_SECONDS = 600
_BUDGET_ROUNDING_THRESHOLD_SECONDS = 15  # a longer budget is rounded to a multiple of 5 s

# Learning rates
_BASE_LEARNING_RATES = {
    OptimizerName.ADAM: 0.01,
    OptimizerName.MUON: 0.02,
    OptimizerName.RMSPROP: 0.004,
    OptimizerName.SGD: 0.5,
}
_VANILLA_LR_FACTOR = 0.4
_FINE_TUNING_LR_FACTOR = 0.5
# An embedding starts with unit variance, about ten times the scale of the other weights. At their
# rate, the vector of a rare character would hardly move.
_EMBEDDING_LR_SCALE = 10
_NGRAM_LEARNING_RATE = 0.6
_LARGE_VOCAB_NGRAM_LEARNING_RATE = 0.15  # most of its n-grams occur once
_UNDECAYED_NGRAM_LEARNING_RATE = 0.3
# A part of an epoch of a large text needs no n-gram weight decay.
_MAX_UNDECAYED_EPOCHS = 0.5

# Regularization
_MIN_REGULARIZED_TOKENS = 1000  # a smaller corpus can only be memorized
_OVERFIT_ONSET_EPOCHS = 3
_LIST_OVERFIT_ONSET_EPOCHS = 10
_MAX_DROPOUT = 0.12  # reached at ten times the onset
_INPUT_DROPOUT_RATIO = 0.5
_SHORT_TARGET_INPUT_DROPOUT_RATIO = 2.5
_MAX_INPUT_DROPOUT = 0.3
# On plain text, input dropout regularizes much better than dropout on the layers' outputs.
_TEXT_INPUT_DROPOUT_EPOCH_RANGE = (1.5, 12)  # from none to the most
_MAX_FULL_INPUT_DROPOUT_TOKENS = 1e5  # for a larger corpus it falls, with this exponent
_INPUT_DROPOUT_SIZE_EXPONENT = 0.25
_WEIGHT_DECAY_COEFFICIENT = 1.2
_WEIGHT_DECAY_RANGE = (0.05, 1)
_REFERENCE_NGRAM_DECAY = 10  # at the reference token count and epoch count below
_NGRAM_DECAY_REFERENCE_TOKENS = 1e6
_NGRAM_DECAY_REFERENCE_EPOCHS = 4
_NGRAM_DECAY_EPOCH_EXPONENT = 0.4
_NGRAM_DECAY_MAX_EPOCHS = 200

# Chrono initialization
# With more epochs of a smaller corpus, long initial time constants increase overfitting.
_MAX_CHRONO_EPOCHS = 4
_MIN_MULTI_EPOCH_CHRONO_TOKENS = 200_000
_OPTIMIZER_STEPS_PER_TIME_CONSTANT = 20  # long time constants take many steps to become useful

# Execution
_MAX_SYNC_INTERVAL = 32
_SYNCS_PER_SECOND = 8
_MIN_SYNCS_PER_EPOCH = 16  # the n-gram weight decay is applied once per interval
_MIN_TOKENS_PER_SHARD = 256


@dataclass(frozen=True)
class _Budget:
    seconds: float | None
    steps: int | None
    tokens_per_step: int
    hardware: HardwareProfile

    def estimate_tokens(self, model: ModelConfig) -> float:
        if self.seconds is None:
            return (self.steps or 0) * self.tokens_per_step
        return self.seconds * self.hardware.estimate_throughput(model, self.tokens_per_step)


class Regularization(NamedTuple):
    dropout: float
    input_dropout: float
    weight_decay: float
    ngram_weight_decay: float


def resolve_train_config(
    settings: RunSettings,
    stats: DatasetStats,
    hardware: HardwareProfile,
    base: ModelConfig | None = None,
) -> TrainConfig:
    """Choose every hyperparameter. `base` is the architecture of a model to fine-tune."""
    build_model = partial(build_model_config, settings, stats, hardware, base)

    # 1. The size of a step, and the budget.
    sequence_length = choose_sequence_length(settings, stats, hardware)
    batch_size = choose_batch_size(settings, stats, hardware, sequence_length)
    reference_model = build_model(_REFERENCE_HIDDEN_SIZE)
    budget = _Budget(settings.time, settings.steps, batch_size * sequence_length, hardware)
    has_default_budget = settings.time is None and settings.steps is None
    if has_default_budget:
        throughput = hardware.estimate_throughput(reference_model, budget.tokens_per_step)
        budget = replace(budget, seconds=choose_budget_seconds(stats, throughput))

    # 2. The network. A large one, or a long run, gets larger steps.
    if base is None and uses_text_model(settings, stats):
        model = choose_text_model(settings, stats, hardware, build_model, budget.estimate_tokens)
    else:
        hidden_size = settings.hidden or choose_hidden_size(
            stats,
            hardware,
            lambda size: budget.estimate_tokens(build_model(size)),
            output_vocab_size=reference_model.output_vocab_size,
            has_time_budget=budget.seconds is not None,
        )
        model = build_model(hidden_size)
    batch_size = choose_batch_size(settings, stats, hardware, sequence_length, model.hidden_size)
    if budget.seconds and stats.corpus.format_handler.is_continuous:
        batch_size, sequence_length = scale_step_size(
            settings, stats, batch_size, sequence_length, budget.estimate_tokens(model)
        )
    budget = replace(budget, tokens_per_step=batch_size * sequence_length)

    # 3. The epochs to tune for. An overlong budget starts with one complete, shorter LR cycle.
    steps_per_epoch = stats.token_count / budget.tokens_per_step
    epoch_count = budget.estimate_tokens(model) / stats.token_count
    first_cycle_steps = 0
    if budget.seconds and not stats.has_short_targets and epoch_count > 2 * MAX_USEFUL_EPOCHS:
        epoch_count = MAX_USEFUL_EPOCHS
        first_cycle_steps = round(epoch_count * steps_per_epoch)

    # 4. Everything that depends on the epoch count.
    if base is None:
        model = add_ngram_embedding(model, settings, stats, hardware, epoch_count)
    optimizer = settings.optimizer or OptimizerName.ADAM
    default_lr = choose_learning_rate(optimizer, model)
    learning_rate = settings.lr or default_lr * (_FINE_TUNING_LR_FACTOR if base else 1)
    regularization = choose_regularization(settings, stats, epoch_count, steps_per_epoch)
    throughput = hardware.estimate_throughput(model, budget.tokens_per_step)
    config = TrainConfig(
        model=model,
        optimizer=optimizer,
        learning_rate=learning_rate,
        batch_size=batch_size,
        sequence_length=sequence_length,
        budget_seconds=budget.seconds,
        budget_steps=budget.steps,
        early_stopping=has_default_budget,
        expected_steps=max(1, round(budget.estimate_tokens(model) / budget.tokens_per_step)),
        first_cycle_steps=first_cycle_steps,
        **regularization._asdict(),
        embedding_lr_scale=choose_embedding_lr_scale(optimizer),
        ngram_learning_rate=choose_ngram_learning_rate(model, stats, epoch_count)
        * min(1, learning_rate / default_lr),
        chrono_max_time_constant=choose_chrono_time_constant(
            stats, sequence_length, epoch_count, steps_per_epoch
        ),
        sampled_softmax=has_large_vocab(model),
        sync_interval=choose_sync_interval(
            model, throughput / budget.tokens_per_step, steps_per_epoch
        ),
        shard_count=choose_shard_count(model, hardware, budget.tokens_per_step),
        seed=settings.seed,
    )
    return apply_training_settings(config, settings)


def choose_sequence_length(
    settings: RunSettings, stats: DatasetStats, hardware: HardwareProfile
) -> int:
    handler = stats.corpus.format_handler
    if settings.window:
        length = settings.window
    elif handler.is_continuous:
        length = _GPU_TEXT_SEQUENCE_LENGTH if hardware.is_cuda else _CPU_TEXT_SEQUENCE_LENGTH
    elif handler.is_seq2seq:  # a target's gradient must reach the start of its input
        row_length = np.quantile(stats.sample.lengths, _PAIR_LENGTH_QUANTILE, method="higher")
        length = min(_MAX_PAIR_SEQUENCE_LENGTH, int(row_length))
    else:  # each item starts a window: minimize the padding, plus one token of overhead per window
        length = min(
            _ITEM_SEQUENCE_LENGTHS,
            key=lambda size: int(stats.sample.count_windows(size).sum()) * (size + 1),
        )
    return min(length, int(stats.spans.lengths.max()))


def choose_batch_size(
    settings: RunSettings,
    stats: DatasetStats,
    hardware: HardwareProfile,
    sequence_length: int,
    hidden_size: int = 0,
) -> int:
    """Return a batch size near the device's tokens per step, and at most the number of windows."""
    tokens_per_step = _GPU_TOKENS_PER_STEP if hardware.is_cuda else _CPU_TOKENS_PER_STEP
    if hardware.device_type is DeviceType.CPU and hidden_size >= _MIN_MEMORY_BOUND_HIDDEN_SIZE:
        tokens_per_step *= 2
    ideal_size = min(
        hardware.gpu_count * tokens_per_step / sequence_length,
        stats.token_count / sequence_length / _MIN_STEPS_PER_EPOCH,
    )
    rounded_size = max(1, round(ideal_size / _BATCH_SIZE_MULTIPLE)) * _BATCH_SIZE_MULTIPLE
    window_count = math.ceil(int(stats.spans.count_windows(sequence_length).sum()) * stats.scale)
    max_size = _MAX_BATCH_SIZE * hardware.gpu_count
    return min(window_count, settings.batch or min(max_size, rounded_size))


def scale_step_size(
    settings: RunSettings,
    stats: DatasetStats,
    batch_size: int,
    sequence_length: int,
    budget_tokens: float,
) -> tuple[int, int]:
    """Return the batch size and sequence length for the length of the run.

    A short run gets half of the batch. A very long one doubles the two in turn, so that the tokens
    per step grow as the square root of the budget; that part is not tuned.
    """
    is_short = budget_tokens < _MIN_FULL_BATCH_STEPS * batch_size * sequence_length
    if is_short and not settings.batch and batch_size >= _MIN_HALVED_BATCH_SIZE:
        return batch_size // 2, sequence_length
    token_count = min(budget_tokens, MAX_USEFUL_EPOCHS * stats.token_count)
    relative_steps = token_count / (batch_size * sequence_length) / _STEP_DOUBLING_THRESHOLD
    doubling_count = min(_MAX_STEP_DOUBLINGS, max(0, math.ceil(math.log(relative_steps, 4))))
    return (
        batch_size if settings.batch else batch_size * 2 ** math.ceil(doubling_count / 2),
        sequence_length if settings.window else sequence_length * 2 ** (doubling_count // 2),
    )


def choose_budget_seconds(stats: DatasetStats, tokens_per_second: float) -> float:
    """Return the time for `_DEFAULT_EPOCHS` epochs of targets or, for a large corpus, one epoch."""
    epoch_seconds = stats.token_count / tokens_per_second
    min_seconds, max_seconds = _DEFAULT_SECONDS_RANGE
    seconds = max(
        min_seconds,
        min(_DEFAULT_EPOCHS * epoch_seconds / stats.target_fraction, max_seconds),
        min(epoch_seconds, _MAX_SINGLE_EPOCH_SECONDS),
    )
    return float(
        round(seconds) if seconds < _BUDGET_ROUNDING_THRESHOLD_SECONDS else round(seconds / 5) * 5
    )


def add_ngram_embedding(
    model: ModelConfig,
    settings: RunSettings,
    stats: DatasetStats,
    hardware: HardwareProfile,
    epoch_count: float,
) -> ModelConfig:
    length = settings.ngrams
    if length is None:
        length = choose_ngram_length(model, stats, epoch_count)
    if not length:
        return model
    bucket_count = settings.ngram_buckets or choose_ngram_bucket_count(
        model, stats, hardware, epoch_count
    )
    return replace(model, max_ngram_length=length, ngram_bucket_count=bucket_count)


def choose_learning_rate(optimizer: OptimizerName, model: ModelConfig) -> float:
    """Scale with 1/sqrt(hidden size) above the reference size, and round to two digits."""
    size_factor = min(1, _REFERENCE_HIDDEN_SIZE / model.hidden_size) ** 0.5
    learning_rate = _BASE_LEARNING_RATES[optimizer] * size_factor
    if model.is_vanilla:
        learning_rate *= _VANILLA_LR_FACTOR
    return float(f"{learning_rate:.2g}")


def choose_embedding_lr_scale(optimizer: OptimizerName) -> float:
    return _EMBEDDING_LR_SCALE if optimizer in (OptimizerName.ADAM, OptimizerName.MUON) else 1


def choose_ngram_learning_rate(
    model: ModelConfig, stats: DatasetStats, epoch_count: float
) -> float:
    if has_large_vocab(model):
        return _LARGE_VOCAB_NGRAM_LEARNING_RATE
    is_undecayed = _is_partial_text_epoch(stats, epoch_count)
    return _UNDECAYED_NGRAM_LEARNING_RATE if is_undecayed else _NGRAM_LEARNING_RATE


def _is_partial_text_epoch(stats: DatasetStats, epoch_count: float) -> bool:
    return (
        stats.corpus.format_handler.is_continuous
        and stats.is_large
        and epoch_count <= _MAX_UNDECAYED_EPOCHS
    )


def choose_regularization(
    settings: RunSettings, stats: DatasetStats, epoch_count: float, steps_per_epoch: float
) -> Regularization:
    """Dropout and both weight decays increase with `epoch_count`."""
    is_regularized = stats.token_count >= _MIN_REGULARIZED_TOKENS
    dropout = settings.dropout
    if dropout is None:
        dropout = _choose_dropout(stats, epoch_count) if is_regularized else 0
    input_ratio = (
        _SHORT_TARGET_INPUT_DROPOUT_RATIO if stats.has_short_targets else _INPUT_DROPOUT_RATIO
    )
    input_dropout = min(_MAX_INPUT_DROPOUT, dropout * input_ratio)
    if is_regularized and settings.dropout is None and stats.corpus.format_handler.is_continuous:
        input_dropout = _choose_text_input_dropout(stats, epoch_count)
    weight_decay = 0.0
    if is_regularized and settings.optimizer is not OptimizerName.SGD:
        min_decay, max_decay = _WEIGHT_DECAY_RANGE
        weight_decay = _WEIGHT_DECAY_COEFFICIENT * math.sqrt(epoch_count / steps_per_epoch)
        weight_decay = max(min_decay, min(max_decay, weight_decay))
    return Regularization(
        dropout=dropout,
        input_dropout=input_dropout,
        weight_decay=weight_decay,
        ngram_weight_decay=_choose_ngram_weight_decay(stats, epoch_count),
    )


def _choose_dropout(stats: DatasetStats, epoch_count: float) -> float:
    is_list = stats.corpus.format_handler.generates_items
    onset_epochs = _LIST_OVERFIT_ONSET_EPOCHS if is_list else _OVERFIT_ONSET_EPOCHS
    strength = min(1, max(0, math.log10(epoch_count / onset_epochs)))
    return round(_MAX_DROPOUT * strength, 2)


def _choose_text_input_dropout(stats: DatasetStats, epoch_count: float) -> float:
    onset_epochs, full_epochs = _TEXT_INPUT_DROPOUT_EPOCH_RANGE
    strength = min(1, max(0, math.log(epoch_count / onset_epochs, full_epochs / onset_epochs)))
    relative_size = max(1, stats.token_count / _MAX_FULL_INPUT_DROPOUT_TOKENS)
    size_factor = math.pow(relative_size, -_INPUT_DROPOUT_SIZE_EXPONENT)
    return round(_MAX_INPUT_DROPOUT * strength * size_factor, 2)


def _choose_ngram_weight_decay(stats: DatasetStats, epoch_count: float) -> float:
    if stats.has_short_targets:  # too few targets to relearn what decays
        return 0
    if _is_partial_text_epoch(stats, epoch_count):
        return 0
    size_factor: float = min(1, stats.token_count / _NGRAM_DECAY_REFERENCE_TOKENS) ** 0.5
    relative_epochs = min(epoch_count, _NGRAM_DECAY_MAX_EPOCHS) / _NGRAM_DECAY_REFERENCE_EPOCHS
    return (
        _REFERENCE_NGRAM_DECAY
        * size_factor
        * math.pow(relative_epochs, _NGRAM_DECAY_EPOCH_EXPONENT)
    )


def choose_chrono_time_constant(
    stats: DatasetStats, sequence_length: int, epoch_count: float, steps_per_epoch: float
) -> int:
    """Return the longest initial time constant of the forget gates, or 0 for no chrono init."""
    handler = stats.corpus.format_handler
    if handler.is_seq2seq:
        return sequence_length
    is_small = stats.token_count < _MIN_MULTI_EPOCH_CHRONO_TOKENS
    if handler.is_continuous and not (is_small and epoch_count > _MAX_CHRONO_EPOCHS):
        return min(
            sequence_length, int(epoch_count * steps_per_epoch / _OPTIMIZER_STEPS_PER_TIME_CONSTANT)
        )
    return 0


def choose_sync_interval(
    model: ModelConfig, steps_per_second: float, steps_per_epoch: float
) -> int:
    interval = min(_MAX_SYNC_INTERVAL, steps_per_second / _SYNCS_PER_SECOND)
    if model.context_length:
        interval = min(interval, steps_per_epoch / _MIN_SYNCS_PER_EPOCH)
    return max(1, int(interval))


def choose_shard_count(model: ModelConfig, hardware: HardwareProfile, tokens_per_step: int) -> int:
    return max(
        1, min(hardware.get_max_shard_count(model), tokens_per_step // _MIN_TOKENS_PER_SHARD)
    )
