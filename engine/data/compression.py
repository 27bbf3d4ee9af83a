"""Reading a file that may be compressed, and the limit on its decompressed size."""

__lazy_modules__ = ["bz2", "gzip", "lzma"]

import bz2
import gzip
import importlib
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast, override

from rnn_tui.engine import limits
from rnn_tui.engine.errors import UserError, describe_os_error, format_error
from rnn_tui.engine.translation import _

COMPRESSION_SUFFIXES = {".gz", ".bz2", ".xz", ".zst"}
_INPUT_BLOCK_BYTES = 1 << 16
_MEASUREMENT_BLOCK_BYTES = 8 << 20
_MAX_TEXT_COMPRESSION_RATIO = 20


class _MultiStreamReader(io.RawIOBase):
    """Concatenated streams. `bz2.open` and `lzma.open` silently stop at a corrupt later stream."""

    def __init__(self, file: BinaryIO, create_decompressor: Callable[[], Any]) -> None:
        self._file = file
        self._create_decompressor = create_decompressor
        self._decompressor = create_decompressor()

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Any) -> int:
        output = b""
        while not output:
            data = b""
            if self._decompressor.eof:
                if not (data := self._skip_padding(self._decompressor.unused_data)):
                    return 0
                self._decompressor = self._create_decompressor()
            elif self._decompressor.needs_input:
                data = self._file.read(_INPUT_BLOCK_BYTES)
                if not data:
                    raise EOFError(_("the compressed data is truncated"))
            output = self._decompressor.decompress(data, len(buffer))
        buffer[: len(output)] = output
        return len(output)

    def _skip_padding(self, data: bytes) -> bytes:
        """Return the first bytes of the next stream, or none at the end of the file."""
        while not data.lstrip(b"\0"):
            if not (data := self._file.read(_INPUT_BLOCK_BYTES)):
                break
        return data.lstrip(b"\0")


_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], Any]] = {
    rb"\x1f\x8b": lambda file: gzip.open(file),  # noqa: SIM115
    rb"BZh[1-9](1AY&SY|\x17rE8P)": lambda file: io.BufferedReader(
        _MultiStreamReader(file, bz2.BZ2Decompressor)
    ),
    rb"\xfd7zXZ\x00": lambda file: io.BufferedReader(
        _MultiStreamReader(file, lzma.LZMADecompressor)
    ),
    # Imported by name, because `compression.zstd` needs Python 3.14.
    rb"\x28\xb5\x2f\xfd": lambda file: importlib.import_module("compression.zstd").open(file),
}


@contextmanager
def report_read_errors(display_name: str) -> Iterator[None]:
    """Convert the exceptions of a decompressor or a parser, which has its own types, to one."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            message = _("{file} cannot be read: {reason}.")
            raise UserError(
                message.format(file=display_name, reason=describe_os_error(error))
            ) from None
        message = _("{file} cannot be read: it is corrupt ({reason}).")
        raise UserError(message.format(file=display_name, reason=format_error(error))) from None


@contextmanager
def open_decompressed(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as raw_file:
        yield wrap_decompressor(raw_file)


def estimate_size(path: Path) -> int:
    """Return the size in bytes after decompression, extrapolated for a large compressed file."""
    compressed_size = path.stat().st_size
    with path.open("rb") as raw_file:
        file = wrap_decompressor(raw_file)
        if file is raw_file:
            return compressed_size
        size = 0
        # An abnormally high ratio may be a decompression bomb, so it is measured up to the limit.
        while size <= limits.MAX_CORPUS_BYTES and (data := file.read(_MEASUREMENT_BLOCK_BYTES)):
            size += len(data)
            has_normal_ratio = size < _MAX_TEXT_COMPRESSION_RATIO * raw_file.tell()
            if has_normal_ratio and raw_file.tell() < compressed_size:
                return size * compressed_size // raw_file.tell()
        return size


def check_size_limit(byte_count: int, display_name: str) -> None:
    if byte_count > limits.MAX_CORPUS_BYTES:
        message = _("{name} is over the limit of {gigabytes:g} GB of text. Use a part of it.")
        raise UserError(message.format(name=display_name, gigabytes=limits.MAX_CORPUS_BYTES / 1e9))


def wrap_decompressor(raw_file: io.BufferedReader) -> BinaryIO:
    head = raw_file.peek(10)
    for magic_number, create_reader in _DECOMPRESSORS.items():
        if re.match(magic_number, head):
            return cast("BinaryIO", create_reader(raw_file))
    return raw_file
