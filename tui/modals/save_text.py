"""Saving a text to a file, with a question before anything else in that file is overwritten."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from textual.dom import DOMNode

from rnn_tui.engine.drafts.records import SavedFile
from rnn_tui.engine.drafts.text_file import FileConflictError, write_text_file
from rnn_tui.engine.translation import _
from rnn_tui.tui.jobs import ExclusiveJobRunner
from rnn_tui.tui.modals.confirm import ask_to_confirm
from rnn_tui.tui.modals.form import prompt_for_text
from rnn_tui.tui.notifications import notify_file_written

type SavedCallback = Callable[[SavedFile], object]


class _Conflict(NamedTuple):
    file: str
    question: str


def prompt_to_save(
    node: DOMNode, text: str, default_name: str, previous: SavedFile | None, on_saved: SavedCallback
) -> None:
    """Ask for the file's name. It is at first that of the `previous` save, if there is one."""
    prompt_for_text(
        node,
        _("Save the text"),
        _("File"),
        previous.path if previous else default_name,
        partial(_try_write, text, previous),
        partial(_handle_result, node, text, on_saved),
        in_background=True,
    )


def save_again(node: DOMNode, text: str, previous: SavedFile, on_saved: SavedCallback) -> None:
    ExclusiveJobRunner(node).start(
        partial(_try_write, text, previous, previous.path),
        partial(_handle_result, node, text, on_saved),
    )


def _try_write(text: str, previous: SavedFile | None, file: str) -> SavedFile | _Conflict:
    try:
        return write_text_file(file, text, previous)
    except FileConflictError as error:
        return _Conflict(file, str(error))


def _handle_result(
    node: DOMNode, text: str, on_saved: SavedCallback, result: SavedFile | _Conflict
) -> None:
    if isinstance(result, SavedFile):
        on_saved(result)
        notify_file_written(node, Path(result.path))
        return

    def overwrite_file() -> None:
        ExclusiveJobRunner(node).start(
            partial(write_text_file, result.file, text, overwrite=True),
            partial(_handle_result, node, text, on_saved),
        )

    ask_to_confirm(node, result.question, overwrite_file)
