"""The log-probability of every target token of a text, computed in batches."""

import math

import numpy as np

from rnn_tui.engine.data.spans import SequenceSpans
from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.inference.backend import (
    FloatArray,
    InferenceBackend,
    RecurrentState,
    get_max_logit_rows,
    log_softmax,
)

_WINDOW_LENGTH = 32  # time steps per forward pass
_BATCH_SIZE = 128
_MIN_CHUNK_LENGTH = 1024
_MAX_SEQUENTIAL_LENGTH = 4 * _MIN_CHUNK_LENGTH  # a longer sequence is scored in parallel chunks
_STATE_TOLERANCE = 1e-5  # states this close give the same probabilities in float32
_MAX_PARALLEL_ITERATIONS = 3
# A matrix product may have this many times `MAX_LOGIT_COUNT` logits, so that a window is not split
# for up to 8,192 outputs. Splitting would change the BLAS rounding of stored models' scores.
_LOGIT_BLOCKS_PER_PRODUCT = 8


def score_sequences(backend: InferenceBackend, ids: IntArray, spans: SequenceSpans) -> FloatArray:
    """Return a log-probability per element of `ids`; NaN if it is no target or not an output."""
    scorer = _Scorer(backend, ids)
    is_long = spans.lengths > _MAX_SEQUENTIAL_LENGTH
    for index in np.flatnonzero(is_long).tolist():
        scorer.score_in_parallel_chunks(spans[index : index + 1])
    short_spans = spans[~is_long]
    short_spans = short_spans[np.argsort(short_spans.lengths)]
    for start in range(0, len(short_spans), _BATCH_SIZE):
        scorer.score_batch(short_spans[start : start + _BATCH_SIZE])
    return scorer.log_probs


def estimate_step_count(spans: SequenceSpans) -> int:
    """Return about how many sequential time steps `score_sequences` takes."""
    max_length = int(spans.lengths.max(initial=0))
    return max(spans.token_count // _BATCH_SIZE, min(max_length, _MIN_CHUNK_LENGTH))


class _Scorer:
    def __init__(self, backend: InferenceBackend, ids: IntArray) -> None:
        self.log_probs = np.full(len(ids), np.nan, np.float32)
        self._backend = backend
        self._ids = ids
        self._max_logit_rows = get_max_logit_rows(backend.config)

    def score_batch(self, spans: SequenceSpans) -> None:
        state = self._backend.create_state(len(spans))
        max_length = int(spans.lengths.max())
        for offset in range(0, max_length, _WINDOW_LENGTH):
            state = self._score_window(
                spans, offset, state, min(_WINDOW_LENGTH, max_length - offset)
            )

    def score_in_parallel_chunks(self, span: SequenceSpans) -> None:
        """Score one long sequence as a batch of chunks, with the result of a sequential pass.

        This is a fixed-point iteration. Each chunk first starts from a zero state. It is then run
        again from the previous chunk's final state, until its state converges to that of the
        earlier pass. An RNN's dependence on its initial state decays, so that takes few windows.
        """
        length = int(span.lengths[0])
        chunk_count = min(_BATCH_SIZE, length // _MIN_CHUNK_LENGTH)
        window_count = math.ceil(length / (chunk_count * _WINDOW_LENGTH))
        chunks = span[np.zeros(chunk_count, int)]
        chunk_offsets = np.arange(chunk_count) * window_count * _WINDOW_LENGTH
        history_length = self._backend.config.history_length
        context_ids, _ = chunks.gather_window(self._ids, chunk_offsets, 0, history_length)
        initial_states = self._backend.create_state(chunk_count, context_ids)
        previous_states: dict[int, RecurrentState] = {}  # of all chunks, by windows completed
        is_stale = np.ones(chunk_count, bool)
        iteration = 0
        while is_stale.any():
            rows = np.flatnonzero(is_stale)
            if iteration >= _MAX_PARALLEL_ITERATIONS:  # no convergence: continue sequentially
                rows = rows[:1]
            is_stale[rows] = False
            iteration += 1
            state = initial_states.select_rows(rows)
            for window_index in range(window_count):
                offsets = chunk_offsets[rows] + window_index * _WINDOW_LENGTH
                state = self._score_window(chunks[rows], offsets, state)
                completed_count = window_index + 1
                is_power_of_two = completed_count.bit_count() == 1  # bounds the stored states
                if is_power_of_two or completed_count == window_count:
                    has_changed = _record_state(previous_states, completed_count, rows, state)
                    rows = rows[has_changed]
                    state = state.select_rows(has_changed)
                    if not len(rows):
                        break
            # The remaining rows ended in a new state, which invalidates the chunks after them.
            has_successor = rows < chunk_count - 1
            successors = rows[has_successor] + 1
            initial_states.assign_rows(successors, state.select_rows(has_successor))
            is_stale[successors] = True

    def _score_window(
        self,
        spans: SequenceSpans,
        offsets: IntArray | int,
        state: RecurrentState,
        window_length: int = _WINDOW_LENGTH,
    ) -> RecurrentState:
        """Write the window's log-probabilities to `self.log_probs`, and return the final state."""
        config = self._backend.config
        inputs, targets = spans.gather_window(self._ids, offsets, window_length)
        layer_outputs, state = self._backend.forward(inputs, state)
        targets = targets - config.output_id_offset
        is_scored = (targets >= 0) & (targets < config.output_vocab_size)
        positions = (spans.target_starts + offsets + np.arange(window_length)[:, None])[is_scored]
        layer_outputs = layer_outputs[is_scored]
        targets = targets[is_scored]
        product_rows = _LOGIT_BLOCKS_PER_PRODUCT * self._max_logit_rows
        for start in range(0, len(targets), product_rows):
            rows = slice(start, start + product_rows)
            self.log_probs[positions[rows]] = self._score_targets(
                layer_outputs[rows], targets[rows]
            )
        return state

    def _score_targets(self, layer_outputs: FloatArray, targets: IntArray) -> FloatArray:
        """Return the log-probability of each row's target, normalizing the logits in blocks."""
        logits = self._backend.compute_logits(layer_outputs)
        target_log_probs = np.empty(len(targets), np.float32)
        for start in range(0, len(targets), self._max_logit_rows):
            rows = slice(start, start + self._max_logit_rows)
            log_probs = log_softmax(logits[rows])
            target_log_probs[rows] = log_probs[np.arange(len(log_probs)), targets[rows]]
        return target_log_probs


def _record_state(
    previous_states: dict[int, RecurrentState], key: int, rows: IntArray, state: RecurrentState
) -> np.typing.NDArray[np.bool_]:
    """Store `state` for `rows`, and return which of them differ from what was stored before."""
    if key not in previous_states:  # the first iteration, which runs every row
        previous_states[key] = state
        return np.ones(len(rows), bool)
    has_changed = state.measure_distance(previous_states[key].select_rows(rows)) > _STATE_TOLERANCE
    previous_states[key].assign_rows(rows, state)
    return has_changed
