"""The worker's writes to state.json and log.txt."""

import math
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.state import load_state_file

_WRITE_INTERVAL_SECONDS = 0.25
_MAX_NOTE_COUNT = 30
_RESERVE_FILE = "reserve"
_RESERVE_BYTES = 1 << 16


class StateWriter:
    """`update` changes the state in memory, from any thread. Progress is written in the background."""

    def __init__(self, run_directory: Path) -> None:
        self.state = load_state_file(run_directory)
        self._directory = run_directory
        self._lock = threading.Lock()
        self._executor = ThreadPoolExecutor(1)
        self._pending_write: Future[None] | None = None
        self._last_write_time = -math.inf

    def reserve_disk_space(self) -> None:
        """`close` frees this space, so that it can still record a failure on a full disk."""
        (self._directory / _RESERVE_FILE).write_bytes(bytes(_RESERVE_BYTES))

    def update(self, **changes: Any) -> None:
        with self._lock:
            self.state = replace(self.state, **changes)

    def write(self) -> None:
        """Write the state, and wait for that."""
        self._submit_write().result()

    def write_if_due(self, seconds: float) -> None:
        """Start a write, unless one is recent or in progress. `seconds` is the training time."""
        is_writing = self._pending_write is not None and not self._pending_write.done()
        if not is_writing and seconds - self._last_write_time >= _WRITE_INTERVAL_SECONDS:
            self._last_write_time = seconds
            self._submit_write()

    def log(self, message: str) -> None:
        timestamp = time.strftime("%Y-%m-%d %H:%M:%S")
        append_line(self._directory / paths.LOG_FILE, f"{timestamp}  {message}")

    def warn(self, message: str) -> None:
        """Log `message`, and add it to the notes that the app and the commands display."""
        if message not in self.state.notes:
            self.update(notes=[*self.state.notes, message][-_MAX_NOTE_COUNT:])
        self.log(message)

    def shut_down(self) -> None:
        """Wait for a write in progress, and start no more."""
        self._executor.shutdown(cancel_futures=True)

    def close(self, status: RunStatus, error_message: str | None = None) -> None:
        """Write the final state."""
        self.shut_down()
        with suppress(OSError):
            (self._directory / _RESERVE_FILE).unlink(missing_ok=True)
        self.update(status=status, error=error_message, pid=None, card=None, seconds_left=None)
        self.state.save(self._directory)
        self.log(
            f"{status.capitalize()} at step {self.state.step:,}. {error_message or ''}".strip()
        )

    def _submit_write(self) -> Future[None]:
        if self._pending_write:
            self._pending_write.result()  # re-raises its error on this thread
        self._pending_write = self._executor.submit(self.state.save, self._directory)
        return self._pending_write


def append_line(path: Path, line: str) -> None:
    with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
        file.write(line + "\n")
