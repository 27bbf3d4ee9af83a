"""Translation of user-facing text with gettext. The language is English unless it is set.

Import the functions by these names, which message extraction looks for. A message is a literal with
named `str.format` fields. The language is set before other modules are imported, so they may
translate at import time. Workers and the dispatcher inherit it in `RNN_TUI_LANGUAGE`.
"""

import gettext
import os
from enum import StrEnum
from pathlib import Path

LANGUAGE_VARIABLE = "RNN_TUI_LANGUAGE"
CHINESE_CATALOG_PATH = Path(__file__).parents[1] / "tui/locales/zh_CN/LC_MESSAGES/rnn_tui.mo"


class Language(StrEnum):
    ENGLISH = "en"
    CHINESE = "zh"


def parse_language(locale_name: str) -> Language | None:
    """Return the language of a name such as "zh" or "en_US.UTF-8", or None if it is unsupported."""
    code = locale_name.strip().lower().replace("-", "_").partition(".")[0].partition("_")[0]
    return Language(code) if code in Language else None


def _load_catalog(language: Language) -> gettext.NullTranslations:
    if language is Language.ENGLISH:
        return gettext.NullTranslations()
    with CHINESE_CATALOG_PATH.open("rb") as file:
        return gettext.GNUTranslations(file)


_language = parse_language(os.environ.get(LANGUAGE_VARIABLE, "")) or Language.ENGLISH
_catalog = _load_catalog(_language)


def get_language() -> Language:
    return _language


def set_language(language: Language) -> None:
    """Set the language of this process, and of the processes that it starts."""
    global _catalog, _language
    if language is not _language:
        _catalog = _load_catalog(language)
        _language = language
    os.environ[LANGUAGE_VARIABLE] = language


def _(message: str) -> str:
    return _catalog.gettext(message) if message else ""  # "" is the key of the catalog's header


def ngettext(singular: str, plural: str, count: int) -> str:
    return _catalog.ngettext(singular, plural, count)


def pgettext(context: str, message: str) -> str:
    """For a short message whose translation depends on `context`."""
    return _catalog.pgettext(context, message)


def mark_for_translation(message: str) -> str:
    """Add `message` to the catalog, for a later call of `_` on a variable. Return it unchanged."""
    return message
