"""Saving a text to a file that the user chose, and saving it again."""

import hashlib
import stat
from pathlib import Path

from rnn_tui.engine.atomic_write import write_atomic
from rnn_tui.engine.drafts.records import SavedFile
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.export.output_file import OutputFile
from rnn_tui.engine.translation import _


class FileConflictError(UserError):
    """The file has contents that saving would destroy."""


def write_text_file(
    file: str, text: str, previous: SavedFile | None = None, *, overwrite: bool = False
) -> SavedFile:
    """Write `text` as UTF-8. Without `overwrite`, replace only what the `previous` save wrote."""
    path = OutputFile.resolve(file.strip()).target
    if path.exists() and not path.is_file():
        raise UserError(_("{file!r} is not the name of a regular file.").format(file=file))
    data = text.encode(errors="replace")
    saved_file = SavedFile(str(path), hashlib.sha256(data).hexdigest())
    mode = None
    if path.exists():
        mode = stat.S_IMODE(path.stat().st_mode)
        if not overwrite:
            _check_conflict(path, saved_file, previous)
    write_atomic(path, data, mode=mode)
    return saved_file


def _check_conflict(path: Path, new: SavedFile, previous: SavedFile | None) -> None:
    if previous is None or previous.path != new.path:
        raise FileConflictError(_("{file} exists. Overwrite it?").format(file=path))
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() not in (previous.digest, new.digest):
            message = _("{file} has changed since it was saved from here. Overwrite it?")
            raise FileConflictError(message.format(file=path))
