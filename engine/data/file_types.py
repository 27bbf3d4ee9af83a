"""Whether a file is a table, source code or plain text, from its suffix and its first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto

from rnn_tui.engine.data.conversion import WORKBOOK_SUFFIX
from rnn_tui.engine.data.csv_table import CsvTable
from rnn_tui.engine.data.decoding import TextFile
from rnn_tui.engine.data.json_table import JsonTable, is_json_lines
from rnn_tui.engine.data.table import Table

_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_DELIMITED_SUFFIXES = {".csv", ".tsv", ".psv", ".smi", WORKBOOK_SUFFIX}
# Code, markup and converted documents, whose lines are never independent.
_RUNNING_TEXT_SUFFIXES = {
    ".c", ".cc", ".cpp", ".cs", ".css", ".go", ".h", ".hpp", ".hs", ".htm", ".html", ".ini",
    ".ipynb", ".java", ".js", ".kt", ".lisp", ".lua", ".php", ".pl", ".pm", ".py", ".r", ".rb", ".rs",
    ".rst", ".sh", ".sql", ".svg", ".swift", ".tex", ".toml", ".ts", ".xml", ".yaml", ".yml",
    ".md", ".srt", ".vtt", ".ass", ".ssa",
}  # fmt: skip
_DOCUMENTATION_STEM_PATTERN = re.compile(
    r"_?(readme|licen[cs]e|copying|notice|about)", re.IGNORECASE
)
_JSON_START_PATTERN = re.compile(r'\s*(\{\s*"|\[\s*(\{\s*"|\[\s*"|"))')
_PEEK_CHAR_COUNT = 20_000
_MIN_TABLE_LINE_COUNT = 4
_MIN_MATCH_FRACTION = 0.9


class FileType(Enum):
    PLAIN = auto()
    RUNNING_TEXT = auto()
    TABLE = auto()
    DOCUMENTATION = auto()  # a README or a license beside the data


def get_file_type(file: TextFile) -> FileType:
    if file.is_discovered and _DOCUMENTATION_STEM_PATTERN.fullmatch(file.stem):
        return FileType.DOCUMENTATION
    if file.suffix in _JSON_SUFFIXES or file.suffix in _DELIMITED_SUFFIXES:
        return FileType.TABLE
    return FileType.RUNNING_TEXT if file.suffix in _RUNNING_TEXT_SUFFIXES else FileType.PLAIN


def open_table(
    file: TextFile, requested_names: Sequence[str] = (), *, header: bool | None
) -> Table:
    head = file.read_head(_PEEK_CHAR_COUNT)
    if file.suffix in _JSON_SUFFIXES or _starts_like_json(head):
        return JsonTable(file)
    return CsvTable(file, requested_names, header=header)


def has_table_content(file: TextFile) -> bool:
    """Whether a file without a table's suffix is JSON, TSV, or CSV with a header."""
    head = file.read_head(_PEEK_CHAR_COUNT)
    if _starts_like_json(head):
        return True
    lines = [line for line in head.split("\n") if line.strip()]
    if len(lines) < _MIN_TABLE_LINE_COUNT:
        return False
    tab_counts = Counter(line.rstrip().count("\t") for line in lines if line[0] != "\t")
    del tab_counts[0]
    if max(tab_counts.values(), default=0) > _MIN_MATCH_FRACTION * len(lines) - 1:
        return True
    if not re.fullmatch(r'"?\w*"?([,;\t]"?\w[\w ]{0,30}"?)+', lines[0]):
        return False
    table = CsvTable(file, header=None)
    full_row_count = sum(bool(row[-1]) for row in table.sample)
    return table.is_split and table.has_names and 2 * full_row_count > len(table.sample)


def _starts_like_json(head: str) -> bool:
    """A CSV cell or a line of text may also start with a bracket, so the syntax is checked."""
    if not _JSON_START_PATTERN.match(head):
        return False
    if is_json_lines(head):
        return True
    import ijson

    try:
        ijson.basic_parse_coro(ijson.sendable_list(), multiple_values=True).send(head.encode())
    except (ijson.JSONError, UnicodeError):
        return False
    return True
