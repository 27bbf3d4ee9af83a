"""The model's predictions along a draft's active branch, computed on demand and cached by position.

An edit only invalidates the positions after it. They are computed again when the cursor needs them,
so the time for an edit does not depend on how much text follows it.
"""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rnn_tui.engine.data.special_tokens import EOS_ID
from rnn_tui.engine.inference.backend import (
    FloatArray,
    RecurrentState,
    count_dense_weights,
    get_next_log_probs,
    log_softmax,
)
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.inference.token_tree import TokenNode

# A state is kept for every this many positions. A 100M-weight model recomputes any other in a second.
STATE_INTERVAL = 32
_MAX_CHUNK_WEIGHT_READS = 100_000_000  # tokens × weights of one forward pass: about 20 ms
_MIN_CHUNK_LENGTH = 16  # a shorter pass reads the same weights, so it is hardly quicker


class Prediction(NamedTuple):
    """The model's state after the tokens before a position."""

    log_probs: FloatArray  # [outputs]
    state: RecurrentState
    item_index: int  # the number of EOS tokens before the position


class PathScorer:
    def __init__(
        self,
        model: Model,
        path: Sequence[TokenNode],
        get_label_ids: Callable[[int], Sequence[int]],
    ) -> None:
        """`get_label_ids` receives an item's index, and returns the tokens that follow its BOS."""
        # Of the first tokens of `path`. For tags, the probability of the token's best label.
        self.probabilities: list[float] = []
        self._model = model
        self._path = path
        self._get_label_ids = get_label_ids
        self._max_chunk_length = max(
            _MIN_CHUNK_LENGTH, _MAX_CHUNK_WEIGHT_READS // count_dense_weights(model.config)
        )
        self._first = self._start_item(0)
        self._last: Prediction | None = self._first  # at `len(probabilities)`
        self._recent: OrderedDict[int, Prediction] = OrderedDict()
        # Entry k has the state and the item index at position k * STATE_INTERVAL.
        self._states = [(self._first.state, 0)]

    def invalidate(self, position: int) -> None:
        """Discard everything that depends on the token at `position`."""
        if position >= len(self.probabilities):
            return
        del self.probabilities[position:]
        del self._states[position // STATE_INTERVAL + 1 :]
        for stale_position in [key for key in self._recent if key > position]:
            del self._recent[stale_position]
        self._last = None

    def find_prediction(self, position: int) -> Prediction | None:
        """Return the prediction for `position` if it needs no forward pass."""
        if position == 0:
            return self._first
        if position in self._recent:
            self._recent.move_to_end(position)
            return self._recent[position]
        return self._last if position == len(self.probabilities) else None

    def get_prediction(self, position: int) -> Prediction:
        while (prediction := self.find_prediction(position)) is None:
            self.advance_toward(position)
        return prediction

    def advance_toward(self, position: int) -> None:
        """Run the next forward pass of those that `position` needs."""
        start = len(self.probabilities)
        if position <= start or (prediction := self.find_prediction(start)) is None:
            self._recompute_toward(min(position, start))
            return
        stop = start + 1
        if position - start > STATE_INTERVAL and self._path[start].token_id != EOS_ID:
            next_state_position = (start // STATE_INTERVAL + 1) * STATE_INTERVAL
            max_stop = min(next_state_position, start + self._max_chunk_length)
            while stop < max_stop and self._path[stop].token_id != EOS_ID:
                stop += 1
        ids = [node.token_id for node in self._path[start:stop]]
        log_probs, self._last = self._forward(ids, prediction.state, prediction.item_index)
        if self._model.format_handler.has_label_targets:
            self.probabilities += np.exp(log_probs.max(-1)).tolist()
        else:
            distributions = [prediction.log_probs, *log_probs[:-1]]
            get_probability = self._model.output_vocabulary.get_probability
            self.probabilities += map(get_probability, ids, distributions)
        if stop % STATE_INTERVAL == 0:
            self._states.append((self._last.state, self._last.item_index))
        if position - start <= STATE_INTERVAL:
            self._add_recent(stop, self._last)

    def _recompute_toward(self, position: int) -> None:
        """One token per forward pass, as in generation: a longer pass would round differently."""
        start = position - 1
        while start % STATE_INTERVAL and start not in self._recent:
            start -= 1
        if start in self._recent:
            _log_probs, state, item_index = self._recent[start]
        else:
            state, item_index = self._states[start // STATE_INTERVAL]
        _log_probs, prediction = self._forward([self._path[start].token_id], state, item_index)
        self._add_recent(start + 1, prediction)

    def _forward(
        self, ids: list[int], state: RecurrentState, item_index: int
    ) -> tuple[FloatArray, Prediction]:
        """Return the distribution after each of `ids`, and the last prediction. An EOS is alone."""
        if ids == [EOS_ID]:
            prediction = self._start_item(item_index + 1)
            return prediction.log_probs[None], prediction
        backend = self._model.backend
        layer_outputs, state = backend.forward(np.array(ids)[:, None], state)
        log_probs = log_softmax(backend.compute_logits(layer_outputs[:, 0]))
        return log_probs, Prediction(log_probs[-1], state, item_index)

    def _start_item(self, item_index: int) -> Prediction:
        backend = self._model.backend
        ids = np.array([EOS_ID, *self._get_label_ids(item_index)])[:, None]
        log_probs, state = get_next_log_probs(backend, ids, backend.create_state())
        return Prediction(log_probs[0], state, item_index)

    def _add_recent(self, position: int, prediction: Prediction) -> None:
        self._recent[position] = prediction
        if len(self._recent) > 2 * STATE_INTERVAL:
            self._recent.popitem(last=False)
