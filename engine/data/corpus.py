"""A tokenized corpus on disk: a memory-mapped file of token ids, and its metadata."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rnn_tui.engine.data.formats import FormatHandler, get_format_handler
from rnn_tui.engine.data.splits import (
    DatasetSplit,
    get_file_spans,
    split_at,
    split_by_position,
)
from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.enums import DataFormat
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.serialization import NonNegativeInt, read_json
from rnn_tui.engine.stored_names import migrate_corpus
from rnn_tui.engine.translation import _

IDS_FILE = "text.ids"
METADATA_FILE = "text.json"
# The (device, inode, mtime, digest) of each ids file that this process has verified.
_verified_files: set[tuple[int, int, int, str]] = set()


@dataclass(frozen=True, kw_only=True)
class CorpusMetadata:
    """The schema of text.json."""

    format: DataFormat
    tokens: list[str]  # the vocabulary, without the special tokens
    target_counts: list[NonNegativeInt]  # by token id: its occurrences as a prediction target
    file_ends: list[NonNegativeInt]  # the position after each source file's last token
    digest: str  # SHA-256 of the ids file
    encoding: str
    notes: list[str] = field(default_factory=list)  # the reader's decisions and skipped input
    max_output_length: int = 0  # of the longest item or row target; 0 in format version 1
    labels: list[str] = field(default_factory=list)  # of labeled items, most frequent first
    validation_start: NonNegativeInt | None = None  # the position of the tokens of --val-file
    holds_out_small_files: bool = False  # False in runs that validate on the end of every file

    def __post_init__(self) -> None:
        if not self.file_ends:
            raise ValueError("`file_ends` is empty")


@dataclass(frozen=True)
class TokenizedCorpus:
    directory: Path
    metadata: CorpusMetadata

    @classmethod
    def load(cls, directory: Path) -> "TokenizedCorpus":
        return cls(directory, read_json(directory / METADATA_FILE, CorpusMetadata, migrate_corpus))

    @property
    def format_handler(self) -> FormatHandler:
        return get_format_handler(self.metadata.format, self.metadata.labels)

    @property
    def token_count(self) -> int:
        return self.metadata.file_ends[-1]

    @property
    def unigram_entropy(self) -> float:
        """The loss, in nats, of a model that predicts each target by its frequency."""
        counts = self.metadata.target_counts
        probabilities = np.array([count for count in counts if count]) / sum(counts)
        return float(probabilities @ np.log(1 / probabilities))

    def load_ids(self, *, verify: bool = True) -> IntArray:
        """Memory-map the token ids. `verify` compares them with the digest, once per process."""
        path = self.directory / IDS_FILE
        dtype = get_id_dtype(len(self.metadata.target_counts))
        has_expected_size = path.stat().st_size == self.token_count * dtype.itemsize
        if not has_expected_size or (verify and not self._verify_once(path)):
            message = _("{path} is corrupt. Train on the corpus again, with --from this run.")
            raise UserError(message.format(path=path))
        return np.asarray(np.memmap(path, dtype, "r"))

    def split(self, validation_fraction: float | None, seed: int) -> DatasetSplit:
        """Split the corpus into training and validation sequences. None selects the default."""
        metadata = self.metadata
        handler = self.format_handler
        ids = self.load_ids()
        if metadata.validation_start is not None:
            spans = handler.build_spans(ids)
            if handler.is_continuous:
                spans = get_file_spans(metadata.file_ends).drop_empty()
            return split_at(spans, metadata.validation_start)
        if validation_fraction is None:
            validation_fraction = handler.get_default_validation_fraction(self.token_count)
        if handler.is_continuous and not metadata.holds_out_small_files:
            return split_by_position(metadata.file_ends, validation_fraction)
        return handler.split(ids, metadata.file_ends, validation_fraction, seed)

    def matches_digest(self, ids_file: Path) -> bool:
        with ids_file.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.metadata.digest

    def _verify_once(self, path: Path) -> bool:
        status = path.stat()
        key = (status.st_dev, status.st_ino, status.st_mtime_ns, self.metadata.digest)
        if key not in _verified_files and self.matches_digest(path):
            _verified_files.add(key)
        return key in _verified_files


def get_id_dtype(vocab_size: int) -> np.dtype[np.unsignedinteger]:
    """Return the narrowest little-endian type that holds the ids of a vocabulary."""
    return np.dtype("u1" if vocab_size <= 2**8 else "<u2")
