"""The network as a torch module, for training. `inference/numpy_backend.py` runs the same model."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rnn_tui.engine.data.special_tokens import SPECIAL_TOKEN_COUNT, UNK_ID
from rnn_tui.engine.enums import CellType
from rnn_tui.engine.model.checkpoint import ArrayDict
from rnn_tui.engine.model.config import MATCH_EMBEDDING_SIZE, ModelConfig
from rnn_tui.engine.model.features import hash_ngrams

type Dropout = Callable[[Tensor], Tensor]

_INITIAL_COPY_GATE = 0.5  # nats added per matching order


class LogitBonus(NamedTuple):
    """`values` is added to the logits at the output `indices`. Both are [tokens, orders]."""

    indices: Tensor
    values: Tensor


class VanillaRNNLayer(nn.Module):
    """h = tanh(W_hh h + W_xh x)

    With `CharRNN.output`, y = W_hy h, this is the RNN of Karpathy's "The Unreasonable Effectiveness
    of Recurrent Neural Networks" (2015).
    """

    def __init__(self, input_size: int, hidden_size: int, *, one_hot_input: bool) -> None:
        super().__init__()
        input_std = 0.5 if one_hot_input else hidden_size**-0.5
        self.W_xh = nn.Parameter(torch.randn(hidden_size, input_size) * input_std)
        self.W_hh = nn.Parameter(torch.randn(hidden_size, hidden_size) * 0.5 * hidden_size**-0.5)
        self.one_hot_input = one_hot_input

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """With one-hot input, `x` holds token ids: the product then selects a column of W_xh."""
        input_projections = F.embedding(x, self.W_xh.T) if self.one_hot_input else x @ self.W_xh.T
        h = state[0]
        outputs = []
        for input_projection in input_projections:
            h = torch.addmm(input_projection, h, self.W_hh.T).tanh()
            outputs.append(h)
        return torch.stack(outputs), h[None]


class MLP(nn.Module):
    """Layer norm -> linear -> squared ReLU -> linear. It starts as zero, to be added to its input."""

    def __init__(self, hidden_size: int, mlp_size: int) -> None:
        super().__init__()
        self.up = nn.Linear(hidden_size, mlp_size, bias=False)
        self.down = nn.Linear(mlp_size, hidden_size, bias=False)
        nn.init.zeros_(self.down.weight)

    def forward(self, x: Tensor) -> Tensor:
        activations = F.relu(self.up(F.layer_norm(x, x.shape[-1:])))
        y: Tensor = self.down(activations * activations)  # autocast would run `square` in fp32
        return y


class MatchFeatures(nn.Module):
    """The two uses of `match_ids`, [..., orders]: the token that each order's match predicts.

    Their embeddings are an input of the network, and a gate computed from its output is added to
    their logits. The gate is the same for every token, so it also copies rare ones.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        order_count = len(config.match_orders)
        self._output_ids = config.output_ids
        self.embedding = nn.Embedding(config.input_vocab_size, MATCH_EMBEDDING_SIZE)
        self.projection = nn.Linear(
            order_count * MATCH_EMBEDDING_SIZE, config.embedding_size, bias=False
        )
        self.copy_gate = nn.Linear(config.hidden_size, order_count)
        nn.init.zeros_(self.copy_gate.weight)
        nn.init.constant_(self.copy_gate.bias, _INITIAL_COPY_GATE)

    def embed(self, match_ids: Tensor) -> Tensor:
        features: Tensor = self.projection(self.embedding(match_ids).flatten(-2))
        return features

    def compute_bonus(self, layer_outputs: Tensor, match_ids: Tensor) -> LogitBonus:
        is_output = (match_ids >= SPECIAL_TOKEN_COUNT) & (match_ids < self._output_ids.stop)
        indices = torch.where(is_output, match_ids - self._output_ids.start, 0)
        return LogitBonus(indices, self.copy_gate(layer_outputs) * is_output)


class CharRNN(nn.Module):
    """Embedding (plus n-grams and matches) -> recurrent layers (plus MLPs) -> layer norm -> logits.

    Tensors are time-major: [time, batch, features].
    """

    ngram_embedding: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        # One module per layer: cuDNN's persistent kernel supports only that, and its inter-layer
        # dropout has internal state that cannot be captured in a CUDA graph or saved.
        self.layers = nn.ModuleList(_build_layer(config, i) for i in range(config.layer_count))
        self.embedding: nn.Module = nn.Identity()
        self.norm: nn.Module = nn.Identity()
        if not config.is_vanilla:
            self.embedding = nn.Embedding(config.input_vocab_size, config.embedding_size)
            self.norm = nn.LayerNorm(config.hidden_size)
        self.output = nn.Linear(
            config.hidden_size, config.output_vocab_size, bias=not config.is_vanilla
        )
        self.matches = MatchFeatures(config) if config.match_orders else None
        mlp_count = config.layer_count if config.mlp_size else 0
        self.mlps = nn.ModuleList(
            MLP(config.hidden_size, config.mlp_size) for _ in range(mlp_count)
        )
        # UNK never occurs in training data, so its input vector is zero rather than noise.
        if config.is_vanilla:
            self.state_dict()["layers.0.W_xh"][:, UNK_ID] = 0
        else:
            self.state_dict()["embedding.weight"][UNK_ID] = 0
        if config.context_length:  # a buffer, because `RowwiseAdagrad` updates it sparsely
            embedding = torch.zeros(config.ngram_bucket_count, config.embedding_size)
            self.register_buffer("ngram_embedding", embedding)

    def forward(
        self,
        ids: Tensor,
        state: Tensor,
        *,
        match_ids: Tensor | None = None,
        ngram_features: Tensor | None = None,
        input_dropout: Dropout | None = None,
        output_dropout: Dropout | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return the input of `compute_logits`, [time, batch, hidden], and the final state.

        `ids` is [context_length + time, batch], and `match_ids` [time, batch, orders].
        `ngram_features` is the result of `embed_ngrams`, for a caller that needs its gradient; by
        default it is computed here.
        """
        x = self.embedding(ids[self.config.context_length :])
        if self.config.context_length:
            if ngram_features is None:
                ngram_features = self.embed_ngrams(self.get_ngram_buckets(ids))
            x = x + ngram_features.view_as(x)
        if self.matches:
            assert match_ids is not None
            x = x + self.matches.embed(match_ids)
        if input_dropout and not self.config.is_vanilla:
            x = input_dropout(x)
        final_states = []
        for index, layer_state in enumerate(state):
            x, final_state = self._run_block(index, x, layer_state, output_dropout or nn.Identity())
            final_states.append(final_state)
        return self.norm(x), torch.stack(final_states)

    def _run_block(
        self, index: int, x: Tensor, state: Tensor, dropout: Dropout
    ) -> tuple[Tensor, Tensor]:
        """Apply one recurrent layer and its MLP, if any. The returned state is float32."""
        config = self.config
        layer_input = F.layer_norm(x, x.shape[-1:]) if config.has_input_norm(index) else x
        if config.cell is CellType.LSTM:
            y, (h, c) = self.layers[index](layer_input, (state[:1], state[1:]))
            state = torch.cat([h.float(), c.float()])
        else:
            y, h = self.layers[index](layer_input, state)
            state = h.float()
        x = x + dropout(y) if config.has_residual(index) else dropout(y)
        if config.mlp_size:
            x = x + dropout(self.mlps[index](x))
        return x, state

    def compute_logits(self, layer_outputs: Tensor, match_ids: Tensor) -> Tensor:
        """Map [tokens, hidden] and [tokens, orders] to [tokens, outputs]."""
        logits: Tensor = self.output(layer_outputs)
        if self.matches:
            logits = logits.scatter_add(1, *self.matches.compute_bonus(layer_outputs, match_ids))
        return logits

    def get_ngram_buckets(self, ids: Tensor) -> Tensor:
        """Return the rows of `ngram_embedding` that each token uses: [time × batch, n-grams]."""
        config = self.config
        buckets: Tensor = hash_ngrams(
            ids, config.max_ngram_length, config.ngram_bucket_count, torch
        )
        return buckets.flatten(1).T.contiguous()

    def embed_ngrams(self, buckets: Tensor) -> Tensor:
        return F.embedding_bag(buckets, self.ngram_embedding, mode="sum")

    def create_initial_state(self, batch_size: int) -> Tensor:
        return self.output.weight.new_zeros(self.config.get_state_shape(batch_size))

    def to_numpy_state_dict(self, ngram_dtype: torch.dtype = torch.float32) -> ArrayDict:
        """Return a copy of the weights."""
        arrays = {}
        for name, tensor in self.state_dict().items():
            dtype = ngram_dtype if name == "ngram_embedding" else tensor.dtype
            arrays[name] = tensor.to("cpu", dtype, copy=True).numpy()
        return arrays

    def load_numpy_state_dict(self, weights: ArrayDict) -> None:
        """Copy `weights` in place, because a captured CUDA graph holds the tensors' addresses."""
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


def _build_layer(config: ModelConfig, layer_index: int) -> nn.Module:
    input_size = config.get_layer_input_size(layer_index)
    if config.is_vanilla:
        return VanillaRNNLayer(input_size, config.hidden_size, one_hot_input=layer_index == 0)
    layer_class = nn.LSTM if config.cell is CellType.LSTM else nn.GRU
    return layer_class(input_size, config.hidden_size)
