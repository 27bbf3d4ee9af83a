"""Splitting the lines of CSV and TSV into records, and inferring their dialect."""

import csv
import itertools
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rnn_tui.engine import limits

DELIMITERS = "\t,;|"
NO_DELIMITER = "\ud800"  # of a one-column table; decoded text never contains a surrogate
_QUOTED_CELL_PATTERN = re.compile(r'"(?:[^"]|"")*+"')
_FENCE_PATTERN = re.compile(r"```\w*\s*")  # around a table that was copied from a chat
_MIN_SPLIT_FRACTION = 0.5
_MIN_PUNCTUATION_SPLIT_FRACTION = 0.9
_TAB_SCORE_BONUS = 0.5  # a tab rarely occurs inside a cell, unlike the other delimiters
_MAX_TITLE_COUNT = 3
_SCORED_RECORD_COUNT = 200


class Dialect(NamedTuple):
    delimiter: str
    is_quoted: bool = True


class Record(NamedTuple):
    line_number: int  # of its first line
    cells: list[str]
    has_valid_quoting: bool


def parse_records(lines: Iterable[str], dialect: Dialect) -> Iterator[Record]:
    """Yield the non-empty records, with stripped cells.

    A quotation mark that does not open a valid quoted cell is a literal character, so it never
    merges rows or stops the parser.
    """
    delimiter = dialect.delimiter
    remaining_lines = iter(lines)
    unread_lines: deque[str] = deque()  # read ahead for a record that proved to be invalid
    record_lines: list[str] = []

    def iter_lines() -> Iterator[str]:
        while True:
            line = unread_lines.popleft() if unread_lines else next(remaining_lines, None)
            if line is None:
                return
            yield line

    def iter_record_lines(first_line: str) -> Iterator[str]:
        for line in itertools.chain([first_line], iter_lines()):
            record_lines.append(line)
            yield line.rstrip(" ") + "\n"

    line_number = 1
    for line in iter_lines():
        line_count = 1
        has_valid_quoting = True
        if dialect.is_quoted and '"' in line:
            record_lines.clear()
            cells = _parse_quoted_record(iter_record_lines(line), delimiter)
            if cells is None or (delimiter == "\t" and _has_merged_rows(record_lines, cells)):
                has_valid_quoting = False
                unread_lines.extendleft(reversed(record_lines[1:]))
                cells = [_unquote_cell(cell) for cell in line.split(delimiter)]
            else:
                line_count = len(record_lines)
        else:
            cells = line.split(delimiter)
        cells = [cell.strip() for cell in cells]
        if any(cells) and not (line.startswith("```") and _FENCE_PATTERN.fullmatch(line)):
            yield Record(line_number, cells, has_valid_quoting)
        line_number += line_count


def detect_dialect(lines: list[str], delimiters: str = DELIMITERS) -> Dialect:
    """Return the dialect that splits `lines` most evenly, or that of a one-column table."""
    dialects = [_detect_quoting(lines, delimiter) for delimiter in delimiters]
    scores = {dialect: _score_dialect(lines, dialect) for dialect in dialects}
    best_dialect = max(scores, key=scores.__getitem__)
    return best_dialect if scores[best_dialect] else Dialect(NO_DELIMITER)


def get_modal_width(records: list[Record]) -> int:
    frequencies = Counter(len(record.cells) for record in records)
    return max(frequencies, key=lambda width: (frequencies[width], width > 1, -width), default=0)


def is_followed_by_spaces(lines: list[str], delimiter: str) -> bool:
    """Whether `delimiter` is written like punctuation."""
    text = "\n".join(lines)
    return delimiter in ",;" and 2 * text.count(delimiter + " ") > text.count(delimiter)


def _parse_quoted_record(lines: Iterator[str], delimiter: str) -> list[str] | None:
    # The limit is global, and its default of 131,072 is below the length of many articles.
    previous_limit = csv.field_size_limit(limits.MAX_ROW_CHARS)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True)
    try:
        return next(reader)
    except csv.Error:
        return None
    finally:
        csv.field_size_limit(previous_limit)


def _has_merged_rows(record_lines: list[str], cells: list[str]) -> bool:
    """Whether each line of a multi-line TSV record is a whole row, whose quotes are literal."""
    if not any("\t" in cell and "\n" in cell for cell in cells):
        return False
    tab_counts = {line.count("\t") for line in record_lines if line.strip()}
    return len(tab_counts) == 1


def _unquote_cell(cell: str) -> str:
    if _QUOTED_CELL_PATTERN.fullmatch(cell.strip()):
        return cell.strip()[1:-1].replace('""', '"')
    return cell


def _detect_quoting(lines: list[str], delimiter: str) -> Dialect:
    """Scripts write TSV without quoting, which shows as quotation marks in unquoted cells."""
    if delimiter != "\t":
        return Dialect(delimiter)
    cells = [cell for line in lines if '"' in line for cell in line.split("\t")]
    # The lines of a quoted cell have only doubled quotation marks, apart from its first and last.
    has_bare_quotes = any('"' in cell.strip().strip('"').replace('""', "") for cell in cells)
    return Dialect(delimiter, is_quoted=not has_bare_quotes)


def _score_dialect(lines: list[str], dialect: Dialect) -> float:
    """Return the fraction of records with the modal width, or 0 if the lines are not split."""
    if not any(dialect.delimiter in line for line in lines):
        return 0
    records = list(itertools.islice(parse_records(lines, dialect), _SCORED_RECORD_COUNT))
    split_records = [
        record
        for record in records
        if len(record.cells) > 1 and (record.has_valid_quoting or dialect.delimiter == "\t")
    ]
    if len(split_records) < _MIN_SPLIT_FRACTION * len(records) or not split_records:
        return 0
    width = get_modal_width(split_records)
    score = sum(len(record.cells) == width for record in split_records) / len(records)
    has_one_cell_first = len(records[0].cells) == 1 and dialect.delimiter != "\t"
    if (
        has_one_cell_first
        and score * len(records) < _MIN_PUNCTUATION_SPLIT_FRACTION * len(records) - _MAX_TITLE_COUNT
    ):
        return 0  # a one-column table, and not a table below a few titles
    is_unquoted = not any(line.startswith('"') for line in lines)
    if score < _MIN_PUNCTUATION_SPLIT_FRACTION and is_unquoted:
        first_line = lines[records[0].line_number - 1]
        has_plain_header = len(records[0].cells) > 1 and not is_followed_by_spaces(
            [first_line], dialect.delimiter
        )
        if not has_plain_header and is_followed_by_spaces(lines, dialect.delimiter):
            return 0
    return score + _TAB_SCORE_BONUS if dialect.delimiter == "\t" else score
