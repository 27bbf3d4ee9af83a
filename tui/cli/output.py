"""Results go to stdout and messages to stderr. A terminal gets escaped text; a pipe, exact text."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

lazy from rich.cells import cell_len

from rnn_tui.tui.escaping import escape_controls, escape_single_line


def print_stdout(text: str = "", end: str = "\n") -> None:
    try:
        sys.stdout.write((escape_controls(text) if sys.stdout.isatty() else text) + end)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has exited
        # Python flushes stdout again at exit, which would report the error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)


def print_json(value: object) -> None:
    print_stdout(json.dumps(value, ensure_ascii=sys.stdout.isatty(), allow_nan=False))


def print_table(rows: Sequence[Sequence[str]], *, right_align: bool = False) -> None:
    escaped_rows = [[escape_single_line(cell) for cell in row] for row in rows]
    widths = [max(map(_get_display_width, column)) for column in zip(*escaped_rows, strict=True)]
    pad_cell = _pad_left if right_align else pad_right
    lines = ("  ".join(map(pad_cell, row, widths, strict=True)).rstrip() for row in escaped_rows)
    print_stdout("\n".join(lines))


def print_stderr(text: str) -> None:
    with suppress(OSError):  # the terminal has hung up, or the pipe is closed
        print(escape_single_line(text), file=sys.stderr, flush=True)


def _pad_left(text: str, width: int) -> str:
    return " " * (width - _get_display_width(text)) + text


def pad_right(text: str, width: int) -> str:
    return text + " " * (width - _get_display_width(text))


def _get_display_width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)  # ASCII does not need to import Rich
