"""The short sample that a worker logs with each checkpoint."""

from rnn_tui.engine import limits
from rnn_tui.engine.data.formats import FORMAT_HANDLERS
from rnn_tui.engine.enums import DataFormat
from rnn_tui.engine.inference.backend import count_dense_weights
from rnn_tui.engine.inference.completions import Completion
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.inference.sampling import create_sample_rng

_TEXT_LENGTH = 160
_MIN_TEXT_LENGTH = 40
_MAX_WEIGHT_READS = 4 * 10**9  # characters × dense weights: about 0.8 s on one core
_ITEM_COUNT = 8
_DOCUMENT_COUNT = 2
_ROW_COUNT = 4
_MAX_OUTPUT_LENGTH = 70
_MAX_INPUT_LENGTH = 200
_ROW_SEARCH_LENGTH = 20_000  # inputs are sampled from this many leading tokens of the corpus


def generate_preview(model: Model, seed: int) -> str:
    """Return some text, some items, or predictions for some rows of the corpus."""
    if model.format_handler.has_input_target_rows:
        inputs = _sample_inputs(model, seed)
        predictions = model.predict(inputs, length=_MAX_OUTPUT_LENGTH)
        return "\n".join(
            f"{row_input} → {_mark_truncation(prediction)}"
            for row_input, prediction in zip(inputs, predictions, strict=True)
        )
    if model.format_handler.generates_items:
        return _sample_items(model, seed)
    max_length = max(_MIN_TEXT_LENGTH, _MAX_WEIGHT_READS // count_dense_weights(model.config))
    return next(model.sample(length=min(_TEXT_LENGTH, max_length), seed=seed))


def _sample_items(model: Model, seed: int) -> str:
    if model.format_handler.has_multiline_items:
        items = model.sample(count=_DOCUMENT_COUNT, length=_TEXT_LENGTH, seed=seed)
    else:
        items = model.sample(count=_ITEM_COUNT, length=_MAX_OUTPUT_LENGTH, seed=seed)
    texts = list(map(_mark_truncation, items))
    if model.labels:
        texts = [f"{model.resolve_label(None, seed, i)} → {text}" for i, text in enumerate(texts)]
    return model.format_handler.item_terminator.join(texts)


def _sample_inputs(model: Model, seed: int) -> list[str]:
    ids = model.corpus.load_ids(verify=False)  # the worker verified them when it started
    # Tags are stored like pairs, whose spans have the input and its SEP as their prefix.
    build_rows = FORMAT_HANDLERS[DataFormat.PAIRS].build_spans
    rows = build_rows(ids[:_ROW_SEARCH_LENGTH])
    if not len(rows):  # the first row is longer than that prefix
        rows = build_rows(ids[: 3 * limits.MAX_ITEM_CHARS])
    inputs = []
    for index in create_sample_rng(seed).sample(range(len(rows)), min(_ROW_COUNT, len(rows))):
        input_length = min(_MAX_INPUT_LENGTH, rows.prefix_lengths[index] - 1)
        inputs.append(model.tokenizer.decode(ids[rows.starts[index] :][:input_length]))
    return inputs


def _mark_truncation(completion: Completion) -> str:
    return f"{completion}…" if completion.truncated else completion
