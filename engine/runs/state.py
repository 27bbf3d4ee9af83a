"""A run's status and progress: the schema of state.json, which its worker keeps replacing."""

import socket
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from rnn_tui.engine.enums import DataFormat, RunStatus
from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.locking import HEARTBEAT_TIMEOUT_SECONDS, check_attempt, is_locked
from rnn_tui.engine.runs.queue_entry import load_pending_entry
from rnn_tui.engine.serialization import read_json, write_json


@dataclass(frozen=True, kw_only=True)
class RunState:
    """The field names are public: they are the keys of `--json`."""

    name: str = ""  # taken from the directory's name when loading
    status: RunStatus = RunStatus.RUNNING
    step: int = 0
    seconds: float = 0
    val_loss: float | None = None  # of the best weights, in nats per character
    accuracy: float | None = None  # of the best weights, for pairs and tags
    accuracy_row_count: int | None = None  # the validation rows that `accuracy` is measured on
    accuracy_baseline: float | None = None  # the accuracy of the majority target on those rows
    pid: int | None = None
    host: str = ""
    corpus: str = ""
    format: DataFormat | None = None  # None only if the state is unreadable
    loss: float | None = None  # the recent training loss
    baseline: float | None = None  # the loss of a frequency-only model on the validation targets
    progress: float = 0  # the fraction of the budget that is used
    seconds_left: float | None = None
    chars_per_second: int | None = None
    budget: str = ""
    model: str = ""
    parameters: int = 0
    device: str = ""
    precision: str = ""
    card: str | None = None  # the UUIDs of the GPUs in use, joined by commas
    weights_step: int | None = None  # the step of the latest checkpoint
    sample: str = ""  # a preview generated from the latest checkpoint
    notes: list[str] = field(default_factory=list)  # messages for the user, oldest first
    error: str | None = None
    created: float = 0  # Unix time
    heartbeat: float = 0  # Unix time of this file's last write
    attempt: int = 0  # the number of the current `RunLease`; 0 for the one that created it
    validation_digest: str | None = None  # identifies the text that `val_loss` is measured on
    sweep: str | None = None  # the name of the sweep that created the run
    queue_position: int | None = None  # 1 for the next run to start. Only `list_runs` sets it

    @property
    def is_remote(self) -> bool:
        return bool(self.host) and self.host != socket.gethostname()

    @property
    def gpu_uuids(self) -> list[str]:
        return self.card.split(",") if self.card else []

    @property
    def has_recent_heartbeat(self) -> bool:
        return time.time() - self.heartbeat < HEARTBEAT_TIMEOUT_SECONDS

    def save(self, run_directory: Path) -> None:
        """Raises `LeaseLostError` if another worker has taken over the run."""
        check_attempt(run_directory, self.attempt)
        stored_state = replace(self, name="", queue_position=None, heartbeat=time.time())
        write_json(run_directory / paths.STATE_FILE, stored_state)


def load_state_file(run_directory: Path) -> RunState:
    """Return the state as stored, or a failed state with the error if the file is unreadable."""
    try:
        state = read_json(run_directory / paths.STATE_FILE, RunState)
    except (OSError, UserError) as error:
        state = RunState(status=RunStatus.FAILED, error=format_error(error))
    return replace(state, name=run_directory.name)


def get_live_state(run_directory: Path) -> RunState:
    """Return the state, with its status corrected by whether a worker is alive or due to start.

    Liveness is the lock, or the heartbeat for another host. A PID may have been reused.
    """
    # Check the lock before reading: the worker writes its final state before it releases the lock.
    was_locked = is_locked(run_directory)
    state = load_state_file(run_directory)
    is_stored_as_running = state.status is RunStatus.RUNNING
    if state.is_remote:
        is_alive = is_stored_as_running and state.has_recent_heartbeat
    else:  # check again, for a run that was resumed after the first check
        is_alive = was_locked or (is_stored_as_running and is_locked(run_directory))
    if is_alive and state.status is not RunStatus.QUEUED:
        return replace(state, status=RunStatus.RUNNING)
    status = RunStatus.QUEUED if is_alive else _get_status_without_worker(run_directory, state)
    return replace(state, status=status, pid=None, card=None, seconds_left=None)


def _get_status_without_worker(run_directory: Path, state: RunState) -> RunStatus:
    if state.status in (RunStatus.FINISHED, RunStatus.FAILED):
        return state.status
    entry = load_pending_entry(run_directory)
    if entry and entry.allows_start_after(state.attempt):
        return RunStatus.QUEUED
    return RunStatus.INTERRUPTED if state.status is RunStatus.RUNNING else RunStatus.PAUSED
