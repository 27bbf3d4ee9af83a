"""The "hello" example of Karpathy's post, on the engine's own vanilla RNN and training step."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from rnn_tui.engine.data.decoding import normalize_text
from rnn_tui.engine.data.special_tokens import SPECIAL_TOKEN_COUNT
from rnn_tui.engine.data.tokenizer import CharTokenizer
from rnn_tui.engine.enums import CellType, OptimizerName
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.backend import (
    FloatArray,
    RecurrentState,
    get_next_log_probs,
    log_softmax,
)
from rnn_tui.engine.inference.numpy_backend import NumpyBackend
from rnn_tui.engine.model.char_rnn import CharRNN
from rnn_tui.engine.model.config import ModelConfig
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.cpu_parallel import ShardExecutor
from rnn_tui.engine.training.train_step import TrainStep
from rnn_tui.engine.translation import _

LEARNING_RATES = {OptimizerName.SGD: 0.1, OptimizerName.RMSPROP: 0.03, OptimizerName.ADAM: 0.05}
MAX_WORD_LENGTH = 12
_HIDDEN_SIZE = 3  # as in the post's figure


@dataclass(frozen=True)
class ForwardTrace:
    """Every value of one forward pass over the word, under the post's names."""

    x: FloatArray  # [time, vocabulary]: one-hot inputs
    h: FloatArray  # [layer, time, hidden]
    y: FloatArray  # [time, vocabulary]: logits
    p: FloatArray  # [time, vocabulary]: softmax(y)
    W_xh: list[FloatArray]  # by layer
    W_hh: list[FloatArray]
    W_hy: FloatArray
    loss: float
    greedy_output: str  # decoded from the word's first character

    def get_projections(self, layer: int, time_step: int) -> tuple[FloatArray, FloatArray]:
        """Return W_hh h and W_xh x, whose sum is the argument of tanh."""
        previous_h = self.h[layer, time_step - 1] if time_step else np.zeros_like(self.h[layer, 0])
        layer_input = self.h[layer - 1, time_step] if layer else self.x[time_step]
        return self.W_hh[layer] @ previous_h, self.W_xh[layer] @ layer_input


class TutorialTrainer:
    def __init__(
        self,
        word: str = "hello",
        *,
        optimizer: OptimizerName = OptimizerName.SGD,
        layer_count: int = 1,
        use_recurrence: bool = True,
        seed: int = 0,
    ) -> None:
        """Without `use_recurrence`, W_hh is fixed at zero."""
        self.word = normalize_text(word).strip()
        self.vocabulary = list(dict.fromkeys(self.word))
        if len(self.word) > MAX_WORD_LENGTH or len(self.vocabulary) <= 1:
            message = _("Type 2 to {maximum} characters, not all the same.")
            raise UserError(message.format(maximum=MAX_WORD_LENGTH))
        self.step_count = 0
        self._use_recurrence = use_recurrence
        self._ids = CharTokenizer(self.vocabulary).encode(self.word).astype(np.int64)
        model_config = ModelConfig(
            cell=CellType.RNN,
            layer_count=layer_count,
            hidden_size=_HIDDEN_SIZE,
            input_vocab_size=SPECIAL_TOKEN_COUNT + len(self.vocabulary),
            output_vocab_size=len(self.vocabulary),
        )
        config = TrainConfig(
            model=model_config,
            optimizer=OptimizerName(optimizer),
            learning_rate=LEARNING_RATES[optimizer],
            batch_size=1,
            sequence_length=len(self.word) - 1,
        )
        torch.default_generator.manual_seed(seed)
        self._model = CharRNN(model_config)
        self._train_step = TrainStep(self._model, config, ShardExecutor(1))
        carry_state = 0
        self._packed_batch = torch.tensor([*self._ids[:-1], *self._ids[1:], carry_state])[:, None]
        self.trace = self._trace_forward()
        self.previous_trace = self.trace
        self.losses: tuple[float, ...] = (self.trace.loss,)  # by step, from 0

    @property
    def bigram_entropy(self) -> float:
        """The lowest loss of a model that reads only the current character."""
        input_counts = Counter(self.word[:-1])
        bigram_counts = Counter(itertools.pairwise(self.word))
        return sum(
            count * math.log(input_counts[char] / count)
            for (char, _successor), count in bigram_counts.items()
        ) / (len(self.word) - 1)

    @property
    def has_converged(self) -> bool:
        return self.trace.greedy_output == self.word

    def find_ambiguity(self) -> tuple[str, str, str] | None:
        """Return a character and two different successors of it, which need recurrence to predict."""
        successors: dict[str, str] = {}
        for char, successor in itertools.pairwise(self.word):
            if successors.setdefault(char, successor) != successor:
                return char, successors[char], successor
        return None

    def run_step(self) -> None:
        self._train_step(self._packed_batch, 1)
        self.step_count += 1
        self.previous_trace = self.trace
        self.trace = self._trace_forward()
        self.losses = (*self.losses, self.trace.loss)

    def _trace_forward(self) -> ForwardTrace:
        layers = range(self._model.config.layer_count)
        if not self._use_recurrence:
            for layer in layers:
                self._model.state_dict()[f"layers.{layer}.W_hh"].zero_()
        weights = self._model.to_numpy_state_dict()
        backend = NumpyBackend(self._model.config, weights)
        h = np.zeros((len(layers), len(self.word) - 1, _HIDDEN_SIZE), np.float32)

        def record_h(layer: int, time_step: int, activations: Sequence[FloatArray]) -> None:
            h[layer, time_step] = activations[0][0]

        layer_outputs = backend.forward(self._ids[:-1, None], backend.create_state(), record_h)[0]
        y = backend.compute_logits(layer_outputs[:, 0])
        log_probs = log_softmax(y)
        char_indices = self._ids - SPECIAL_TOKEN_COUNT
        input_weights = [weights[f"layers.{layer}.W_xh"] for layer in layers]
        input_weights[0] = input_weights[0][:, SPECIAL_TOKEN_COUNT:]
        return ForwardTrace(
            x=np.eye(len(self.vocabulary), dtype=np.float32)[char_indices[:-1]],
            h=h,
            y=y,
            p=np.exp(log_probs),
            W_xh=input_weights,
            W_hh=[weights[f"layers.{layer}.W_hh"] for layer in layers],
            W_hy=weights["output.weight"],
            loss=-float(log_probs[np.arange(len(y)), char_indices[1:]].mean()),
            greedy_output=self._decode_greedily(backend),
        )

    def _decode_greedily(self, backend: NumpyBackend) -> str:
        indices = [0]  # the word's first character
        state: RecurrentState = backend.create_state()
        while len(indices) < len(self.word):
            ids = np.array([[indices[-1] + SPECIAL_TOKEN_COUNT]])
            log_probs, state = get_next_log_probs(backend, ids, state)
            indices.append(int(log_probs.argmax()))
        return "".join(self.vocabulary[index] for index in indices)
