"""Every use of a Textual or Rich name that is not public API. Each function has a test of its own."""

import codecs
import re
import string
from types import SimpleNamespace
from typing import Any

lazy from rich import _wrap
lazy from textual import _ansi_sequences
lazy from textual.drivers import linux_driver
lazy from textual.screen import Screen
lazy from textual.strip import Strip


def render_screen(screen: Screen[Any]) -> list[Strip]:
    """Return the rows of `screen` with all its widgets, even if another screen covers it."""
    return screen._compositor.render_strips()


def paint_screen(screen: Screen[Any]) -> None:
    """Lay out and paint `screen` now. A new screen's update timer first fires after 1/60 s."""
    screen._refresh_layout()


def set_input_decoder(decoder_class: type[codecs.IncrementalDecoder]) -> None:
    """Make the terminal driver decode its input with `decoder_class`."""
    linux_driver.getincrementaldecoder = lambda _: decoder_class  # type: ignore[attr-defined,assignment]


def enable_alt_digit_keys() -> None:
    """Report Alt+1 as the key `alt+1`. Textual reports the "¡" that a Mac's Option+1 types."""
    for digit in string.digits:
        key = SimpleNamespace(value=f"alt+{digit}")  # like a member of `textual.keys.Keys`
        _ansi_sequences.ANSI_SEQUENCES_KEYS[f"\x1b{digit}"] = (key,)  # type: ignore[index]


def enable_cjk_line_breaks() -> None:
    """Let a line break between Han characters. Rich and Textual break only at whitespace."""
    opening = "（《“‘「『"
    closing = "，。、；：？！）》”’」』…"
    wide = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uff60\U00020000-\U0003ffff"
    _wrap.re_word = re.compile(
        rf"\s*[{opening}]*(?:[^\s{wide}]+(?<![{opening}])|\S)[{closing}]*\s*"
    )
