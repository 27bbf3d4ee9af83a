"""The recurrent state as NumPy arrays. Both backends use it, so either can continue the other's."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.inference.backend import MIN_REPORTED_MATCH_LENGTH, FloatArray, Match
from rnn_tui.engine.inference.match_state import MatchState

_NO_ROWS = np.zeros(0, np.int64)


class NumpyState(NamedTuple):
    context_ids: IntArray  # [context_length, batch]
    recurrent_state: FloatArray  # [layers, state tensors, batch, hidden]
    matches: MatchState  # with no columns if the model has no match features

    def select_rows(self, rows: NDArray[Any]) -> "NumpyState":
        matches = MatchState(self.matches.history[rows], self.matches.lengths[rows])
        return NumpyState(self.context_ids[:, rows], self.recurrent_state[:, :, rows], matches)

    def assign_rows(self, rows: NDArray[Any], source: "NumpyState") -> None:
        self.context_ids[:, rows] = source.context_ids
        self.recurrent_state[:, :, rows] = source.recurrent_state
        self.matches.history[rows] = source.matches.history
        self.matches.lengths[rows] = source.matches.lengths

    def measure_distance(self, other: "NumpyState") -> FloatArray:
        difference = abs(self.recurrent_state - other.recurrent_state)
        distance: FloatArray = (difference / np.maximum(1, abs(self.recurrent_state))).max(
            (0, 1, 3)
        )
        return distance

    def find_longest_match(self) -> Match | None:
        lengths = self.matches.lengths[0]
        if not len(lengths):
            return None
        column = int(lengths.argmax())  # the first maximum is the nearest
        length = int(lengths[column])
        if length < MIN_REPORTED_MATCH_LENGTH:
            return None
        return Match(column + 1, length, int(self.matches.history[0, column]))

    def find_long_matches(self, min_length: int) -> tuple[IntArray, IntArray]:
        lengths = self.matches.lengths
        if not lengths.size or lengths.item(lengths.argmax()) < min_length:  # the usual case
            return _NO_ROWS, _NO_ROWS
        rows = np.flatnonzero(lengths.max(1) >= min_length)
        return rows, self.matches.history[rows, lengths[rows].argmax(1)].astype(np.int64)
