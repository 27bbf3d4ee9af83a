"""The process that starts one host's queued runs. It exits when the queue is empty.

The queue itself is on disk, so killing this process loses nothing: the next command starts another.
"""

import argparse
import os
import time
from contextlib import suppress
from dataclasses import replace

from rnn_tui.engine import gpus
from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.locking import DirectoryLock, LeaseLostError, acquire_lock, is_locked
from rnn_tui.engine.runs.names import list_run_names
from rnn_tui.engine.runs.queue_entry import (
    QueueEntry,
    acquire_dispatcher_lock,
    has_local_entries,
    load_entries,
    load_entry,
    load_pending_entry,
    remove_entry,
)
from rnn_tui.engine.runs.resumption import lease_unfinished_run
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.state import RunState, get_live_state, load_state_file
from rnn_tui.engine.runs.state_writer import append_line
from rnn_tui.engine.runs.store import get_run
from rnn_tui.engine.runs.worker_job import QUEUED_ENVIRONMENT_VARIABLES
from rnn_tui.engine.scheduling import slurm
from rnn_tui.engine.scheduling.capacity import (
    Resources,
    get_occupied_resources,
    select_runs_to_start,
)
from rnn_tui.engine.translation import _

_MIN_POLL_SECONDS = 0.25
_MAX_POLL_SECONDS = 5
_MAX_CPU_FRACTION = 0.02  # a long queue is polled less often
_SLURM_POLL_SECONDS = 15


class Dispatcher:
    def __init__(self) -> None:
        # The runs of the previous poll, by `RunState.created`, which a rename does not change.
        self._running: dict[float, Resources] = {}
        self._next_slurm_poll_time = 0.0

    def poll(self) -> bool:
        """Start the runs that can start. Return whether the queue still has an entry."""
        runs_directory = paths.get_runs_directory()
        entries = {
            name: entry for name, entry in load_entries(runs_directory).items() if entry.is_local
        }
        states = {
            name: get_live_state(runs_directory / name)
            for name in list_run_names()
            if name in entries or is_locked(runs_directory / name)
        }
        self._remove_ended_slurm_tasks(entries)
        waiting = {
            name: entry
            for name, entry in entries.items()
            if name in states and self._check_waiting(states[name], entry)
        }
        running = {
            state.created: get_occupied_resources(state, entries.get(name))
            for name, state in states.items()
            if state.status is RunStatus.RUNNING and not state.is_remote
        }
        # A slot stays occupied for one more poll, while the process exits and frees its memory.
        occupied = list((self._running | running).values())
        self._running = running
        has_gpu_runs = any(entry.gpu_uuids for entry in waiting.values())
        for name in select_runs_to_start(
            waiting, occupied, gpus.list_gpus() if has_gpu_runs else []
        ):
            if not _start_run(get_run(name), waiting[name]):
                break
            self._running[states[name].created] = get_occupied_resources(
                states[name], waiting[name]
            )
        return bool(entries)

    def _check_waiting(self, state: RunState, entry: QueueEntry) -> bool:
        """Return whether the run waits for this dispatcher, and remove the entry of a stopped one."""
        run = get_run(state.name)
        if state.status is RunStatus.RUNNING:
            return False
        if state.status is RunStatus.QUEUED:
            if entry.slurm_task:
                return False
            # A shutdown also stops the dispatcher. So a signal that paused a run in its presence
            # came from the user, and any other pause is undone.
            was_running = state.created in self._running
            if not (was_running and load_state_file(run.directory).status is RunStatus.PAUSED):
                return True
        _remove_unchanged_entry(run, entry)
        return False

    def _remove_ended_slurm_tasks(self, entries: dict[str, QueueEntry]) -> None:
        """A job that was canceled or timed out will not start its run again."""
        if time.monotonic() >= self._next_slurm_poll_time:
            self._next_slurm_poll_time = time.monotonic() + _SLURM_POLL_SECONDS
            for name in slurm.list_ended_runs(entries):
                run = get_run(name)
                if load_state_file(run.directory).status is RunStatus.QUEUED:
                    with suppress(OSError):
                        message = slurm.describe_unstarted_task(entries[name])
                        append_line(run.directory / paths.LOG_FILE, message)
                _remove_unchanged_entry(run, entries[name])


def _remove_unchanged_entry(run: Run, entry: QueueEntry) -> None:
    """The lock excludes a command that is queueing the run again."""
    with suppress(FileNotFoundError):  # the run has just been renamed or deleted
        if lock := acquire_lock(run.directory, shared=True):
            with lock:
                if load_entry(run.directory) == entry:
                    remove_entry(run.directory)


def _start_run(run: Run, entry: QueueEntry) -> bool:
    """Return False if the run has changed since it was selected, so that no other overtakes it."""
    environment = dict(os.environ)
    # A rank of another run may have started this process.
    environment.pop("TORCHELASTIC_RUN_ID", None)
    for name in QUEUED_ENVIRONMENT_VARIABLES:
        environment.pop(name, None)
        if name in entry.environment:
            environment[name] = entry.environment[name]
    try:
        if (lock := acquire_lock(run.directory)) is None:
            return False
        state = load_state_file(run.directory)
        if load_pending_entry(run.directory) != entry or state.status is RunStatus.FINISHED:
            lock.release()
            return False
        if state.status is RunStatus.RUNNING:
            note = _("The worker was killed at step {step:,}, so the queue has resumed the run.")
            state = replace(state, notes=[*state.notes, note.format(step=state.step)])
        lease_unfinished_run(run, lock, state, entry.device, is_from_queue=True).spawn(environment)
    except (UserError, OSError) as error:
        _record_failure(run, error)
        return False
    return True


def _record_failure(run: Run, error: Exception) -> None:
    with suppress(OSError):
        remove_entry(run.directory)
    with suppress(OSError, UserError, LeaseLostError):
        if lock := acquire_lock(run.directory):
            with lock:
                state = load_state_file(run.directory)
                state = replace(state, status=RunStatus.FAILED, error=format_error(error))
                state.save(run.directory)


def run_dispatcher(lock: DirectoryLock | None) -> None:
    """Dispatch until the queue is empty, and release `lock`."""
    dispatcher = Dispatcher()
    while lock:
        with lock:
            start_time = time.process_time()
            while dispatcher.poll():
                seconds = (time.process_time() - start_time) / _MAX_CPU_FRACTION
                time.sleep(min(max(_MIN_POLL_SECONDS, seconds), _MAX_POLL_SECONDS))
                start_time = time.process_time()
        # A command that queued a run before the lock was released has started no dispatcher.
        lock = acquire_dispatcher_lock() if has_local_entries() else None


def main() -> None:
    """`queue_entry.start_dispatcher` runs this."""
    parser = argparse.ArgumentParser()
    parser.add_argument("lock_descriptor", type=int)
    run_dispatcher(DirectoryLock(parser.parse_args().lock_descriptor))


if __name__ == "__main__":
    main()
