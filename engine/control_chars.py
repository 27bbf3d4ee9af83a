"""Visible replacements for the characters that would act on a terminal or reorder a document."""

import re

# C0 and C1 controls except tab and newline, bidirectional controls, separators and surrogates.
UNSAFE_CHAR_CLASS = (
    r"\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
)
UNSAFE_CHAR = re.compile(f"[{UNSAFE_CHAR_CLASS}]")
_CONTROL_PICTURES_START = 0x2400  # the Unicode block with a symbol for each C0 control


def escape_controls(text: str) -> str:
    """Replace each unsafe character with a visible symbol. Newlines and tabs are kept."""
    return UNSAFE_CHAR.sub(lambda match: get_control_picture(match[0]), text)


def get_control_picture(char: str) -> str:
    if char < " ":
        return chr(_CONTROL_PICTURES_START + ord(char))
    return "␡" if char == "\x7f" else f"‹{ord(char):04X}›"
