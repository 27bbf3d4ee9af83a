"""Reading all the files of a corpus in one data format, and reporting what was read."""

import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from rnn_tui.engine import limits
from rnn_tui.engine.data import gutenberg
from rnn_tui.engine.data.column_selection import (
    ColumnSelection,
    build_column_error,
    have_equal_kinds,
    select_columns,
)
from rnn_tui.engine.data.compression import check_size_limit
from rnn_tui.engine.data.corpus_input import CorpusInput
from rnn_tui.engine.data.decoding import TextFile
from rnn_tui.engine.data.documents import split_documents
from rnn_tui.engine.data.file_types import FileType, get_file_type, open_table
from rnn_tui.engine.data.formats import FORMAT_HANDLERS, LABELED_HANDLERS
from rnn_tui.engine.data.inherited_settings import inherit_settings
from rnn_tui.engine.data.inspection import SkipReason
from rnn_tui.engine.data.read_plan import plan_reading
from rnn_tui.engine.data.readers import ItemTooLongError, batch_texts, iter_row_lines, split_lines
from rnn_tui.engine.data.rows import RowSerializer
from rnn_tui.engine.data.sources import CorpusSource, ProgressCallback, open_source
from rnn_tui.engine.data.special_tokens import EOS_SENTINEL
from rnn_tui.engine.data.table import Table
from rnn_tui.engine.data.tag_columns import iter_tag_rows
from rnn_tui.engine.data_settings import DataSettings
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _


@contextmanager
def open_corpus(
    corpus: CorpusInput,
    settings: DataSettings,
    progress: ProgressCallback | None = None,
    *,
    training_settings: DataSettings | None = None,
) -> Iterator["CorpusReader"]:
    """`training_settings` are those of the model that will score `corpus`."""
    with ExitStack() as stack:
        source = stack.enter_context(
            open_source(corpus, settings.encoding, settings.include, progress)
        )
        if training_settings:
            settings = inherit_settings(source, settings, training_settings)
        validation_source = None
        if settings.val_file is not None:
            validation_source = stack.enter_context(
                open_source(settings.val_file, settings.encoding, settings.include, progress)
            )
            paths = {file.path.resolve() for file in validation_source.files}
            shared_files = [file for file in source.files if file.path.resolve() in paths]
            source.skip_files(shared_files, SkipReason.VALIDATION)
            check_size_limit(
                source.total_bytes + validation_source.total_bytes, source.display_name
            )
        yield CorpusReader(source, settings, progress, validation_source)


class CorpusReader:
    """A single-pass stream of a source's text, in the layout of its format."""

    def __init__(
        self,
        source: CorpusSource,
        settings: DataSettings,
        progress: ProgressCallback | None = None,
        validation_source: CorpusSource | None = None,
    ) -> None:
        self.source = source
        self.validation_source = validation_source
        self.settings = settings
        self.plan = plan_reading(source, settings)
        self.format_handler = (LABELED_HANDLERS if settings.has_labels else FORMAT_HANDLERS)[
            self.plan.format
        ]
        self.rows = RowSerializer(self.plan.format, source.display_name)
        self.notes = list(self.plan.table.notes) if self.plan.table else []
        self._progress = progress
        if validation_source and self.plan.table is None:
            _check_validation_is_not_table(source, validation_source)
        if validation_source and not (self.format_handler.is_continuous or settings.include):
            files = [
                file
                for file in validation_source.files
                if get_file_type(file) is FileType.DOCUMENTATION
            ]
            validation_source.skip_files(files, SkipReason.NOT_DATA)

    def iter_files(self, source: CorpusSource) -> Iterator[Iterator[str]]:
        """Yield an iterator over each file's chunks. No chunk splits a sequence."""
        unmatched_files = []
        try:
            for file in source.files:
                chunks = source.iter_chunks(file, self._progress if source is self.source else None)
                if not self._is_table(file):
                    yield self._read_plain_file(file, chunks, is_only_file=len(source.files) == 1)
                elif match := self._match_table(file):
                    yield self._read_table(file, chunks, *match)
                else:
                    unmatched_files.append(file)
        finally:
            source.skip_files(unmatched_files, SkipReason.NOT_DATA)

    def check_skipped_rows(self) -> None:
        """Call it after reading. It raises if too many rows were skipped."""
        is_only_column = self.plan.table is not None and len(self.plan.table.names) == 1
        has_requested_columns = bool(self.settings.column) or is_only_column
        if message := self.rows.describe_excessive_skipping(
            has_requested_columns=has_requested_columns
        ):
            if self.plan.table:
                raise build_column_error(self.plan.table, message)
            raise UserError(message)

    def _is_table(self, file: TextFile) -> bool:
        if self.plan.table is None or not file.size:
            return False
        return self.plan.all_files_are_tables or get_file_type(file) is FileType.TABLE

    def _match_table(self, file: TextFile) -> tuple[Table, ColumnSelection] | None:
        """Find the plan's columns in `file`. Return None for a directory's unrelated table."""
        first_table = self.plan.table
        selection = self.plan.selection
        assert first_table is not None
        assert selection is not None
        if file is self.plan.table_file:
            return first_table, selection
        indices = [*selection.indices, selection.label_index]
        names = [first_table.names[index] for index in indices if index is not None]
        header = self.settings.header
        if header is None and first_table.has_header is False:
            header = False
        table = open_table(file, names if first_table.has_names else [], header=header)
        if first_table.has_names == table.has_names and set(names) <= set(table.names):
            new_indices = [table.names.index(name) for name in names]
            label_index = None if selection.label_index is None else new_indices.pop()
            return table, ColumnSelection(new_indices, label_index)
        if not table.sample or (not table.has_names and have_equal_kinds(table, first_table)):
            return table, selection
        if file.is_discovered:
            return None
        settings = self.settings
        own_selection = select_columns(
            table, settings.column, settings.label_column, len(selection.indices)
        )
        own_names = ", ".join(table.names[index] for index in own_selection.indices)
        message = _("In {file}, the columns are {names}.")
        self.notes.append(message.format(file=file.display_name, names=own_names))
        return table, own_selection

    def _read_table(
        self, file: TextFile, chunks: Iterable[str], table: Table, selection: ColumnSelection
    ) -> Iterator[str]:
        if not table.sample:
            return
        indices = list(selection.indices)
        if selection.label_index is not None:
            indices.append(selection.label_index)
        location_format = (
            _("{file}, line {number}") if table.has_line_numbers else _("{file}, entry {number}")
        )
        texts = self.rows.serialize_rows(
            table.iter_rows(chunks, indices), location_format, file.display_name,
            has_label_cell=selection.label_index is not None,
        )  # fmt: skip
        options = f"--format text --column {table.names[indices[0]]}"
        yield from self._join_items(batch_texts(texts), file, options)

    def _read_plain_file(
        self, file: TextFile, chunks: Iterable[str], *, is_only_file: bool
    ) -> Iterator[str]:
        name = file.display_name
        chunks = gutenberg.strip_boilerplate(chunks, self._report_gutenberg_book)
        batches: Iterable[list[str]]
        if self.format_handler.is_continuous:
            return _terminate_file(chunks) if not is_only_file else filter(None, chunks)
        if self.settings.label_column is not None and file.size:
            message = _("{file} is not a table, so it has no --label-column.")
            raise UserError(message.format(file=name))
        if self.plan.has_tag_columns:
            rows = iter_tag_rows(iter_row_lines(chunks, name))
            location_format = _("{file}, line {number}")
            batches = batch_texts(
                self.rows.serialize_rows(rows, location_format, name, has_label_cell=False)
            )
        elif self.format_handler.has_multiline_items:
            batches = batch_texts(split_documents(chunks, self.plan.separator, name))
        else:
            batches = (
                list(filter(None, map(str.strip, lines))) for lines in split_lines(chunks, name)
            )
            if self.settings.header:
                batches = _drop_first_item(batches)
        return self._join_items(batches, file, "--format text")

    def _join_items(
        self, batches: Iterable[list[str]], file: TextFile, options: str
    ) -> Iterator[str]:
        """`options` are those that read an item over the limit as plain text."""
        # A name may have surrogates for undecodable bytes, and macOS stores it decomposed.
        label = unicodedata.normalize("NFC", file.stem.encode(errors="replace").decode())
        label = " ".join(label.split())
        for batch in filter(None, batches):
            items = batch
            if self.format_handler.is_continuous:
                yield "".join(items)
                continue
            if max(map(len, items)) > limits.MAX_ITEM_CHARS:
                raise ItemTooLongError(file.display_name, limits.MAX_ITEM_CHARS, options)
            if self.settings.label_from_filename:
                items = [self.rows.add_label(item, label) for item in items]
            yield EOS_SENTINEL.join([*items, ""])

    def _report_gutenberg_book(self) -> None:
        self.notes.append(
            _("Read only the text between Project Gutenberg's START and END markers.")
        )


def _terminate_file(chunks: Iterable[str]) -> Iterator[str]:
    """Yield `chunks`, and a newline if they do not end with one."""
    chunk = "\n"
    for chunk in filter(None, chunks):
        yield chunk
    if not chunk.endswith("\n"):
        yield "\n"


def _drop_first_item(batches: Iterable[list[str]]) -> Iterator[list[str]]:
    remaining_batches = filter(None, batches)
    yield next(remaining_batches, [])[1:]
    yield from remaining_batches


def _check_validation_is_not_table(source: CorpusSource, validation_source: CorpusSource) -> None:
    """The plan for plain files would read a table's syntax as text."""
    validation_types = set(map(get_file_type, validation_source.files))
    corpus_types = set(map(get_file_type, source.files))
    if validation_types == {FileType.TABLE} and FileType.TABLE not in corpus_types:
        message = _("--val-file {name} is a table, and the corpus is not. Give both in one form.")
        raise UserError(message.format(name=validation_source.display_name))
