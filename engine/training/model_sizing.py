"""Choosing the n-gram embedding, and the hidden size of a network that is not for plain text.

The constants were tuned with the `shakespeare`, `corpora` and `budgets` benchmarks.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rnn_tui.engine.data.special_tokens import EOS_ID, SPECIAL_TOKEN_COUNT
from rnn_tui.engine.enums import CellType
from rnn_tui.engine.model.config import ModelConfig
from rnn_tui.engine.settings import RunSettings
from rnn_tui.engine.training.dataset_stats import DatasetStats
from rnn_tui.engine.training.explicit_settings import apply_network_settings
from rnn_tui.engine.training.throughput import HardwareProfile

MAX_USEFUL_EPOCHS = 12  # beyond this, the network overfits regardless of regularization

_HIDDEN_SIZES = (64, 96, 128, 192, 256, 384, 512, 768, 1024)
CUDNN_SIZE_MULTIPLE = 128  # cuDNN is fastest when the hidden and input sizes are multiples of it
# Tokens required per squared hidden size, which is proportional to the recurrent weight count.
_MIN_BUDGET_TOKEN_RATIO = 90
_MIN_CORPUS_TOKEN_RATIO = 12
_MIN_CPU_HIDDEN_SIZE = 96  # the fallback on a CPU, unless the corpus is tiny
_MAX_TINY_CORPUS_TOKENS = 5000
_MIN_TOKENS_PER_UNIT = 100  # limits the hidden size when the vocabulary is small
_SMALL_EMBEDDING_SIZE = 64
_MAX_SMALL_HIDDEN_SIZE = 256

_MIN_NGRAM_CORPUS_TOKENS = 20_000
_NGRAM_NATS = 21  # unigram surprisal of the longest n-gram: 6 characters of English, 3 of Chinese
_NGRAM_LENGTH_RANGE = (2, 6)
_NGRAM_OVERFIT_ONSET_EPOCHS = 3  # above it, long n-grams and a sparse embedding memorize the corpus
_BUCKETS_PER_TOKEN = 1 / 16  # per epoch, up to the maximum
_MAX_BUCKETS_PER_TOKEN = 1 / 8
_BUCKET_BITS_RANGE = (12, 17)
# For plain text the limit is on the weights instead, since they dominate a checkpoint's size.
_MAX_NGRAM_WEIGHTS = 2**23
_MAX_LARGE_CORPUS_CPU_NGRAM_WEIGHTS = 2**24
_MAX_LARGE_CORPUS_GPU_NGRAM_WEIGHTS = 2**26


def build_model_config(
    settings: RunSettings,
    stats: DatasetStats,
    hardware: HardwareProfile,
    base: ModelConfig | None,
    hidden_size: int,
) -> ModelConfig:
    """Return a network without n-grams or, to fine-tune, `base` with an extended vocabulary."""
    target_counts = stats.corpus.metadata.target_counts
    first_output_id = EOS_ID if target_counts[EOS_ID] else SPECIAL_TOKEN_COUNT
    end_output_id = int(np.flatnonzero(target_counts)[-1]) + 1
    if base:
        return replace(
            base,
            input_vocab_size=len(target_counts),
            output_id_offset=first_output_id,
            output_vocab_size=max(end_output_id, base.output_ids.stop) - first_output_id,
        )
    is_small = not hardware.is_cuda and hidden_size <= _MAX_SMALL_HIDDEN_SIZE
    model = ModelConfig(
        cell=settings.cell or CellType.LSTM,
        layer_count=settings.layers or 1,
        hidden_size=hidden_size,
        embedding_size=_SMALL_EMBEDDING_SIZE if is_small else CUDNN_SIZE_MULTIPLE,
        input_vocab_size=len(target_counts),
        output_id_offset=first_output_id,
        output_vocab_size=end_output_id - first_output_id,
    )
    return apply_network_settings(model, settings)


def choose_hidden_size(
    stats: DatasetStats,
    hardware: HardwareProfile,
    estimate_budget_tokens: Callable[[int], float],
    *,
    output_vocab_size: int,
    has_time_budget: bool,
) -> int:
    """Return the largest hidden size that both the budget and the corpus can train.

    `estimate_budget_tokens` maps a hidden size to the tokens that the budget covers at that size.
    """
    sizes = [
        size for size in _HIDDEN_SIZES if size % CUDNN_SIZE_MULTIPLE == 0 or not hardware.is_cuda
    ]
    trainable_sizes = [
        size
        for size in sizes
        if estimate_budget_tokens(size) >= _MIN_BUDGET_TOKEN_RATIO * size**2
        and stats.token_count >= _MIN_CORPUS_TOKEN_RATIO * size**2
    ]
    use_smallest = hardware.is_cuda or stats.token_count <= _MAX_TINY_CORPUS_TOKENS
    hidden_size = max(trainable_sizes, default=sizes[0] if use_smallest else _MIN_CPU_HIDDEN_SIZE)
    if not has_time_budget or stats.has_short_targets:
        return hidden_size
    # Time beyond `MAX_USEFUL_EPOCHS` is better spent on a larger network, until the output layer
    # has more weights than the corpus has tokens.
    max_size = stats.token_count / max(_MIN_TOKENS_PER_UNIT, output_vocab_size)
    for size in sizes:
        exceeds_useful_epochs = (
            estimate_budget_tokens(hidden_size) > MAX_USEFUL_EPOCHS * stats.token_count
        )
        if exceeds_useful_epochs and hidden_size < size <= max_size:
            hidden_size = size
    return hidden_size


def choose_ngram_length(model: ModelConfig, stats: DatasetStats, epoch_count: float) -> int:
    """Return the longest n-gram in the input, or 0 where n-grams would only be memorized."""
    is_small = stats.token_count < _MIN_NGRAM_CORPUS_TOKENS
    if model.is_vanilla or is_small or stats.has_fixed_length_inputs:
        return 0
    min_length, max_length = _NGRAM_LENGTH_RANGE
    length = min(max_length, int(_NGRAM_NATS / max(stats.corpus.unigram_entropy, 1)))
    # A long n-gram can identify its passage or item, which is memorization in a later epoch.
    if epoch_count > _NGRAM_OVERFIT_ONSET_EPOCHS:
        length -= 1
    if stats.corpus.format_handler.generates_items:
        length -= 1
    return max(min_length, length)


def choose_ngram_bucket_count(
    model: ModelConfig, stats: DatasetStats, hardware: HardwareProfile, epoch_count: float
) -> int:
    """Return a power of two. With many epochs it is smaller: hash collisions regularize."""
    min_bits, max_bits = _BUCKET_BITS_RANGE
    if epoch_count > _NGRAM_OVERFIT_ONSET_EPOCHS:
        buckets_per_token = _BUCKETS_PER_TOKEN
    elif model.match_orders:
        buckets_per_token = _MAX_BUCKETS_PER_TOKEN * min(1, epoch_count)
    else:
        buckets_per_token = min(_MAX_BUCKETS_PER_TOKEN, epoch_count * _BUCKETS_PER_TOKEN)
    if model.match_orders:
        if not stats.is_large:
            max_weight_count = _MAX_NGRAM_WEIGHTS
        elif hardware.is_cuda:
            max_weight_count = _MAX_LARGE_CORPUS_GPU_NGRAM_WEIGHTS
        else:
            max_weight_count = _MAX_LARGE_CORPUS_CPU_NGRAM_WEIGHTS
        max_bits = int(math.log2(max_weight_count / model.embedding_size))
    bits = round(math.log2(stats.token_count * buckets_per_token + 1))
    return 1 << min(max_bits, max(min_bits, bits))
