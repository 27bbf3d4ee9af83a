"""Deciding how the files of a source are read, from the settings and a sample of the files."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from rnn_tui.corpora import BUNDLED_CORPORA
from rnn_tui.engine import limits
from rnn_tui.engine.data import documents, gutenberg
from rnn_tui.engine.data.column_selection import (
    PAIR_COLUMN_COUNT,
    ColumnSelection,
    select_columns,
    split_column_names,
)
from rnn_tui.engine.data.conversion import WORD_PROCESSOR_SUFFIXES
from rnn_tui.engine.data.decoding import TextFile
from rnn_tui.engine.data.escapes import decode_escapes
from rnn_tui.engine.data.file_types import FileType, get_file_type, has_table_content, open_table
from rnn_tui.engine.data.format_detection import Layout, choose_separator, detect_layout
from rnn_tui.engine.data.formats import FORMAT_HANDLERS
from rnn_tui.engine.data.inspection import Alternative, ColumnChoiceError, SkipReason
from rnn_tui.engine.data.rows import parse_tags
from rnn_tui.engine.data.sources import CorpusSource
from rnn_tui.engine.data.table import Table
from rnn_tui.engine.data.tag_columns import has_tag_columns
from rnn_tui.engine.data_settings import DataSettings
from rnn_tui.engine.enums import DataFormat
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _

_SAMPLE_CHAR_COUNT = 200_000
_SAMPLE_LINE_COUNT = 2000
_SAMPLE_FILE_COUNT = 20
_SAMPLE_TABLE_COUNT = 8
_MIN_DOMINANT_FRACTION = 0.9  # of the bytes, for one type of file to be the corpus's data
_MIN_TAGGED_FRACTION = 0.9
_MIN_MEAN_TAG_COUNT = 2  # shorter rows could be classification pairs


@dataclass
class ReadPlan:
    format: DataFormat
    separator: str | None = None  # of documents in plain files; None if each file is one
    alternatives: list[Alternative] = field(default_factory=list)
    has_tag_columns: bool = False
    # The first table, whose columns the others are matched to.
    table: Table | None = None
    table_file: TextFile | None = None
    selection: ColumnSelection | None = None
    all_files_are_tables: bool = False  # whatever their suffixes


def plan_reading(source: CorpusSource, settings: DataSettings) -> ReadPlan:
    """Return the plan, and move the files that it leaves out to `source.skipped_files`."""
    plan = _Planner(source, settings).create_plan()
    handler = FORMAT_HANDLERS[plan.format]
    if settings.has_labels and not handler.generates_items:
        message = _("Labels need items (lines or documents), and the format is {format}.")
        raise UserError(message.format(format=plan.format))
    if settings.item_separator and (plan.selection or not handler.has_multiline_items):
        raise UserError(
            _(
                "--item-separator splits plain files into documents. Remove it, or "
                "remove --format and --column."
            )
        )
    return plan


def get_requested_names(settings: DataSettings) -> list[str]:
    """Return the requested columns that are names, and so imply a header."""
    names = [*settings.column, *split_column_names(settings.column, []), settings.label_column]
    return [name for name in names if name and not name.isdecimal()]


class _Planner:
    def __init__(self, source: CorpusSource, settings: DataSettings) -> None:
        self._source = source
        self._settings = settings
        self._format = settings.format
        self._header = settings.header
        self._alternatives: list[Alternative] = []
        self._requests_columns = bool(settings.column) or settings.label_column is not None
        self._is_bundled = all(location in BUNDLED_CORPORA for location in source.locations)
        if self._is_bundled:
            self._header = bool(settings.header)
            formats = {BUNDLED_CORPORA[location].format for location in source.locations}
            is_default = not (
                self._requests_columns or settings.has_labels or settings.item_separator
            )
            if self._format is None and len(formats) == 1 and is_default:
                self._format = DataFormat(formats.pop())
        if self._format is None and settings.item_separator:
            self._format = DataFormat.DOCUMENTS
        self._types = {file: get_file_type(file) for file in source.files}
        sizes: Counter[FileType] = Counter()
        for file, file_type in self._types.items():
            if file_type is not FileType.DOCUMENTATION:
                sizes[file_type] += file.size
        self._dominant_type = next(
            (key for key, size in sizes.items() if size >= _MIN_DOMINANT_FRACTION * sizes.total()),
            None,
        )

    def create_plan(self) -> ReadPlan:
        if not self._source.total_bytes:
            return ReadPlan(self._format or DataFormat.TEXT)
        if self._format is DataFormat.TEXT and not self._requests_columns:
            return ReadPlan(DataFormat.TEXT)
        plan = self._plan_tag_columns() or self._plan_tables() or self._plan_plain_files()
        if self._is_bundled:
            plan.alternatives = []
        return plan

    def _plan_tag_columns(self) -> ReadPlan | None:
        if self._requests_columns or self._format not in (None, DataFormat.TAGS):
            return None
        lines = "".join(_read_heads(self._data_files, 1)).split("\n")
        is_requested = self._format is DataFormat.TAGS
        if has_tag_columns(lines, is_requested=is_requested):
            plan = ReadPlan(DataFormat.TAGS, has_tag_columns=True)
            self._skip_other_files(plan)
            return plan
        return None

    def _plan_tables(self) -> ReadPlan | None:
        needs_rows = (
            self._format is not None and FORMAT_HANDLERS[self._format].has_input_target_rows
        )
        is_required = needs_rows or self._requests_columns
        if self._settings.item_separator and not is_required:
            return None
        files = self._list_files(FileType.TABLE)
        is_named = any(not file.is_discovered for file in files)
        has_table_suffixes = (
            self._dominant_type is FileType.TABLE or is_named or (is_required and bool(files))
        )
        if not has_table_suffixes:
            files = self._data_files
            if not is_required and not self._has_table_content(files):
                return None
        column_count = None
        if needs_rows:
            column_count = PAIR_COLUMN_COUNT
        elif self._format is not None or self._settings.has_labels:
            column_count = 1
        file, table = self._open_representative_table(files)
        if not self._has_rows(table, is_required=is_required, is_only_file=len(files) == 1):
            return None
        try:
            selection = select_columns(
                table, self._settings.column, self._settings.label_column, column_count
            )
        except ColumnChoiceError:
            if self._format and not is_required and table.has_header is not None:
                return None  # --format lines or documents reads the rows whole
            raise
        plan = ReadPlan(
            self._choose_table_format(table, selection),
            alternatives=selection.alternatives,
            table=table,
            table_file=file,
            selection=selection,
            all_files_are_tables=not has_table_suffixes or len(selection.indices) > 1,
        )
        self._skip_other_files(plan)
        if not plan.all_files_are_tables:
            self._widen_format_for_plain_files(plan)
        return plan

    def _has_rows(self, table: Table, *, is_required: bool, is_only_file: bool) -> bool:
        if not (table.sample and table.names) and (
            is_required or self._dominant_type is FileType.TABLE
        ):
            message = _("{name} has no text to train on: it has no data rows.")
            raise UserError(message.format(name=table.file_name))
        is_one_object = is_only_file and len(table.sample) == 1 and not table.has_line_numbers
        if is_one_object and not is_required and table.names:
            description = _("It is one JSON object. To read one of its fields, use --column.")
            self._alternatives.append(Alternative(description, {"column": (table.names[-1],)}))
            return False
        return bool(table.sample and table.names)

    def _widen_format_for_plain_files(self, plan: ReadPlan) -> None:
        """Widen the format of a table's items, so that it suits the corpus's other files too."""
        files = [file for file in self._source.files if self._types[file] is not FileType.TABLE]
        if not any(file.size for file in files):
            return
        layout = self._choose_layout(files)
        plan.separator = layout.separator
        if layout.format is DataFormat.TEXT or plan.format is DataFormat.LINES:
            plan.format = layout.format
        elif layout.format is DataFormat.LINES:
            plan.separator = "\n"

    def _has_table_content(self, files: list[TextFile]) -> bool:
        if self._dominant_type is not FileType.PLAIN:
            return False
        sampled_files = _sample_evenly(files, _SAMPLE_TABLE_COUNT)
        if 2 * sum(map(has_table_content, sampled_files)) <= len(sampled_files):
            return False
        # With --format lines or documents, a tab is an ordinary character unless there are names.
        return self._format is None or open_table(sampled_files[0], header=self._header).has_names

    def _open_representative_table(self, files: list[TextFile]) -> tuple[TextFile, Table]:
        """Return the first named file or, in a directory, one with the columns of most data."""
        named_files = [file for file in files if not file.is_discovered and file.size]
        sampled_files = named_files[:1] or _sample_evenly(files, _SAMPLE_TABLE_COUNT) or files[:1]
        names = get_requested_names(self._settings)
        tables = [(file, open_table(file, names, header=self._header)) for file in sampled_files]
        sizes: Counter[frozenset[str]] = Counter()
        for file, table in tables:
            sizes[frozenset(table.names)] += file.size
        return max(
            tables,
            key=lambda entry: (
                sum(name in entry[1].names for name in names), sizes[frozenset(entry[1].names)]
            ),
        )  # fmt: skip

    def _choose_table_format(self, table: Table, selection: ColumnSelection) -> DataFormat:
        has_pairs = len(selection.indices) == PAIR_COLUMN_COUNT
        if self._format is not None:
            if has_pairs != FORMAT_HANDLERS[self._format].has_input_target_rows:
                if has_pairs:
                    message = _("--format {format} reads one column, and --column names two.")
                else:
                    message = _("--format {format} reads two columns, and --column names one.")
                raise UserError(message.format(format=self._format))
            return self._format
        if has_pairs:
            return DataFormat.TAGS if _has_tags(table, *selection.indices) else DataFormat.PAIRS
        values = table.get_values(selection.indices[0])
        has_long_items = 2 * max(map(len, values), default=0) > limits.MAX_ITEM_CHARS
        if has_long_items and not self._settings.has_labels:
            return DataFormat.TEXT
        return DataFormat.DOCUMENTS if any("\n" in value for value in values) else DataFormat.LINES

    def _plan_plain_files(self) -> ReadPlan:
        layout = self._choose_layout(self._data_files)
        plan = ReadPlan(layout.format, layout.separator, layout.alternatives + self._alternatives)
        if plan.format is not DataFormat.TEXT:
            self._skip_other_files(plan)
        return plan

    def _choose_layout(self, files: list[TextFile]) -> Layout:
        # A file that supplies a label holds many items, so its size is no evidence of a document.
        sizes = [] if self._settings.label_from_filename else [file.size for file in files]
        if self._settings.item_separator:
            separator = decode_escapes(self._settings.item_separator)
            return Layout(self._format or DataFormat.DOCUMENTS, separator)
        if self._format is DataFormat.DOCUMENTS:
            return Layout(self._format, choose_separator(_read_heads(files), sizes))
        if self._format is not None:
            return Layout(self._format)
        heads = _read_heads(files)
        layout = Layout(DataFormat.TEXT)
        if all(self._types[file] is FileType.PLAIN for file in files):
            is_prose = any(file.suffix in WORD_PROCESSOR_SUFFIXES for file in files)
            layout = detect_layout(heads, sizes, is_prose=is_prose)
        if layout.format is not DataFormat.TEXT or not self._settings.has_labels:
            return layout
        # Labels need items, which are then the paragraphs.
        block_count = sum(len(documents.split_blocks(head.split("\n"))) for head in heads)
        if block_count >= 2 * len(heads):
            return Layout(DataFormat.DOCUMENTS, documents.BLANK_LINE)
        return Layout(DataFormat.LINES)

    def _skip_other_files(self, plan: ReadPlan) -> None:
        """Leave out the READMEs, scripts and indexes that accompany a directory's items."""
        if self._settings.include:
            return
        kept_types = {FileType.PLAIN, FileType.RUNNING_TEXT, FileType.TABLE}
        if plan.table_file and plan.table_file.is_discovered:
            kept_types = {self._types[plan.table_file]}
        elif plan.table_file is None and self._format is None and self._dominant_type:
            kept_types = {self._dominant_type}
        files = [
            file
            for file, file_type in self._types.items()
            if file.is_discovered and file_type not in kept_types
        ]
        if len(files) < len(self._types):
            self._source.skip_files(files, SkipReason.NOT_DATA)

    def _list_files(self, file_type: FileType | None) -> list[TextFile]:
        return [file for file, other_type in self._types.items() if other_type is file_type]

    @cached_property
    def _data_files(self) -> list[TextFile]:
        other_files = [
            file
            for file, file_type in self._types.items()
            if file_type is not FileType.DOCUMENTATION
        ]
        return self._list_files(self._dominant_type) or other_files or self._source.files


def _read_heads(files: list[TextFile], max_file_count: int = _SAMPLE_FILE_COUNT) -> list[str]:
    """Return the whole leading lines of evenly spaced files."""
    sampled_files = _sample_evenly(files, max_file_count)
    heads = []
    for file in sampled_files:
        char_count = _SAMPLE_CHAR_COUNT // len(sampled_files)
        text = ""
        for chunk in gutenberg.strip_boilerplate(file.iter_text(), lambda: None):
            text += chunk
            if len(text) > char_count:
                text = text[:char_count].rpartition("\n")[0] or text[:char_count]
                break
        heads.append("\n".join(text.split("\n")[: _SAMPLE_LINE_COUNT // len(sampled_files)]))
    return heads


def _sample_evenly(files: list[TextFile], max_count: int) -> list[TextFile]:
    files = [file for file in files if file.size]
    count = min(len(files), max_count)
    return [files[index * len(files) // count] for index in range(count)]


def _has_tags(table: Table, input_index: int, target_index: int) -> bool:
    """Whether the rows have one tag per input character, from a comparatively small set of tags."""
    sequences = []
    input_chars: set[str] = set()
    for row in table.sample:
        row_input = row[input_index].replace("\n", "")  # in the sample, an array is lines
        input_chars.update(row_input)
        if tags := parse_tags(row_input, row[target_index]):
            sequences.append(tags)
    return (
        len(sequences) > _MIN_TAGGED_FRACTION * len(table.sample)
        and sum(map(len, sequences)) > _MIN_MEAN_TAG_COUNT * len(table.sample)
        and len({tag for tags in sequences for tag in tags}) <= len(input_chars) / 2
    )
