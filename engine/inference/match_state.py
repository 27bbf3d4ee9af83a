"""The match features of `model/matches.py`, one time step at a time from a state of fixed size."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rnn_tui.engine.data.special_tokens import EOS_ID
from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.model.config import MATCH_WINDOW, MAX_MATCH_LENGTH
from rnn_tui.engine.model.matches import NO_MATCH_ID

# A table for `bytes.translate` that adds 1 to each length, up to the maximum.
_INCREMENT_TABLE = bytes(min(length + 1, MAX_MATCH_LENGTH) for length in range(256))


class MatchState(NamedTuple):
    """Both arrays are [batch, MATCH_WINDOW], and column `d - 1` describes the position `d` tokens back."""

    history: NDArray[np.uint16]  # the tokens before the next input, latest first
    lengths: NDArray[np.uint8]  # the length of the suffix shared with the last input's position

    @classmethod
    def from_context(cls, context_ids: IntArray, orders: NDArray[np.uint8]) -> "MatchState":
        """Return the state after `context_ids`, which is [MATCH_WINDOW + highest order, batch]."""
        history = context_ids[:MATCH_WINDOW][::-1].T.astype(np.uint16)
        state = cls(history, np.zeros(history.shape, np.uint8))
        return advance_matches(context_ids[MATCH_WINDOW:], state, orders)[1]

    @classmethod
    def create_empty(cls, batch_size: int, window: int = MATCH_WINDOW) -> "MatchState":
        shape = (batch_size, window)
        return cls(np.full(shape, EOS_ID, np.uint16), np.zeros(shape, np.uint8))


def advance_matches(
    ids: IntArray, state: MatchState, orders: NDArray[np.uint8]
) -> tuple[IntArray, MatchState]:
    """Read `ids`, [time, batch]. Return the predictions, [time, batch, orders], and the new state."""
    step_count, batch_size = ids.shape
    if batch_size == 1:
        return _advance_single_row(ids, state, orders)
    tokens = np.concatenate([ids[::-1].T.astype(np.uint16), state.history], 1)  # latest first
    rows = np.arange(batch_size)[:, None]
    lengths = state.lengths
    predictions = np.empty((step_count, batch_size, len(orders)), np.int64)
    for time_step in range(step_count):
        current = tokens[:, step_count - 1 - time_step :]
        lengths = np.minimum(lengths + 1, MAX_MATCH_LENGTH)
        lengths *= current[:, 1 : MATCH_WINDOW + 1] == current[:, :1]
        columns = (lengths[:, None] >= orders[:, None]).argmax(-1)  # the nearest match, or 0
        has_match = lengths[rows, columns] >= orders
        predictions[time_step] = np.where(has_match, current[rows, columns], NO_MATCH_ID)
    return predictions, MatchState(tokens[:, :MATCH_WINDOW].copy(), lengths)


def _advance_single_row(
    ids: IntArray, state: MatchState, orders: NDArray[np.uint8]
) -> tuple[IntArray, MatchState]:
    """The same result from a third of the NumPy calls, whose overhead dominates for one row."""
    history = state.history[0]
    lengths = state.lengths[0]
    predictions = np.empty((len(ids), 1, len(orders)), np.int64)
    for time_step, (token_id,) in enumerate(ids.tolist()):
        incremented = np.frombuffer(lengths.tobytes().translate(_INCREMENT_TABLE), np.uint8)
        lengths = incremented * (history == token_id).view(np.uint8)
        tokens = np.empty(MATCH_WINDOW + 1, np.uint16)
        tokens[0] = token_id
        tokens[1:] = history
        tokens[MATCH_WINDOW] = NO_MATCH_ID
        history = tokens[:MATCH_WINDOW]
        # The running maximum first reaches an order at its nearest match, or else at MATCH_WINDOW.
        predictions[time_step, 0] = tokens.take(np.maximum.accumulate(lengths).searchsorted(orders))
    return predictions, MatchState(history[None], lengths[None])
