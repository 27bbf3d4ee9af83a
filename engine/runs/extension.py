"""Preparation of a run for `resume --time`, before its worker starts."""

from dataclasses import replace

from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.checkpoint_files import load_if_intact
from rnn_tui.engine.runs.request import Extension
from rnn_tui.engine.runs.run import Run


def snapshot_finished_weights(run: Run) -> list[int]:
    """Copy the latest and best weights to snapshots, and return their steps."""
    checkpoints = _load_checkpoints_by_step(run)
    for step, checkpoint in checkpoints.items():
        checkpoint.drop_training_state().save(run.directory / paths.SNAPSHOT_TEMPLATE.format(step))
    return sorted(checkpoints)


def update_extensions(run: Run, seconds: float | None, *, is_finished: bool) -> float | None:
    """Record an extension by `seconds`, and return the time budget for the worker to apply.

    The last extension is pending while no checkpoint follows it, as when its worker failed at
    start-up. `seconds` replaces a pending extension, and `seconds=None` retries it.
    """
    request = run.request
    extensions = list(request.extensions)
    if seconds is None and not extensions:
        return None
    step = max(_load_checkpoints_by_step(run), default=0)
    pending = None
    if extensions and extensions[-1].step >= step:
        pending = extensions.pop()
    if seconds is None:
        return pending.seconds if pending else None
    extensions.append(Extension(step, seconds, pending.after_finish if pending else is_finished))
    replace(request, extensions=extensions).save(run.directory)
    return seconds


def _load_checkpoints_by_step(run: Run) -> dict[int, Checkpoint]:
    """Return the intact ones of latest and best; the worker reports the others. Best wins a tie."""
    file_names = (paths.LATEST_CHECKPOINT, paths.BEST_CHECKPOINT)
    checkpoints = (load_if_intact(run.directory / file_name) for file_name in file_names)
    return {checkpoint.step: checkpoint for checkpoint in checkpoints if checkpoint}
