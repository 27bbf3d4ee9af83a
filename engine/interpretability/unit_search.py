"""Probing: ranking units by the Pearson correlation of their activation with a feature."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rnn_tui.engine.data.spans import SequenceSpans
from rnn_tui.engine.data.special_tokens import EOS_SENTINEL, SEP_ID
from rnn_tui.engine.data.tokenizer import CharTokenizer, IntArray
from rnn_tui.engine.errors import UserError, format_suggestions
from rnn_tui.engine.inference.backend import ACTIVATION_NAMES, FloatArray, Unit
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.interpretability.activations import (
    ActivationSource,
    CancellationCheck,
    never_cancel,
    record_activations,
)
from rnn_tui.engine.interpretability.features import FEATURES, Feature, make_regex_feature
from rnn_tui.engine.translation import _

MIN_CORRELATION = 0.5  # the magnitude from which a unit counts as tracking a feature
_PASSAGE_COUNT = 64
_PASSAGE_LENGTH = 768
# Characters × units, 512 MiB in float32. A model with more units gets shorter passages, then fewer.
_MAX_RECORDED_VALUES = 2**27
_MIN_PASSAGE_LENGTH = 256
_CONTEXT_LENGTH = 3000  # preceding text that a feature sees, such as the start of a comment
_WARMUP_LENGTH = 64  # leading characters of a passage that only initialize the state
_MAX_ITEM_SEARCH_TOKENS = 50_000_000
_MIN_CHAR_COUNT = 200
_MIN_CLASS_COUNT = 20  # feature values required on each side of the mean
_EXAMPLE_ITEM_COUNT = 40
_EXAMPLE_CONTEXT_LENGTH = 600


@dataclass(frozen=True)
class UnitCorrelation:
    unit: Unit
    strength: float  # Pearson r with the feature, on the test half

    @property
    def tracks(self) -> bool:
        """Whether the correlation is strong enough to say that the unit tracks the feature."""
        return abs(self.strength) >= MIN_CORRELATION


class _Passage(NamedTuple):
    context: str  # seen by features, but not by the model
    text: str
    label: str | None = None


class Finder:
    """Ranks units on one half of a sample of text, and reports their correlation on the other."""

    def __init__(
        self,
        model: Model,
        text: str | None = None,
        *,
        check_cancelled: CancellationCheck = never_cancel,
    ) -> None:
        """Sample evenly spaced passages from `text` or, by default, from the model's corpus."""
        self._model = model
        self._check_cancelled = check_cancelled
        self._sources = [
            ActivationSource(layer_index, activation_index)
            for layer_index in range(model.config.layer_count)
            for activation_index in range(model.config.state_tensor_count)
        ]
        max_char_count = _MAX_RECORDED_VALUES // (len(self._sources) * model.config.hidden_size)
        if text is None:
            ids = model.corpus.load_ids()
        else:
            ids = _encode_sample_text(model, text)
        if model.format_handler.is_continuous:
            self._passages = _sample_passages(ids, model.tokenizer, max_char_count)
            self._warmup_length = _WARMUP_LENGTH
        else:
            self._passages = _sample_items(ids, model, max_char_count)
            self._warmup_length = 0
        char_count = sum(
            max(0, len(passage.text) - self._warmup_length) for passage in self._passages
        )
        if char_count < _MIN_CHAR_COUNT:
            message = _(
                "The text has {count} characters after a warmup of {warmup} per passage; a unit "
                "search requires at least {minimum}."
            )
            raise UserError(
                message.format(
                    count=char_count, warmup=self._warmup_length, minimum=_MIN_CHAR_COUNT
                )
            )
        if len(self._passages) == 1:
            raise UserError(
                _("The text is one item. A unit search ranks on one item and tests on another.")
            )

    def find(self, feature: str, count: int = 5) -> list[UnitCorrelation]:
        """Return the `count` best units for one of `FEATURES`."""
        if feature not in FEATURES:
            message = _("There is no feature called {name!r}.").format(name=feature)
            raise UserError(message + format_suggestions(feature, FEATURES))
        return self._rank_units(FEATURES[feature], count)

    def match(self, pattern: str, count: int = 5) -> list[UnitCorrelation]:
        """Return the `count` best units for being inside a match of a regular expression."""
        return self._rank_units(make_regex_feature(pattern), count)

    def get_example_text(self, feature: Feature) -> str:
        """Return text on which to display a unit: the passage where `feature` varies the most."""
        handler = self._model.format_handler
        if not (handler.is_continuous or handler.has_multiline_items):
            stride = max(1, len(self._passages) // _EXAMPLE_ITEM_COUNT)
            return "\n".join(passage.text for passage in self._passages[::stride])
        deviations = [values.std() for values in self._compute_feature(feature)]
        passage = self._passages[int(np.argmax(deviations))]
        return passage.context[-_EXAMPLE_CONTEXT_LENGTH:].partition("\n")[2] + passage.text

    @cached_property
    def _split_activations(self) -> list[FloatArray]:
        """The standardized activations, [characters, all units], of the ranking and test halves."""
        texts = [passage.text for passage in self._passages]
        labels = [passage.label for passage in self._passages]
        first_position = 1 + self._warmup_length  # after BOS
        recording = record_activations(
            self._model,
            texts[::2] + texts[1::2],
            labels[::2] + labels[1::2],
            self._sources,
            self._check_cancelled,
            first_position,
        )
        ranking_row_count = sum(len(text) - self._warmup_length for text in texts[::2])
        halves = np.split(recording.reshape(len(recording), -1), [ranking_row_count])
        return list(map(_standardize_in_place, halves))

    def _compute_feature(self, feature: Feature) -> list[FloatArray]:
        return [
            feature(passage.context + passage.text)[len(passage.context) + self._warmup_length :]
            for passage in self._passages
        ]

    def _rank_units(self, feature: Feature, count: int) -> list[UnitCorrelation]:
        """Return [] if the feature is nearly constant in either half."""
        self._check_cancelled()
        passage_values = self._compute_feature(feature)
        halves = [np.concatenate(passage_values[half::2]) for half in (0, 1)]
        if any(map(_is_nearly_constant, halves)):
            return []
        ranking_correlations, test_correlations = (
            _standardize_in_place(values) @ unit_activations
            for values, unit_activations in zip(halves, self._split_activations, strict=True)
        )
        columns = np.argsort(-abs(ranking_correlations))[:count].tolist()
        return [UnitCorrelation(self._get_unit(i), float(test_correlations[i])) for i in columns]

    def _get_unit(self, column: int) -> Unit:
        config = self._model.config
        source_index, unit_index = divmod(column, config.hidden_size)
        layer_index, activation_index = self._sources[source_index]
        return Unit(layer_index, unit_index, ACTIVATION_NAMES[config.cell][activation_index])


def _encode_sample_text(model: Model, text: str) -> IntArray:
    """For every format but plain text, each line up to any tab, or each paragraph, is a sequence."""
    if model.format_handler.is_continuous:
        return model.encode(model.tokenizer.normalize_prompt(text).text)
    items = text.split(model.format_handler.item_terminator)
    if not model.format_handler.has_multiline_items:
        items = [item.partition("\t")[0] for item in items]
    label = model.resolve_label(None)
    prefix = "" if label is None else model.format_handler.serialize_label(label)
    text = "".join(prefix + item + EOS_SENTINEL for item in items if item)
    return model.encode(model.tokenizer.normalize_prompt(text).text)


def _sample_passages(
    ids: IntArray, tokenizer: CharTokenizer, max_char_count: int
) -> list[_Passage]:
    max_length = max(_MIN_PASSAGE_LENGTH, max_char_count // _PASSAGE_COUNT)
    length = min(_PASSAGE_LENGTH, max_length, len(ids) // 2)
    max_count = max(2, max_char_count // max_length)  # one for each half
    count = min(_PASSAGE_COUNT, max_count, len(ids) // max(length, 1))
    passages = []
    for start in np.linspace(0, len(ids) - length, count).astype(int).tolist():
        context = tokenizer.decode(ids[max(0, start - _CONTEXT_LENGTH) : start])
        passages.append(_Passage(context, tokenizer.decode(ids[start : start + length])))
    return passages


def _sample_items(ids: IntArray, model: Model, max_char_count: int) -> list[_Passage]:
    """Return items with their labels or, from a table, the rows' inputs."""
    items = SequenceSpans.from_items(ids[:_MAX_ITEM_SEARCH_TOKENS])
    min_stride = math.ceil(items.token_count / max_char_count)
    items = items[:: max(1, min_stride, items.token_count // (_PASSAGE_COUNT * _PASSAGE_LENGTH))]
    passages = []
    for start, length in zip(items.starts, items.lengths, strict=True):
        item_ids = ids[start : start + length - 1]
        text = model.tokenizer.decode(item_ids)
        if SEP_ID not in item_ids:
            passages.append(_Passage("", text))
            continue
        prefix = model.tokenizer.decode(item_ids[: np.argmax(item_ids == SEP_ID)])
        if model.labels:
            passages.append(_Passage("", text[len(prefix) + 1 :], prefix))
        else:
            passages.append(_Passage("", prefix))
    return passages


def _is_nearly_constant(values: FloatArray) -> bool:
    mean = values.mean()
    return bool(min((values > mean).sum(), (values < mean).sum()) < _MIN_CLASS_COUNT)


def _standardize_in_place(values: FloatArray) -> FloatArray:
    """Give each column zero mean and unit norm, so that a dot product is a Pearson correlation."""
    values -= values.mean(0)
    values /= np.sqrt(np.einsum("i...,i...->...", values, values)) + 1e-12
    return values
