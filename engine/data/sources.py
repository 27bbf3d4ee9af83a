"""Resolving `CORPUS` arguments to text files: bundled names, paths, archives, stdin or memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rnn_tui.engine.data.compression import check_size_limit
from rnn_tui.engine.data.corpus_input import (
    STDIN,
    CorpusInput,
    InMemoryCorpus,
    list_corpus_arguments,
    resolve_locations,
)
from rnn_tui.engine.data.decoding import (
    TextFile,
    normalize_text,
    validate_encoding,
)
from rnn_tui.engine.data.file_collector import FileCollector, get_argument_name
from rnn_tui.engine.data.file_discovery import FileFilter
from rnn_tui.engine.data.inspection import SkippedFile, SkipReason, format_names
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _

type ProgressCallback = Callable[[float], None]  # receives the fraction read; raises to cancel


@dataclass
class CorpusSource:
    """Text files with known encodings. Temporary ones exist while `open_source` is open."""

    locations: list[str]  # the `CORPUS` arguments that identify it from any working directory
    display_name: str
    files: list[TextFile]
    skipped_files: list[SkippedFile]
    notes: list[str]
    total_bytes: int
    bytes_read: int = 0

    def iter_files(self) -> Iterator[tuple[str, Iterator[str]]]:
        """Yield each file's display name and decoded chunks."""
        for file in self.files:
            yield file.display_name, self.iter_chunks(file)

    def iter_chunks(
        self, file: TextFile, progress: ProgressCallback | None = None
    ) -> Iterator[str]:
        for text, byte_count in file.iter_chunks():
            self.bytes_read += byte_count
            check_size_limit(self.bytes_read, self.display_name)
            if progress:
                progress(min(1, self.bytes_read / max(1, self.total_bytes)))
            if text:
                yield text

    def skip_files(self, files: Iterable[TextFile], reason: SkipReason) -> None:
        skipped_files = dict.fromkeys(files)
        self.files = [file for file in self.files if file not in skipped_files]
        self.skipped_files += [SkippedFile(file.display_name, reason) for file in skipped_files]
        self.total_bytes -= sum(file.size for file in skipped_files)


@contextmanager
def open_source(
    corpus: CorpusInput,
    encoding: str | None = None,
    include: Sequence[str] = (),
    progress: ProgressCallback | None = None,
) -> Iterator[CorpusSource]:
    """Open `corpus`. A `Path` is always a path; a string may also be a bundled name, or `-`.

    `progress` receives 0 while the files are listed, so that it can cancel.
    """
    if encoding:
        validate_encoding(encoding)
    locations = resolve_locations(corpus)
    arguments = [] if isinstance(corpus, InMemoryCorpus) else list_corpus_arguments(corpus)
    name = format_names(list(map(get_argument_name, arguments)) or locations, 3)
    with ExitStack() as stack:
        collector = FileCollector(name, encoding, FileFilter(include), stack, progress)
        if isinstance(corpus, InMemoryCorpus):
            collector.add_memory(corpus)
        for argument in arguments:
            collector.add_argument(argument)
        yield CorpusSource(
            locations,
            name,
            collector.files,
            collector.skipped_files,
            collector.notes,
            collector.total_bytes,
        )


def read_text(file: str | Path, max_chars: int, encoding: str | None = None) -> str:
    """Return the whole of a short file, such as a prompt."""
    text = ""
    with open_source(file if file == STDIN else Path(file), encoding) as source:
        for _name, chunks in source.iter_files():
            for chunk in chunks:
                text += chunk
                if len(text) > max_chars:
                    message = _("{name} is over the limit of {count:,} characters.")
                    raise UserError(message.format(name=source.display_name, count=max_chars))
    return normalize_text(text)
