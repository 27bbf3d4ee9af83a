"""The queue on disk: one queue.json in each queued run's directory, so it follows a rename.

`scheduling/dispatcher.py` starts those runs. An entry stays while its run trains, so that the run
is started again if its worker is killed. A pause request cancels it.
"""

__lazy_modules__ = ["subprocess"]

import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.locking import DirectoryLock, acquire_lock
from rnn_tui.engine.runs.names import list_run_names
from rnn_tui.engine.serialization import PositiveInt, read_json, write_json

MAX_START_COUNT = 3  # a run that is killed every time, as by the OOM killer, leaves the queue
SLURM_TIMEOUT_SECONDS = 120
_DISPATCHER_MODULE = "rnn_tui.engine.scheduling.dispatcher"


@dataclass(frozen=True, kw_only=True)
class SlurmTask:
    """One element of a Slurm job array."""

    submission_id: str  # known before the job id, so the task can start before sbatch returns
    index: int
    job_id: int | None = None

    def __str__(self) -> str:
        return f"{self.job_id}_{self.index}"


@dataclass(frozen=True, kw_only=True)
class QueueEntry:
    host: str  # each host that shares the data directory has its own queue
    order: float  # the lowest starts first
    device: str
    attempt: int  # the run's `RunState.attempt` when it was queued
    job_limit: PositiveInt | None = None  # None for one run per GPU, or one on the CPU
    gpu_uuids: list[str] = field(default_factory=list)  # the GPUs that `device` allows
    environment: dict[str, str] = field(default_factory=dict)  # of the process that queued it
    slurm_task: SlurmTask | None = None  # then Slurm starts the run, and the dispatcher does not

    @property
    def is_local(self) -> bool:
        return self.host == socket.gethostname()

    def allows_start_after(self, last_attempt: int) -> bool:
        return self.slurm_task is not None or last_attempt - self.attempt < MAX_START_COUNT

    def save(self, run_directory: Path) -> None:
        write_json(run_directory / paths.QUEUE_ENTRY_FILE, self)


def load_entry(run_directory: Path) -> QueueEntry | None:
    """A run whose entry is unreadable is not queued."""
    try:
        return read_json(run_directory / paths.QUEUE_ENTRY_FILE, QueueEntry)
    except (OSError, UserError):
        return None


def load_pending_entry(run_directory: Path) -> QueueEntry | None:
    """Like `load_entry`, but return None for a canceled entry."""
    if (run_directory / paths.PAUSE_REQUEST_FILE).exists():
        return None
    return load_entry(run_directory)


def remove_entry(run_directory: Path) -> None:
    (run_directory / paths.QUEUE_ENTRY_FILE).unlink(missing_ok=True)


def load_entries(runs_directory: Path) -> dict[str, QueueEntry]:
    """Return the entries of all hosts by run name, in queue order."""
    names = list_run_names(runs_directory)
    entries = [(name, entry) for name in names if (entry := load_entry(runs_directory / name))]
    return dict(sorted(entries, key=lambda item: item[1].order))


def has_local_entries() -> bool:
    runs_directory = paths.get_runs_directory()
    entries = (load_entry(runs_directory / name) for name in list_run_names(runs_directory))
    return any(entry and entry.is_local for entry in entries)


def cancel_pending_slurm_job(run_directory: Path) -> None:
    """This only frees Slurm's queue: a job that starts for a paused run exits at once."""
    entry = load_entry(run_directory)
    if entry and entry.slurm_task and entry.slurm_task.job_id:
        with suppress(OSError, subprocess.TimeoutExpired):
            command = ["scancel", "--state=PENDING", str(entry.slurm_task)]
            subprocess.run(command, capture_output=True, timeout=SLURM_TIMEOUT_SECONDS)


def resume_queue() -> None:
    """Start this host's dispatcher if runs are queued and it is not running, as after a reboot."""
    with suppress(OSError, UserError):  # a read-only data directory can still be read
        if has_local_entries():
            start_dispatcher()


def acquire_dispatcher_lock() -> DirectoryLock | None:
    directory = paths.create_private_directory(_get_dispatcher_directory())
    return acquire_lock(directory, timeout=0)


def start_dispatcher() -> None:
    """Start a dispatcher that outlives this process and its terminal, unless one is running."""
    data_directory = paths.get_data_directory()
    if (lock := acquire_dispatcher_lock()) is None:
        return
    with lock, (_get_dispatcher_directory() / paths.LOG_FILE).open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", _DISPATCHER_MODULE, str(lock.descriptor)],
            cwd=data_directory,
            env={"OPENBLAS_NUM_THREADS": "1"} | os.environ | {"RNN_TUI_HOME": str(data_directory)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.descriptor],
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # reaps the zombie


def _get_dispatcher_directory() -> Path:
    return paths.get_data_directory() / f"queue-{socket.gethostname()}"
