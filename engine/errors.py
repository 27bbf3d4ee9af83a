"""The user-facing exception type, and helpers that format error messages."""

import difflib
from collections.abc import Iterable

from rnn_tui.engine.translation import _, mark_for_translation

# The values of `OSError.strerror` that the catalog translates. Python does not localize them.
COMMON_OS_ERRORS = (
    mark_for_translation("Disk quota exceeded"),
    mark_for_translation("File exists"),
    mark_for_translation("File name too long"),
    mark_for_translation("File too large"),
    mark_for_translation("Input/output error"),
    mark_for_translation("Is a directory"),
    mark_for_translation("No locks available"),
    mark_for_translation("No space left on device"),
    mark_for_translation("No such file or directory"),
    mark_for_translation("Not a directory"),
    mark_for_translation("Operation not permitted"),
    mark_for_translation("Operation not supported"),
    mark_for_translation("Permission denied"),
    mark_for_translation("Read-only file system"),
    mark_for_translation("Stale file handle"),
    mark_for_translation("Too many levels of symbolic links"),
    mark_for_translation("Too many open files"),
)


class UserError(Exception):
    """An error that the user can fix. The message names the cause and the remedy."""


def format_suggestions(name: str, candidates: Iterable[str]) -> str:
    """Return " Did you mean X or Y?" for the candidates closest to `name`, or "" if none is."""
    matches = difflib.get_close_matches(name, list(candidates), n=3, cutoff=0.5)
    if not matches:
        return ""
    return _(" Did you mean {names}?").format(names=_(" or ").join(matches))


def format_error(error: BaseException) -> str:
    """Return a one-line message for a `UserError` or an operating system error."""
    if isinstance(error, OSError) and error.strerror:
        message = _("{file}: {reason}.") if error.filename else _("{reason}.")
        return message.format(file=error.filename, reason=describe_os_error(error))
    return str(error) or type(error).__name__


def describe_os_error(error: OSError) -> str:
    """Return `error.strerror`, translated if it is one of `COMMON_OS_ERRORS`."""
    return _(error.strerror or str(error))
