"""Choosing the architecture for plain text, which grows in depth and width with the budget.

The constants were fitted on a CPU, with 0.1M to 27M training tokens per run. Larger sizes follow
the same ratios, but are not measured.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from rnn_tui.engine.enums import CellType
from rnn_tui.engine.model.config import ModelConfig
from rnn_tui.engine.settings import RunSettings
from rnn_tui.engine.training.dataset_stats import DatasetStats
from rnn_tui.engine.training.explicit_settings import apply_network_settings
from rnn_tui.engine.training.model_sizing import CUDNN_SIZE_MULTIPLE, MAX_USEFUL_EPOCHS
from rnn_tui.engine.training.resources import get_max_parameter_count
from rnn_tui.engine.training.throughput import (
    HardwareProfile,
    count_block_weights,
    has_large_vocab,
)

_MATCH_ORDERS = (1, 2, 3, 4, 6, 10, 20)
# The sampled softmax must include every predicted token, and order 1 predicts the most of them.
_LARGE_VOCAB_MATCH_ORDERS = _MATCH_ORDERS[1:]
_MLP_EXPANSION = 3
# On a smaller corpus, an MLP or a wider layer can raise the validation loss at any regularization.
_MAX_SMALL_CORPUS_TOKENS = 2_000_000
_MAX_WEIGHTS_PER_SMALL_CORPUS_TOKEN = 0.8
# Below it, the next smaller network reaches a lower loss. The upper end applies while that network
# would read new text, and the lower one once it would repeat the corpus, which is worth less.
_BUDGET_TOKENS_PER_WEIGHT_RANGE = (28, 70)
_MAX_WEIGHTS_PER_CORPUS_TOKEN = 2  # above it, a larger network only overfits more
_OUTPUT_WEIGHT_OVERFIT_FACTOR = 2  # the output rows of rare tokens overfit first
_MAX_MEMORY_FRACTION = 0.5  # for the weights and their copies; the rest is for activations
# Up to this hidden size, a narrow embedding saves a sixth of a step at no cost in loss.
_MAX_NARROW_HIDDEN_SIZE = 128
_NARROW_EMBEDDING_SIZE = 32


class _Size(NamedTuple):
    layer_count: int
    hidden_size: int
    has_mlp: bool = True


# In ascending order. At equal cost, an MLP lowers the loss more than a wider recurrent layer.
_SIZES = (
    *(_Size(1, hidden_size, has_mlp=False) for hidden_size in (64, 96, 128)),
    *(_Size(1, hidden_size) for hidden_size in (128, 192, 256, 384, 512, 768, 1024)),
    *(_Size(layer_count, 1024) for layer_count in (2, 3, 4)),
    *(_Size(layer_count, 1536) for layer_count in (3, 4, 6)),
)


def uses_text_model(settings: RunSettings, stats: DatasetStats) -> bool:
    """The vanilla RNN and `--ngrams 0` have no extra inputs and no MLP."""
    is_plain_cell = settings.cell is CellType.RNN or settings.ngrams == 0
    return stats.corpus.format_handler.is_continuous and not is_plain_cell


def choose_text_model(
    settings: RunSettings,
    stats: DatasetStats,
    hardware: HardwareProfile,
    build_model: Callable[[int], ModelConfig],
    estimate_budget_tokens: Callable[[ModelConfig], float],
) -> ModelConfig:
    """Return the largest network, without n-grams, that the budget, corpus and memory can train.

    `build_model` maps a hidden size to a network without match features or an MLP.
    """
    sizes = _SIZES
    if stats.token_count < _MAX_SMALL_CORPUS_TOKENS:
        sizes = tuple(size._replace(has_mlp=False) for size in _SIZES)
    candidates = [
        _build_candidate(build_model(settings.hidden or size.hidden_size), size, settings, hardware)
        for size in sizes
        if size.hidden_size % CUDNN_SIZE_MULTIPLE == 0 or not hardware.is_cuda
    ]
    max_parameter_count = _MAX_MEMORY_FRACTION * get_max_parameter_count(hardware.memory_bytes)
    trainable = [
        model
        for model in candidates
        if model.parameter_count <= max_parameter_count
        and _has_enough_data(model, stats)
        and _has_enough_budget(model, stats, estimate_budget_tokens(model))
    ]
    return trainable[-1] if trainable else candidates[0]


def _build_candidate(
    model: ModelConfig, size: _Size, settings: RunSettings, hardware: HardwareProfile
) -> ModelConfig:
    is_narrow = model.hidden_size <= _MAX_NARROW_HIDDEN_SIZE and not (
        hardware.is_cuda or has_large_vocab(model)
    )
    # With --hidden, the depth does not grow: the user expects a model of about that size.
    default_layer_count = 1 if settings.hidden else size.layer_count
    model = replace(
        model,
        layer_count=settings.layers or default_layer_count,
        embedding_size=_NARROW_EMBEDDING_SIZE if is_narrow else model.embedding_size,
        match_orders=_LARGE_VOCAB_MATCH_ORDERS if has_large_vocab(model) else _MATCH_ORDERS,
        mlp_size=_MLP_EXPANSION * model.hidden_size if size.has_mlp else 0,
    )
    return apply_network_settings(model, settings)


def _has_enough_data(model: ModelConfig, stats: DatasetStats) -> bool:
    output_weight_count = model.hidden_size * model.output_vocab_size
    weight_count = count_block_weights(model) + _OUTPUT_WEIGHT_OVERFIT_FACTOR * output_weight_count
    if stats.token_count < _MAX_SMALL_CORPUS_TOKENS and not has_large_vocab(model):
        return weight_count <= _MAX_WEIGHTS_PER_SMALL_CORPUS_TOKEN * stats.token_count
    return weight_count <= _MAX_WEIGHTS_PER_CORPUS_TOKEN * stats.token_count


def _has_enough_budget(model: ModelConfig, stats: DatasetStats, budget_tokens: float) -> bool:
    min_tokens, max_tokens = (
        ratio * count_block_weights(model) for ratio in _BUDGET_TOKENS_PER_WEIGHT_RANGE
    )
    required_tokens = min(max(min_tokens, stats.token_count), max_tokens)
    return budget_tokens >= min(required_tokens, MAX_USEFUL_EPOCHS * stats.token_count)
