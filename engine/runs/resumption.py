"""Leasing a run that already exists: for a resume, from the queue, or from a dead worker."""

# These load NumPy.
__lazy_modules__ = ["rnn_tui.engine.runs.disk_space", "rnn_tui.engine.runs.extension"]

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.disk_space import check_resume_space
from rnn_tui.engine.runs.extension import snapshot_finished_weights, update_extensions
from rnn_tui.engine.runs.locking import (
    DirectoryLock,
    RunLease,
    acquire_lease,
    acquire_lock,
    read_lock_heartbeat,
)
from rnn_tui.engine.runs.queue_entry import remove_entry
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.state import RunState, load_state_file
from rnn_tui.engine.runs.worker_job import WorkerJob
from rnn_tui.engine.translation import _

TAKEOVER_TIMEOUT_SECONDS = 10  # without a heartbeat, which a live worker sends every second
_LOCK_RELEASE_TIMEOUT_SECONDS = 120  # NFSv4 keeps a dead client's lock for 90 s
_POLL_SECONDS = 0.2


def select_resumable_runs(runs: list[Run], *, has_additional_time: bool) -> list[Run]:
    """Of several runs, such as a sweep's, skip those that are active or have nothing left to do."""
    if len(runs) == 1:  # leasing it raises a more specific error
        return runs
    skipped_statuses = {RunStatus.QUEUED, RunStatus.RUNNING}
    if not has_additional_time:
        skipped_statuses.add(RunStatus.FINISHED)
    resumable_runs = [run for run in runs if run.state.status not in skipped_statuses]
    if not resumable_runs:
        raise UserError(_("Each of those runs is running, is queued or has finished."))
    return resumable_runs


def lease_stopped_run(
    run: Run, device: str, seconds: float | None, status: RunStatus = RunStatus.RUNNING
) -> WorkerJob:
    """Lease `run` at the user's request, for the rest of its budget or for `seconds`."""
    state = run.state
    if state.status.is_active or (lock := acquire_lock(run.directory)) is None:
        raise create_active_run_error(state)
    with _release_on_error(lock):
        state = load_state_file(run.directory)
        is_finished = state.status is RunStatus.FINISHED
        if is_finished and seconds is None:
            message = _("{name} has finished. To train it further, add --time, such as --time 1m.")
            raise UserError(message.format(name=run.name))
        if config := run.recipe:
            check_resume_space(run.directory, config)
        lease = _acquire_next_lease(run, lock, state)
        if is_finished and (steps := snapshot_finished_weights(run)):
            state = replace(state, notes=[*state.notes, _format_snapshot_note(steps)])
        additional_seconds = update_extensions(run, seconds, is_finished=is_finished)
        _clear_requests(run)
        _record_lease(run, state, lease, status)
        return WorkerJob(run, lease, device, additional_seconds)


def lease_unfinished_run(
    run: Run, lock: DirectoryLock, state: RunState, device: str, *, is_from_queue: bool
) -> WorkerJob:
    """Lease `run`, whose stored `state` was read under `lock`, for the rest of its budget.

    A run from the queue keeps its entry, and any pause request that has just arrived.
    """
    with _release_on_error(lock):
        lease = _acquire_next_lease(run, lock, state)
        additional_seconds = update_extensions(run, None, is_finished=False)
        if not is_from_queue:
            _clear_requests(run)
        _record_lease(run, state, lease, RunStatus.RUNNING)
        return WorkerJob(run, lease, device, additional_seconds)


def lock_if_worker_is_dead(run: Run) -> tuple[DirectoryLock, RunState] | None:
    """Return the run's lock and stored state, or None if its worker is alive.

    Hosts may not share locks, so a worker on another host is dead only after
    `TAKEOVER_TIMEOUT_SECONDS` without a heartbeat. That is observed, and does not compare clocks.
    If the worker was only stalled, the next lease makes its writes raise `LeaseLostError`.
    """
    directory = run.directory
    first_heartbeats = (load_state_file(directory).heartbeat, read_lock_heartbeat(directory))
    start_time = time.monotonic()
    while (elapsed_seconds := time.monotonic() - start_time) < _LOCK_RELEASE_TIMEOUT_SECONDS:
        lock = acquire_lock(directory)
        state = load_state_file(directory)
        is_running = state.status is RunStatus.RUNNING
        if is_running and state.is_remote:
            is_alive = (state.heartbeat, read_lock_heartbeat(directory)) != first_heartbeats
            is_dead = not is_alive and elapsed_seconds >= TAKEOVER_TIMEOUT_SECONDS
        else:
            is_alive = is_running and lock is None
            is_dead = True
        if lock and is_dead:
            return lock, state
        if lock:
            lock.release()
        if is_alive:
            break
        time.sleep(_POLL_SECONDS)
    return None


def create_active_run_error(state: RunState) -> UserError:
    if state.status is RunStatus.QUEUED:
        message = _("{name} is already queued. To start it now, pause it and then resume it.")
    elif state.is_remote:
        message = _("{name} is already running on {host}.")
    else:
        message = _("{name} is already running.")
    return UserError(message.format(name=state.name, host=state.host))


@contextmanager
def _release_on_error(lock: DirectoryLock) -> Iterator[None]:
    try:
        yield
    except BaseException:
        lock.release()
        raise


def _acquire_next_lease(run: Run, lock: DirectoryLock, state: RunState) -> RunLease:
    lease = acquire_lease(run.directory, lock, state.attempt)
    if lease is None:
        raise UserError(_("{name} has just been resumed on another host.").format(name=run.name))
    return lease


def _clear_requests(run: Run) -> None:
    remove_entry(run.directory)  # first: without the pause request, it would be pending again
    (run.directory / paths.PAUSE_REQUEST_FILE).unlink(missing_ok=True)


def _record_lease(run: Run, state: RunState, lease: RunLease, status: RunStatus) -> None:
    replace(
        state, status=status, host=socket.gethostname(), pid=os.getpid(), card=None, error=None,
        attempt=lease.attempt,
    ).save(run.directory)  # fmt: skip


def _format_snapshot_note(steps: list[int]) -> str:
    if len(steps) == 1:
        return _("The finished weights are kept as @{step}.").format(step=steps[0])
    message = _("The finished weights are kept as @{first_step} and @{last_step}.")
    return message.format(first_step=steps[0], last_step=steps[-1])
