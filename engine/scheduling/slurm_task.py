"""The entry point of a task of `slurm.submit_jobs`: it trains its run, also after a requeue."""

import argparse
import sys

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.queue_entry import QueueEntry, load_entries, load_pending_entry
from rnn_tui.engine.runs.resumption import (
    create_active_run_error,
    lease_unfinished_run,
    lock_if_worker_is_dead,
)
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.state import load_state_file
from rnn_tui.engine.runs.status_labels import STATUS_LABELS
from rnn_tui.engine.runs.store import get_run
from rnn_tui.engine.runs.worker_process import run_worker
from rnn_tui.engine.translation import _


def run_task(submission_id: str, index: int) -> None:
    """Train in this process. Raises `UserError` unless the run finishes."""
    run, entry = _find_run(submission_id, index)
    if (locked := lock_if_worker_is_dead(run)) is None:
        raise create_active_run_error(run.state)
    lock, state = locked
    if state.status is RunStatus.FINISHED:
        lock.release()
        return
    if load_pending_entry(run.directory) is None:
        lock.release()
        raise UserError(_("{name} has been paused.").format(name=run.name))
    job = lease_unfinished_run(run, lock, state, entry.device, is_from_queue=True)
    result = run_worker(run.directory, job.lease, job.device, job.additional_seconds)
    state = load_state_file(result.directory)
    if state.status is not RunStatus.FINISHED:
        summary = _("{name} is {status} at step {step:,}.").format(
            name=state.name, status=STATUS_LABELS[state.status], step=state.step
        )
        raise UserError(f"{summary} {state.error or ''}")


def _find_run(submission_id: str, index: int) -> tuple[Run, QueueEntry]:
    """The task does not know its run's name, which may have changed since the submission."""
    for name, entry in load_entries(paths.get_runs_directory()).items():
        task = entry.slurm_task
        if task and (task.submission_id, task.index) == (submission_id, index):
            return get_run(name), entry
    message = _(
        "No run in {directory} waits for this task. Either it has left the queue, or this node "
        "does not share that directory."
    )
    raise UserError(message.format(directory=paths.get_runs_directory()))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("submission_id")
    parser.add_argument("index", type=int)
    arguments = parser.parse_args()
    try:
        run_task(arguments.submission_id, arguments.index)
    except (UserError, OSError) as error:
        sys.exit(f"rnn-tui: {format_error(error)}")


if __name__ == "__main__":
    main()
