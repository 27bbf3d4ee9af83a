"""The interface between the parsers of tables and the code that selects and reads their columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto

from rnn_tui.engine.data.inspection import ColumnInfo, format_excerpt
from rnn_tui.engine.translation import _

SAMPLE_ROW_COUNT = 1000  # the leading rows from which a table's structure is inferred
SAMPLE_CHAR_COUNT = 1_000_000

type Cell = str | list[str]  # a list only if the JSON value is an array


class RowSkipReason(Enum):
    """Why a row is skipped."""

    EMPTY_CELL = auto()
    MISSING_CELL = auto()
    EXTRA_CELL = auto()
    INVALID_JSON = auto()
    INVALID_CHARACTER = auto()
    LABEL_COUNT = auto()
    REPEATED_HEADER = auto()

    @property
    def description(self) -> str:
        return {
            RowSkipReason.EMPTY_CELL: _("a used column is empty"),
            RowSkipReason.MISSING_CELL: _("too few columns"),
            RowSkipReason.EXTRA_CELL: _("too many columns, as from an unquoted delimiter"),
            RowSkipReason.INVALID_JSON: _("invalid JSON"),
            RowSkipReason.INVALID_CHARACTER: _("an unpaired surrogate"),
            RowSkipReason.LABEL_COUNT: _("the characters do not have one label each"),
            RowSkipReason.REPEATED_HEADER: _("the header is repeated"),
        }[self]


# A row has its line number, or its position in an array.
type Row = tuple[int, list[Cell] | RowSkipReason]


class Table(ABC):
    """The structure of one file, inferred from its leading rows."""

    file_name: str
    names: list[str]  # unique; an unnamed column has its 1-based number
    sample: list[list[str]]  # the leading data rows, with one cell per name
    notes: list[str]
    has_names: bool  # from a header or from JSON keys
    has_header: bool | None = None  # None where a header is not possible
    has_ordered_columns: bool = True  # False for JSON objects
    has_line_numbers: bool = True

    @abstractmethod
    def iter_rows(self, chunks: Iterable[str], indices: Sequence[int]) -> Iterator[Row]:
        """Parse the whole file, and yield the cells at `indices` of each data row."""

    def get_values(self, index: int) -> list[str]:
        """Return the non-empty values of a column in the sample."""
        return [row[index] for row in self.sample if row[index]]

    def describe_columns(self) -> list[ColumnInfo]:
        return [
            ColumnInfo(name, format_excerpt(next(iter(self.get_values(index)), "")))
            for index, name in enumerate(self.names)
        ]


def join_cell(cell: Cell) -> str:
    """Return an array of strings as the lines of one text."""
    return cell if isinstance(cell, str) else "\n".join(cell)


def take_sample(lines: Iterable[str]) -> list[str]:
    sample = []
    char_count = 0
    for line in lines:
        sample.append(line)
        char_count += len(line) + 1
        if char_count >= SAMPLE_CHAR_COUNT or len(sample) >= 10 * SAMPLE_ROW_COUNT:
            break
    return sample
