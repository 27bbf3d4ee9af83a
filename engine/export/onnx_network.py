"""One time step of the network as ONNX operators. Tests compare it with the NumPy backend.

It is not traced from the torch module: that has no incremental n-gram or match state, and
exporting would have to import torch.
"""

from collections.abc import Sequence

import numpy as np

from rnn_tui.engine.data.special_tokens import EOS_ID, SPECIAL_TOKEN_COUNT
from rnn_tui.engine.enums import CellType
from rnn_tui.engine.export.onnx_builder import FLOAT, INT64, GraphBuilder, Value
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.model.config import MATCH_WINDOW, MAX_MATCH_LENGTH
from rnn_tui.engine.model.features import HASH_MULTIPLIERS, HASH_SHIFT
from rnn_tui.engine.model.matches import NO_MATCH_ID

_MASKED_LOGIT = -1e9  # finite, because the softmax of some runtimes turns -inf into NaN


class NetworkStep:
    """Adds the inputs, operators and outputs to a graph.

    All state is float32, which holds every token id and match length exactly.
    """

    def __init__(self, graph: GraphBuilder, checkpoint: Checkpoint) -> None:
        self._graph = graph
        self._config = checkpoint.config
        self._weights = checkpoint.weights
        self._token = graph.add_input("token", INT64)
        self._token_column = graph.unsqueeze(self._token, 1)
        is_start = graph.apply("Equal", self._token_column, graph.add_integers(EOS_ID))
        self._carry_mask = graph.cast(graph.apply("Not", is_start), FLOAT)
        self._next_states: list[tuple[str, Value, int]] = []

    def build(self, masked_outputs: Sequence[int]) -> None:
        graph = self._graph
        config = self._config
        x = self._token
        if not config.is_vanilla:
            x = self._embed("embedding.weight", self._token)
        if config.context_length:
            x = graph.apply("Add", x, self._embed_ngrams())
        match_ids = self._find_matches() if config.match_orders else None
        if match_ids:
            features = graph.apply("Flatten", self._embed("matches.embedding.weight", match_ids))
            x = graph.apply("Add", x, self._linear(features, "matches.projection.weight"))
        for index in range(config.layer_count):
            x = self._run_block(index, x)
        if config.is_vanilla:
            logits = self._linear(x, "output.weight")
        else:
            scale_and_bias = map(self._load_weight, ("norm.weight", "norm.bias"))
            x = graph.apply("LayerNormalization", x, *scale_and_bias)
            logits = self._linear(x, "output.weight", "output.bias")
        if match_ids:
            logits = graph.apply("Add", logits, self._compute_copy_bonus(x, match_ids))
        if masked_outputs:
            mask = np.zeros(config.output_vocab_size)
            mask[list(masked_outputs)] = _MASKED_LOGIT
            logits = graph.apply("Add", logits, graph.add_floats(mask))
        graph.add_output("log_probs", graph.apply("LogSoftmax", logits), config.output_vocab_size)
        for next_state in self._next_states:
            graph.add_output(*next_state)

    def _read_state(self, name: str, size: int) -> Value:
        """The start token resets its row, so that each item starts from zeros as in training."""
        state = self._graph.add_input(name, FLOAT, [size])
        return self._graph.apply("Mul", state, self._carry_mask)

    def _write_state(self, name: str, value: Value, size: int) -> None:
        self._next_states.append((f"next_{name}", value, size))

    def _advance_history(self, name: str, size: int) -> Value:
        """Return the current token id and the `size` before it, latest first.

        The state holds `id - EOS_ID`, because the positions before a sequence count as EOS.
        """
        graph = self._graph
        offset = graph.add_integers(EOS_ID)
        history = graph.apply("Add", graph.cast(self._read_state(name, size), INT64), offset)
        ids = graph.apply("Concat", self._token_column, history, axis=1)
        next_history = graph.apply("Sub", graph.slice_columns(ids, 0, size), offset)
        self._write_state(name, graph.cast(next_history, FLOAT), size)
        return ids

    def _embed_ngrams(self) -> Value:
        """`hash_ngrams` without its overflow, which ONNX leaves undefined.

        Each multiplier is split at the shift. The sums of the low parts contribute their carry.
        """
        graph = self._graph
        length = self._config.max_ngram_length
        ids = self._advance_history("ngram_context", length - 1)
        parts = [divmod(multiplier, 1 << HASH_SHIFT) for multiplier in HASH_MULTIPLIERS[:length]]
        axis = graph.add_integers(1)
        high_sums, low_sums = (
            graph.apply("CumSum", graph.apply("Mul", ids, graph.add_integers(multipliers)), axis)
            for multipliers in zip(*parts, strict=True)
        )
        carries = graph.apply("Div", low_sums, graph.add_integers(1 << HASH_SHIFT))
        hashes = graph.slice_columns(graph.apply("Add", high_sums, carries), 1, length)
        buckets = graph.apply("Mod", hashes, graph.add_integers(self._config.ngram_bucket_count))
        return graph.reduce_sum(self._embed("ngram_embedding", buckets), 1)

    def _find_matches(self) -> Value:
        """`advance_matches` for one time step. Return the predicted ids, [batch, orders]."""
        graph = self._graph
        ids = self._advance_history("match_history", MATCH_WINDOW)
        history = graph.slice_columns(ids, 1, MATCH_WINDOW + 1)
        lengths = self._read_state("match_lengths", MATCH_WINDOW)
        lengths = graph.apply("Add", lengths, graph.add_floats(1))
        lengths = graph.apply("Min", lengths, graph.add_floats(MAX_MATCH_LENGTH))
        is_extended = graph.cast(graph.apply("Equal", history, self._token_column), FLOAT)
        lengths = graph.apply("Mul", lengths, is_extended)
        self._write_state("match_lengths", lengths, MATCH_WINDOW)

        orders = graph.add_floats(self._config.match_orders)
        is_match = graph.apply(  # [batch, orders, distances]
            "GreaterOrEqual", graph.unsqueeze(lengths, 1), graph.unsqueeze(orders, 1)
        )
        columns = graph.apply("ArgMax", graph.cast(is_match, FLOAT), axis=2, keepdims=0)
        nearest_lengths = graph.apply("GatherElements", lengths, columns, axis=1)
        return graph.apply(
            "Where",
            graph.apply("GreaterOrEqual", nearest_lengths, orders),
            graph.apply("GatherElements", ids, columns, axis=1),
            graph.add_integers(NO_MATCH_ID),
        )

    def _compute_copy_bonus(self, h: Value, match_ids: Value) -> Value:
        graph = self._graph
        gates = self._linear(h, "matches.copy_gate.weight", "matches.copy_gate.bias")
        output_ids = np.arange(self._config.input_vocab_size)[self._config.output_ids]
        copied_ids = graph.add_integers(np.where(output_ids < SPECIAL_TOKEN_COUNT, -1, output_ids))
        is_predicted = graph.apply("Equal", graph.unsqueeze(match_ids, 2), copied_ids)
        bonuses = graph.apply("Mul", graph.unsqueeze(gates, 2), graph.cast(is_predicted, FLOAT))
        return graph.reduce_sum(bonuses, 1)

    def _run_block(self, index: int, x: Value) -> Value:
        graph = self._graph
        config = self._config
        run_cell = {
            CellType.RNN: self._run_vanilla_cell,
            CellType.GRU: self._run_gru_cell,
            CellType.LSTM: self._run_lstm_cell,
        }[config.cell]
        h = self._read_state(f"hidden_{index}", config.hidden_size)
        h = run_cell(index, self._normalize(x) if config.has_input_norm(index) else x, h)
        self._write_state(f"hidden_{index}", h, config.hidden_size)
        x = graph.apply("Add", x, h) if config.has_residual(index) else h
        if config.mlp_size:
            up = graph.apply("Relu", self._linear(self._normalize(x), f"mlps.{index}.up.weight"))
            down = self._linear(graph.apply("Mul", up, up), f"mlps.{index}.down.weight")
            x = graph.apply("Add", x, down)
        return x

    def _run_vanilla_cell(self, index: int, x: Value, h: Value) -> Value:
        graph = self._graph
        name = f"layers.{index}.W_xh"
        if index == 0:  # W_xh times a one-hot vector is one of its columns
            columns = graph.apply("Gather", self._load_weight(name), x, axis=1)
            input_projection = graph.apply("Transpose", columns, perm=[1, 0])
        else:
            input_projection = self._linear(x, name)
        hidden_projection = self._linear(h, f"layers.{index}.W_hh")
        return graph.apply("Tanh", graph.apply("Add", hidden_projection, input_projection))

    def _run_gru_cell(self, index: int, x: Value, h: Value) -> Value:
        apply = self._graph.apply
        (x_reset, x_update, x_candidate), (h_reset, h_update, h_candidate) = (
            self._graph.split_columns(projection, 3, self._config.hidden_size)
            for projection in self._project(index, x, h)
        )
        reset_gate = apply("Sigmoid", apply("Add", x_reset, h_reset))
        update_gate = apply("Sigmoid", apply("Add", x_update, h_update))
        candidate = apply("Tanh", apply("Add", x_candidate, apply("Mul", reset_gate, h_candidate)))
        return apply("Add", candidate, apply("Mul", update_gate, apply("Sub", h, candidate)))

    def _run_lstm_cell(self, index: int, x: Value, h: Value) -> Value:
        apply = self._graph.apply
        size = self._config.hidden_size
        quarters = self._graph.split_columns(apply("Add", *self._project(index, x, h)), 4, size)
        input_gate, forget_gate, candidate, output_gate = map(
            apply, ("Sigmoid", "Sigmoid", "Tanh", "Sigmoid"), quarters
        )
        c = self._read_state(f"cell_{index}", size)
        c = apply("Add", apply("Mul", forget_gate, c), apply("Mul", input_gate, candidate))
        self._write_state(f"cell_{index}", c, size)
        return apply("Mul", output_gate, apply("Tanh", c))

    def _project(self, index: int, x: Value, h: Value) -> tuple[Value, Value]:
        prefix = f"layers.{index}"
        return (
            self._linear(x, f"{prefix}.weight_ih_l0", f"{prefix}.bias_ih_l0"),
            self._linear(h, f"{prefix}.weight_hh_l0", f"{prefix}.bias_hh_l0"),
        )

    def _normalize(self, x: Value) -> Value:
        scale = self._graph.add_floats(np.ones(self._config.hidden_size))
        return self._graph.apply("LayerNormalization", x, scale)

    def _linear(self, x: Value, *weight_and_bias: str) -> Value:
        return self._graph.apply("Gemm", x, *map(self._load_weight, weight_and_bias), transB=1)

    def _embed(self, name: str, ids: Value) -> Value:
        """Only the rows that are read are converted, so a float16 table stays half the size."""
        table = self._graph.add_initializer(name, self._weights[name])
        return self._graph.cast(self._graph.apply("Gather", table, ids), FLOAT)

    def _load_weight(self, name: str) -> Value:
        array = self._weights[name]
        weight = self._graph.add_initializer(name, array)
        return weight if array.dtype == np.float32 else self._graph.cast(weight, FLOAT)
