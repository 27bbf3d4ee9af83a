"""Batches for truncated backpropagation through time, in the same layout for every data format."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rnn_tui.engine.data.spans import SequenceSpans, repeat_indices
from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.model.config import MATCH_WINDOW
from rnn_tui.engine.serialization import PositiveInt
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.match_loader import STEPS_PER_BLOCK, MatchLoader
from rnn_tui.engine.training.stateful import Stateful

# Plain text is split into chunks of this many windows, each starting from a zero state. That
# allows shuffling, and trains the model on the zero state from which every prompt starts.
WINDOWS_PER_CHUNK = 16
_WINDOWS_PER_PARTITION = 1 << 20  # an epoch is indexed one partition at a time, to bound memory

_OFFSET_STREAM = 0  # with the seed, these select independent random streams
_SHUFFLE_STREAM = 1


class Position(NamedTuple):
    partition: int = 0  # counted over all epochs
    step: int = 0  # within the partition


@dataclass(kw_only=True)
class LoaderState(Stateful):
    batch_size: PositiveInt  # below the configured one after an out-of-memory error
    position: Position = Position()

    def skip_partition(self) -> None:
        """Call it when `batch_size` changes, which changes the order of a partition's windows."""
        self.position = Position(self.position.partition + 1)


class _PartitionIndex(NamedTuple):
    spans: SequenceSpans
    span_indices: IntArray  # [steps, batch]
    offsets: IntArray  # [steps, batch]: where in that span the window starts
    match_loader: MatchLoader | None


class BatchLoader:
    """Each batch row reads whole sequences in turn, one window per step.

    Every epoch uses the same permutation. That maximizes the time between two visits to a
    sequence, during which weight decay removes what the n-gram embedding memorized of it.
    """

    def __init__(
        self,
        ids: IntArray,
        spans: SequenceSpans,
        config: TrainConfig,
        state: LoaderState,
        *,
        is_continuous: bool,
    ) -> None:
        """The batch size is `state.batch_size`. `get_batches` advances `state.position`."""
        self._ids = ids
        self._spans = spans
        self._config = config
        self._state = state
        self._batch_size = state.batch_size
        self._is_continuous = is_continuous
        window_count = int(spans.count_windows(config.sequence_length).sum(dtype=np.int64))
        self.steps_per_epoch = math.ceil(window_count / self._batch_size)
        self._partition_count = math.ceil(window_count / _WINDOWS_PER_PARTITION)
        if not is_continuous:
            self._partition_count = min(self._partition_count, len(spans))
        self._cached_index: tuple[int, _PartitionIndex] | None = None
        self._prefetched: dict[tuple[Position, int], tuple[IntArray, Position]] = {}

    def get_batches(self, step_count: int) -> IntArray:
        """Return the next batches, as [steps, packed rows, batch]. `train_step.Batch` unpacks one."""
        key = (self._state.position, step_count)
        batches, self._state.position = self._prefetched.get(key) or self.read_batches(*key)
        return batches

    def prefetch(self, step_count: int) -> None:
        """Prepare the result of the next `get_batches`, for example while a GPU is busy."""
        key = (self._state.position, step_count)
        self._prefetched = {key: self.read_batches(*key)}

    def read_batches(self, position: Position, step_count: int) -> tuple[IntArray, Position]:
        """Return the batches at `position` and the position after them, without advancing."""
        partition, start = position
        blocks = []
        while step_count:
            index = self._get_index(partition)
            block_end = start - start % STEPS_PER_BLOCK + STEPS_PER_BLOCK
            end = min(start + step_count, block_end, len(index.offsets))
            blocks.append(self._pack_batches(index, start, end))
            step_count -= end - start
            start = end
            if end == len(index.offsets):
                partition += 1
                start = 0
        return np.ascontiguousarray(np.concatenate(blocks)), Position(partition, start)

    def _pack_batches(self, index: _PartitionIndex, start: int, end: int) -> IntArray:
        offsets = index.offsets[start:end].ravel()
        inputs, targets = index.spans[index.span_indices[start:end].ravel()].gather_window(
            self._ids, offsets, self._config.sequence_length, self._config.model.context_length
        )
        carry_state_mask = offsets > 0
        if start == 0:  # a row may start in the middle of a sequence that it has not read
            carry_state_mask[: self._batch_size] = False
        fields = [
            rows.reshape(len(rows), -1, self._batch_size).swapaxes(0, 1)
            for rows in (inputs, targets, carry_state_mask[None])
        ]
        if index.match_loader:
            fields.insert(2, index.match_loader.get_matches(start, end))
        return np.concatenate(fields, axis=1)

    def _get_index(self, partition: int) -> _PartitionIndex:
        if self._cached_index is None or self._cached_index[0] != partition:
            self._cached_index = (partition, self._build_index(partition))
        return self._cached_index[1]

    def _build_index(self, partition: int) -> _PartitionIndex:
        sequence_length = self._config.sequence_length
        epoch, partition_in_epoch = divmod(partition, self._partition_count)
        spans = self._spans
        if self._is_continuous:  # each epoch has different chunk boundaries
            windows_per_chunk = WINDOWS_PER_CHUNK
            if self._config.model.match_orders:  # so that training sees matches at every distance
                windows_per_chunk = max(windows_per_chunk, MATCH_WINDOW // sequence_length)
            chunk_length = windows_per_chunk * sequence_length
            offset_rng = np.random.default_rng([self._config.seed, _OFFSET_STREAM, epoch])
            spans = spans.split_into_chunks(chunk_length, int(offset_rng.integers(chunk_length)))
        spans = spans[partition_in_epoch :: self._partition_count]
        shuffle_rng = np.random.default_rng(
            [self._config.seed, _SHUFFLE_STREAM, partition_in_epoch]
        )
        spans = spans[shuffle_rng.permutation(len(spans))]
        span_indices, window_indices = repeat_indices(spans.count_windows(sequence_length))
        # Each batch row gets a contiguous range of the windows. The last wraps around to the first.
        shape = (self._batch_size, math.ceil(len(span_indices) / self._batch_size))
        span_indices = np.resize(span_indices, shape).T
        offsets = np.resize(window_indices * sequence_length, shape).T
        match_loader = None
        if self._config.model.match_orders:
            match_loader = MatchLoader(self._ids, spans, span_indices, offsets, self._config)
        return _PartitionIndex(spans, span_indices, offsets, match_loader)
