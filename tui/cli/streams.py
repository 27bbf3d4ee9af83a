"""Setup of the standard streams, any of which the parent process may have closed."""

import io
import os
import sys
from typing import NoReturn, Self

from rnn_tui.engine.errors import UserError

_STDERR_DESCRIPTOR = 2


class _ClosedStream(io.TextIOBase):
    """Replaces a standard stream that is None. Reading or writing raises `UserError`."""

    def __init__(self, message: str) -> None:
        self._message = message

    @property
    def buffer(self) -> Self:
        return self

    def read(self, *_: object) -> NoReturn:
        raise UserError(self._message)

    readline = write = read


def configure_standard_streams() -> None:
    # Occupy closed descriptors 0 to 2, or a native library's output could corrupt a run's file.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= _STDERR_DESCRIPTOR:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if sys.stdin is None:
        sys.stdin = _ClosedStream("Standard input is closed. Redirect it from a file or a pipe.")
    if sys.stdout is None:
        sys.stdout = _ClosedStream("Standard output is closed. To discard it, use >/dev/null.")
    if sys.stderr is None:
        sys.stderr = os.fdopen(_STDERR_DESCRIPTOR, "w")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
