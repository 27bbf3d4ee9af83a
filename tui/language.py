"""Selection of the interface language: RNN_TUI_LANGUAGE, else the stored choice, else the locale.

This module is imported before the language is set, so it must import none that translates at import
time.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn
lazy import json

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs import paths
from rnn_tui.engine.translation import (
    LANGUAGE_VARIABLE,
    Language,
    get_language,
    parse_language,
)
lazy from rnn_tui.engine.atomic_write import write_atomic

_LANGUAGE_NAMES = {Language.ENGLISH: "English", Language.CHINESE: "中文"}
_LOCALE_VARIABLES = ("LC_ALL", "LC_MESSAGES", "LANG")  # in order of precedence
_RESTART_STATE_VARIABLE = "_RNN_TUI_RESTART_STATE"


def resolve_language() -> Language:
    if value := os.environ.get(LANGUAGE_VARIABLE):
        if language := parse_language(value):
            return language
        raise UserError(f"{LANGUAGE_VARIABLE} must be en or zh, not {value!r}.")
    return _load_stored_language() or _detect_locale_language()


def get_other_language_name() -> str:
    """Return the name, in that language, of the language that `restart_in_other_language` sets."""
    return _LANGUAGE_NAMES[_get_other_language()]


def restart_in_other_language(tab_name: str, corpus: Sequence[str]) -> NoReturn:
    """Store the other language and run this command line again, once the app has exited.

    A new process is needed because key bindings and labels are translated at import time.
    """
    language = _get_other_language()
    path = _get_language_file()
    with suppress(OSError, UserError):  # the new process still gets the language
        paths.create_private_directory(path.parent)
        write_atomic(path, language.encode(), durable=False)
    environment = os.environ | {
        LANGUAGE_VARIABLE: language,
        _RESTART_STATE_VARIABLE: json.dumps([tab_name, list(corpus)]),
    }
    sys.stdout.flush()
    sys.stderr.flush()
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


def pop_restart_state() -> tuple[str, list[str]] | None:
    """Return the arguments of the `restart_in_other_language` that started this process, if any."""
    if document := os.environ.pop(_RESTART_STATE_VARIABLE, None):
        tab_name, corpus = json.loads(document)
        return tab_name, corpus
    return None


def _get_other_language() -> Language:
    return Language.CHINESE if get_language() is Language.ENGLISH else Language.ENGLISH


def _get_language_file() -> Path:
    return paths.get_data_directory() / "app" / "language"


def _load_stored_language() -> Language | None:
    try:
        return parse_language(_get_language_file().read_text("ascii", errors="replace"))
    except OSError:
        return None


def _detect_locale_language() -> Language:
    """As in GNU gettext, the list in LANGUAGE has priority unless the locale is C."""
    locale_name = next(filter(None, map(os.environ.get, _LOCALE_VARIABLES)), "")
    encoding = locale_name.partition(".")[2].partition("@")[0].lower().replace("-", "")
    # The output is always UTF-8, of which a GBK or Latin-1 terminal can display only the ASCII.
    if locale_name in ("C", "POSIX") or encoding not in ("", "utf8"):
        return Language.ENGLISH
    names = [*os.environ.get("LANGUAGE", "").split(":"), locale_name]
    return next(filter(None, map(parse_language, names)), Language.ENGLISH)
