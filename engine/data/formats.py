"""One class per data format, holding everything that differs between them.

The token layout of each format:

    text        the characters, unchanged
    lines       item EOS item EOS ...
    documents   item EOS item EOS ...       where an item may contain newlines
    pairs       input SEP target EOS ...
    tags        input SEP labels EOS ...    with one label per input character

Labeled lines and documents are `label SEP item EOS ...`, and only the item and its EOS are scored.
"""

# The commands and the app read the class attributes at start-up, without loading NumPy.
__lazy_modules__ = [
    "numpy",
    "rnn_tui.engine.data.spans",
    "rnn_tui.engine.data.splits",
    "rnn_tui.engine.data.tokenizer",
]

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, override

import numpy as np

from rnn_tui.engine.data.spans import SequenceSpans, find_token
from rnn_tui.engine.data.special_tokens import EOS_ID, EOS_SENTINEL, SEP_ID, SEP_SENTINEL
from rnn_tui.engine.data.splits import DatasetSplit, hash_items, split_by_file, split_by_hash
from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.enums import DataFormat
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _

_DEFAULT_VALIDATION_FRACTION = 0.1
_MIN_SPLIT_CHARS = 1000  # a smaller corpus has no validation split by default
_MAX_VALIDATION_CHARS = 200_000
_MIN_LIST_VALIDATION_CHARS = 10_000
_LIST_VALIDATION_FRACTION = 0.03


class FormatHandler:
    """The behavior of a data format. The defaults suit a corpus of EOS-terminated sequences."""

    format: ClassVar[DataFormat]
    description: ClassVar[str]
    # The corpus is one continuous stream.
    is_continuous: ClassVar[bool] = False
    # The model generates independent items, which can be looked up in the corpus.
    generates_items: ClassVar[bool] = False
    # An item may contain newlines, so a newline in a prompt or a sample is not EOS.
    has_multiline_items: ClassVar[bool] = False
    # Each item follows its label and SEP.
    has_item_labels: ClassVar[bool] = False
    # A sequence has an input and a target, and the prompt is the input.
    has_input_target_rows: ClassVar[bool] = False
    # The target is one label per input character, not autoregressive text.
    has_label_targets: ClassVar[bool] = False
    # The target is generated after the whole input has been read.
    is_seq2seq: ClassVar[bool] = False
    # Generation ends when the model samples EOS.
    generates_eos: ClassVar[bool] = False
    prompt_suffix: ClassVar[str] = ""  # appended to a prompt before it is fed to the model
    default_sample_count: ClassVar[int] = 1
    item_terminator: ClassVar[str] = "\n"  # printed after each generated item

    @property
    def has_prefixes(self) -> bool:
        """Whether each sequence starts with unscored text and SEP: an input, or an item's label."""
        return self.has_input_target_rows or self.has_item_labels

    def build_spans(self, ids: "IntArray") -> "SequenceSpans":
        """Return the complete sequences in `ids`, which may be a prefix of a corpus."""
        sequences = SequenceSpans.from_items(ids)
        if not self.has_prefixes:
            return sequences
        target_starts = find_token(ids, SEP_ID)[: len(sequences)] + 1
        return replace(sequences, prefix_lengths=target_starts - sequences.starts)

    def split(
        self, ids: "IntArray", file_ends: list[int], validation_fraction: float, seed: int
    ) -> "DatasetSplit":
        """Equal items are in the same split, whatever their labels."""
        hashes = hash_items(ids, seed, skip_prefixes=self.has_item_labels)
        return split_by_hash(self.build_spans(ids), hashes, validation_fraction)

    def get_default_validation_fraction(self, token_count: int) -> float:
        if token_count < _MIN_SPLIT_CHARS:
            return 0
        max_chars = self._get_max_validation_chars(token_count)
        return min(_DEFAULT_VALIDATION_FRACTION, max_chars / token_count)

    def select_targets(self, ids: "IntArray") -> "IntArray":
        """Return those of a chunk's ids that follow any input, with each sequence's EOS."""
        if not self.has_prefixes:
            return ids
        # The cumulative sum is 1 from each SEP up to, but not including, the next EOS.
        next_is_target = np.cumsum((ids == SEP_ID).astype(np.int8) - (ids == EOS_ID)) > 0
        return ids[1:][next_is_target[:-1]]

    def serialize_label(self, label: str) -> str:
        """Return the text that follows BOS, and precedes the prompt, for an item with `label`."""
        return label + SEP_SENTINEL

    def trim_prompt(self, prompt: str) -> str:
        """Return the part of `prompt` that the model conditions on."""
        return prompt

    def serialize_prompt(self, prompt: str) -> str:
        """Insert the sentinels that typed text implies, without changing its length."""
        return prompt

    def serialize_for_scoring(self, text: str) -> str:
        """Convert `text`, with one sequence per line, to this format's layout."""
        lines = text.removesuffix("\n").split("\n")
        return "".join(self._serialize_line(line) + EOS_SENTINEL for line in lines)

    def _serialize_line(self, line: str) -> str:
        return line

    def _get_max_validation_chars(self, token_count: int) -> float:
        return _MAX_VALIDATION_CHARS


class TextFormat(FormatHandler):
    format = DataFormat.TEXT
    description = _("plain text")
    is_continuous = True

    @override
    def build_spans(self, ids: "IntArray") -> "SequenceSpans":
        return SequenceSpans.from_bounds(np.array([0]), np.array([len(ids)]))

    @override
    def split(
        self, ids: "IntArray", file_ends: list[int], validation_fraction: float, seed: int
    ) -> "DatasetSplit":
        return split_by_file(ids, file_ends, validation_fraction, seed)

    @override
    def serialize_for_scoring(self, text: str) -> str:
        return text


class LinesFormat(FormatHandler):
    format = DataFormat.LINES
    description = _("a list")
    generates_items = True
    generates_eos = True
    default_sample_count = 10

    @override
    def trim_prompt(self, prompt: str) -> str:
        """Items are independent, so only the last line can be continued."""
        return prompt.rstrip("\n").rpartition("\n")[2].lstrip()

    @override
    def serialize_prompt(self, prompt: str) -> str:
        return prompt.replace("\n", EOS_SENTINEL)

    @override
    def _get_max_validation_chars(self, token_count: int) -> float:
        """Items are sampled at random, so fewer characters give the same standard error."""
        char_count = max(_MIN_LIST_VALIDATION_CHARS, _LIST_VALIDATION_FRACTION * token_count)
        return min(_MAX_VALIDATION_CHARS, char_count)


class DocumentsFormat(FormatHandler):
    format = DataFormat.DOCUMENTS
    description = _("documents")
    generates_items = True
    has_multiline_items = True
    generates_eos = True
    default_sample_count = 3
    item_terminator = "\n\n"

    @override
    def trim_prompt(self, prompt: str) -> str:
        return prompt.lstrip("\n")

    @override
    def serialize_for_scoring(self, text: str) -> str:
        """`text` is one document."""
        return text.removesuffix("\n") + EOS_SENTINEL


class LabeledLinesFormat(LinesFormat):
    description = _("a labeled list")
    has_item_labels = True


class LabeledDocumentsFormat(DocumentsFormat):
    description = _("labeled documents")
    has_item_labels = True


class _TableFormat(FormatHandler):
    has_input_target_rows = True

    @override
    def trim_prompt(self, prompt: str) -> str:
        return prompt.strip()

    @override
    def _serialize_line(self, line: str) -> str:
        row_input, tab, target = line.partition("\t")
        if tab and self.has_label_targets and len(row_input) != len(target):
            raise UserError(
                _(
                    "The input has {input_length} characters and its labels have {label_count}. "
                    "score() needs one-character labels; score_file() also reads longer ones."
                ).format(input_length=len(row_input), label_count=len(target))
            )
        if not tab:
            message = _("A model of {format} scores lines of an input, a tab and its target.")
            raise UserError(message.format(format=self.format))
        return row_input + SEP_SENTINEL + target


class PairsFormat(_TableFormat):
    """Sequence to sequence."""

    format = DataFormat.PAIRS
    description = _("pairs")
    is_seq2seq = True
    generates_eos = True
    prompt_suffix = SEP_SENTINEL


class TagsFormat(_TableFormat):
    """Sequence labeling."""

    format = DataFormat.TAGS
    description = _("tags")
    has_label_targets = True

    @override
    def build_spans(self, ids: "IntArray") -> "SequenceSpans":
        """Each sequence reads BOS, which has no label, and then the row's input."""
        rows = super().build_spans(ids)
        lengths = rows.prefix_lengths
        return SequenceSpans(rows.starts, lengths, np.ones_like(lengths), has_label_targets=True)


FORMAT_HANDLERS: dict[DataFormat, FormatHandler] = {
    handler.format: handler
    for handler in (TextFormat(), LinesFormat(), DocumentsFormat(), PairsFormat(), TagsFormat())
}
LABELED_HANDLERS: dict[DataFormat, FormatHandler] = {
    handler.format: handler for handler in (LabeledLinesFormat(), LabeledDocumentsFormat())
}


def get_format_handler(data_format: DataFormat, labels: Sequence[str] = ()) -> FormatHandler:
    """Return the handler of a corpus or a checkpoint, from its `format` and its `labels`."""
    if labels and data_format in LABELED_HANDLERS:
        return LABELED_HANDLERS[data_format]
    return FORMAT_HANDLERS[data_format]
