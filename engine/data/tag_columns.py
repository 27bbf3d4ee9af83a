"""The CoNLL layout of sequence labels: a character and its tag per line, and a sequence per block."""

import itertools
import re
from collections.abc import Iterable, Iterator

from rnn_tui.engine import limits
from rnn_tui.engine.data.documents import split_blocks
from rnn_tui.engine.data.table import Row, RowSkipReason

_LINE_PATTERN = re.compile(
    r'(?:"(?P<quoted_char>[^"]|"")"|(?P<char>.))[ \t,;]++"?(?P<tag>[^\s",;]+)"?\s*'
)
_SPAN_TAG_PATTERN = re.compile(r"[BIOESM]([-_]\S+)?")
_MIN_MATCH_FRACTION = 0.95
_MIN_BLOCK_COUNT = 5
_MAX_MEAN_SEQUENCE_LENGTH = 1000


def has_tag_columns(lines: list[str], *, is_requested: bool) -> bool:
    """Unless tags are requested, these must differ from pairs with one-character inputs."""
    blocks = split_blocks([line if _has_text(line) else "" for line in lines])
    line_count = sum(map(len, blocks))
    entries = list(filter(None, map(_parse_line, lines)))
    if not entries or len(entries) < _MIN_MATCH_FRACTION * line_count:
        return False
    if is_requested:
        return True
    chars, tags = zip(*entries, strict=True)
    has_sequences = 2 * len(blocks) <= line_count <= _MAX_MEAN_SEQUENCE_LENGTH * len(blocks)
    span_tag_count = sum(_SPAN_TAG_PATTERN.fullmatch(tag) is not None for tag in tags)
    if span_tag_count >= _MIN_MATCH_FRACTION * len(tags):
        return has_sequences and len(blocks) > 1
    has_few_tags = 2 * len(set(tags)) <= len(set(chars))
    return has_sequences and has_few_tags and len(blocks) >= _MIN_BLOCK_COUNT


def iter_tag_rows(lines: Iterable[str]) -> Iterator[Row]:
    """Yield each block as its characters and its tags."""
    for has_text, group in itertools.groupby(
        enumerate(lines, 1), lambda entry: _has_text(entry[1])
    ):
        if not has_text:
            continue
        block = list(itertools.islice(group, limits.MAX_ITEM_CHARS))  # then the caller rejects it
        entries = [_parse_line(line) for _number, line in block]
        if None in entries:
            yield block[entries.index(None)][0], RowSkipReason.LABEL_COUNT
        else:
            yield block[0][0], [list(cells) for cells in zip(*filter(None, entries), strict=True)]


def _has_text(line: str) -> bool:
    """A spreadsheet writes an empty row as its delimiters."""
    return bool(line.strip().strip(',;"\t'))


def _parse_line(line: str) -> tuple[str, str] | None:
    match = _LINE_PATTERN.fullmatch(line)
    return match and ((match["quoted_char"] or match["char"])[0], match["tag"])
