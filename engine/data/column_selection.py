"""Choosing the columns of a table to train on: as requested, or where the choice is obvious."""

import re
import shlex
from dataclasses import dataclass, field

from rnn_tui.engine.data.column_names import (
    find_input_and_target,
    is_input_name,
    is_metadata_name,
    is_source_name,
    is_text_name,
)
from rnn_tui.engine.data.column_values import (
    ValueKind,
    get_column_kind,
    get_mean_size,
    is_boilerplate,
    is_categorical,
    is_monotonic,
)
from rnn_tui.engine.data.inspection import Alternative, ColumnChoiceError, format_names
from rnn_tui.engine.data.table import Table
from rnn_tui.engine.errors import UserError, format_suggestions
from rnn_tui.engine.translation import _

PAIR_COLUMN_COUNT = 2
_PROFILED_VALUE_COUNT = 200
_MIN_DOMINANCE_RATIO = 2  # of the text column's size to that of any other column
_MIN_DOMINANT_BYTES = 20  # per row; shorter values are names, of which any could be meant
_MAX_TEXT_DIGIT_FRACTION = 0.1
_MIN_INPUT_FILL_RATIO = 0.8  # of an input column's non-empty cells to those of the fullest one
_MAX_LISTED_COLUMNS = 20


@dataclass
class ColumnSelection:
    indices: list[int]  # one for items, or the input and the target
    label_index: int | None = None
    alternatives: list[Alternative] = field(default_factory=list)


@dataclass(frozen=True)
class _Column:
    index: int
    name: str  # empty unless the file names it
    values: list[str]
    size: float  # mean bytes per row, with the empty cells
    kind: ValueKind | None  # None for text
    is_categorical: bool

    @property
    def is_text(self) -> bool:
        if self.kind:
            return False
        if is_text_name(self.name) and not self.is_categorical:
            return True
        return not (
            self.is_categorical or is_metadata_name(self.name) or is_boilerplate(self.values)
        )


def select_columns(
    table: Table, requested: tuple[str, ...], label_column: str | None, column_count: int | None
) -> ColumnSelection:
    """`column_count` is the number of columns that the format needs, or None for either."""
    label_index = None if label_column is None else _find_column(table, label_column)
    if requested:
        names = split_column_names(requested, table.names)
        if len(names) > PAIR_COLUMN_COUNT:
            message = _("--column takes one column for items, or two for pairs, not {count}.")
            raise UserError(message.format(count=len(names)))
        return ColumnSelection([_find_column(table, name) for name in names], label_index)
    columns = [column for column in _profile_columns(table) if column.index != label_index]
    if len(columns) == 1 and columns[0].kind and table.has_names and len(table.names) > 1:
        columns = []  # only row numbers or dates are left
    selection = ColumnSelection([], label_index)
    is_json_pair = (
        table.has_header is None and not table.has_names and len(columns) == PAIR_COLUMN_COUNT
    )
    is_required = column_count == PAIR_COLUMN_COUNT or is_json_pair
    pair = None if column_count == 1 else _find_pair(table, columns, is_required=is_required)
    if pair:
        selection.indices = [column.index for column in pair]
        selection.alternatives = _suggest_for_pair(table, *pair)
    elif column_count != PAIR_COLUMN_COUNT and (text_column := _find_text_column(columns)):
        selection.indices = [text_column.index]
        if column_count is None:
            selection.alternatives = _suggest_for_items(table, text_column, columns)
    elif column_count == PAIR_COLUMN_COUNT:
        message = _("{file} has no obvious input and target. Choose them with --column A,B.")
        raise build_column_error(table, message.format(file=table.file_name))
    else:
        message = _(
            "{file} has no obvious text column. Choose one with --column A, or an input and a "
            "target with --column A,B."
        )
        raise build_column_error(table, message.format(file=table.file_name))
    return selection


def have_equal_kinds(table: Table, other: Table) -> bool:
    """Whether both tables have the same kinds of values, such as numbers or text, in each column."""
    kinds = [
        [(column.index, column.kind) for column in _profile_columns(each)]
        for each in (table, other)
    ]
    return kinds[0] == kinds[1]


def split_column_names(requested: tuple[str, ...], known_names: list[str]) -> list[str]:
    """Split each value of --column at its commas, unless it is the name of a column."""
    return [
        name.strip()
        for value in requested
        for name in ([value] if value in known_names else re.split("[,，]", value))
    ]


def build_column_error(table: Table, reason: str) -> ColumnChoiceError:
    """Return an error that follows `reason` with each column and a sample of its values."""
    columns = table.describe_columns()
    entries = [f'{column.name} ("{column.sample}")' for column in columns]
    listing = _("Its columns are: {columns}.").format(
        columns=format_names(entries, _MAX_LISTED_COLUMNS)
    )
    return ColumnChoiceError(f"{reason} {listing}", columns)


def _find_column(table: Table, name: str) -> int:
    """`name` is a column's name, in any case, or its 1-based number."""
    if name in table.names:
        return table.names.index(name)
    numbers = [str(index + 1) for index in range(len(table.names))]
    for candidates in ([other.casefold() for other in table.names], numbers):
        if name.strip().casefold() in candidates:
            return candidates.index(name.strip().casefold())
    message = _("{file} has no column {name!r}.").format(file=table.file_name, name=name)
    raise build_column_error(table, message + format_suggestions(name, table.names))


def _profile_columns(table: Table) -> list[_Column]:
    """Return the columns that are not empty."""
    columns = []
    for index, name in enumerate(table.names):
        if values := table.get_values(index):
            size = get_mean_size(values) * len(values) / len(table.sample)
            kind = get_column_kind(values[:_PROFILED_VALUE_COUNT])
            own_name = name if table.has_names else ""
            columns.append(_Column(index, own_name, values, size, kind, is_categorical(values)))
    return columns


def _find_pair(
    table: Table, columns: list[_Column], *, is_required: bool
) -> tuple[_Column, _Column] | None:
    """Return the input and the target, if the table is one of pairs."""
    names = _list_pair_candidate_names(columns)
    text_column = _find_text_column(columns)
    text_columns = [column for column in columns if column.is_text]
    has_two_columns = len(columns) == PAIR_COLUMN_COUNT
    indices = find_input_and_target(names, is_explicit=True)
    if not indices and not (has_two_columns and table.has_ordered_columns):
        indices = find_input_and_target(names, is_explicit=False)
    if indices:
        pair = (columns[indices[0]], columns[indices[1]])
        drops_text = text_column and text_column not in pair and is_text_name(text_column.name)
        is_stated = indices == find_input_and_target(names, is_explicit=True)
        if is_required or (not drops_text and (is_stated or text_column in (None, *pair))):
            return pair
    if has_two_columns:
        first, second = columns
        if is_required or not (_is_annotation(first, second) or _is_annotation(second, first)):
            return first, second
    elif len(text_columns) == PAIR_COLUMN_COUNT and (
        is_required or (not table.has_names and text_columns == columns[:PAIR_COLUMN_COUNT])
    ):
        return text_columns[0], text_columns[1]
    return None


def _list_pair_candidate_names(columns: list[_Column]) -> list[str]:
    """Return each column's name, or "" if its values contradict a name that implies the input."""
    names = [column.name for column in columns]
    if len(columns) <= PAIR_COLUMN_COUNT:
        return names
    text_column_count = sum(column.is_text for column in columns)
    for position, column in enumerate(columns):
        is_provenance = is_source_name(column.name) and not column.is_text
        if is_provenance and (column.is_categorical or text_column_count >= PAIR_COLUMN_COUNT):
            names[position] = ""
    # An `instruction` that every row has takes precedence over an optional `input`.
    value_counts = {
        position: len(columns[position].values)
        for position, name in enumerate(names)
        if is_input_name(name)
    }
    for position, value_count in value_counts.items():
        if value_count < _MIN_INPUT_FILL_RATIO * max(value_counts.values()):
            names[position] = ""
    return names


def _is_annotation(column: _Column, other: _Column) -> bool:
    """Whether `column` only identifies, dates or counts the text in `other`."""
    if not (other.is_text or is_text_name(other.name)):
        return False
    if is_metadata_name(column.name) or column.kind in (ValueKind.URL, ValueKind.IDENTIFIER):
        return True
    if 2 * len(column.values) < len(other.values) and column.index > other.index:
        return True  # occasional remarks
    if len(column.values) > 1 and len(set(column.values)) == 1 and is_text_name(other.name):
        return True
    if column.is_categorical and column.kind is not ValueKind.DATE:
        return False  # class labels
    # With digits in the other column too, the table may convert dates or teach arithmetic.
    text = "".join(other.values[:_PROFILED_VALUE_COUNT])
    is_words = sum(map(str.isdigit, text)) <= _MAX_TEXT_DIGIT_FRACTION * len(text)
    is_counter = column.kind is ValueKind.NUMBER and (
        is_monotonic(column.values) or is_text_name(other.name)
    )
    return (is_words or is_text_name(other.name)) and (is_counter or column.kind is ValueKind.DATE)


def _find_text_column(columns: list[_Column]) -> _Column | None:
    """Return the only column of text, or one that is named as such or is much the longest."""
    if len(columns) == 1:
        return columns[0]
    candidates = sorted(
        [column for column in columns if column.is_text]
        or [column for column in columns if is_text_name(column.name) and not column.kind],
        key=lambda column: -column.size,
    )
    if len(candidates) <= 1:
        return next(iter(candidates), None)
    longest, second_longest = candidates[:2]
    named = [column for column in candidates if is_text_name(column.name)]
    if len(named) == 1 and _MIN_DOMINANCE_RATIO * named[0].size >= longest.size:
        return named[0]
    min_size = max(_MIN_DOMINANT_BYTES, _MIN_DOMINANCE_RATIO * second_longest.size)
    return longest if longest.size >= min_size and (not named or longest in named) else None


def _suggest_for_pair(table: Table, source: _Column, target: _Column) -> list[Alternative]:
    source_name = table.names[source.index]
    target_name = table.names[target.index]
    if source.is_categorical and not target.is_categorical:
        return [
            _suggest_labels(target_name, source_name),
            _suggest_pair(target_name, source_name),
        ]
    if target.is_categorical and not source.is_categorical:
        return [_suggest_labels(source_name, target_name)]
    if text_column := _find_text_column([source, target]):
        name = table.names[text_column.index]
        message = _("To generate items of column {name} alone, use --column {name}.")
        return [Alternative(message.format(name=shlex.quote(name)), {"column": (name,)})]
    return []


def _suggest_for_items(table: Table, items: _Column, columns: list[_Column]) -> list[Alternative]:
    if len(columns) == PAIR_COLUMN_COUNT and not table.has_names:
        return [_suggest_pair(*(table.names[column.index] for column in columns))]
    categories = [
        column
        for column in columns
        if column is not items and column.is_categorical and not column.kind
        if len(set(column.values)) > 1 and len(column.values) == len(items.values)
    ]
    alternatives = []
    if categories:
        label_name = table.names[categories[0].index]
        alternatives.append(_suggest_labels(table.names[items.index], label_name))
    text_columns = [column for column in columns if column.is_text]
    if len(text_columns) == PAIR_COLUMN_COUNT:
        alternatives.append(_suggest_pair(*(table.names[column.index] for column in text_columns)))
    return alternatives


def _suggest_labels(name: str, label_name: str) -> Alternative:
    message = _("To generate items by label, use --column {name} --label-column {label}.")
    settings = {"column": (name,), "label_column": label_name}
    return Alternative(
        message.format(name=shlex.quote(name), label=shlex.quote(label_name)), settings
    )


def _suggest_pair(source_name: str, target_name: str) -> Alternative:
    message = _("To predict column {target} from column {source}, use --column {source},{target}.")
    description = message.format(source=shlex.quote(source_name), target=shlex.quote(target_name))
    return Alternative(description, {"column": (source_name, target_name)})
