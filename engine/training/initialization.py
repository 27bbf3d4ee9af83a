"""The initial weights of a run."""

import numpy as np
import torch

from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.enums import CellType
from rnn_tui.engine.model.char_rnn import CharRNN
from rnn_tui.engine.model.checkpoint import ArrayDict, Checkpoint
from rnn_tui.engine.model.config import ModelConfig
from rnn_tui.engine.training.config import TrainConfig

_OUTPUT_WEIGHT_SCALE = 0.3  # relative to torch's default, so that the bias dominates at first
_MIN_CHRONO_TIME_CONSTANT = 3


def initialize_weights(
    corpus: TokenizedCorpus, config: TrainConfig, base: Checkpoint | None
) -> ArrayDict:
    """Return random weights for `config.seed`, overwritten by those of `base` for fine-tuning."""
    model = config.model
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        weights = CharRNN(model).to_numpy_state_dict()
    weights["output.weight"] *= _OUTPUT_WEIGHT_SCALE
    if "output.bias" in weights:  # start as the unigram model, with add-one smoothing
        counts = np.array(corpus.metadata.target_counts[model.output_ids]) + 1
        weights["output.bias"][:] = np.log(counts / counts.sum())
    if model.cell is CellType.LSTM and config.chrono_max_time_constant >= _MIN_CHRONO_TIME_CONSTANT:
        _apply_chrono_init(weights, model, config.chrono_max_time_constant)
    if base:
        _copy_base_weights(weights, model, base)
    return weights


def _apply_chrono_init(weights: ArrayDict, model: ModelConfig, max_time_constant: int) -> None:
    """Bias the input and forget gates for time constants from 1 to `max_time_constant`.

    This is the chrono initialization of Tallec and Ollivier (2018), with geometric spacing.
    """
    forget_bias = np.log(np.geomspace(1, max_time_constant, model.hidden_size))
    for index in range(model.layer_count):
        bias = weights[f"layers.{index}.bias_ih_l0"]
        bias[: 2 * model.hidden_size] = np.concatenate([-forget_bias, forget_bias])


def _copy_base_weights(weights: ArrayDict, model: ModelConfig, base: Checkpoint) -> None:
    """New tokens have ids after those of `base`, so its tensors fill the leading rows."""
    # The output layer starts at EOS for items, and at the first character for plain text.
    output_shift = base.config.output_id_offset - model.output_id_offset
    for name, base_array in base.weights.items():
        source = base_array
        destination = weights[name]
        if name.startswith("output."):
            source = source[max(0, -output_shift) :]
            destination = destination[max(0, output_shift) :]
        destination[tuple(map(slice, source.shape))] = source
