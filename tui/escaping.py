"""Escaping control characters, so that users' and models' text cannot act on a terminal."""

import functools
import unicodedata

from rnn_tui.engine.control_chars import UNSAFE_CHAR, get_control_picture
from rnn_tui.engine.control_chars import UNSAFE_CHAR_CLASS as UNSAFE_CHAR_CLASS
from rnn_tui.engine.control_chars import escape_controls as escape_controls

_WHITESPACE_SYMBOLS = {" ": "␣", "\n": "⏎", "\t": "⇥", "\xa0": "⍽", "\u3000": "␣␣"}


def escape_single_line(text: str) -> str:
    return escape_controls(text).replace("\n", "⏎").replace("\t", "⇥")


def mask_controls(text: str) -> str:
    """Like `escape_controls`, but preserve the length, for input widgets that index the text."""
    return UNSAFE_CHAR.sub(
        lambda match: get_control_picture(match[0]) if match[0].isascii() else "\ufffd", text
    )


@functools.cache
def render_token(token: str) -> str:
    """Return a token's text within a token view, where it must not merge with its neighbors."""
    if len(token) != 1:
        return escape_single_line(token)
    is_variation_selector = "\ufe00" <= token <= "\ufe0f"
    if is_variation_selector or unicodedata.category(token) == "Cf":
        return get_control_picture(token)
    return {"\n": "", "\t": "    "}.get(token, escape_controls(token))


def render_visible_token(token: str) -> str:
    """Return a token's text in isolation, where whitespace and combining marks must be visible."""
    is_combining_mark = len(token) == 1 and unicodedata.category(token) in ("Mn", "Me")
    if is_combining_mark and render_token(token) == token:
        return "◌" + token
    return _WHITESPACE_SYMBOLS.get(token) or render_token(token)
