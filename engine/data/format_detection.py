"""Choosing the data format of text that is not a table.

Plain text keeps every character in order, so it is the default. `detect_layout` lists the evidence
for each other format, from the strongest.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rnn_tui.engine import limits
from rnn_tui.engine.data import documents, list_detection
from rnn_tui.engine.data.csv_records import is_followed_by_spaces
from rnn_tui.engine.data.inspection import Alternative
from rnn_tui.engine.enums import DataFormat
from rnn_tui.engine.translation import _

_MIN_DOCUMENT_FILE_COUNT = 4
_MAX_DOCUMENT_FILE_BYTES = 8000  # of a small file
_MIN_SMALL_FILE_FRACTION = 0.9


@dataclass
class Layout:
    format: DataFormat
    separator: str | None = None  # of documents; None if each file is one
    alternatives: list[Alternative] = field(default_factory=list)


def detect_layout(heads: Sequence[str], file_sizes: Sequence[int], *, is_prose: bool) -> Layout:
    """`heads` holds whole leading lines of some of the files, and `file_sizes` is for all files.

    `is_prose` says that each line is a paragraph of a word processor.
    """
    text = "\n".join(head.strip("\n") for head in heads)
    lines = text.split("\n")
    if marker := documents.find_marker(text):
        return Layout(DataFormat.DOCUMENTS, marker)
    if list_detection.is_word_list(lines) and not _has_uniform_verses(heads):
        return Layout(DataFormat.LINES, alternatives=_suggest_columns(lines))
    if _has_uniform_blocks(heads):
        return Layout(DataFormat.DOCUMENTS, documents.BLANK_LINE, [suggest_text()])
    if _are_document_files(file_sizes):
        return Layout(DataFormat.DOCUMENTS, None, [suggest_text()])
    if not is_prose and list_detection.is_sentence_list(lines):
        return Layout(DataFormat.LINES, alternatives=[*_suggest_columns(lines), suggest_text()])
    alternatives = _suggest_columns(lines)
    if list_detection.could_be_list(lines):
        description = _("If each line is an independent item, use --format lines.")
        alternatives.append(Alternative(description, {"format": DataFormat.LINES}))
    elif documents.could_be_documents(documents.split_blocks(lines)):
        description = _("If blank lines separate independent items, use --format documents.")
        alternatives.append(Alternative(description, {"format": DataFormat.DOCUMENTS}))
    return Layout(DataFormat.TEXT, alternatives=alternatives)


def choose_separator(heads: Sequence[str], file_sizes: Sequence[int]) -> str | None:
    """Return the separator for text that must be read as documents, or None for whole files."""
    if marker := documents.find_marker("\n".join(heads)):
        return marker
    has_document_files = (
        len(file_sizes) >= _MIN_DOCUMENT_FILE_COUNT and max(file_sizes) <= limits.MAX_ITEM_CHARS
    )
    return None if has_document_files and not _has_uniform_blocks(heads) else documents.BLANK_LINE


def suggest_text() -> Alternative:
    description = _("If it is one continuous text, use --format text.")
    return Alternative(description, {"format": DataFormat.TEXT})


def _suggest_columns(lines: list[str]) -> list[Alternative]:
    """Offer a table if all lines have equal numbers of a delimiter that is not punctuation."""
    rows = [line for line in lines if line.strip()]
    for delimiter in ",;|":
        counts = {row.count(delimiter) for row in rows}
        is_even = len(rows) > 1 and len(counts) == 1 and 0 not in counts
        if (
            is_even
            and not is_followed_by_spaces(rows, delimiter)
            and not rows[0].endswith(delimiter)
        ):
            description = _("If it is a table, choose its columns with --column, such as 1,2.")
            return [Alternative(description, {"column": ("1", "2")})]
    return []


def _has_uniform_blocks(heads: Sequence[str]) -> bool:
    """Whether most files consist of many blocks of one form. A few would be a poem's stanzas."""
    blocks_by_file = (documents.split_blocks(head.split("\n")) for head in heads)
    return 2 * sum(map(documents.are_uniform_blocks, blocks_by_file)) > len(heads)


def _has_uniform_verses(heads: Sequence[str]) -> bool:
    """Uniform blocks of short lines are poems, unless the lines are single words."""
    words = "\n".join(heads).split()
    line_count = sum(bool(line.strip()) for head in heads for line in head.split("\n"))
    is_one_word_per_line = len(words) == line_count and all(map(str.isascii, words))
    return not is_one_word_per_line and _has_uniform_blocks(heads)


def _are_document_files(file_sizes: Sequence[int]) -> bool:
    sizes = [size for size in file_sizes if size]
    small_count = sum(size <= _MAX_DOCUMENT_FILE_BYTES for size in sizes)
    return (
        len(sizes) >= _MIN_DOCUMENT_FILE_COUNT
        and small_count >= _MIN_SMALL_FILE_FRACTION * len(sizes)
        and max(sizes) <= limits.MAX_ITEM_CHARS
    )
