"""Tokenizing a corpus to disk in constant memory, while building its vocabulary."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from rnn_tui.engine import limits
from rnn_tui.engine.data.compression import check_size_limit
from rnn_tui.engine.data.corpus import (
    IDS_FILE,
    METADATA_FILE,
    CorpusMetadata,
    TokenizedCorpus,
    get_id_dtype,
)
from rnn_tui.engine.data.corpus_input import CorpusInput, build_corpus_input
from rnn_tui.engine.data.corpus_inspector import CorpusInspector
from rnn_tui.engine.data.corpus_reader import CorpusReader, open_corpus
from rnn_tui.engine.data.decoding import CHUNK_BYTES
from rnn_tui.engine.data.inspection import CorpusInspection, format_names, format_skipped_files
from rnn_tui.engine.data.sources import CorpusSource
from rnn_tui.engine.data.special_tokens import EOS_ID, SENTINEL_IDS, SPECIAL_TOKEN_COUNT, UNK_ID
from rnn_tui.engine.data.tokenizer import CODE_POINT_COUNT, IntArray, to_code_points
from rnn_tui.engine.data_settings import DataSettings
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.serialization import write_json
from rnn_tui.engine.setting_spec import parse_settings
from rnn_tui.engine.translation import _

_PROVISIONAL_DTYPE = np.dtype(np.uint16)


def build_corpus(
    reader: CorpusReader,
    directory: Path,
    *,
    base_tokens: Sequence[str] = (),
    max_tokens: int | None = None,
) -> tuple[TokenizedCorpus, CorpusInspection]:
    """Tokenize `reader` into `directory`, up to the end of the chunk that reaches `max_tokens`.

    `base_tokens` is the vocabulary of a model to fine-tune; those tokens keep their ids.
    """
    builder = _VocabularyBuilder(reader)
    with (directory / IDS_FILE).open("w+b") as file:
        file_ends, inspection = _read_corpus(reader, builder, file.write, max_tokens)
        tokens, id_mapping = builder.finalize(base_tokens)
        digest = _remap_ids(file, id_mapping)
    target_counts = np.zeros(SPECIAL_TOKEN_COUNT + len(tokens), np.int64)
    target_counts[id_mapping] = builder.target_counts[: len(id_mapping)]
    if reader.format_handler.has_label_targets:  # the input's length decides where the labels end
        target_counts[EOS_ID] = 0
    metadata = CorpusMetadata(
        format=reader.format_handler.format,
        tokens=tokens,
        target_counts=target_counts.tolist(),
        file_ends=file_ends,
        digest=digest,
        encoding=inspection.encoding,
        notes=inspection.format_details(),
        max_output_length=builder.max_output_length,
        labels=inspection.labels,
        validation_start=inspection.char_count if file_ends[-1] > inspection.char_count else None,
        holds_out_small_files=True,
    )
    write_json(directory / METADATA_FILE, metadata)
    return TokenizedCorpus(directory, metadata), inspection


def inspect(
    corpus: CorpusInput | None = None,
    *,
    text: str | None = None,
    items: Iterable[Any] | None = None,
    **settings: Any,
) -> CorpusInspection:
    """Read a corpus as `train` would, and store nothing. The keywords are its data options."""
    corpus_input = build_corpus_input(corpus, text=text, items=items)
    with open_corpus(corpus_input, parse_settings(DataSettings, **settings)) as reader:
        return _read_corpus(reader, _VocabularyBuilder(reader), len, None)[1]


class _VocabularyBuilder:
    """Assigns provisional ids in order of first occurrence, and counts the targets."""

    def __init__(self, reader: CorpusReader) -> None:
        self.target_counts = np.zeros(1 << 16, np.int64)  # by provisional id
        self.max_output_length = 0
        self._reader = reader
        self._observed_chars: list[str] = []
        self._code_point_to_id = np.full(CODE_POINT_COUNT, UNK_ID, _PROVISIONAL_DTYPE)
        for sentinel, token_id in SENTINEL_IDS.items():
            self._code_point_to_id[ord(sentinel)] = token_id

    @property
    def observed_count(self) -> int:
        return len(self._observed_chars)

    def encode_chunk(self, text: str) -> IntArray:
        code_points = to_code_points(text)
        ids = self._code_point_to_id.take(code_points)
        if not ids.all():  # UNK_ID is 0, and this needs no temporary array
            self._add_chars(np.flatnonzero(np.bincount(code_points[ids == UNK_ID])))
            ids = self._code_point_to_id.take(code_points)
        targets = self._reader.format_handler.select_targets(ids)
        output_lengths = np.diff(np.flatnonzero(targets == EOS_ID), prepend=-1) - 1
        self.max_output_length = int(output_lengths.max(initial=self.max_output_length))
        counts = np.bincount(targets)
        self.target_counts[: len(counts)] += counts
        return ids

    def finalize(self, base_tokens: Sequence[str]) -> tuple[list[str], IntArray]:
        """Return the vocabulary, and an array that maps provisional ids to final ids."""
        labels = {char: label for label, char in self._reader.rows.tag_sentinels.items()}
        observed_tokens = [labels.get(char, char) for char in self._observed_chars]
        # Targets come first, so that the output layer can omit the input-only tokens.
        counts = dict(zip(observed_tokens, self.target_counts[SPECIAL_TOKEN_COUNT:], strict=False))
        new_tokens = set(observed_tokens) - set(base_tokens)
        tokens = [*base_tokens, *sorted(new_tokens, key=lambda token: (not counts[token], token))]
        self._check_vocab_size(len(tokens))
        final_ids = {token: index for index, token in enumerate(tokens, SPECIAL_TOKEN_COUNT)}
        id_mapping = [*range(SPECIAL_TOKEN_COUNT), *(final_ids[token] for token in observed_tokens)]
        return tokens, np.array(id_mapping, get_id_dtype(SPECIAL_TOKEN_COUNT + len(tokens)))

    def _add_chars(self, code_points: IntArray) -> None:
        self._check_vocab_size(len(self._observed_chars) + len(code_points))
        first_id = SPECIAL_TOKEN_COUNT + len(self._observed_chars)
        self._code_point_to_id[code_points] = first_id + np.arange(len(code_points))
        self._observed_chars += map(chr, code_points.tolist())

    def _check_vocab_size(self, vocab_size: int) -> None:
        if vocab_size > limits.MAX_VOCAB_SIZE:
            message = _("{name} is over the limit of {count:,} distinct characters.")
            name = self._reader.source.display_name
            raise UserError(message.format(name=name, count=limits.MAX_VOCAB_SIZE))


def _read_corpus(
    reader: CorpusReader,
    builder: _VocabularyBuilder,
    write_ids: Callable[[memoryview], object],
    max_tokens: int | None,
) -> tuple[list[int], CorpusInspection]:
    """Return the position after each file's last token, and the inspection of the training files."""

    def read_source(source: CorpusSource, inspector: CorpusInspector) -> bool:
        """Return whether it was read to its end."""
        start = file_ends[-1] if file_ends else 0
        has_text = False
        for chunks in reader.iter_files(source):
            file_ends.append(start + inspector.char_count)
            for chunk in chunks:
                write_ids(builder.encode_chunk(chunk).data)
                inspector.observe_chunk(chunk)
                has_text = has_text or not chunk.isspace()
                file_ends[-1] += len(chunk)
                check_size_limit(file_ends[-1], source.display_name)  # labels add tokens
                if max_tokens and file_ends[-1] >= max_tokens and has_text:
                    return False
        reader.check_skipped_rows()
        if not has_text:
            message = _("{name} has no text to train on.").format(name=source.display_name)
            raise UserError(" ".join([message, *format_skipped_files(source.skipped_files)]))
        return True

    file_ends: list[int] = []
    inspector = CorpusInspector(reader)
    is_complete = read_source(reader.source, inspector)
    inspection = replace(inspector.build_inspection(), is_complete=is_complete)
    if reader.validation_source and is_complete:
        reader.rows.reset_counts()
        validation_inspector = CorpusInspector(reader)
        read_source(reader.validation_source, validation_inspector)
        name = reader.validation_source.display_name
        if inspection.labels and reader.rows.label_counts.keys().isdisjoint(inspection.labels):
            message = _("{name} has none of the corpus's labels: {labels}.")
            raise UserError(message.format(name=name, labels=format_names(inspection.labels)))
        note = _("The validation data is {count:,} characters of {name}.").format(
            count=validation_inspector.char_count, name=name
        )
        inspection = replace(
            inspection, notes=[*inspection.notes, note, *reader.rows.format_notes()]
        )
    return file_ends, replace(inspection, vocab_size=builder.observed_count)


def _remap_ids(file: BinaryIO, id_mapping: IntArray) -> str:
    """Rewrite the provisional ids in place as final ids, which may be narrower. Return the digest."""
    file.flush()
    digest = hashlib.sha256()
    position = 0
    while data := os.pread(file.fileno(), 2 * CHUNK_BYTES, position * _PROVISIONAL_DTYPE.itemsize):
        ids = id_mapping.take(np.frombuffer(data, _PROVISIONAL_DTYPE))
        file.seek(position * id_mapping.itemsize)
        file.write(ids.data)
        digest.update(ids.data)
        position += len(ids)
    file.truncate(position * id_mapping.itemsize)
    file.flush()
    os.fsync(file.fileno())
    return digest.hexdigest()
