"""Word wrapping of a token sequence, and conversion between token indices and screen positions."""

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from rnn_tui.tui.escaping import render_token

BLANK_LINE_TOKEN = "\n\n"  # ends a multi-line item; the row after it is empty
_LINE_BREAK_TOKENS = frozenset({"\n", BLANK_LINE_TOKEN})
_OPENING_PUNCTUATION = frozenset("（《“‘「『")
_CLOSING_PUNCTUATION = frozenset("，。、；：？！）》”’」』…")
_COMPARED_SLICE_LENGTH = 512
_MIN_ROW_WIDTH = 8
_MAX_WORD_DIVISOR = 3  # a word longer than a third of a row is split, not moved to the next row


@functools.cache
def _get_token_width(token: str) -> int:
    return cell_len(render_token(token))


@dataclass(frozen=True)
class WrappedText:
    """Immutable, so that another thread can use it."""

    tokens: Sequence[str] = ""
    width: int = 0
    row_starts: Sequence[int] = (0,)  # the index of each row's first token

    @property
    def row_count(self) -> int:
        return len(self.row_starts)

    def with_width(self, width: int) -> WrappedText:
        return WrappedText(self.tokens, width, [0, *_iter_row_starts(self.tokens, width, 0)])

    def with_tokens(self, tokens: Sequence[str]) -> WrappedText:
        """Wrap `tokens`, reusing the rows of their common prefix and suffix with the current tokens."""
        if tokens == self.tokens:
            return self
        prefix_length = _count_shared_tokens(tokens, self.tokens)
        suffix_length = _count_shared_tokens(
            tokens[prefix_length:][::-1], self.tokens[prefix_length:][::-1]
        )
        # The previous row is wrapped again too, because a changed word may now fit on it.
        row = max(0, self.find_row(prefix_length) - 1)
        row_starts = list(self.row_starts[: self.find_row(self.row_starts[row]) + 1])
        shift = len(tokens) - len(self.tokens)
        for start in _iter_row_starts(tokens, self.width, row_starts[-1]):
            if start > len(tokens) - suffix_length:
                old_row = bisect_left(self.row_starts, start - shift)
                if old_row < self.row_count and self.row_starts[old_row] == start - shift:
                    row_starts += [old_start + shift for old_start in self.row_starts[old_row:]]
                    break
            row_starts.append(start)
        return WrappedText(tokens, self.width, row_starts)

    def find_row(self, index: int) -> int:
        return bisect_right(self.row_starts, index) - 1

    def get_row_indices(self, row: int) -> range:
        """The last row has one extra index, for a cursor at the end of the text."""
        stop = self.row_starts[row + 1] if row + 1 < self.row_count else len(self.tokens) + 1
        return range(self.row_starts[row], stop)

    def find_index(self, row: int, x: int) -> int:
        """Return the index of the token in column `x` of `row`, or else the row's last index."""
        indices = self.get_row_indices(row)
        end_column = 0
        for index in indices[:-1]:
            end_column += _get_token_width(self.tokens[index])
            if end_column > x:
                return index
        return indices.stop - 1

    def find_vertical_neighbor(self, index: int, row_delta: int) -> int:
        """Return the index in the same column, `row_delta` rows away, or an end of the text."""
        row = self.find_row(index)
        if not 0 <= row + row_delta < self.row_count:
            return 0 if row_delta < 0 else len(self.tokens)
        if row_delta > 0 and not self.get_row_indices(row + row_delta):
            row_delta += 1
        x = sum(map(_get_token_width, self.tokens[self.row_starts[row] : index]))
        return self.find_index(row + row_delta, x)


def _count_shared_tokens(first: Sequence[str], second: Sequence[str]) -> int:
    """Return the length of the common prefix. Comparing slices is many times faster than a loop."""
    max_count = min(len(first), len(second))
    count = 0
    while count + _COMPARED_SLICE_LENGTH <= max_count:
        window = slice(count, count + _COMPARED_SLICE_LENGTH)
        if first[window] != second[window]:
            break
        count = window.stop
    while count < max_count and first[count] == second[count]:
        count += 1
    return count


def _iter_row_starts(tokens: Sequence[str], width: int, row_start: int) -> Iterator[int]:
    """Yield the rows after the one at `row_start`. A column is reserved for a space or the cursor."""
    max_width = max(_MIN_ROW_WIDTH, width - 1)
    row_width = 0
    for index in range(row_start, len(tokens)):
        token = tokens[index]
        if token in _LINE_BREAK_TOKENS:
            row_start = index + 1
            row_width = 0
            yield from [row_start] * len(token)
            continue
        row_width += _get_token_width(token)
        if row_width > max_width and not (token == " " and row_width == max_width + 1):
            min_break_index = max(row_start, index - max_width // _MAX_WORD_DIVISOR)
            candidates = range(index, min_break_index, -1)
            row_start = next(
                (start for start in candidates if _can_start_row(tokens, start)), index
            )
            row_width = sum(map(_get_token_width, tokens[row_start : index + 1]))
            yield row_start


def _can_start_row(tokens: Sequence[str], index: int) -> bool:
    """A row starts after a space or beside a wide character, and keeps punctuation with its text."""
    previous_token = tokens[index - 1]
    token = tokens[index]
    if previous_token == " ":
        return True
    if token == " " or token in _CLOSING_PUNCTUATION or previous_token in _OPENING_PUNCTUATION:
        return False
    return cell_len(previous_token[-1:]) > 1 or cell_len(token[:1]) > 1
