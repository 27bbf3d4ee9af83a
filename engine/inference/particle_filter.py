"""Sampling from the model's distribution given the constraints, by sequential Monte Carlo.

Masking alone would follow the model until the length limit is near, and then append what is
missing. Here many candidates (particles) grow together. The lookahead table proposes their next
characters, and resampling by weight discards those whose ending the model itself finds improbable.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.inference.backend import (
    FloatArray,
    InferenceBackend,
    RecurrentState,
    count_dense_weights,
    get_next_log_probs,
)
from rnn_tui.engine.inference.lookahead import LookaheadStep, LookaheadTable
from rnn_tui.engine.inference.options import Sampling
from rnn_tui.engine.inference.sampling import (
    apply_top_k_top_p,
    compute_unnormalized_probs,
    find_copy_outputs,
    is_greedy,
)

_PARTICLE_COUNT_RANGE = (16, 96)
_WEIGHT_READS_PER_STEP = 3 * 10**7  # particles × dense weights, within that range
_MIN_PROBABILITY = 1e-30  # a constraint can require a token whose probability underflows
# At a low temperature, the conditional distribution consists of long loops that wait for a chance to
# satisfy the constraint. Below this one, the probability of the whole text is sharpened instead.
_MIN_TOKEN_TEMPERATURE = 0.5
_MAX_TEXT_EXPONENT = 4  # greedy decoding uses it
_MIN_LOOKAHEAD_EXPONENT = 0.1
_TERMINATION_MARGIN = 4  # nats: the remaining particles would win in under 2% of the runs


class Cursor(NamedTuple):
    """The point from which a sample continues."""

    text: str  # the generated characters before it
    row: int  # in the lookahead table's step for `len(text)`
    log_probs: FloatArray  # [1, outputs]
    state: RecurrentState


class _Tempering(NamedTuple):
    token_sampling: Sampling  # applied to each token's distribution, which is then normalized
    text_exponent: float  # applied to the result, which is not
    lookahead_exponent: float  # adapts the table, which is estimated at temperature 1

    @classmethod
    def from_sampling(cls, sampling: Sampling) -> "_Tempering":
        temperature = sampling.temperature
        if is_greedy(sampling):
            return cls(Sampling(temperature=1), _MAX_TEXT_EXPONENT, _MAX_TEXT_EXPONENT)
        if temperature < _MIN_TOKEN_TEMPERATURE:
            exponent = min(1 / temperature, _MAX_TEXT_EXPONENT)
            return cls(Sampling(temperature=1), exponent, exponent)
        lookahead_exponent = max(1 / temperature, _MIN_LOOKAHEAD_EXPONENT)
        return cls(Sampling(temperature=temperature), 1, lookahead_exponent)


@dataclass(frozen=True)
class ParticleFilter:
    backend: InferenceBackend
    table: LookaheadTable
    tokens: Sequence[str]  # by output index
    is_valid: Callable[[str], bool]  # for a complete text that the table accepts
    is_viable: Callable[[str], bool]  # for a prefix that the table accepts
    is_novel: Callable[[str], bool] = lambda text: True  # for a valid text

    def sample_text(
        self,
        cursor: Cursor,
        sampling: Sampling,
        rng: np.random.Generator,
        novelty_margin: float,
        check_cancelled: Callable[[], object],
    ) -> str | None:
        """Return `cursor.text` with its continuation, or None if no particle ends validly.

        A novel text may replace a better known one only within `novelty_margin` nats. Beyond that,
        the candidates are mostly the known text with more appended, and a new attempt is better.
        """
        config = self.backend.config
        particle_count = _WEIGHT_READS_PER_STEP // count_dense_weights(config)
        particle_count = int(np.clip(particle_count, *_PARTICLE_COUNT_RANGE))
        tempering = _Tempering.from_sampling(sampling)
        texts = [cursor.text]
        rows: IntArray = np.array([cursor.row])
        log_weights = np.zeros(1)  # each estimates the probability of its text, without lookahead
        log_probs = cursor.log_probs
        state = cursor.state
        selection = _Selection(self, novelty_margin)
        for step in self.table.steps[len(cursor.text) :]:
            check_cancelled()
            probs = self._compute_probs(log_probs, state, tempering)
            keys = log_weights + self._compute_log_end_probs(step, rows, probs)
            selection.offer_texts(texts, keys + rng.gumbel(size=len(keys)))

            log_values = np.where(step.is_end[rows], -np.inf, step.log_values[rows])
            log_values *= tempering.lookahead_exponent
            log_scales = log_values + log_weights[:, None]
            max_log_scale = log_scales.max()
            if max_log_scale == -math.inf:
                break
            probs *= np.exp(log_scales - max_log_scale, dtype=np.float32).take(
                self.table.symbols, 1
            )
            _truncate_rows(probs, sampling)
            parents, indices, log_masses = _resample(probs, particle_count, rng)
            log_masses += max_log_scale
            if np.logaddexp.reduce(log_masses) < selection.min_key - _TERMINATION_MARGIN:
                break

            symbols = self.table.symbols[indices]
            log_weights = log_masses - log_values[parents, symbols]
            rows = step.next_rows[rows[parents], symbols]
            texts = [
                texts[parent] + self.tokens[index]
                for parent, index in zip(parents.tolist(), indices.tolist(), strict=True)
            ]
            log_weights[[not self.is_viable(text) for text in texts]] = -math.inf
            ids = indices[None] + config.output_id_offset
            log_probs, state = get_next_log_probs(self.backend, ids, state.select_rows(parents))
        return selection.text

    def _compute_probs(
        self, log_probs: FloatArray, state: RecurrentState, tempering: _Tempering
    ) -> FloatArray:
        copy_outputs = find_copy_outputs(self.backend.config, state)
        probs = compute_unnormalized_probs(log_probs, tempering.token_sampling, copy_outputs)
        probs /= probs.sum(1, keepdims=True)
        if tempering.text_exponent > 1:
            probs **= tempering.text_exponent
        probs += _MIN_PROBABILITY
        return probs

    def _compute_log_end_probs(
        self, step: LookaheadStep, rows: IntArray, probs: FloatArray
    ) -> NDArray[np.float64]:
        is_end = step.is_end[rows]
        if not is_end.any():
            return np.full(len(rows), -math.inf)
        end_probs = np.vecdot(probs, is_end.take(self.table.symbols, 1))
        with np.errstate(divide="ignore"):
            log_end_probs: NDArray[np.float64] = np.log(end_probs, dtype=np.float64)
        return log_end_probs


@dataclass
class _Selection:
    """Selects a finished text in proportion to its weight, by the Gumbel-max trick."""

    particle_filter: ParticleFilter
    novelty_margin: float
    text: str | None = None
    min_key: float = -math.inf  # that a text must exceed to be selected

    def offer_texts(self, texts: Sequence[str], keys: NDArray[np.float64]) -> None:
        """Each key is a log weight plus Gumbel noise."""
        for index in np.argsort(-keys).tolist():
            if keys[index] <= self.min_key:
                return
            if not self.particle_filter.is_valid(texts[index]):
                continue
            if self.particle_filter.is_novel(texts[index]):
                self.text = texts[index]
                self.min_key = keys[index]
            elif keys[index] - self.novelty_margin > self.min_key:
                self.text = None
                self.min_key = keys[index] - self.novelty_margin


def _truncate_rows(masses: FloatArray, sampling: Sampling) -> None:
    """Apply top-k and top-p in place, keeping each row's total.

    They rank the outputs after the lookahead, so they never exclude one that a constraint requires.
    """
    if is_greedy(sampling) or (sampling.top_k is None and sampling.top_p is None):
        return
    totals = masses.sum(1, keepdims=True)
    apply_top_k_top_p(masses, sampling)
    kept_totals = masses.sum(1, keepdims=True)
    np.divide(masses, kept_totals, out=masses, where=kept_totals > 0)
    masses *= totals


def _resample(
    masses: FloatArray, count: int, rng: np.random.Generator
) -> tuple[IntArray, IntArray, NDArray[np.float64]]:
    """Draw `count` entries of `masses`, [particles, outputs], by stratified sampling.

    Return the distinct entries' particles and outputs, and the log of the mass that each stands for.
    """
    cumulative_masses = masses.ravel().cumsum(dtype=np.float64)
    total_mass = cumulative_masses[-1]
    # Each threshold is in (0, total_mass], so the search never selects an entry of mass 0.
    thresholds = (np.arange(1, count + 1) - rng.random(count)) / count * total_mass
    entries, counts = np.unique(cumulative_masses.searchsorted(thresholds), return_counts=True)
    parents, indices = np.divmod(entries, masses.shape[1])
    return parents, indices, np.log(counts * (total_mass / count))
