"""Finding the parts of a generated text that occur verbatim in the corpus."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.data.special_tokens import EOS_SENTINEL
from rnn_tui.engine.data.splits import hash_items
from rnn_tui.engine.data.tokenizer import CharTokenizer, IntArray, to_code_points
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _

type BoolArray = NDArray[np.bool_]

_MAX_ENTRY_COUNT = 8_000_000
_POSITION_MASK = np.uint64(2**31 - 1)  # an entry is a hash in the high bits and a position below
_MIN_MATCH_NATS = 80  # unigram surprisal above which a match is not a coincidence
_MIN_MATCH_LENGTH_RANGE = (8, 64)
_HASH_BATCH_SIZE = 8192


class CorpusOverlapIndex:
    """A sorted array of the corpus's n-gram hashes. Building it takes about a second."""

    def __init__(self, corpus: TokenizedCorpus) -> None:
        self._ids = corpus.load_ids()
        self._tokenizer = CharTokenizer(corpus.metadata.tokens)
        self._handler = corpus.format_handler
        match_length = round(_MIN_MATCH_NATS / max(corpus.unigram_entropy, 1))
        self.min_match_length = int(np.clip(match_length, *_MIN_MATCH_LENGTH_RANGE))
        # A large corpus indexes only every `stride`-th n-gram, so a match is certain to be found
        # only from `guaranteed_match_length` tokens. That is also how far one token affects the mask.
        self._stride = math.ceil(len(self._ids) / _MAX_ENTRY_COUNT)
        self.guaranteed_match_length = self.min_match_length + self._stride - 1
        self._hash_weights = np.random.default_rng(0).integers(
            2**64, size=self.min_match_length, dtype=np.uint64
        )
        self._entries = self._hash_ngrams(self._ids, self._stride)
        self._entries |= np.arange(len(self._entries), dtype=np.uint64) * np.uint64(self._stride)
        self._entries.sort()
        self._item_hashes = None
        if not self._handler.is_continuous:
            hashes = hash_items(self._ids, skip_prefixes=self._handler.has_prefixes)
            self._item_hashes = np.sort(hashes)

    def marks(self, text: str) -> BoolArray:
        """Return, for each character, whether it is in a long match or an item of the corpus.

        An item ends at EOS_SENTINEL or, unless items have several lines, at a newline.
        """
        text = self._serialize(text)
        mask = self._find_long_matches(text)
        if self._handler.generates_items:
            items = text.split(EOS_SENTINEL)[:-1]
            start = 0
            for item, is_known in zip(items, self.known(items), strict=True):
                mask[start : start + len(item)] |= is_known
                start += len(item) + 1
        return mask

    def known(self, items: list[str]) -> list[bool]:
        """Return, for each item, whether the corpus contains it: under any label, or as a target."""
        if self._item_hashes is None:
            raise UserError(
                _("known(items) needs a list, and the format is text. Use marks(text).")
            )
        hashes = hash_items(self._tokenizer.encode("".join(item + EOS_SENTINEL for item in items)))
        nearest = self._item_hashes.take(np.searchsorted(self._item_hashes, hashes), mode="clip")
        return list((nearest == hashes).tolist())

    def update_mask(self, text: str, previous_text: str, previous_mask: BoolArray) -> BoolArray:
        """Return `marks(text)`, reusing the mask of the prefix shared with `previous_text`."""
        if text == previous_text:
            return previous_mask
        shared_length = _get_common_prefix_length(
            to_code_points(text), to_code_points(previous_text)
        )
        reused_length = self._find_context_start(text, shared_length)
        context_start = self._find_context_start(text, reused_length)
        new_mask = self.marks(text[context_start:])[reused_length - context_start :]
        return np.concatenate([previous_mask[:reused_length], new_mask])

    def _find_context_start(self, text: str, position: int) -> int:
        """Return a position such that no match or item includes both it and `position`."""
        start = max(0, position - 2 * self.guaranteed_match_length)
        if not self._handler.generates_items:
            return start
        return self._serialize(text[:start]).rfind(EOS_SENTINEL) + 1

    def _serialize(self, text: str) -> str:
        if self._handler.is_continuous or self._handler.has_multiline_items:
            return text
        return text.replace("\n", EOS_SENTINEL)

    def _find_long_matches(self, text: str) -> BoolArray:
        ids = self._tokenizer.encode(text)
        mask = np.zeros(len(ids), bool)
        if not len(self._entries):
            return mask
        hashes = self._hash_ngrams(ids, stride=1)
        entries = self._entries.take(np.searchsorted(self._entries, hashes), mode="clip")
        for position in np.flatnonzero((entries & ~_POSITION_MASK) == hashes).tolist():
            corpus_position = int(entries[position] & _POSITION_MASK)
            forward_length = _get_common_prefix_length(
                ids[position : position + self.guaranteed_match_length], self._ids[corpus_position:]
            )
            if forward_length >= self.min_match_length:  # otherwise a hash collision
                backward_length = _get_common_prefix_length(
                    ids[:position][::-1][: self._stride - 1], self._ids[:corpus_position][::-1]
                )
                mask[position - backward_length : position + forward_length] = True
        return mask

    def _hash_ngrams(self, ids: IntArray, stride: int) -> NDArray[np.uint64]:
        """Hash every `stride`-th n-gram of `min_match_length`, leaving the position bits zero."""
        if len(ids) < self.min_match_length:
            return np.zeros(0, np.uint64)
        ngrams = sliding_window_view(ids, self.min_match_length)[::stride]
        hashes = np.empty(len(ngrams), np.uint64)
        for start in range(0, len(ngrams), _HASH_BATCH_SIZE):
            batch = slice(start, start + _HASH_BATCH_SIZE)
            hashes[batch] = ngrams[batch].astype(np.uint64) @ self._hash_weights
        hashes &= ~_POSITION_MASK
        return hashes


def _get_common_prefix_length(first: IntArray, second: IntArray) -> int:
    length = min(len(first), len(second))
    mismatches = np.flatnonzero(first[:length] != second[:length])
    return int(mismatches[0]) if len(mismatches) else length
