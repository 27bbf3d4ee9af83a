"""The backslash escapes that `--item-separator` and `--stop` accept: newline, tab and backslash."""

import re

_CHARS_BY_ESCAPE = {"\\n": "\n", "\\t": "\t", "\\\\": "\\"}


def decode_escapes(text: str) -> str:
    return re.sub(r"\\[nt\\]", lambda match: _CHARS_BY_ESCAPE[match[0]], text)


def encode_escapes(text: str) -> str:
    return text.replace("\\", "\\\\").replace("\n", "\\n").replace("\t", "\\t")
