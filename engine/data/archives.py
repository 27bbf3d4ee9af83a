"""Listing and opening the members of zip and tar archives. A member's name is never used as a path."""

__lazy_modules__ = ["chardet", "tarfile", "zipfile"]

import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, NamedTuple

import chardet

from rnn_tui.engine import limits
from rnn_tui.engine.data.compression import check_size_limit, report_read_errors, wrap_decompressor
from rnn_tui.engine.data.decoding import CHUNK_BYTES, TextFile
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _

ZIP_MEDIA_TYPE = "application/zip"
TAR_MEDIA_TYPE = "application/x-tar"
_ZIP_ENCRYPTED_FLAG = 0x1
_ZIP_UTF8_FLAG = 0x800
# A tar file has no index, so its size is extrapolated once this fraction of the limit is read.
_MIN_MEASURED_FRACTION = 0.05
_EXTRAPOLATION_MARGIN = 2  # later members may be less compressible


class ArchiveMember(NamedTuple):
    name: str
    chunks: Iterator[bytes] | None  # None for a link or a device; valid until the next member


def iter_zip_members(file: TextFile, is_selected: Callable[[str], bool]) -> Iterator[ArchiveMember]:
    """Yield the members for which `is_selected` is true, after checking their total size."""
    with report_read_errors(file.display_name), zipfile.ZipFile(file.path) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        _check_entry_count(len(entries), file)
        named_entries = zip(_decode_zip_names(entries), entries, strict=True)
        selected = [(name, entry) for name, entry in named_entries if is_selected(name)]
        # zipfile reads no more than the declared size.
        check_size_limit(sum(entry.file_size for _name, entry in selected), file.display_name)
        for name, entry in selected:
            if entry.flag_bits & _ZIP_ENCRYPTED_FLAG:
                message = _("{file} is encrypted. Extract it, and use the extracted directory.")
                raise UserError(message.format(file=file.display_name))
            if stat.S_ISLNK(entry.external_attr >> 16):
                yield ArchiveMember(name, None)
            else:
                yield ArchiveMember(name, _iter_chunks(archive.open(entry), file))


def iter_tar_members(file: TextFile, is_selected: Callable[[str], bool]) -> Iterator[ArchiveMember]:
    """Like `iter_zip_members`. All members count toward the limit, as all are decompressed."""
    total_bytes = 0
    for entry_count, (_archive, entry, read_fraction) in enumerate(_iter_tar_entries(file), 1):
        if total_bytes >= _MIN_MEASURED_FRACTION * limits.MAX_CORPUS_BYTES:
            estimated_bytes = int(total_bytes / read_fraction)
            check_size_limit(estimated_bytes // _EXTRAPOLATION_MARGIN, file.display_name)
        total_bytes += entry.size
        check_size_limit(total_bytes, file.display_name)
        _check_entry_count(entry_count, file)
    for archive, entry, _read_fraction in _iter_tar_entries(file):
        if not entry.isdir() and is_selected(entry.name):
            stream = archive.extractfile(entry) if entry.isfile() else None
            yield ArchiveMember(entry.name, stream and _iter_chunks(stream, file))


def _iter_tar_entries(
    file: TextFile,
) -> Iterator[tuple["tarfile.TarFile", "tarfile.TarInfo", float]]:
    """Yield each entry with its archive and the fraction of the file's bytes read so far."""
    with (
        report_read_errors(file.display_name),
        file.path.open("rb") as raw_file,
        wrap_decompressor(raw_file) as stream,
        tarfile.open(fileobj=stream, mode="r|") as archive,
    ):
        compressed_bytes = file.path.stat().st_size
        for entry in archive:
            yield archive, entry, raw_file.tell() / compressed_bytes
        stream.read(CHUNK_BYTES)  # the decompressor verifies its checksum at the end of the stream


def _iter_chunks(stream: IO[bytes], file: TextFile) -> Iterator[bytes]:
    with report_read_errors(file.display_name), stream:
        yield from iter(partial(stream.read, CHUNK_BYTES), b"")


def _decode_zip_names(entries: list["zipfile.ZipInfo"]) -> list[str]:
    """Without the UTF-8 flag, a name is in the creator's encoding, which zipfile reads as cp437."""
    raw_names = {
        entry.filename: entry.filename.encode("cp437")
        for entry in entries
        if not entry.flag_bits & _ZIP_UTF8_FLAG and entry.filename == entry.orig_filename
    }
    encoding = chardet.detect(b"\n".join(raw_names.values()))["encoding"] or "cp437"
    names = {name: raw_name.decode(encoding, "replace") for name, raw_name in raw_names.items()}
    return [names.get(entry.filename, entry.filename) for entry in entries]


def _check_entry_count(entry_count: int, file: TextFile) -> None:
    if entry_count > limits.MAX_ARCHIVE_ENTRY_COUNT:
        message = _("{file} is over the limit of {count:,} files in an archive.")
        raise UserError(
            message.format(file=file.display_name, count=limits.MAX_ARCHIVE_ENTRY_COUNT)
        )
