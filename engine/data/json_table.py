"""JSON Lines and JSON documents as tables. A nested field is a column named `parent.child`."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, override

from rnn_tui.engine.data.decoding import TextFile, normalize_text
from rnn_tui.engine.data.readers import iter_row_lines
from rnn_tui.engine.data.table import (
    SAMPLE_CHAR_COUNT,
    SAMPLE_ROW_COUNT,
    Cell,
    Row,
    RowSkipReason,
    Table,
    join_cell,
    take_sample,
)
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _

_MAX_FIELD_DEPTH = 4
_MAX_COLUMN_COUNT = 500
_MAX_SAMPLED_ELEMENT_COUNT = 50  # of an array, to find the fields of its elements
_PEEK_LINE_COUNT = 40
_MIN_ROW_KEY_COUNT = 50  # an object with this many keys maps IDs to rows
_MIN_CONTAINER_FRACTION = 0.6  # of an object's size, for the member that holds its rows
_MIN_PAIR_FRACTION = 0.9
_PAIR_LENGTH = 2
_MAX_NESTING_DEPTH = 200
_DEPTH_CHANGES = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_INVALID = object()
# Numbers keep their text. `strict=False` accepts a literal tab inside a string.
_decode_json = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).decode

type _FieldPath = tuple[str | int, ...]  # keys, or one position in an array; empty for the value


class JsonTable(Table):
    def __init__(self, file: TextFile) -> None:
        self.file_name = file.display_name
        self.notes = []
        self._container_keys: list[str] = []
        self._container_type: type | None = None  # None if each top-level value is a row
        head = file.read_head(SAMPLE_CHAR_COUNT)
        self.has_line_numbers = is_json_lines(head) or _has_first_row(file, head)
        if self.has_line_numbers:
            lines = take_sample(iter_row_lines(file.iter_text(), self.file_name))
            values = [value for _number, value in _parse_lines(lines) if value is not _INVALID]
        else:
            values = self._find_rows(self._parse_head(head))
        values = values[:SAMPLE_ROW_COUNT]
        self._paths = _list_field_paths(values)
        self.has_names = any(isinstance(value, dict) for value in values)
        self.has_ordered_columns = not self.has_names
        self.names = [_format_path(path) for path in self._paths]
        self.sample = [
            [join_cell(_get_cell(value, path)).strip() for path in self._paths] for value in values
        ]

    @override
    def iter_rows(self, chunks: Iterable[str], indices: Sequence[int]) -> Iterator[Row]:
        paths = [self._paths[index] for index in indices]
        if self.has_line_numbers:
            numbered_values = _parse_lines(iter_row_lines(chunks, self.file_name))
        else:
            numbered_values = enumerate(self._parse_document(chunks), 1)
        for number, value in numbered_values:
            if value is _INVALID:
                yield number, RowSkipReason.INVALID_JSON
                continue
            cells = [_get_cell(value, path) for path in paths]
            has_surrogate = any(map(_has_surrogate, cells))
            yield number, RowSkipReason.INVALID_CHARACTER if has_surrogate else cells

    def _parse_head(self, head: str) -> list[Any]:
        """Return the top-level values of `head`. The last may be incomplete."""
        import ijson

        values = []
        builder = ijson.ObjectBuilder()
        depth = 0
        try:
            for event, value in ijson.basic_parse(head.encode(), multiple_values=True):
                builder.event(event, value)
                if depth == 0:
                    values.append(builder.value)
                depth += _DEPTH_CHANGES.get(event, 0)
                if depth > _MAX_NESTING_DEPTH:
                    raise self._build_syntax_error(ValueError(_("it is nested too deeply")))
        except (ijson.JSONError, UnicodeError) as error:
            if len(head) < SAMPLE_CHAR_COUNT or not values:
                raise self._build_syntax_error(error) from None
        return values

    def _find_rows(self, top_level_values: list[Any]) -> list[Any]:
        """Descend to the array or object that holds the rows, and return those of the sample."""
        if top_level_values in ([], [[]]):
            return []
        container = top_level_values[0]
        keys: list[str] = []
        while isinstance(container, dict) and 0 < len(container) < _MIN_ROW_KEY_COUNT:
            sizes = {key: len(str(member)) for key, member in container.items()}
            key = max(sizes, key=sizes.__getitem__)
            is_dominant = sizes[key] >= _MIN_CONTAINER_FRACTION * sum(sizes.values())
            if len(top_level_values) > 1 or not is_dominant or len(keys) == _MAX_FIELD_DEPTH:
                return top_level_values
            keys.append(key)
            container = container[key]
        if not isinstance(container, list | dict) or not container:
            return top_level_values
        self._container_keys = keys
        self._container_type = type(container)
        if keys:
            message = _("Read the entries of {key} in {file}.")
            self.notes.append(message.format(key=".".join(keys), file=self.file_name))
        if isinstance(container, list):
            return container
        return list(itertools.starmap(_build_keyed_row, container.items()))

    def _parse_document(self, chunks: Iterable[str]) -> Iterator[Any]:
        import ijson

        stream = ijson.from_iter(chunk.encode() for chunk in chunks)
        keys = self._container_keys
        prefix = ".".join([*keys, "item"] if self._container_type is list else keys)
        try:
            if self._container_type is dict:
                yield from itertools.starmap(_build_keyed_row, ijson.kvitems(stream, prefix))
            else:
                yield from ijson.items(stream, prefix, multiple_values=True)
        except (ijson.JSONError, UnicodeError) as error:
            raise self._build_syntax_error(error) from None

    def _build_syntax_error(self, error: Exception) -> UserError:
        reason = str(error)
        if error.args and isinstance(error.args[0], bytes):
            reason = error.args[0].decode(errors="replace")
        reason = reason.partition("(right here)")[0]
        message = _("{file} is not valid JSON ({reason}). Fix it, or read it with --format text.")
        return UserError(message.format(file=self.file_name, reason=" ".join(reason.split())))


def is_json_lines(head: str) -> bool:
    """Whether at least two lines, and most of the first ones, are whole JSON values."""
    lines = [line for line in head.split("\n", _PEEK_LINE_COUNT)[:_PEEK_LINE_COUNT] if line.strip()]
    values = [value for _number, value in _parse_lines(lines, suffix="")]
    if not lines or lines[0].rstrip().endswith(("[", "{")):
        return False
    valid_count = sum(value is not _INVALID for value in values)
    return valid_count > 1 and 2 * valid_count >= len(lines)


def _has_first_row(file: TextFile, head: str) -> bool:
    """Whether a JSON Lines file starts with a row, which may be its only one or fill `head`."""
    is_row = re.match(r'\s*(\{ *"|\[ *"|")', head) is not None
    return is_row and file.suffix in (".jsonl", ".ndjson")


def _parse_lines(lines: Iterable[str], suffix: str = ",") -> Iterator[tuple[int, Any]]:
    """A line may end with `suffix`."""
    for line_number, line in enumerate(lines, 1):
        if line and not line.isspace():
            try:
                value = _decode_json(line.removesuffix(suffix))
            except (ValueError, RecursionError):
                value = _INVALID
            yield line_number, value


def _build_keyed_row(key: str, value: Any) -> Any:
    return value if isinstance(value, dict) else {"key": key, "value": value}


def _list_field_paths(values: list[Any]) -> list[_FieldPath]:
    """Return the columns of the rows `values`, in order of first occurrence."""
    objects = [value for value in values if isinstance(value, dict)]
    arrays = [value for value in values if isinstance(value, list)]
    if 2 * len(objects) > len(values) or any(
        isinstance(array[0], dict) for array in arrays if array
    ):
        paths = dict.fromkeys(path for value in values for path in _iter_leaf_paths(value, ()))
        return [path for path in paths if path][:_MAX_COLUMN_COUNT]
    pair_count = sum(len(array) == _PAIR_LENGTH for array in arrays)
    has_mixed_elements = any(not isinstance(element, str) for array in arrays for element in array)
    if arrays and (pair_count >= _MIN_PAIR_FRACTION * len(values) or has_mixed_elements):
        return [(index,) for index in range(min(_MAX_COLUMN_COUNT, max(map(len, arrays))))]
    return [()] if values else []  # a string, or an array of the lines of one item


def _iter_leaf_paths(value: Any, path: _FieldPath, depth: int = 0) -> Iterator[_FieldPath]:
    if depth > _MAX_FIELD_DEPTH:
        return
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _iter_leaf_paths(member, (*path, key), depth + 1)
    elif isinstance(value, list) and value:
        for element in value[:_MAX_SAMPLED_ELEMENT_COUNT]:
            yield from _iter_leaf_paths(element, path, depth + 1)
    else:
        yield path


def _format_path(path: _FieldPath) -> str:
    name = ".".join(str(key + 1) if isinstance(key, int) else key for key in path) or "1"
    return normalize_text(name.encode(errors="replace").decode())


def _get_cell(value: Any, path: _FieldPath, depth: int = 0) -> Cell:
    """Return the text at `path`. Below an array, that is a list with the text of each element."""
    if path and isinstance(path[0], int):
        is_present = isinstance(value, list) and path[0] < len(value)
        return _get_cell(value[path[0]], ()) if is_present else ""
    if isinstance(value, dict):
        return _get_cell(value.get(path[0]), path[1:], depth) if path else ""
    if isinstance(value, list):
        if depth > _MAX_FIELD_DEPTH:
            return ""
        return [join_cell(_get_cell(element, path, depth + 1)) for element in value]
    if path or value is None or isinstance(value, float):  # the only floats are NaN and infinity
        return ""
    if isinstance(value, bool):
        return json.dumps(value)
    return normalize_text(str(value))


def _has_surrogate(cell: Cell) -> bool:
    try:
        join_cell(cell).encode()
    except UnicodeEncodeError:
        return True
    return False
