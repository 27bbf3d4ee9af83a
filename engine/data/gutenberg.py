"""Removing the header and the license that surround each Project Gutenberg book."""

import re
from collections.abc import Callable, Iterable, Iterator

_MARKER = r"^ ?\*\*\* ?{} OF (THE|THIS) PROJECT GUTENBERG EBOOK[^*]{{0,300}}\*\*\* *(\n|\Z)"
_START_PATTERN = re.compile(_MARKER.format("START") + r"\n*", re.MULTILINE | re.IGNORECASE)
_END_PATTERN = re.compile(_MARKER.format("END"), re.MULTILINE | re.IGNORECASE)
_MAX_HEADER_CHARS = 10_000
_MAX_LICENSE_CHARS = 30_000  # more text than this after a book is not its license, and is kept
_MAX_MARKER_CHARS = 400


def strip_boilerplate(chunks: Iterable[str], on_book: Callable[[], None]) -> Iterator[str]:
    """Yield the text between the START and END markers of each book. Other files pass unchanged."""
    remaining_chunks = iter(chunks)
    text = ""
    max_skipped_chars = _MAX_HEADER_CHARS
    is_after_book = False
    while True:
        while len(text) < max_skipped_chars and (chunk := next(remaining_chunks, None)) is not None:
            text += chunk
        start = _START_PATTERN.search(text, 0, max_skipped_chars)
        if start is None:
            if text and not (is_after_book and len(text) < max_skipped_chars):
                yield text
                yield from remaining_chunks
            return
        on_book()
        text = text[start.end() :]
        while (end := _END_PATTERN.search(text)) is None:
            if (chunk := next(remaining_chunks, None)) is None:
                yield text
                return
            yield text[:-_MAX_MARKER_CHARS]
            text = text[-_MAX_MARKER_CHARS:] + chunk
        yield text[: end.start()].rstrip("\n") + "\n"
        text = text[end.end() :]
        max_skipped_chars = _MAX_LICENSE_CHARS + _MAX_HEADER_CHARS
        is_after_book = True
