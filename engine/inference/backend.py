"""The interface between inference algorithms and an implementation of the network."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.enums import CellType
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.model.config import ModelConfig

type FloatArray = NDArray[np.float32]
# Called at each layer and time step with their indices and the cell's activations, in the order of
# `ACTIVATION_NAMES`, each [batch, hidden].
type ActivationHook = Callable[[int, int, Sequence[FloatArray]], None]

# The first `ModelConfig.state_tensor_count` of these are the recurrent state.
ACTIVATION_NAMES = {
    CellType.RNN: ("hidden",),
    CellType.GRU: ("hidden", "reset gate", "update gate"),
    CellType.LSTM: ("hidden", "cell", "input gate", "forget gate", "output gate"),
}

# Bounds on the memory of one call: its logits, and the time × batch tokens of a forward pass.
MAX_LOGIT_COUNT = 2**22
MAX_TOKEN_COUNT = 8192
_MAX_PREFILL_CHUNK_LENGTH = 256
MIN_REPORTED_MATCH_LENGTH = 3  # shorter suffixes recur by chance


class DeviceError(UserError):
    """A backend's device failed or is out of memory. The inputs of the failed call are intact."""


@dataclass(frozen=True)
class Unit:
    """One element of one activation of one layer. Indices start at 0."""

    layer: int
    index: int
    signal: str = "hidden"  # one of `ACTIVATION_NAMES`


class Match(NamedTuple):
    """An earlier occurrence of the current suffix, which predicts the token that followed it."""

    distance: int  # the prediction for position i is the token at position i - distance
    length: int  # of the shared suffix, in tokens, up to `MAX_MATCH_LENGTH`
    token_id: int  # the predicted token


class RecurrentState(Protocol):
    """Everything that a batch of sequences carries between time steps. Its layout is private."""

    def select_rows(self, rows: NDArray[Any]) -> Self:
        """Return a copy of the batch rows that an index array or a mask selects."""

    def assign_rows(self, rows: NDArray[Any], source: Self) -> None:
        """Overwrite the selected batch rows with those of `source`, in place."""

    def measure_distance(self, other: Self) -> FloatArray:
        """Return each row's largest difference, relative to values of magnitude above 1."""

    def find_longest_match(self) -> Match | None:
        """Return the first row's longest match, and the nearest among equally long ones.

        Return None without match features, or below `MIN_REPORTED_MATCH_LENGTH` tokens.
        """

    def find_long_matches(self, min_length: int) -> tuple[IntArray, IntArray]:
        """Return the rows whose longest match has at least `min_length` tokens, and its token id."""


class InferenceBackend(Protocol):
    config: ModelConfig

    def create_state(
        self, batch_size: int = 1, context_ids: IntArray | None = None
    ) -> RecurrentState:
        """Return a zero state.

        `context_ids`, [config.history_length, batch], are the tokens that the input features see
        before the first input. The default is the start of a sequence.
        """

    def forward(
        self, ids: IntArray, state: Any, hook: ActivationHook | None = None
    ) -> tuple[FloatArray, RecurrentState]:
        """Run `ids`, [time, batch], from `state`, which is not modified.

        Return the input of `compute_logits`, [time, batch, features], and the final state.
        """

    def compute_logits(self, layer_outputs: FloatArray) -> FloatArray:
        """Map [..., features] to [..., output_vocab_size]."""

    def clamp_unit(self, unit: Unit, value: float) -> "InferenceBackend":
        """Return a backend with the same weights, in which `unit` is fixed at `value`."""


def count_dense_weights(config: ModelConfig) -> int:
    """Return the number of weights that each time step reads: all but the embedding tables."""
    shapes = config.get_parameter_shapes()
    return sum(math.prod(shape) for name, shape in shapes.items() if "embedding" not in name)


def get_max_logit_rows(config: ModelConfig) -> int:
    """Return how many rows of logits fit in `MAX_LOGIT_COUNT`."""
    return max(1, MAX_LOGIT_COUNT // config.output_vocab_size)


def log_softmax(logits: FloatArray) -> FloatArray:
    log_probs: FloatArray = logits - logits.max(-1, keepdims=True)
    log_probs -= np.log(np.exp(log_probs).sum(-1, keepdims=True))
    return log_probs


def get_next_log_probs(
    backend: InferenceBackend, ids: IntArray, state: RecurrentState
) -> tuple[FloatArray, RecurrentState]:
    """Return the distribution [batch, outputs] that follows `ids` [time, batch], and the state."""
    chunk_length = max(1, min(_MAX_PREFILL_CHUNK_LENGTH, MAX_TOKEN_COUNT // ids.shape[1]))
    for start in range(0, len(ids), chunk_length):
        layer_outputs, state = backend.forward(ids[start : start + chunk_length], state)
    return log_softmax(backend.compute_logits(layer_outputs[-1])), state


def iter_log_probs(backend: InferenceBackend, ids: IntArray) -> Iterator[FloatArray]:
    """Yield the distribution [batch, outputs] after each time step of `ids`, from a zero state."""
    batch_size = ids.shape[1]
    chunk_length = max(1, min(MAX_TOKEN_COUNT, get_max_logit_rows(backend.config)) // batch_size)
    state = backend.create_state(batch_size)
    for start in range(0, len(ids), chunk_length):
        layer_outputs, state = backend.forward(ids[start : start + chunk_length], state)
        yield from log_softmax(backend.compute_logits(layer_outputs))
