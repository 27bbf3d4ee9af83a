"""An estimate, for each position and automaton state, of the probability of a valid sample.

The estimate is exact for a bigram approximation of the model, by dynamic programming from the last
position to the first. It is zero exactly where no continuation is accepted within the length limits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.inference.backend import FloatArray
from rnn_tui.engine.inference.constraint_automaton import BoolArray, Layer
from rnn_tui.engine.inference.model_statistics import ModelStatistics
from rnn_tui.engine.inference.pattern import create_complexity_error

_MAX_FREQUENT_SYMBOLS = 96  # tokens that the bigram model distinguishes within their class
_TARGET_ENTRY_COUNT = 2**22  # above it, the table has fewer of those symbols
_MAX_ENTRY_COUNT = 2**24
_MAX_MULTIPLICATIONS = 10**11
_MIN_BIGRAM_PROBABILITY = 1e-9
# In a run of identical layers, earlier positions share one row block once it has converged, or
# after this many positions.
_MAX_HORIZON = 1000
_CONVERGENCE_TOLERANCE = 1e-2  # nats


class Endings(NamedTuple):
    """The output indices that can end a sample."""

    eos_index: int | None
    # Plain text has no EOS. A sample ends at a line break that the constraints rule out.
    newline_index: int | None


@dataclass(frozen=True, eq=False)
class LookaheadStep:
    """The choices at one position. Each array is [rows of the position's layer, symbols]."""

    log_values: FloatArray  # the log-probability of success after the symbol; -inf rules it out
    is_end: BoolArray  # whether the symbol is not emitted, and ends a valid sample
    next_rows: IntArray


class LookaheadTable:
    """A symbol is a frequent token, or the other tokens of a token class."""

    def __init__(
        self,
        layers: Sequence[Layer],
        min_length: int,
        token_classes: IntArray,
        endings: Endings,
        statistics: ModelStatistics,
    ) -> None:
        """A sample has from `min_length` to `len(layers) - 1` new characters."""
        self._endings = endings
        row_count = sum(len(layer.next_rows) for layer in layers[: 2 * _MAX_HORIZON])
        frequent_count = min(_MAX_FREQUENT_SYMBOLS, _TARGET_ENTRY_COUNT // row_count)
        keys = token_classes.copy()
        distinct_indices = np.argsort(-statistics.probs.sum(0), kind="stable")[:frequent_count]
        for index in (*distinct_indices.tolist(), *endings):
            if index is not None:
                keys[index] = -1 - index
        _, first_indices, symbols = np.unique(keys, return_index=True, return_inverse=True)
        self.symbols: IntArray = symbols  # by output index
        self._symbol_classes = token_classes[first_indices]
        self._bigram_probs = self._estimate_bigram_probs(statistics)
        self.steps = self._build_steps(layers, min_length)  # by position

    def _estimate_bigram_probs(self, statistics: ModelStatistics) -> FloatArray:
        """Return [previous symbol, next symbol], smoothed with one count of the unigram distribution."""
        symbol_count = len(self._symbol_classes)
        self._check_size(symbol_count)
        order = np.argsort(self.symbols, kind="stable")
        starts = np.searchsorted(self.symbols[order], np.arange(symbol_count))
        symbol_probs = np.add.reduceat(statistics.probs.take(order, 1), starts, axis=1)
        counts = np.tile(symbol_probs.mean(0), (symbol_count, 1))
        np.add.at(counts, self.symbols[statistics.previous_indices], symbol_probs)
        probs: FloatArray = counts / counts.sum(1, keepdims=True)
        return np.maximum(probs, np.float32(_MIN_BIGRAM_PROBABILITY))

    def _build_steps(self, layers: Sequence[Layer], min_length: int) -> list[LookaheadStep]:
        steps: list[LookaheadStep] = []  # from the last position
        run_length = 0  # of the positions with the same layer and the same `can_end`
        is_converged = False
        row_count = 0
        for position in reversed(range(len(layers))):
            if steps and layers[position] is layers[position + 1] and position + 1 != min_length:
                run_length += 1
            else:
                run_length = 0
                is_converged = False
            if is_converged:
                steps.append(steps[-1])
                continue
            row_count += len(layers[position].next_rows)
            self._check_size(row_count)
            next_step = steps[-1] if steps else None
            step = self._build_step(layers[position], next_step, can_end=position >= min_length)
            if run_length and next_step:
                is_converged = _has_converged(step, next_step, run_length)
            steps.append(step)
        return steps[::-1]

    def _build_step(
        self, layer: Layer, next_step: LookaheadStep | None, *, can_end: bool
    ) -> LookaheadStep:
        next_rows = layer.next_rows[:, self._symbol_classes].astype(np.int32)
        if next_step is None:
            log_values = np.full(next_rows.shape, -np.inf, np.float32)
        else:
            log_values = self._sum_over_symbols(next_step)[next_rows, np.arange(next_rows.shape[1])]
        is_end = np.zeros(next_rows.shape, bool)
        if can_end:
            eos_index, newline_index = self._endings
            is_complete = layer.is_stopped
            if eos_index is None:
                is_complete = np.isneginf(log_values).all(1)
            else:
                is_end[:, self.symbols[eos_index]] = True
            if newline_index is not None:
                newline = self.symbols[newline_index]
                is_end[:, newline] = np.isneginf(log_values[:, newline])
            is_end[is_complete] = True
            is_end[~layer.is_accepting] = False
            log_values[is_end] = 0
        return LookaheadStep(log_values, is_end, next_rows)

    def _sum_over_symbols(self, step: LookaheadStep) -> FloatArray:
        """Return the log-probability of success before `step`, as [rows, previous symbol]."""
        maxima = step.log_values.max(1, keepdims=True)
        maxima[np.isneginf(maxima)] = 0
        with np.errstate(divide="ignore"):
            log_sums: FloatArray = np.log(np.exp(step.log_values - maxima) @ self._bigram_probs.T)
        return log_sums + maxima

    def _check_size(self, row_count: int) -> None:
        symbol_count = len(self._symbol_classes)
        entry_count = row_count * symbol_count
        if entry_count > _MAX_ENTRY_COUNT or entry_count * symbol_count > _MAX_MULTIPLICATIONS:
            raise create_complexity_error()


def _has_converged(step: LookaheadStep, next_step: LookaheadStep, run_length: int) -> bool:
    """The values may be approximate, but which symbols are ruled out or end a sample must be exact."""
    is_allowed = np.isfinite(step.log_values)
    if (is_allowed != np.isfinite(next_step.log_values)).any():
        return False
    if (step.is_end != next_step.is_end).any():
        return False
    differences = step.log_values[is_allowed] - next_step.log_values[is_allowed]
    is_close = abs(differences).max(initial=0) * run_length < _CONVERGENCE_TOLERANCE
    return bool(is_close or run_length >= _MAX_HORIZON)
