"""From a file's bytes to normalized text: strictly decoded, with LF newlines, in NFC."""

__lazy_modules__ = ["chardet"]

import codecs
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from typing import NamedTuple

import chardet

from rnn_tui.engine import limits
from rnn_tui.engine.data.compression import (
    COMPRESSION_SUFFIXES,
    estimate_size,
    open_decompressed,
    report_read_errors,
)
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _

CHUNK_BYTES = 1 << 20
UNKNOWN_MEDIA_TYPE = "application/octet-stream"
_DETECTION_BLOCK_BYTES = 4096  # an even size keeps UTF-16 aligned
_DETECTION_SAMPLE_BYTES = 1 << 18
_MAX_COMBINING_SEQUENCE_LENGTH = 64
_MIN_NON_ASCII_BYTES = 12  # for detection without the language of the ASCII lines
_MAGIC_NUMBER_BYTES = 16
_MAX_AMBIGUOUS_WORD_COUNT = 8  # more distinct non-ASCII words than this identify an encoding
_MAX_AMBIGUOUS_WORD_LENGTH = 40
# Valid UTF-8 that may be something else: a control character, a BOM, PDF, or an HZ or UTF-7 escape.
_AMBIGUOUS_UTF8_PATTERN = re.compile(r"[\0-\x08\x0e-\x1f\x7f\ufeff]|%PDF-|~\{|\+[A-Za-z0-9+/]{3}")


class ContentType(NamedTuple):
    encoding: str | None  # None for a binary file
    media_type: str
    ambiguous_words: list[str]  # all of a legacy encoding's non-ASCII words, if they are few


def normalize_text(text: str) -> str:
    """Normalize typed or pasted text in the same way as text from a file."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")
    return unicodedata.normalize("NFC", text)


@dataclass(eq=False)
class TextFile:
    path: Path
    display_name: str
    encoding: str | None = None  # detected when the source is opened, unless it is known
    is_discovered: bool = False  # found in a directory or an archive, and not named by the user
    suffix: str = ""  # lowercase, without that of any compression; by default from `display_name`
    stem: str = field(init=False)

    def __post_init__(self) -> None:
        name = PurePath(self.display_name)
        if name.suffix.lower() in COMPRESSION_SUFFIXES:
            name = PurePath(name.stem)
        self.stem = name.stem
        self.suffix = self.suffix or name.suffix.lower()

    @cached_property
    def size(self) -> int:
        """The size in bytes after decompression; an estimate for a large compressed file."""
        with report_read_errors(self.display_name):
            return estimate_size(self.path)

    def read_bytes(self, max_count: int) -> bytes:
        with report_read_errors(self.display_name), open_decompressed(self.path) as file:
            return file.read(max_count)

    def detect_content_type(self) -> ContentType:
        sample = self._read_detection_sample()
        if self.is_discovered and _is_plain_utf8(sample):  # chardet takes 0.3 ms for a small file
            return ContentType("ascii" if sample.isascii() else "utf-8", "text/plain", [])
        result = chardet.detect(_drop_ascii_lines(sample), prefer_superset=True)
        media_type = result["mime_type"] or UNKNOWN_MEDIA_TYPE
        if result["encoding"] is None:
            return ContentType(None, media_type, [])
        encoding = codecs.lookup(result["encoding"]).name
        if encoding.startswith("utf"):
            return ContentType(encoding, media_type, [])
        if sample.isascii() and encoding == "cp1252":
            return ContentType("ascii", media_type, [])
        if _is_corrupt_utf8(sample):  # decoding reports the position
            return ContentType("utf-8", media_type, [])
        words = [word for word in dict.fromkeys(sample.split()) if not word.isascii()]
        if len(words) > _MAX_AMBIGUOUS_WORD_COUNT or any(
            len(word) > _MAX_AMBIGUOUS_WORD_LENGTH for word in words
        ):
            words = []
        return ContentType(
            encoding, media_type, [word.decode(encoding, "replace") for word in words]
        )

    def iter_text(self) -> Iterator[str]:
        """Yield the non-empty chunks of normalized text."""
        return (text for text, _byte_count in self.iter_chunks() if text)

    def read_head(self, char_count: int) -> str:
        """Return the first `char_count` characters."""
        head = ""
        for text in self.iter_text():
            head += text
            if len(head) >= char_count:
                break
        return head[:char_count]

    def iter_chunks(self) -> Iterator[tuple[str, int]]:
        """Yield each chunk of normalized text, with the number of bytes read for it."""
        assert self.encoding is not None
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(self.encoding)(), translate=True
        )
        bytes_read = 0
        pending_text = ""
        with report_read_errors(self.display_name), open_decompressed(self.path) as file:
            while True:
                data = file.read(CHUNK_BYTES)
                bytes_read += len(data)
                try:
                    decoded = decoder.decode(data, final=not data)
                except UnicodeDecodeError as error:
                    offset = bytes_read - len(error.object) + error.start
                    raise self._build_decoding_error(self.encoding, offset) from None
                text = unicodedata.normalize("NFC", pending_text + decoded.replace("\ufeff", ""))
                if not data:
                    yield text, 0
                    return
                # The next chunk may start with a combining mark that composes with this character.
                split_index = _find_last_base_char(text)
                pending_text = text[split_index:]
                yield text[:split_index], len(data)

    def _build_decoding_error(self, encoding: str, offset: int) -> UserError:
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(encoding)("replace"), translate=True
        )
        line_number = 1
        with open_decompressed(self.path) as file:
            for start in range(0, offset, CHUNK_BYTES):
                data = file.read(min(CHUNK_BYTES, offset - start))
                line_number += decoder.decode(data, final=start + len(data) == offset).count("\n")
        return UserError(
            _(
                "{file} is not valid {encoding} at byte {offset}, in line {line}. Fix it there, or "
                "name its encoding with --encoding."
            ).format(file=self.display_name, encoding=encoding, offset=offset, line=line_number)
        )

    def _read_detection_sample(self) -> bytes:
        """Return the first block, for any BOM, and then the bytes from the first non-ASCII block.

        chardet inspects a limited number of bytes, and ASCII does not distinguish encodings.
        """
        with report_read_errors(self.display_name), open_decompressed(self.path) as file:
            sample = file.read(_DETECTION_BLOCK_BYTES)
            if sample.isascii() and b"\0" not in sample:
                blocks = iter(lambda: file.read(_DETECTION_BLOCK_BYTES), b"")
                block_count = limits.MAX_CORPUS_BYTES // _DETECTION_BLOCK_BYTES
                scanned_blocks = itertools.islice(blocks, block_count)
                sample += next(itertools.filterfalse(bytes.isascii, scanned_blocks), b"")
            return sample + file.read(_DETECTION_SAMPLE_BYTES)


def validate_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)  # also rejects non-text codecs such as `hex`
    except (LookupError, ValueError):
        message = _("--encoding {encoding} is not a text encoding.")
        raise UserError(message.format(encoding=encoding)) from None


def is_mojibake(word: str) -> bool:
    """Whether adjacent non-ASCII characters form a sequence that no language writes."""
    for first, second in itertools.pairwise(word):
        categories = {unicodedata.category(first), unicodedata.category(second)}
        has_inner_capital = first.islower() and second.isupper() and not second.isascii()
        has_symbol = any(category[0] in "SC" or category == "No" for category in categories)
        if has_inner_capital or (has_symbol and not first.isascii() and not second.isascii()):
            return True
    return False


def _drop_ascii_lines(sample: bytes) -> bytes:
    """chardet weighs all the text, so it misdetects a passage in GBK that English surrounds."""
    if (
        b"\0" in sample
        or len(sample) - len(sample.decode("ascii", "ignore")) < _MIN_NON_ASCII_BYTES
    ):
        return sample
    first_line, *other_lines = sample.split(b"\n")
    if first_line.isascii():
        first_line = first_line[:_MAGIC_NUMBER_BYTES]
    return b"\n".join([first_line, *itertools.filterfalse(bytes.isascii, other_lines)])


def _find_last_base_char(text: str) -> int:
    """Return the index of the last character that is not a combining mark."""
    index = len(text) - 1
    min_index = max(0, len(text) - _MAX_COMBINING_SEQUENCE_LENGTH)
    while index > min_index and unicodedata.combining(text[index]):
        index -= 1
    return index


def _is_plain_utf8(sample: bytes) -> bool:
    try:
        return bool(sample) and not _AMBIGUOUS_UTF8_PATTERN.search(sample.decode("utf-8"))
    except UnicodeDecodeError:
        return False


def _is_corrupt_utf8(sample: bytes) -> bool:
    """Whether at least half of the non-ASCII characters are valid UTF-8, but not all of them.

    That is very unlikely in a legacy encoding, so decoding `sample` as one would give mojibake.
    """
    text = sample.decode("utf-8", "replace")
    invalid_count = text.count("\ufffd")
    non_ascii_count = len(text) - len(text.encode("ascii", "ignore"))
    return 0 < invalid_count <= non_ascii_count / 2
