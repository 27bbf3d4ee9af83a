"""Applying a run's `--column` and `--item-separator` to other data of the same layout."""

from dataclasses import replace

from rnn_tui.engine.data.column_selection import select_columns
from rnn_tui.engine.data.decoding import TextFile
from rnn_tui.engine.data.escapes import decode_escapes
from rnn_tui.engine.data.file_types import FileType, get_file_type, has_table_content, open_table
from rnn_tui.engine.data.inspection import ColumnChoiceError
from rnn_tui.engine.data.read_plan import get_requested_names
from rnn_tui.engine.data.sources import CorpusSource
from rnn_tui.engine.data_settings import DataSettings
from rnn_tui.engine.limits import MAX_ITEM_CHARS


def inherit_settings(
    source: CorpusSource, settings: DataSettings, training_settings: DataSettings
) -> DataSettings:
    """Return `settings` with the training columns or separator, if `source` has them.

    Detection could otherwise choose another column, or reverse the input and the target.
    """
    files = [file for file in source.files if get_file_type(file) is not FileType.DOCUMENTATION]
    file = max(files, key=lambda file: file.size, default=None)
    if file is None or settings.column or settings.item_separator:
        return settings
    if training_settings.column:
        header = training_settings.header if settings.header is None else settings.header
        inherited = replace(settings, column=training_settings.column, header=header)
        if _has_columns(file, inherited):
            return inherited
    separator = training_settings.item_separator
    if separator and get_file_type(file) is not FileType.TABLE:
        head = file.read_head(2 * MAX_ITEM_CHARS)
        if decode_escapes(separator) in head:
            return replace(settings, item_separator=separator)
    return settings


def _has_columns(file: TextFile, settings: DataSettings) -> bool:
    """Whether `file` is a table with each of `settings.column`."""
    if get_file_type(file) is not FileType.TABLE and not has_table_content(file):
        return False
    table = open_table(file, get_requested_names(settings), header=settings.header)
    try:
        select_columns(table, settings.column, None, None)
    except ColumnChoiceError:
        return False
    return True
