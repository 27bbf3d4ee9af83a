"""Scoring a string or a corpus: its conversion to the model's layout, and the mean loss."""

__lazy_modules__ = ["rnn_tui.engine.data.corpus_encoder"]

import math
from dataclasses import dataclass, replace

import numpy as np

from rnn_tui.engine.data.corpus_encoder import encode_corpus
from rnn_tui.engine.data.corpus_input import CorpusInput
from rnn_tui.engine.data.decoding import normalize_text
from rnn_tui.engine.data.spans import SequenceSpans
from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.data_settings import DataSettings
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.backend import FloatArray
from rnn_tui.engine.inference.backend_selection import JobSize
from rnn_tui.engine.inference.base_model import BaseModel
from rnn_tui.engine.inference.scoring import estimate_step_count, score_sequences
from rnn_tui.engine.translation import _


@dataclass(frozen=True)
class Score:
    loss: float | None  # nats per scored character
    bits: float | None  # the same in bits
    chars: int  # the number of targets
    unknown: int  # the out-of-vocabulary targets, which the loss excludes


def score_text(model: BaseModel, text: str, label: str | None) -> list[float]:
    text = normalize_text(text)
    ids = model.tokenizer.encode(model.format_handler.serialize_for_scoring(text))
    ids, is_text = _insert_label(model, ids, label)
    log_probs = _score_spans(model, ids, model.format_handler.build_spans(ids))
    return list(log_probs[is_text][: len(text)].tolist())


def score_corpus(
    model: BaseModel, corpus: CorpusInput, settings: DataSettings, label: str | None
) -> Score:
    if settings.format not in (None, model.format):
        message = _("{name} is a model of {format}, so it cannot score with --format {requested}.")
        raise UserError(
            message.format(name=model.name, format=model.format, requested=settings.format)
        )
    if settings.has_labels and label is not None:
        raise UserError(_("Give only one of --label, --label-column and --label-from-filename."))
    settings = replace(settings, format=model.format)
    encoded = encode_corpus(corpus, settings, model.tokenizer, model.training_settings)
    ids = encoded.ids
    if settings.has_labels:
        for corpus_label in encoded.inspection.labels:
            model.resolve_label(corpus_label)
    else:
        ids = _insert_label(model, ids, label)[0]
    spans = model.format_handler.build_spans(ids)
    if not spans.target_count:
        raise UserError(_("{name} has no text to score.").format(name=encoded.display_name))
    log_probs = _score_spans(model, ids, spans)
    scored_count = int(np.isfinite(log_probs).sum())
    unknown_count = spans.target_count - scored_count
    if not scored_count:
        return Score(None, None, spans.target_count, unknown_count)
    loss = -float(np.nansum(log_probs, dtype=np.float64)) / scored_count
    return Score(loss, loss / math.log(2), spans.target_count, unknown_count)


def _insert_label(
    model: BaseModel, ids: IntArray, label: str | None
) -> tuple[IntArray, np.typing.NDArray[np.bool_] | slice]:
    """Put `label` before each item. Return the new ids, and an index that selects the original ones."""
    if label is None:
        if model.labels:
            message = _(
                "{name} scores an item under its label. Give --label, or read each item's label "
                "with --label-column or --label-from-filename."
            )
            raise UserError(message.format(name=model.name))
        return ids, slice(None)
    label_ids = model.encode_label(model.resolve_label(label))
    starts = SequenceSpans.from_items(ids).starts
    positions = starts.repeat(len(label_ids))
    is_original = np.insert(np.ones(len(ids), bool), positions, False)
    return np.insert(ids, positions, np.tile(label_ids, len(starts))), is_original


def _score_spans(model: BaseModel, ids: IntArray, spans: SequenceSpans) -> FloatArray:
    backend = model.select_backend(JobSize(spans.token_count, estimate_step_count(spans)))
    return score_sequences(backend, ids, spans)
