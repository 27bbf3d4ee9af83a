"""The best and latest checkpoints on disk: saved as one transaction, and loaded for a resume."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rnn_tui.engine.atomic_write import sync_directory
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.model.checkpoint import Checkpoint, CorruptCheckpointError
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.paths import BEST_CHECKPOINT, LATEST_CHECKPOINT
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.translation import _

_PENDING_BEST = "best.pending"  # new best weights, until the latest checkpoint refers to them
_PENDING_LATEST = ".latest.part"  # matches `TEMPORARY_FILE_GLOB`, so the next worker removes it
_MIN_SHARED_NGRAM_WEIGHTS = 2**21  # for a smaller embedding, a second intact file is worth more


def save_checkpoints(directory: Path, latest: Checkpoint, new_best: Checkpoint | None) -> None:
    """Writing `latest` commits both files, so a kill at any point leaves a consistent pair."""
    if new_best:
        new_best.save(directory / _PENDING_BEST)
    latest.save(directory / LATEST_CHECKPOINT)
    if new_best:
        _commit_pending_best(directory)


def can_share_file(latest: Checkpoint, best: Checkpoint) -> bool:
    """Whether a finished run should store both checkpoints in one file.

    That saves a copy of the n-gram embedding, but loading `best` then reads the optimizer state too.
    """
    config = latest.config
    ngram_weight_count = config.ngram_bucket_count * config.embedding_size
    min_count = max(_MIN_SHARED_NGRAM_WEIGHTS, config.parameter_count / 2)
    return best.step == latest.step and ngram_weight_count >= min_count


def save_shared_file(directory: Path, latest: Checkpoint, best: Checkpoint) -> None:
    """Save `latest` with the float16 n-gram embedding of `best`, and make `best` a hard link to it."""
    pending_latest = directory / _PENDING_LATEST
    replace(latest, weights=best.weights, val_loss=best.val_loss).save(pending_latest)
    try:
        (directory / _PENDING_BEST).hardlink_to(pending_latest)
    except OSError:  # the file system has no hard links
        best.save(directory / _PENDING_BEST)
    sync_directory(directory)
    pending_latest.replace(directory / LATEST_CHECKPOINT)
    sync_directory(directory)
    _commit_pending_best(directory)


def _commit_pending_best(directory: Path) -> None:
    (directory / _PENDING_BEST).replace(directory / BEST_CHECKPOINT)
    sync_directory(directory)


def load_checkpoints(
    directory: Path, state: RunState, warn: Callable[[str], None]
) -> tuple[Checkpoint | None, Checkpoint | None]:
    """Return the checkpoint to resume from (None for step 0) and the best one, if any."""
    latest = load_if_intact(directory / LATEST_CHECKPOINT)
    _resolve_pending_best(directory, latest)
    best = load_if_intact(directory / BEST_CHECKPOINT)
    if latest is None:
        return _load_fallback(directory, state, best, warn), best
    if best is None and (directory / BEST_CHECKPOINT).exists():
        warn(
            _(
                "{best_checkpoint} is corrupt, so the run continues from {latest_checkpoint}."
            ).format(best_checkpoint=BEST_CHECKPOINT, latest_checkpoint=LATEST_CHECKPOINT)
        )
    return latest, best


def load_if_intact(file: Path) -> Checkpoint | None:
    with suppress(FileNotFoundError, CorruptCheckpointError):
        return Checkpoint.load(file)
    return None


def _resolve_pending_best(directory: Path, latest: Checkpoint | None) -> None:
    """Complete an interrupted `save_checkpoints` if it committed, or else roll it back."""
    file = directory / _PENDING_BEST
    pending = load_if_intact(file)
    if pending and latest and pending.step == latest.training_state.get("best", {}).get("step"):
        file.replace(directory / BEST_CHECKPOINT)
    else:
        file.unlink(missing_ok=True)


def _load_fallback(
    directory: Path, state: RunState, best: Checkpoint | None, warn: Callable[[str], None]
) -> Checkpoint | None:
    """Return the weights to continue from when there is no intact latest checkpoint."""
    if best is None:
        for file_name in (LATEST_CHECKPOINT, BEST_CHECKPOINT):
            if (directory / file_name).exists():
                raise UserError(
                    _(
                        "{file_name} is corrupt, and the run has no other checkpoint. Move the corrupt "
                        "files out of {directory} to resume from the last snapshot."
                    ).format(file_name=file_name, directory=directory.resolve())
                )
        # An empty `state.model` means that state.json was lost, so `weights_step` is unknown.
        was_killed_before_first_save = state.weights_step is None and bool(state.model)
        if was_killed_before_first_save:
            return None  # the same steps are run again
    file_name, newest = _load_newest_weights(directory, best)
    if newest:
        if (directory / LATEST_CHECKPOINT).exists():
            message = _(
                "{latest} is corrupt, so the run continues from {file_name} (step {step:,}) with a "
                "new optimizer state."
            )
        else:
            message = _(
                "{latest} is missing, so the run continues from {file_name} (step {step:,}) with a "
                "new optimizer state."
            )
        warn(message.format(latest=LATEST_CHECKPOINT, file_name=file_name, step=newest.step))
    elif state.weights_step is not None:
        raise UserError(
            _(
                "The checkpoint of step {weights_step:,} is missing from {directory}, and no "
                "snapshot is intact. Restore {latest_checkpoint}, or train a new run."
            ).format(
                weights_step=state.weights_step,
                directory=directory.resolve(),
                latest_checkpoint=LATEST_CHECKPOINT,
            )
        )
    return newest


def _load_newest_weights(directory: Path, best: Checkpoint | None) -> tuple[str, Checkpoint | None]:
    """Return the file name and content of the last intact snapshot, or of `best` if it is newer."""
    for step in reversed(paths.list_snapshot_steps(directory)):
        if best and step <= best.step:
            break
        file_name = paths.SNAPSHOT_TEMPLATE.format(step)
        if snapshot := load_if_intact(directory / file_name):
            return file_name, snapshot
    return BEST_CHECKPOINT, best
