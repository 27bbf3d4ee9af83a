"""Recording activations while a model reads text."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.inference.backend import ACTIVATION_NAMES, FloatArray, Unit
from rnn_tui.engine.inference.generation import group_by_length
from rnn_tui.engine.inference.model import Model

type CancellationCheck = Callable[[], object]  # called at each time step; raises to cancel

_CHUNK_TOKEN_COUNT = 1024  # time × batch per forward pass, which bounds its temporary arrays


class ActivationSource(NamedTuple):
    layer_index: int
    activation_index: int  # into `ACTIVATION_NAMES`


def never_cancel() -> None:
    """The default `CancellationCheck`."""


def activations(
    model: Model,
    text: str,
    layer: int = 0,
    signal: str = "hidden",
    *,
    label: str | None = None,
    check_cancelled: CancellationCheck = never_cancel,
) -> FloatArray:
    """Return [characters, units]: each unit's value just after each character is read.

    A labeled model reads each item after `label` or, by default, after one fixed label.
    """
    model.validate_unit(Unit(layer, 0, signal))
    text = model.tokenizer.normalize_prompt(text).text
    handler = model.format_handler
    sequences = [text] if handler.is_continuous or handler.has_multiline_items else text.split("\n")
    labels = [model.resolve_label(label)] * len(sequences)
    source = ActivationSource(layer, ACTIVATION_NAMES[model.config.cell].index(signal))
    # Each sequence's BOS takes the position of the newline before it, so only the first is dropped.
    return record_activations(model, sequences, labels, [source], check_cancelled)[1:, 0]


def record_activations(
    model: Model,
    texts: Sequence[str],
    labels: Sequence[str | None],
    sources: Sequence[ActivationSource],
    check_cancelled: CancellationCheck,
    first_position: int = 0,
) -> FloatArray:
    """Return [positions, sources, units]: each text's positions from `first_position` on, in order.

    Each text is read from a zero state, and its position 0 is the BOS or, with a label, the SEP.
    """
    sequences = list(map(model.encode_with_bos, texts, labels))
    row_counts = np.array([max(0, 1 + len(text) - first_position) for text in texts])
    first_time_steps = np.array(list(map(len, sequences))) - row_counts
    first_rows = np.cumsum(row_counts) - row_counts
    recording = np.empty((row_counts.sum(), len(sources), model.config.hidden_size), np.float32)

    def store_activations(
        indices: IntArray,
        chunk_start: int,
        layer_index: int,
        time_step: int,
        values: Sequence[FloatArray],
    ) -> None:
        check_cancelled()
        row_offsets = chunk_start + time_step - first_time_steps[indices]
        is_recorded = row_offsets >= 0
        rows = (first_rows[indices] + row_offsets)[is_recorded]
        for source_index, source in enumerate(sources):
            if source.layer_index == layer_index:
                recording[rows, source_index] = values[source.activation_index][is_recorded]

    for indices, ids in group_by_length(sequences):
        state = model.backend.create_state(len(indices))
        chunk_length = max(1, _CHUNK_TOKEN_COUNT // len(indices))
        for start in range(0, len(ids), chunk_length):
            hook = partial(store_activations, indices, start)
            _, state = model.backend.forward(ids[start : start + chunk_length], state, hook)
    return recording
