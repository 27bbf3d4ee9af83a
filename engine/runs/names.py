"""Run names. A run's name is the name of its directory, and is stored nowhere else."""

import os
import re
import unicodedata
from pathlib import Path

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs import paths
from rnn_tui.engine.translation import _

_MAX_NAME_LENGTH = 60
_MAX_PREFIX_LENGTH = 40
# Safe as a directory name, as a command-line argument, and before the `@` of `NAME@STEP`.
_NAME_PATTERN = r"[^./\\@\s-]([^/\\@]*[^/\\@\s])?"


class RunExistsError(UserError):
    def __init__(self, name: str) -> None:
        message = _("There is already a run called {name}. Choose another name.")
        super().__init__(message.format(name=name))


def list_run_names(runs_directory: Path | None = None) -> list[str]:
    try:
        with os.scandir(runs_directory or paths.get_runs_directory()) as entries:
            names = [entry.name for entry in entries if entry.is_dir()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(name for name in names if not name.startswith("."))


def validate_run_name(name: str) -> str:
    """Return `name` in NFC, or raise `UserError`."""
    name = unicodedata.normalize("NFC", name)
    if len(name) > _MAX_NAME_LENGTH or not (
        name.isprintable() and re.fullmatch(_NAME_PATTERN, name)
    ):
        message = _(
            "{name!r} cannot name a run. Use up to {count} printable characters, without /, \\ or "
            "@, and not starting with a dot or a dash."
        )
        raise UserError(message.format(name=name, count=_MAX_NAME_LENGTH))
    return name


def validate_new_run_name(name: str) -> str:
    """Like `validate_run_name`, and raise `RunExistsError` if the name is in use."""
    name = validate_run_name(name)
    if name in list_run_names():
        raise RunExistsError(name)
    return name


def append_name_suffix(name: str, suffix: str) -> str:
    """Truncate `name` if necessary, so that the result is a valid run name."""
    return name[: _MAX_NAME_LENGTH - len(suffix)] + suffix


def get_default_name_prefix(corpus_location: str) -> str:
    """Return the part of a default run name that precedes its number."""
    if corpus_location == "-":
        return "stdin"
    stem = Path(corpus_location).name.lstrip(".").partition(".")[0]
    slug = re.sub(r"\W+", "-", unicodedata.normalize("NFC", stem)).strip("-")
    return slug[:_MAX_PREFIX_LENGTH] or "run"


def rename_run_directory(directory: Path, name: str) -> Path:
    # Version 1.0.0 left its device lock file among the runs. File systems may ignore case.
    old_lock_file = directory.with_name(paths.LOCK_FILE)
    if name.lower() == paths.LOCK_FILE and old_lock_file.is_file():
        old_lock_file.unlink(missing_ok=True)
    destination = directory.with_name(name)
    try:
        return directory.rename(destination)  # fails atomically if that is a non-empty directory
    except OSError:
        if destination.exists():
            raise RunExistsError(name) from None
        raise
