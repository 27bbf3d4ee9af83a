"""CSV and TSV files: any rows above the table, its header, and its data rows."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import override

from rnn_tui.engine.data.column_names import is_known_name, is_known_word, is_text_name
from rnn_tui.engine.data.column_values import get_column_kind, get_value_kind, is_categorical
from rnn_tui.engine.data.conversion import WORKBOOK_SUFFIX
from rnn_tui.engine.data.csv_records import (
    DELIMITERS,
    NO_DELIMITER,
    Dialect,
    Record,
    detect_dialect,
    get_modal_width,
    is_followed_by_spaces,
    parse_records,
)
from rnn_tui.engine.data.decoding import TextFile
from rnn_tui.engine.data.inspection import format_excerpt
from rnn_tui.engine.data.readers import iter_row_lines
from rnn_tui.engine.data.table import SAMPLE_ROW_COUNT, Row, RowSkipReason, Table, take_sample
from rnn_tui.engine.translation import _

_MAX_PREAMBLE_ROW_COUNT = 10
_HEADER_EVIDENCE_ROW_COUNT = 200
_MIN_ROWS_BELOW_HEADER = 5  # for evidence from the values alone
_MAX_NAME_LENGTH = 30
_NAME_PATTERN = re.compile(r"[^\W\d][\w ()/-]*")


class CsvTable(Table):
    def __init__(
        self, file: TextFile, requested_names: Sequence[str] = (), *, header: bool | None
    ) -> None:
        """`header` is None to detect it. A row that has one of `requested_names` is a header."""
        self.file_name = file.display_name
        self.notes = []
        lines = take_sample(iter_row_lines(file.iter_text(), self.file_name))
        self._dialect = _choose_dialect(lines, file.suffix, requested_names)
        records = list(itertools.islice(parse_records(lines, self._dialect), SAMPLE_ROW_COUNT))
        if records and re.fullmatch("sep=.", lines[records[0].line_number - 1]):  # Excel's hint
            del records[0]
        start, self.has_names = _find_first_row(records, requested_names, header=header)
        self.has_header = self.has_names
        for record in records[:start]:
            self._report_line(_("Line {line} of {file} is skipped as a title: {text}."), record)
        self._header_cells: list[str] = []
        if self.has_names:
            self._header_cells = records[start].cells
            if header is None:
                message = _("Line {line} of {file} is skipped as a header; --no-header keeps it.")
                self._report_line(message, records[start])
            start += 1
        elif header is None and _may_be_header(records[start:]):
            message = _("Line {line} of {file} is read as data; --header skips it.")
            self._report_line(message, records[start])
        self._first_line_number = records[start].line_number if records[start:] else len(lines) + 1
        self._width = max(get_modal_width(records[start:]), len(self._header_cells))
        self.names = _build_names(self._header_cells, self._width)
        self.sample = [
            _pad_cells(record.cells, self._width)
            for record in records[start:]
            if not any(record.cells[self._width :])
        ]

    @property
    def is_split(self) -> bool:
        return self._dialect.delimiter != NO_DELIMITER

    @override
    def iter_rows(self, chunks: Iterable[str], indices: Sequence[int]) -> Iterator[Row]:
        max_index = max(indices)
        width = self._width
        lines = iter_row_lines(chunks, self.file_name)
        for line_number, cells, _is_valid in parse_records(lines, self._dialect):
            if line_number < self._first_line_number:
                continue
            if len(cells) <= max_index:
                yield line_number, RowSkipReason.MISSING_CELL
            elif len(cells) > width and any(cells[width:]):
                yield line_number, RowSkipReason.EXTRA_CELL
            elif cells == self._header_cells and width > 1:
                yield line_number, RowSkipReason.REPEATED_HEADER
            else:
                yield line_number, [cells[index] for index in indices]

    def _report_line(self, message: str, record: Record) -> None:
        text = format_excerpt(" ".join(filter(None, record.cells)))
        self.notes.append(message.format(line=record.line_number, file=self.file_name, text=text))


def _choose_dialect(lines: list[str], suffix: str, requested_names: Sequence[str]) -> Dialect:
    first_line = next(filter(str.strip, lines), "")
    if suffix == WORKBOOK_SUFFIX:
        return Dialect(",")
    if re.fullmatch(f"sep=[{DELIMITERS}]", first_line):
        return Dialect(first_line[-1])
    if re.fullmatch(r'"?[\w ]+"?', first_line) and first_line.strip(' "') in requested_names:
        return Dialect(NO_DELIMITER)
    # A SMILES file separates each molecule from its name by a tab or a space.
    dialect = detect_dialect(lines, {".smi": "\t ", ".tsv": "\t"}.get(suffix, DELIMITERS))
    if dialect.delimiter == NO_DELIMITER and suffix == ".tsv":
        dialect = detect_dialect(lines)
    has_one_name = dialect.delimiter not in first_line and is_known_word(first_line.strip())
    if has_one_name and is_followed_by_spaces(lines, dialect.delimiter):
        return Dialect(NO_DELIMITER)
    return dialect


def _find_first_row(
    records: list[Record], requested_names: Sequence[str], *, header: bool | None
) -> tuple[int, bool]:
    """Return the index of the first record below any titles, and whether it is a header."""
    if header is False or not records:
        return 0, False
    width = get_modal_width(records)
    rows = [_pad_cells(record.cells, width) for record in records[:_HEADER_EVIDENCE_ROW_COUNT]]
    filled_indices = [index for index in range(width) if any(row[index] for row in rows)]
    if len(filled_indices) == 1 and len(records) > 1:  # only an empty row sets a title apart
        has_gap = records[1].line_number > records[0].line_number + 1
        if has_gap and is_text_name("".join(records[1].cells)) and _is_header(rows[1], rows[2:]):
            return 1, True
    title_count = 0
    for index, record in enumerate(records[:_MAX_PREAMBLE_ROW_COUNT]):
        filled_count = sum(map(bool, record.cells))
        is_comment = record.cells[0].startswith("# ") and not (
            header and len(record.cells) == width
        )
        is_title = len(filled_indices) > 1 and (
            (filled_count == 1 and any(record.cells[: filled_indices[0] + 1]))
            or (is_comment and len(record.cells) != width)
        )
        if is_title:
            if title_count == index:
                title_count += 1
        elif 2 * filled_count >= len(filled_indices) and not is_comment:
            is_requested = any(name in requested_names for name in record.cells)
            if header or is_requested or _is_header(rows[index], rows[index + 1 :]):
                return index, True
            if filled_count == len(filled_indices):
                break
    is_all_titles = title_count in (len(records), _MAX_PREAMBLE_ROW_COUNT)
    return 0 if is_all_titles else title_count, bool(header)


def _is_header(first_row: list[str], rows: list[list[str]]) -> bool:
    """Whether `first_row` has conventional names, or differs in kind from the rows below it."""
    columns = [
        (name, values)
        for index, name in enumerate(first_row)
        if (values := [row[index] for row in rows if row[index]])
    ]
    names = [name for name in first_row if name]
    if not columns:
        return 2 * sum(map(is_known_word, names)) >= len(names)
    typed_names = [name for name, values in columns if name and get_column_kind(values)]
    data_cell_count = sum(get_value_kind(name) is not None for name in typed_names)
    if 2 * data_cell_count < len(typed_names):  # text above numbers, dates or URLs
        return True
    if not first_row[0] and columns[0][1][:2] in (["0", "1"], ["1", "2"]):  # a data frame's index
        return True
    if any(_is_numbered_like(name, values) for name, values in columns):
        return False
    if len(names) > 1 and all(map(is_known_name, names)) and first_row not in rows:
        return True
    if data_cell_count or any(len(name) > _MAX_NAME_LENGTH for name in names):
        return False
    if all(map(is_known_word, names)):
        return True
    if any(name in values for name, values in columns):
        return False
    if 2 * sum(map(is_known_word, names)) >= max(len(names), 3):
        return True
    return len(rows) >= _MIN_ROWS_BELOW_HEADER and _are_unlike_values(columns)


def _may_be_header(records: list[Record]) -> bool:
    """Whether the first record could hold names, with too few rows below it for `_is_header`."""
    if not 1 < len(records) <= _MIN_ROWS_BELOW_HEADER:
        return False
    names = records[0].cells
    return len(names) > 1 and all(
        len(name) <= _MAX_NAME_LENGTH and _NAME_PATTERN.fullmatch(name) for name in names
    )


def _are_unlike_values(columns: list[tuple[str, list[str]]]) -> bool:
    """Whether each column's first cell could be a name, and one could not be a value."""
    names = [name for name, _values in columns if name]
    if not all(map(_NAME_PATTERN.fullmatch, names)):
        return False
    if any(_is_outlier(name, values) for name, values in columns if name):
        return True
    # A rare category is also absent from the rows below. Names have one style; cells need not.
    has_one_style = len({name[0].isupper() for name in names}) == 1
    return has_one_style and any(_has_only_frequent_values(values) for _name, values in columns)


def _is_numbered_like(name: str, values: list[str]) -> bool:
    """Whether `name` differs from one of `values` only in its digits, as `line 0` and `line 1` do."""
    template, number_count = re.subn(r"\d+", "0", name)
    is_numbered = number_count > 0 and template != "0"
    return is_numbered and any(re.sub(r"\d+", "0", value) == template for value in values)


def _is_outlier(name: str, values: list[str]) -> bool:
    """Whether `values` are much longer than `name`, or are all in another script."""
    lengths = sorted(map(len, values))
    typical_length = lengths[len(lengths) // 2] if is_known_word(name) else lengths[0]
    is_short = " " not in name and 2 * len(name) < typical_length
    return is_short or (name.isascii() and not any(map(str.isascii, values)))


def _has_only_frequent_values(values: list[str]) -> bool:
    return is_categorical(values) and min(map(values.count, set(values))) > 1


def _build_names(header_cells: list[str], width: int) -> list[str]:
    """A column whose name is missing or repeated is named by its number."""
    names: dict[str, None] = {}
    for number, name in enumerate(_pad_cells(header_cells, width), 1):
        unique_name = " ".join(name.split()) or str(number)
        while unique_name in names:
            unique_name += f" ({number})"
        names[unique_name] = None
    return list(names)


def _pad_cells(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))
