"""The architecture of a network, which determines the name and shape of every weight."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from msgspec import Meta

from rnn_tui.engine import limits
from rnn_tui.engine.data.special_tokens import EOS_ID, SPECIAL_TOKEN_COUNT
from rnn_tui.engine.enums import CellType
from rnn_tui.engine.model.features import MAX_NGRAM_LENGTH
from rnn_tui.engine.serialization import NonNegativeInt, PositiveInt

GATE_COUNTS = {CellType.LSTM: 4, CellType.GRU: 3, CellType.RNN: 1}
# Stored models depend on these two. `matches.py` describes the match features.
MATCH_WINDOW = 1024  # how many tokens back a match may be
MATCH_EMBEDDING_SIZE = 8  # per order
MAX_MATCH_LENGTH = limits.MAX_MATCH_LENGTH


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    cell: CellType
    layer_count: Annotated[int, Meta(ge=1, le=1024)]
    hidden_size: PositiveInt
    embedding_size: NonNegativeInt = 0  # unused with one-hot input
    # The embeddings of the last 2, 3, ... this many tokens are added to the input. 0 for none.
    max_ngram_length: Annotated[int, Meta(ge=0, le=MAX_NGRAM_LENGTH)] = 0
    ngram_bucket_count: NonNegativeInt = 0  # rows of the hashed n-gram embedding: a power of two
    # The suffix lengths of the match features, in ascending order. Empty for none.
    match_orders: tuple[Annotated[int, Meta(ge=1, le=MAX_MATCH_LENGTH)], ...] = ()
    mlp_size: NonNegativeInt = 0  # of the residual MLP after each recurrent layer. 0 for none
    input_vocab_size: PositiveInt  # including the special tokens
    # Output index `i` is token id `output_id_offset + i`. Other ids have no probability.
    output_id_offset: int = SPECIAL_TOKEN_COUNT
    output_vocab_size: PositiveInt

    def __post_init__(self) -> None:
        if self.output_id_offset < EOS_ID or self.output_ids.stop > self.input_vocab_size:
            raise ValueError(
                f"the output ids {self.output_ids.start} to {self.output_ids.stop - 1} are outside "
                f"{EOS_ID} to {self.input_vocab_size - 1}"
            )
        if self.context_length and self.ngram_bucket_count.bit_count() != 1:
            raise ValueError("`ngram_bucket_count` is not a power of two")
        if list(self.match_orders) != sorted(set(self.match_orders)):
            raise ValueError(f"`match_orders` is not ascending: {self.match_orders}")
        if self.is_vanilla and (self.context_length or self.match_orders or self.mlp_size):
            raise ValueError("a vanilla RNN has no n-grams, match features or MLP")

    def __str__(self) -> str:
        return f"{self.cell.upper()} {self.layer_count}×{self.hidden_size}"

    @cached_property
    def is_vanilla(self) -> bool:
        """Karpathy's two equations: one-hot input, and no bias, residual connection or norm."""
        return self.cell is CellType.RNN

    @cached_property
    def context_length(self) -> int:
        """The number of preceding tokens that the n-grams of one time step depend on."""
        return max(0, self.max_ngram_length - 1)

    @property
    def history_length(self) -> int:
        """The number of preceding tokens that any input feature of one time step depends on."""
        return MATCH_WINDOW + self.match_orders[-1] if self.match_orders else self.context_length

    @property
    def output_ids(self) -> slice:
        """The token ids that the softmax covers."""
        return slice(self.output_id_offset, self.output_id_offset + self.output_vocab_size)

    @property
    def state_tensor_count(self) -> int:
        """The recurrent state of a layer is h or, in an LSTM, h and the cell state c."""
        return 2 if self.cell is CellType.LSTM else 1

    @property
    def parameter_count(self) -> int:
        return sum(map(math.prod, self.get_parameter_shapes().values()))

    def has_residual(self, layer_index: int) -> bool:
        """Whether this layer's output is added to its input."""
        return layer_index > 0 and not self.is_vanilla

    def has_input_norm(self, layer_index: int) -> bool:
        """Whether this layer reads the residual stream through a layer norm without parameters."""
        return layer_index > 0 and self.mlp_size > 0

    def get_layer_input_size(self, layer_index: int) -> int:
        if layer_index > 0:
            return self.hidden_size
        return self.input_vocab_size if self.is_vanilla else self.embedding_size

    def get_state_shape(self, batch_size: int) -> tuple[int, int, int, int]:
        return self.layer_count, self.state_tensor_count, batch_size, self.hidden_size

    def get_parameter_shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the shape of each tensor in `CharRNN.state_dict()`."""
        hidden_size = self.hidden_size
        gate_size = GATE_COUNTS[self.cell] * hidden_size
        shapes: dict[str, tuple[int, ...]] = {}
        for index in range(self.layer_count):
            input_size = self.get_layer_input_size(index)
            if self.is_vanilla:
                shapes[f"layers.{index}.W_xh"] = (hidden_size, input_size)
                shapes[f"layers.{index}.W_hh"] = (hidden_size, hidden_size)
            else:
                shapes[f"layers.{index}.weight_ih_l0"] = (gate_size, input_size)
                shapes[f"layers.{index}.weight_hh_l0"] = (gate_size, hidden_size)
                shapes[f"layers.{index}.bias_ih_l0"] = (gate_size,)
                shapes[f"layers.{index}.bias_hh_l0"] = (gate_size,)
            if self.mlp_size:
                shapes[f"mlps.{index}.up.weight"] = (self.mlp_size, hidden_size)
                shapes[f"mlps.{index}.down.weight"] = (hidden_size, self.mlp_size)
        if order_count := len(self.match_orders):
            feature_size = order_count * MATCH_EMBEDDING_SIZE
            shapes["matches.embedding.weight"] = (self.input_vocab_size, MATCH_EMBEDDING_SIZE)
            shapes["matches.projection.weight"] = (self.embedding_size, feature_size)
            shapes["matches.copy_gate.weight"] = (order_count, hidden_size)
            shapes["matches.copy_gate.bias"] = (order_count,)
        shapes["output.weight"] = (self.output_vocab_size, hidden_size)  # W_hy
        if not self.is_vanilla:
            shapes["output.bias"] = (self.output_vocab_size,)
            shapes["embedding.weight"] = (self.input_vocab_size, self.embedding_size)
            shapes["norm.weight"] = (hidden_size,)
            shapes["norm.bias"] = (hidden_size,)
        if self.context_length:
            shapes["ngram_embedding"] = (self.ngram_bucket_count, self.embedding_size)
        return shapes
