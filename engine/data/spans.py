"""Training and scoring sequences, represented as spans of the corpus's token ids."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rnn_tui.engine.data.special_tokens import EOS_ID, IGNORE_INDEX
from rnn_tui.engine.data.tokenizer import IntArray

_SEARCH_CHUNK_LENGTH = 1 << 20  # bounds the temporary mask in `find_token`


@dataclass(frozen=True)
class SequenceSpans:
    """The one representation of sequences for all data formats.

    Sequence `i` starts from a zero state and a BOS token. Its targets are
    `ids[target_starts[i]:][:lengths[i]]`, and its inputs are BOS followed by `ids[starts[i]:]`.
    """

    starts: IntArray
    lengths: IntArray
    prefix_lengths: IntArray  # leading targets that are excluded from the loss: a pair's input
    has_label_targets: bool = False  # the targets are labels, stored after the input and its SEP

    @classmethod
    def from_bounds(
        cls, starts: IntArray, ends: IntArray, prefix_length: int = 0
    ) -> "SequenceSpans":
        return cls(starts, ends - starts, np.broadcast_to(np.int32(prefix_length), len(starts)))

    @classmethod
    def from_items(cls, ids: IntArray) -> "SequenceSpans":
        """Return the EOS-terminated items in `ids`, ignoring an incomplete one at the end."""
        ends = find_token(ids, EOS_ID) + 1
        starts = np.concatenate([np.zeros(1, np.int32), ends])[:-1]
        return cls.from_bounds(starts, ends)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: slice | NDArray[Any]) -> "SequenceSpans":
        return replace(
            self,
            starts=self.starts[index],
            lengths=self.lengths[index],
            prefix_lengths=self.prefix_lengths[index],
        )

    @property
    def token_count(self) -> int:
        return int(self.lengths.sum(dtype=np.int64))

    @property
    def target_count(self) -> int:
        return self.token_count - int(self.prefix_lengths.sum())

    @property
    def target_starts(self) -> IntArray:
        return self.starts + self.lengths - 1 if self.has_label_targets else self.starts

    def count_windows(self, window_length: int) -> IntArray:
        """Return the number of windows in each sequence, rounded up."""
        return -(-self.lengths // window_length)

    def drop_empty(self) -> "SequenceSpans":
        """Return the sequences that have at least one target."""
        return self[self.lengths > self.prefix_lengths]

    def split_into_chunks(
        self, chunk_length: int, offset: int = 0, overlap: int = 0
    ) -> "SequenceSpans":
        """Split each span of plain text, with its first chunk shortened by `offset` tokens.

        Some chunks may be empty: their number does not depend on `offset`, so that each keeps its
        index in a fixed permutation. The first `overlap` targets of a chunk are not scored.
        """
        chunk_counts = self.lengths // chunk_length + 2  # one for the remainder, one for `offset`
        span_indices, chunk_indices = repeat_indices(chunk_counts)
        span_starts = self.starts[span_indices]
        span_ends = (self.starts + self.lengths)[span_indices]
        starts = span_starts + chunk_indices * chunk_length - offset
        ends = starts + chunk_length + overlap
        return SequenceSpans.from_bounds(
            starts.clip(span_starts, span_ends), ends.clip(span_starts, span_ends), overlap
        )

    def gather_window(
        self, ids: IntArray, offsets: IntArray | int, window_length: int, context_length: int = 0
    ) -> tuple[IntArray, IntArray]:
        """Return inputs [context_length + window_length, sequences] and targets [window_length, ...].

        The window starts `offsets` tokens into each sequence. The first `context_length` inputs
        precede it, for the n-gram features. Outside a sequence, inputs are EOS and targets ignored.
        """
        positions = offsets + np.arange(-1 - context_length, window_length)[:, None]
        tokens = ids.take(self.starts + positions, mode="clip").astype(np.int64)
        tokens[(positions < 0) | (positions >= self.lengths)] = EOS_ID
        target_positions = positions[context_length + 1 :]
        if self.has_label_targets:
            targets = ids.take(self.target_starts + target_positions, mode="clip").astype(np.int64)
        else:
            targets = tokens[context_length + 1 :]
        is_scored = (target_positions >= self.prefix_lengths) & (target_positions < self.lengths)
        return tokens[:-1], np.where(is_scored, targets, IGNORE_INDEX)

    def bucket_by_length(self, max_tokens: int) -> Iterator["SequenceSpans"]:
        """Yield batches of similar lengths, longest first, of about `max_tokens` after padding."""
        remaining = self[np.argsort(-self.lengths, kind="stable")].drop_empty()
        while len(remaining):
            batch_size = max(1, max_tokens // int(remaining.lengths[0]))
            yield remaining[:batch_size]
            remaining = remaining[batch_size:]


def repeat_indices(counts: IntArray) -> tuple[IntArray, IntArray]:
    """For counts [2, 3], return the group indices [0, 0, 1, 1, 1] and offsets [0, 1, 0, 1, 2]."""
    group_indices = np.repeat(np.arange(len(counts)), counts)
    group_starts = np.cumsum(counts) - counts
    return group_indices, np.arange(len(group_indices)) - group_starts[group_indices]


def find_token(ids: IntArray, token_id: int) -> IntArray:
    """Return the positions of `token_id` as int32."""
    positions = []
    for start in range(0, len(ids) + 1, _SEARCH_CHUNK_LENGTH):
        matches = np.flatnonzero(ids[start : start + _SEARCH_CHUNK_LENGTH] == token_id)
        positions.append((matches + start).astype(np.int32))
    return np.concatenate(positions)
