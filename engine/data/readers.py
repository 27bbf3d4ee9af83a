"""Regrouping a stream of text chunks."""

import itertools
from collections.abc import Iterable, Iterator

from rnn_tui.engine import limits
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _

_BATCH_CHARS = 1 << 18


class ItemTooLongError(UserError):
    def __init__(self, file_name: str, max_chars: int, options: str = "--format text") -> None:
        message = _(
            "{file} has a line or an item of over {count:,} characters, the limit for one item. "
            "It can be read as plain text, with {options}."
        )
        super().__init__(message.format(file=file_name, count=max_chars, options=options))


def split_lines(
    chunks: Iterable[str], file_name: str, max_chars: int | None = None
) -> Iterator[list[str]]:
    """Yield the complete lines of each chunk, without their newlines."""
    max_chars = max_chars or limits.MAX_ITEM_CHARS
    partial_line = ""
    for chunk in chunks:
        lines = (partial_line + chunk).split("\n")
        if max(map(len, lines)) > max_chars:
            raise ItemTooLongError(file_name, max_chars)
        partial_line = lines.pop()
        yield lines
    if partial_line:
        yield [partial_line]


def iter_row_lines(chunks: Iterable[str], file_name: str) -> Iterator[str]:
    """Yield each line of a table, which may be longer than an item."""
    return itertools.chain.from_iterable(split_lines(chunks, file_name, limits.MAX_ROW_CHARS))


def batch_texts(
    texts: Iterable[str], max_count: int | None = None, max_chars: int = _BATCH_CHARS
) -> Iterator[list[str]]:
    """Yield batches that end at `max_count` texts, or once they have `max_chars` characters."""
    batch: list[str] = []
    char_count = 0
    for text in texts:
        batch.append(text)
        char_count += len(text)
        if len(batch) == max_count or char_count >= max_chars:
            yield batch
            batch = []
            char_count = 0
    if batch:
        yield batch


def trim_document(text: str) -> str:
    """Remove trailing whitespace and surrounding blank lines. Indentation is kept."""
    document = "\n".join(map(str.rstrip, text.split("\n"))).strip("\n")
    return document if "\n" in document else document.lstrip()
