"""When the worker saves checkpoints. They are written on a thread, so training does not wait."""

import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from rnn_tui.engine.atomic_write import TEMPORARY_FILE_GLOB
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.checkpoint_files import (
    can_share_file,
    load_checkpoints,
    save_checkpoints,
    save_shared_file,
)
from rnn_tui.engine.runs.locking import RunLease
from rnn_tui.engine.runs.state_writer import StateWriter
from rnn_tui.engine.training.reporting import BestSummary
from rnn_tui.engine.training.resources import SNAPSHOT_STEP_RATIO

# The interval equals the elapsed time, within this range: early weights change faster.
_SAVE_INTERVAL_RANGE_SECONDS = (2.0, 20.0)
_MAX_SAVE_CPU_FRACTION = 0.02  # of one core. It extends the longest interval, for a large model
_FIRST_SAVE_OFFSET_SECONDS = 1  # subtracted from the first interval, for an earlier preview


class CheckpointManager:
    """Implements `CheckpointSink`."""

    def __init__(
        self,
        run_directory: Path,
        lease: RunLease,
        state_writer: StateWriter,
        on_saved: Callable[[Checkpoint], None],
    ) -> None:
        """`on_saved` receives each latest checkpoint, on the saving thread."""
        self._directory = run_directory
        self._lease = lease
        self._state_writer = state_writer
        self._on_saved = on_saved
        self._executor = ThreadPoolExecutor(1)
        self._pending_saves: deque[Future[None]] = deque()
        self._saved_best: Checkpoint | None = None
        self._last_save_time = -math.inf
        self._save_cpu_seconds = 0.0
        self._next_snapshot_step = 1

    def remove_temporary_files(self) -> None:
        for file in self._directory.glob(TEMPORARY_FILE_GLOB):
            file.unlink(missing_ok=True)

    def load(self) -> tuple[Checkpoint | None, Checkpoint | None]:
        """Return the checkpoint to resume from and the best one."""
        writer = self._state_writer
        latest, self._saved_best = load_checkpoints(self._directory, writer.state, writer.warn)
        return latest, self._saved_best

    def start(self, step: int, seconds: float) -> None:
        """Delete the snapshots that a previous worker wrote after `step`, and start the schedules."""
        self._last_save_time = seconds - _FIRST_SAVE_OFFSET_SECONDS
        for snapshot_step in paths.list_snapshot_steps(self._directory):
            if snapshot_step > step:
                self._get_snapshot_path(snapshot_step).unlink(missing_ok=True)
            else:
                self._next_snapshot_step = max(1, SNAPSHOT_STEP_RATIO * snapshot_step)

    def should_save_snapshot(self, step: int) -> bool:
        return step >= self._next_snapshot_step

    def save_snapshot(self, checkpoint: Checkpoint) -> None:
        self._next_snapshot_step = SNAPSHOT_STEP_RATIO * checkpoint.step
        path = self._get_snapshot_path(checkpoint.step)
        self._submit_write(lambda: checkpoint.save(path, is_quantized=True))

    def should_save(self, seconds: float) -> bool:
        while self._pending_saves and self._pending_saves[0].done():
            self._pending_saves.popleft().result()  # re-raises its error on this thread
        min_interval, max_interval = _SAVE_INTERVAL_RANGE_SECONDS
        max_interval = max(max_interval, self._save_cpu_seconds / _MAX_SAVE_CPU_FRACTION)
        interval = min(max(min_interval, self._last_save_time), max_interval)
        return not self._pending_saves and seconds - self._last_save_time >= interval

    def save(
        self,
        seconds: float,
        latest: Checkpoint,
        best: Checkpoint | None,
        summary: BestSummary,
        *,
        is_finished: bool,
    ) -> None:
        self._last_save_time = seconds
        new_best = None if best is self._saved_best else best
        self._saved_best = best

        def write_files() -> None:
            start_cpu_seconds = time.thread_time()
            if is_finished and best and can_share_file(latest, best):
                save_shared_file(self._directory, latest, best)
            else:
                save_checkpoints(self._directory, latest, new_best)
            self._save_cpu_seconds = time.thread_time() - start_cpu_seconds
            self._state_writer.update(weights_step=latest.step, **asdict(summary))
            self._on_saved(latest)

        self._submit_write(write_files)

    def wait_for_saves(self) -> None:
        while self._pending_saves:
            self._pending_saves.popleft().result()

    def shut_down(self) -> None:
        """Cancel the queued saves, and wait for one in progress."""
        self._executor.shutdown(cancel_futures=True)

    def _submit_write(self, write: Callable[[], None]) -> None:
        def write_if_leased() -> None:
            self._lease.check(self._directory)
            write()

        self._pending_saves.append(self._executor.submit(write_if_leased))

    def _get_snapshot_path(self, step: int) -> Path:
        return self._directory / paths.SNAPSHOT_TEMPLATE.format(step)
