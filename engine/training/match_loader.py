"""Match features for training batches, computed ahead of their use on background threads."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from rnn_tui.engine.data.spans import SequenceSpans
from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.model.matches import SequenceMatches
from rnn_tui.engine.training.config import TrainConfig

# Each block computes the whole of every sequence that it touches, so short blocks repeat work.
STEPS_PER_BLOCK = 64
_PREFETCHED_BLOCK_COUNT = 2  # one thread each: a GPU consumes tokens faster than one thread sorts


class MatchLoader:
    """Serves one partition of `BatchLoader`."""

    def __init__(
        self,
        ids: IntArray,
        spans: SequenceSpans,
        span_indices: IntArray,
        offsets: IntArray,
        config: TrainConfig,
    ) -> None:
        """`span_indices` and `offsets`, [steps, batch], locate each window."""
        self._ids = ids
        self._spans = spans
        self._span_indices = span_indices
        self._offsets = offsets
        self._config = config
        self._executor = ThreadPoolExecutor(_PREFETCHED_BLOCK_COUNT)
        self._blocks: dict[int, Future[IntArray]] = {}  # by their first step

    def get_matches(self, start: int, end: int) -> IntArray:
        """Return [steps, orders × sequence_length, batch]. The steps must be in one block."""
        block_start = start - start % STEPS_PER_BLOCK
        block_starts = range(block_start, len(self._offsets), STEPS_PER_BLOCK)
        self._blocks = {
            step: self._blocks.get(step) or self._executor.submit(self._compute_block, step)
            for step in block_starts[: 1 + _PREFETCHED_BLOCK_COUNT]
        }
        return self._blocks[block_start].result()[start - block_start : end - block_start]

    def _compute_block(self, start: int) -> IntArray:
        model = self._config.model
        offsets = self._offsets[start : start + STEPS_PER_BLOCK]
        span_indices, local_indices = np.unique(
            self._span_indices[start : start + STEPS_PER_BLOCK].ravel(), return_inverse=True
        )
        matches = SequenceMatches(self._ids, self._spans[span_indices], model.match_orders)
        windows = matches.gather_window(
            local_indices, offsets.ravel(), self._config.sequence_length
        )
        return windows.reshape(-1, *offsets.shape).swapaxes(0, 1)
