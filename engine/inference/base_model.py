"""A loaded checkpoint: its vocabulary, its backends, and the encoding of prompts and labels."""

__lazy_modules__ = ["rnn_tui.engine.data.corpus", "rnn_tui.engine.data.overlap_index"]

import functools
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

from rnn_tui.engine import limits
from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.data.decoding import normalize_text
from rnn_tui.engine.data.formats import get_format_handler
from rnn_tui.engine.data.overlap_index import CorpusOverlapIndex
from rnn_tui.engine.data.special_tokens import EOS_ID
from rnn_tui.engine.data.tokenizer import CharTokenizer, IntArray, NormalizedPrompt
from rnn_tui.engine.data_settings import DataSettings
from rnn_tui.engine.errors import UserError, format_suggestions
from rnn_tui.engine.inference.backend import InferenceBackend, get_max_logit_rows
from rnn_tui.engine.inference.backend_selection import (
    GpuBackendFactory,
    JobSize,
    OptionalGpuBackend,
)
from rnn_tui.engine.inference.numpy_backend import NumpyBackend
from rnn_tui.engine.inference.options import DEFAULT_SAMPLE_LENGTH, LENGTH_SPEC
from rnn_tui.engine.inference.output_vocabulary import OutputVocabulary
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.translation import _

_MAX_BATCH_SIZE = 512
_MAX_LISTED_LABELS = 20


class BaseModel:
    """What sampling, prediction and scoring share. `Model` adds those operations."""

    def __init__(
        self, checkpoint: Checkpoint, name: str, corpus_directory: Path | None = None
    ) -> None:
        """`corpus_directory` is the directory of the model's run; None for an exported model."""
        self.name = name
        self.corpus_directory = corpus_directory
        self.training_settings: DataSettings | None = None  # `load` sets those of a run
        self.config = checkpoint.config
        self.format = checkpoint.format
        self.format_handler = get_format_handler(checkpoint.format, checkpoint.labels)
        self.labels = list(checkpoint.labels) if self.format_handler.has_item_labels else []
        self.trained_steps = checkpoint.step
        self.val_loss = checkpoint.val_loss
        self.tokenizer = CharTokenizer(checkpoint.tokens)
        self.output_vocabulary = OutputVocabulary(
            self.tokenizer, self.config, has_labels=self.format_handler.has_label_targets
        )
        self._numpy_backend = NumpyBackend(
            self.config, checkpoint.weights, self.output_vocabulary.masked_indices
        )
        self.backend: InferenceBackend = self._numpy_backend
        self._optional_gpu_backend: OptionalGpuBackend | None = None
        self.batch_size = min(_MAX_BATCH_SIZE, get_max_logit_rows(self.config))
        if self.format_handler.generates_eos:
            with suppress(UserError, OSError):  # generation does not require the corpus
                max_output_length = self.corpus.metadata.max_output_length
                checkpoint = replace(checkpoint, max_output_length=max_output_length)
        self._checkpoint = checkpoint.drop_training_state()

    @property
    def corpus(self) -> "TokenizedCorpus":
        if self.corpus_directory is None:
            message = _("{name} is an exported model, so it has no corpus.")
            raise UserError(message.format(name=self.name))
        return TokenizedCorpus.load(self.corpus_directory)

    @property
    def copies(self) -> "CorpusOverlapIndex":
        """The index that finds verbatim overlap with the training corpus."""
        corpus = self.corpus
        return _get_overlap_index(corpus.directory, corpus.metadata.digest)

    def enable_gpu(self, create_backend: GpuBackendFactory, *, is_required: bool) -> None:
        """Use a GPU for every job if `is_required`, and otherwise for those that it speeds up."""
        if is_required:
            self.backend = create_backend(self._numpy_backend)
        else:
            self._optional_gpu_backend = OptionalGpuBackend(self._numpy_backend, create_backend)

    def select_backend(self, job: JobSize) -> InferenceBackend:
        if self._optional_gpu_backend and self._optional_gpu_backend.prepare_job(job):
            return self._optional_gpu_backend
        return self.backend

    def select_decoding_backend(
        self, prompts: Collection[str], output_count: int, max_length: int
    ) -> InferenceBackend:
        output_length = max_length
        if self.format_handler.has_label_targets:
            output_length = 0
        elif self.format_handler.generates_eos:  # a typical output is shorter than the longest
            output_length = min(max_length, self._checkpoint.max_output_length // 2)
        prompt_lengths = list(map(len, prompts))
        token_count = sum(prompt_lengths) + output_count * output_length
        sequence_length = max(prompt_lengths, default=0) + output_length
        step_count = max(sequence_length, token_count // self.batch_size)
        return self.select_backend(JobSize(token_count, step_count))

    def fit(self, prompt: str, *, whole: bool = False) -> NormalizedPrompt:
        """Normalize `prompt` to the vocabulary. Unless `whole`, also trim it for the data format."""
        if len(prompt) > limits.MAX_PROMPT_CHARS:
            message = _("The prompt is over the limit of {limit:,} characters.")
            raise UserError(message.format(limit=limits.MAX_PROMPT_CHARS))
        prompt = prompt.encode(errors="replace").decode()  # a lone surrogate could be a sentinel
        prompt = normalize_text(prompt)
        if not whole:
            return self.tokenizer.normalize_prompt(self.format_handler.trim_prompt(prompt))
        normalized = self.tokenizer.normalize_prompt(prompt)
        unknown_chars = [char for char in normalized.unknown_chars if char != "\n"]
        return replace(normalized, unknown_chars=unknown_chars)

    def get_sample_prefix(self, prompt: str) -> str:
        """Return the text that each sample starts with. The input of a pair is no part of it."""
        return "" if self.format_handler.has_input_target_rows else self.fit(prompt).original

    def encode(self, text: str) -> IntArray:
        return self.tokenizer.encode(self.format_handler.serialize_prompt(text))

    def encode_label(self, label: str | None) -> IntArray:
        """Return the ids that follow BOS and precede the prompt. They are empty for None."""
        text = "" if label is None else self.format_handler.serialize_label(label)
        return self.tokenizer.encode(text)

    def encode_with_bos(self, text: str, label: str | None = None) -> IntArray:
        return np.concatenate([[EOS_ID], self.encode_label(label), self.encode(text)])

    def encode_prompt(self, prompt: str, label: str | None = None) -> IntArray:
        """Return every id that the model reads before it generates."""
        text = self.fit(prompt).text + self.format_handler.prompt_suffix
        return self.encode_with_bos(text, label)

    def resolve_length(self, length: int | None, minimum: int = DEFAULT_SAMPLE_LENGTH) -> int:
        """Validate `length`. The default is twice the longest training output, or `minimum`."""
        if length is None:
            return max(minimum, 2 * self._checkpoint.max_output_length)
        return int(LENGTH_SPEC.validate(length))

    def resolve_label(self, label: str | None, seed: int = 0, sample_index: int = 0) -> str | None:
        """Validate `label`. For None, a labeled model draws one uniformly for the given sample."""
        if label is None:
            if not self.labels:
                return None
            return Random(f"{seed}/{sample_index}/label").choice(self.labels)
        if not self.labels:
            message = _(
                "{name} has no labels. Train with --label-column or --label-from-filename to "
                "generate by label."
            )
            raise UserError(message.format(name=self.name))
        label = unicodedata.normalize("NFC", str(label)).strip()
        if label not in self.labels:
            raise self._create_unknown_label_error(label)
        return label

    def _create_unknown_label_error(self, label: str) -> UserError:
        # The similarity of two strings is case-sensitive, so ELF would not suggest elf.
        case_variants = [known for known in self.labels if known.casefold() == label.casefold()]
        query = case_variants[0] if case_variants else label
        hint = format_suggestions(query, case_variants or self.labels)
        if not hint:
            entries = self.labels[:_MAX_LISTED_LABELS]
            if len(self.labels) > len(entries):
                entries.append("…")
            hint = " " + _("Its labels are: {labels}.").format(labels=", ".join(entries))
        message = _("{name} has no label {label!r}.").format(name=self.name, label=label)
        return UserError(message + hint)


@functools.lru_cache(maxsize=1)
def _get_overlap_index(directory: Path, digest: str) -> "CorpusOverlapIndex":
    """Share one index among a run's checkpoints. `digest` keys the cache against a reused name."""
    return CorpusOverlapIndex(TokenizedCorpus.load(directory))
