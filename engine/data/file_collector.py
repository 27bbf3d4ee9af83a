"""From each `CORPUS` argument to its text files, and their encodings."""

import itertools
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from rnn_tui.corpora import BUNDLED_CORPORA
from rnn_tui.engine.data import archives, conversion
from rnn_tui.engine.data.compression import check_size_limit
from rnn_tui.engine.data.corpus_input import (
    BUNDLED_PREFIX,
    STDIN,
    InMemoryCorpus,
    expand_user_path,
    resolve_location,
)
from rnn_tui.engine.data.decoding import (
    CHUNK_BYTES,
    UNKNOWN_MEDIA_TYPE,
    ContentType,
    TextFile,
    is_mojibake,
)
from rnn_tui.engine.data.file_discovery import FileFilter, list_directory
from rnn_tui.engine.data.inspection import SkippedFile, SkipReason, format_excerpt
from rnn_tui.engine.errors import UserError, format_suggestions
from rnn_tui.engine.translation import _

_ARCHIVE_SUFFIXES = {".zip", ".tar", ".tgz", ".tbz2", ".txz"}  # their members are measured
# Zip files that are not read as archives.
_ZIP_DOCUMENT_SUFFIXES = {".epub", ".odt", ".pptx", ".pages", ".numbers"}
_MAX_REPORTED_PATH_LENGTH = 255  # a longer argument that does not exist is taken for a text


@dataclass
class FileCollector:
    """Collects files, after extracting or converting them to temporary files if needed."""

    display_name: str  # of the whole corpus
    encoding: str | None
    file_filter: FileFilter
    stack: ExitStack
    progress: Callable[[float], None] | None
    files: list[TextFile] = field(default_factory=list)
    skipped_files: list[SkippedFile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    total_bytes: int = 0
    _added_paths: set[Path] = field(default_factory=set)
    _file_numbers: Iterator[int] = field(default_factory=itertools.count)

    def add_memory(self, corpus: InMemoryCorpus) -> None:
        path = self._write_temporary_file(corpus.iter_bytes())
        suffix = ".txt" if corpus.items is None else ".jsonl"
        self._append(TextFile(path, self.display_name, "utf-8", suffix=suffix))

    def add_argument(self, argument: str | Path) -> None:
        name = get_argument_name(argument)
        location = resolve_location(argument)
        path = Path(location)
        if location in BUNDLED_CORPORA:
            path = BUNDLED_CORPORA[location].path
            self._add_file(TextFile(path, location, "utf-8", suffix=Path(path.stem).suffix))
        elif location == STDIN:
            if sys.stdin is None:
                raise UserError(_("Standard input is closed. Pipe text into it, or name a file."))
            self._add_stream(sys.stdin.buffer, name)
        elif not argument or not path.exists():
            raise UserError(_describe_missing_corpus(name))
        elif path.is_dir():
            for relative_path, reason in list_directory(path, self.file_filter):
                file = TextFile(path / relative_path, str(name / relative_path), is_discovered=True)
                self._add_discovered_file(file, relative_path, reason)
        elif path.is_file():
            self._add_file(TextFile(path, name))
        else:  # a pipe can be read only once, and detection reads it first
            with path.open("rb") as stream:
                self._add_stream(stream, name)
        if argument in BUNDLED_CORPORA and location != argument:
            message = _("Read the path {path}, and not the bundled corpus, which is {argument}.")
            self.notes.append(message.format(path=location, argument=BUNDLED_PREFIX + name))

    def _add_stream(self, stream: BinaryIO, name: str) -> None:
        path = self._write_temporary_file(iter(partial(stream.read, CHUNK_BYTES), b""))
        self._add_file(TextFile(path, name))

    def _add_discovered_file(
        self, file: TextFile, relative_path: PurePosixPath | Path, reason: SkipReason | None
    ) -> None:
        if reason is None and self.file_filter.has_private_key(file, relative_path):
            reason = SkipReason.CREDENTIALS
        if reason is None:
            self._add_file(file)
        else:
            self._skip(file.display_name, reason)

    def _add_file(self, file: TextFile) -> None:
        self._check_cancellation()
        real_path = file.path.resolve()
        if real_path in self._added_paths:
            self._skip(file.display_name, SkipReason.DUPLICATE)
            return
        self._added_paths.add(real_path)
        if not file.is_discovered and file.suffix not in _ARCHIVE_SUFFIXES:  # before it is scanned
            check_size_limit(file.size, file.display_name)
        if file.encoding is None:
            content = file.detect_content_type()
            if content.encoding is None and file.suffix not in conversion.BINARY_SUFFIXES:
                file.suffix = conversion.SUFFIXES_BY_MEDIA_TYPE.get(content.media_type, file.suffix)
            is_forced = self.encoding and not file.is_discovered
            if content.encoding or (is_forced and content.media_type == UNKNOWN_MEDIA_TYPE):
                file.encoding = self.encoding or self._accept_encoding(file, content)
            elif file.suffix not in conversion.BINARY_SUFFIXES:
                self._add_binary_file(file, content.media_type)
                return
        if conversion.can_convert(file):
            file, notes = conversion.convert_file(file, self._create_temporary_path())
            self.notes += notes
        self._append(file)

    def _accept_encoding(self, file: TextFile, content: ContentType) -> str | None:
        """Return the detected encoding. One inferred from a few words is reported or rejected."""
        words = content.ambiguous_words
        values = {"file": file.display_name, "encoding": content.encoding, "words": " ".join(words)}
        if 2 * sum(map(is_mojibake, words)) > len(words):
            message = _(
                "{file} has too few non-ASCII characters to identify its encoding. In {encoding} "
                "they read: {words}. Name its encoding with --encoding."
            )
            raise UserError(message.format(**values))
        if words:
            message = _("In {encoding}, {file} has: {words}. If that is wrong, use --encoding.")
            self.notes.append(message.format(**values))
        return content.encoding

    def _add_binary_file(self, file: TextFile, media_type: str) -> None:
        if file.is_discovered:
            self._skip(file.display_name, SkipReason.BINARY)
        elif media_type == archives.ZIP_MEDIA_TYPE and file.suffix not in _ZIP_DOCUMENT_SUFFIXES:
            self._add_archive(file, archives.iter_zip_members)
        elif media_type == archives.TAR_MEDIA_TYPE:
            self._add_archive(file, archives.iter_tar_members)
        else:
            raise UserError(_describe_binary_file(file, media_type))

    def _add_archive(
        self,
        archive: TextFile,
        iter_members: Callable[[TextFile, Callable[[str], bool]], Iterator[archives.ArchiveMember]],
    ) -> None:
        def get_display_name(name: str) -> str:
            return f"{archive.display_name}/{PurePosixPath(name)}"

        def is_selected(name: str) -> bool:
            if reason := self.file_filter.get_skip_reason(PurePosixPath(name)):
                self._skip(get_display_name(name), reason)
            return reason is None

        paths: dict[PurePosixPath, Path] = {}  # a later member replaces one of the same name
        for name, chunks in iter_members(archive, is_selected):
            if chunks is None:
                self._skip(get_display_name(name), SkipReason.NOT_A_FILE)
            else:
                paths[PurePosixPath(name)] = self._write_temporary_file(chunks)
        for relative_path in sorted(paths):  # in the order of a directory
            display_name = get_display_name(str(relative_path))
            file = TextFile(paths[relative_path], display_name, is_discovered=True)
            self._add_discovered_file(file, relative_path, None)

    def _append(self, file: TextFile) -> None:
        self.files.append(file)
        self.total_bytes += file.size
        check_size_limit(self.total_bytes, self.display_name)

    def _skip(self, display_name: str, reason: SkipReason) -> None:
        self.skipped_files.append(SkippedFile(display_name, reason))

    def _check_cancellation(self) -> None:
        if self.progress:
            self.progress(0)

    @cached_property
    def _temporary_directory(self) -> Path:
        return Path(self.stack.enter_context(tempfile.TemporaryDirectory(prefix="rnn-tui-")))

    def _create_temporary_path(self) -> Path:
        return self._temporary_directory / str(next(self._file_numbers))

    def _write_temporary_file(self, chunks: Iterable[bytes]) -> Path:
        path = self._create_temporary_path()
        with path.open("wb") as file:
            for chunk in chunks:
                self._check_cancellation()
                file.write(chunk)
                check_size_limit(file.tell(), self.display_name)
        return path


def get_argument_name(argument: str | Path) -> str:
    return _("standard input") if argument == STDIN else str(argument)


def _describe_binary_file(file: TextFile, media_type: str) -> str:
    if media_type == "application/pdf":
        message = _(
            "{file} is not text: it is a PDF. Convert it first, for example with pdftotext."
        )
    elif file.suffix == ".epub" or "epub" in media_type:
        message = _("{file} is not text: it is an EPUB. Convert it first, for example with pandoc.")
    elif media_type == UNKNOWN_MEDIA_TYPE:
        message = _("{file} is not text: it looks binary. If it is text, name its --encoding.")
    else:
        message = _(
            "{file} is not text: it is {type}. Extract it, or save it as plain text or CSV."
        )
    is_generic_zip = media_type == archives.ZIP_MEDIA_TYPE
    return message.format(
        file=file.display_name, type=file.suffix if is_generic_zip else media_type
    )


def _describe_missing_corpus(name: str) -> str:
    message = _("There is no file, directory or bundled corpus called {name!r}.")
    if "\n" in name or len(name) > _MAX_REPORTED_PATH_LENGTH:
        hint = _("To train on the text itself, use text= in Python, or - and standard input.")
        return f"{message.format(name=format_excerpt(name))} {hint}"
    if re.match("https?://", name):
        hint = _("rnn-tui does not download. Save it to a file first.")
        return f"{message.format(name=name)} {hint}"
    return message.format(name=name) + _suggest_corpora(name)


def _suggest_corpora(name: str) -> str:
    candidates = list(BUNDLED_CORPORA)
    path = expand_user_path(name)
    if path.name:
        candidates += [str(path.with_name(sibling.name)) for sibling in path.parent.glob("*")]
    hint = _("`rnn-tui corpora` lists the bundled corpora.")
    return format_suggestions(name, candidates) or f" {hint}"
