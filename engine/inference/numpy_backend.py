"""The network's equations in NumPy. Tests compare them with `model/char_rnn.py`.

For one time step at a time, NumPy is faster than torch, imports in a tenth of the time, and exposes
the gates that a fused kernel hides.
"""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rnn_tui.engine.data.special_tokens import EOS_ID, SPECIAL_TOKEN_COUNT
from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.enums import CellType
from rnn_tui.engine.inference.backend import (
    ACTIVATION_NAMES,
    ActivationHook,
    FloatArray,
    Unit,
)
from rnn_tui.engine.inference.match_state import MatchState, advance_matches
from rnn_tui.engine.inference.numpy_state import NumpyState
from rnn_tui.engine.inference.parallel_matmul import multiply
from rnn_tui.engine.model.checkpoint import ArrayDict
from rnn_tui.engine.model.config import MATCH_WINDOW, ModelConfig
from rnn_tui.engine.model.features import hash_ngrams

_LAYER_NORM_EPSILON = 1e-5
# Up to this many elements, a tensor is copied to its fastest layout: a transposed matrix, or a
# float32 n-gram table. Above it, the copy would double the memory and take seconds, to gain 15%.
_MAX_COPIED_SIZE = 2**22

type _Activations = tuple[FloatArray, ...]  # in the order of `ACTIVATION_NAMES`


# Each cell receives W_xh x and W_hh h, with any biases added, and its previous state: [h] or [h, c].
def vanilla_rnn_cell(
    input_projection: FloatArray, hidden_projection: FloatArray, state: FloatArray
) -> _Activations:
    """h = tanh(W_hh h + W_xh x)"""
    return (np.tanh(hidden_projection + input_projection),)


def gru_cell(
    input_projection: FloatArray, hidden_projection: FloatArray, state: FloatArray
) -> _Activations:
    size = state.shape[-1]
    gates = sigmoid(input_projection[:, : 2 * size] + hidden_projection[:, : 2 * size])
    reset_gate = gates[:, :size]
    update_gate = gates[:, size:]
    candidate = np.tanh(
        input_projection[:, 2 * size :] + reset_gate * hidden_projection[:, 2 * size :]
    )
    h = candidate + update_gate * (state[0] - candidate)
    return h, reset_gate, update_gate


def lstm_cell(
    input_projection: FloatArray, hidden_projection: FloatArray, state: FloatArray
) -> _Activations:
    size = state.shape[-1]
    preactivations = input_projection + hidden_projection
    gates = sigmoid(preactivations)  # one call for all four quarters is faster than three slices
    input_gate = gates[:, :size]
    forget_gate = gates[:, size : 2 * size]
    output_gate = gates[:, 3 * size :]
    candidate = np.tanh(preactivations[:, 2 * size : 3 * size])
    c = forget_gate * state[1] + input_gate * candidate
    h = output_gate * np.tanh(c)
    return h, c, input_gate, forget_gate, output_gate


def sigmoid(x: FloatArray) -> FloatArray:
    y: FloatArray = np.tanh(x * 0.5)  # unlike exp(-x), this cannot overflow
    y *= 0.5
    y += 0.5
    return y


_CELLS = {CellType.RNN: vanilla_rnn_cell, CellType.GRU: gru_cell, CellType.LSTM: lstm_cell}


class _LayerWeights(NamedTuple):
    """Matrices are transposed, so that `h @ W_hh` is W_hh h for each row of a batch."""

    W_xh: FloatArray
    W_hh: FloatArray
    input_bias: FloatArray | None = None
    hidden_bias: FloatArray | None = None


class NumpyBackend:
    """Implements `InferenceBackend`."""

    def __init__(
        self, config: ModelConfig, weights: ArrayDict, masked_outputs: Sequence[int] = ()
    ) -> None:
        """The output indices in `masked_outputs` get probability 0."""
        self.config = config
        self.weights = {name: _convert_dtype(name, array) for name, array in weights.items()}
        self._layers = [self._get_layer_weights(index) for index in range(config.layer_count)]
        self._W_hy = _transpose(self.weights["output.weight"], self.config)
        self.match_orders = np.array(config.match_orders, np.uint8)
        # By token id: whether the copy gate applies to it and, if so, its output index.
        token_ids = np.arange(config.input_vocab_size)
        first_copied_id = max(SPECIAL_TOKEN_COUNT, config.output_id_offset)
        is_copied = (token_ids >= first_copied_id) & (token_ids < config.output_ids.stop)
        self._first_copied_id = first_copied_id
        self._copied_id_stop = config.output_ids.stop
        self._copy_mask = is_copied.astype(np.float32)
        self._copy_indices = np.where(is_copied, token_ids - config.output_id_offset, 0)
        self._cell = _CELLS[config.cell]
        self.masked_outputs = list(masked_outputs)
        self._clamped_units: dict[Unit, float] = {}

    def create_state(self, batch_size: int = 1, context_ids: IntArray | None = None) -> NumpyState:
        config = self.config
        matches = MatchState.create_empty(batch_size, MATCH_WINDOW if config.match_orders else 0)
        if context_ids is None:
            context_ids = np.full((config.context_length, batch_size), EOS_ID, np.int64)
        elif config.match_orders:
            matches = MatchState.from_context(context_ids, self.match_orders)
            context_ids = context_ids[len(context_ids) - config.context_length :]
        recurrent_state = np.zeros(config.get_state_shape(batch_size), np.float32)
        return NumpyState(context_ids, recurrent_state, matches)

    def forward(
        self, ids: IntArray, state: NumpyState, hook: ActivationHook | None = None
    ) -> tuple[FloatArray, NumpyState]:
        """Each output is the normalized last layer's, then the match ids, which are exact in float32."""
        config = self.config
        ids_with_context = np.concatenate([state.context_ids, ids])
        recurrent_state = state.recurrent_state.copy()
        if config.is_vanilla:  # W_xh times a one-hot vector is one of its columns
            x = self._layers[0].W_xh[ids]
        else:
            x = self._embed(ids, ids_with_context)
        matches = state.matches
        if config.match_orders:
            match_ids, matches = advance_matches(ids, matches, self.match_orders)
            features = self.weights["matches.embedding.weight"].take(match_ids, 0)
            projection = (
                features.reshape(ids.size, -1) @ self.weights["matches.projection.weight"].T
            )
            x += projection.reshape(x.shape)
        for index in range(config.layer_count):
            x = self._run_block(index, x, recurrent_state[index], hook)
        if not config.is_vanilla:
            x = _normalize(x) * self.weights["norm.weight"] + self.weights["norm.bias"]
        if config.match_orders:
            x = np.concatenate([x, match_ids.astype(np.float32)], -1)
        return x, NumpyState(ids_with_context[len(ids) :], recurrent_state, matches)

    def compute_logits(self, layer_outputs: FloatArray) -> FloatArray:
        """y = W_hy h, with a bias and any copy gate for the gated cells."""
        config = self.config
        h = layer_outputs[..., : config.hidden_size]
        logits = _linear(h, self._W_hy, self.weights.get("output.bias"))
        if config.match_orders:
            self._add_copy_bonus(logits, h, layer_outputs[..., config.hidden_size :])
        if self.masked_outputs:
            logits[..., self.masked_outputs] = -np.inf
        return logits

    def clamp_unit(self, unit: Unit, value: float) -> Self:
        backend = copy.copy(self)
        backend._clamped_units = self._clamped_units | {unit: value}
        return backend

    def _get_layer_weights(self, layer_index: int) -> _LayerWeights:
        def get_transposed(name: str) -> FloatArray:
            return _transpose(self.weights[f"layers.{layer_index}.{name}"], self.config)

        if self.config.is_vanilla:
            return _LayerWeights(*map(get_transposed, ("W_xh", "W_hh")))
        names = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")
        return _LayerWeights(*map(get_transposed, names))

    def _embed(self, ids: IntArray, ids_with_context: IntArray) -> FloatArray:
        config = self.config
        x: FloatArray = self.weights["embedding.weight"][ids]
        if config.context_length:
            buckets = hash_ngrams(
                ids_with_context, config.max_ngram_length, config.ngram_bucket_count, np
            )
            x += self.weights["ngram_embedding"].take(buckets, 0).sum(0, np.float32)
        return x

    def _run_block(
        self, index: int, x: FloatArray, state: FloatArray, hook: ActivationHook | None
    ) -> FloatArray:
        """Apply one recurrent layer and its MLP, if any, and update `state` in place."""
        config = self.config
        layer = self._layers[index]
        if index == 0 and config.is_vanilla:
            input_projections = x
        else:
            layer_input = _normalize(x) if config.has_input_norm(index) else x
            input_projections = _linear(layer_input, layer.W_xh, layer.input_bias)
        y = self._run_layer(index, input_projections, state, hook)
        x = x + y if config.has_residual(index) else y
        if config.mlp_size:
            activations = _linear(_normalize(x), self.weights[f"mlps.{index}.up.weight"].T)
            np.maximum(activations, 0, out=activations)
            activations *= activations
            x = x + _linear(activations, self.weights[f"mlps.{index}.down.weight"].T)
        return x

    def _run_layer(
        self,
        layer_index: int,
        input_projections: FloatArray,
        state: FloatArray,
        hook: ActivationHook | None,
    ) -> FloatArray:
        """Return h at each time step, and update `state` in place."""
        layer = self._layers[layer_index]
        outputs = np.empty((len(input_projections), *state.shape[1:]), np.float32)
        for time_step, input_projection in enumerate(input_projections):
            hidden_projection = multiply(state[0], layer.W_hh)
            if layer.hidden_bias is not None:
                hidden_projection += layer.hidden_bias
            activations = self._cell(input_projection, hidden_projection, state)
            if self._clamped_units:
                self._apply_clamps(layer_index, activations)
            for index in range(len(state)):
                state[index] = activations[index]
            outputs[time_step] = activations[0]
            if hook:
                hook(layer_index, time_step, activations)
        return outputs

    def _apply_clamps(self, layer_index: int, activations: _Activations) -> None:
        by_name = dict(zip(ACTIVATION_NAMES[self.config.cell], activations, strict=True))
        for unit, value in self._clamped_units.items():
            if unit.layer == layer_index:
                by_name[unit.signal][:, unit.index] = value
                if unit.signal == "cell":  # h was computed from the unclamped cell state
                    output_gate = by_name["output gate"][:, unit.index]
                    by_name["hidden"][:, unit.index] = output_gate * np.tanh(value)

    def _add_copy_bonus(self, logits: FloatArray, h: FloatArray, match_ids: FloatArray) -> None:
        """Add each order's gate, in place, to the logit of the token that its match predicts."""
        weights = self.weights
        gates = _linear(h, weights["matches.copy_gate.weight"].T, weights["matches.copy_gate.bias"])
        if len(self.match_orders) == gates.size:  # for one row, a loop is faster than `np.add.at`
            row = logits.reshape(-1)
            for token_id, gate in zip(
                match_ids.ravel().tolist(), gates.ravel().tolist(), strict=True
            ):
                if self._first_copied_id <= token_id < self._copied_id_stop:
                    row[int(token_id) - self.config.output_id_offset] += gate
            return
        token_ids = match_ids.astype(np.intp).reshape(-1, len(self.match_orders))
        indices = self._copy_indices.take(token_ids)
        if len(indices) > 1:
            indices += np.arange(0, logits.size, logits.shape[-1])[:, None]
        bonuses = gates.ravel() * self._copy_mask.take(token_ids.ravel())
        np.add.at(logits.reshape(-1), indices.ravel(), bonuses)


def _convert_dtype(name: str, array: NDArray[Any]) -> NDArray[Any]:
    if name == "ngram_embedding" and array.size > _MAX_COPIED_SIZE:
        return array  # `_embed` converts the rows that it reads
    return array.astype(np.float32, copy=False)


def _transpose(matrix: FloatArray, config: ModelConfig) -> FloatArray:
    # The layout affects BLAS rounding. A model without an MLP may be from format version 1, whose
    # seeded samples were computed from the copy.
    if matrix.size > _MAX_COPIED_SIZE and config.mlp_size:
        return matrix.T
    return np.ascontiguousarray(matrix.T)


def _normalize(x: FloatArray) -> FloatArray:
    """Layer normalization without its scale and bias."""
    size = x.shape[-1]
    if x.size == size:  # one row: scalars round the same way, with less overhead than arrays
        row = x.reshape(size)
        row = row - np.add.reduce(row) / size
        row /= np.sqrt(np.vecdot(row, row) / size + _LAYER_NORM_EPSILON)
        normalized: FloatArray = row.reshape(x.shape)
        return normalized
    y: FloatArray = x - x.sum(-1, keepdims=True) / size
    y /= np.sqrt(np.vecdot(y, y)[..., None] / size + _LAYER_NORM_EPSILON)
    return y


def _linear(x: FloatArray, weight: FloatArray, bias: FloatArray | None = None) -> FloatArray:
    """Flatten the leading axes into one matrix product: `@` would run one per time step."""
    y = multiply(x.reshape(-1, len(weight)), weight)
    if bias is not None:
        y += bias
    return y.reshape(*x.shape[:-1], -1)
