"""Match features: the token that followed the latest earlier occurrence of the current suffix.

This is the match model of the PAQ compressors. For each order k, the prediction at position t is
`ids[j + 1]`, where j < t is the latest position, at most `MATCH_WINDOW` back, whose last k tokens
equal those at t. Training computes that for whole sequences by sorting, and
`inference/match_state.py` for one time step at a time. Tests compare both with the definition.
"""

from collections.abc import Sequence

import numpy as np

from rnn_tui.engine.data.spans import SequenceSpans, repeat_indices
from rnn_tui.engine.data.special_tokens import EOS_ID
from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.model.config import MATCH_WINDOW

NO_MATCH_ID = EOS_ID  # the prediction of an order that has no match; no input after BOS is EOS
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class SequenceMatches:
    """The match predictions for every input position of some sequences."""

    def __init__(self, ids: IntArray, spans: SequenceSpans, orders: Sequence[int]) -> None:
        """`orders` is ascending."""
        # Input 0 of a sequence is its BOS, and input i is token i - 1.
        span_indices, offsets = repeat_indices(spans.lengths)
        inputs = ids.take(spans.starts[span_indices] + offsets - 1, mode="clip").astype(np.uint16)
        inputs[offsets == 0] = EOS_ID
        self._starts = np.cumsum(spans.lengths) - spans.lengths
        self._predictions = np.full((len(orders), len(inputs)), NO_MATCH_ID, np.uint16)

        position_bits = np.uint64(len(inputs).bit_length())
        position_mask = (np.uint64(1) << position_bits) - np.uint64(1)
        positions = np.arange(len(inputs))
        hashes = span_indices.astype(np.uint64) << np.uint64(16)  # no match crosses sequences
        hashed_length = 0
        for order, predictions in zip(orders, self._predictions, strict=True):
            # A suffix that reaches the BOS is unique, whatever `take` reads before that.
            for offset in range(hashed_length, order):
                hashes += inputs.take(positions - offset, mode="clip")
                hashes *= _HASH_MULTIPLIER
            hashed_length = order
            # Sorting by (hash, position) puts each suffix right after its previous occurrence.
            keys = hashes & ~position_mask
            keys |= positions.view(np.uint64)
            keys.sort()
            pairs = np.flatnonzero((keys[1:] ^ keys[:-1]) <= position_mask)
            earlier = (keys[pairs] & position_mask).view(np.int64)
            later = (keys[pairs + 1] & position_mask).view(np.int64)
            is_in_window = later - earlier <= MATCH_WINDOW
            predictions[later[is_in_window]] = inputs[earlier[is_in_window] + 1]
            # Only a repeated suffix can be repeated at a higher order.
            is_repeated = np.zeros(len(inputs), bool)
            is_repeated[earlier] = True
            is_repeated[later] = True
            kept = np.flatnonzero(is_repeated[positions])
            positions = positions[kept]
            hashes = hashes[kept]

    def gather_window(
        self, span_indices: IntArray, offsets: IntArray | int, length: int
    ) -> IntArray:
        """Return [orders, length, sequences]. The values past a sequence's end are arbitrary."""
        positions = self._starts[span_indices] + offsets + np.arange(length)[:, None]
        return self._predictions.take(positions, axis=1, mode="clip")
