"""Checks that the data directory has space for a run, before it is created or resumed."""

import shutil
from pathlib import Path

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs import paths
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.resources import estimate_checkpoint_bytes
from rnn_tui.engine.translation import _

_CORPUS_MARGIN_BYTES = 100_000_000
_LOG_BYTES = 10_000_000  # the allowance for a run's metrics, samples and log


def check_corpus_space(directory: Path, corpus_bytes: int, corpus_name: str) -> None:
    """Tokenizing writes two bytes per character before it narrows the ids."""
    required_bytes = 2 * corpus_bytes + _CORPUS_MARGIN_BYTES
    free_bytes = shutil.disk_usage(directory).free
    if required_bytes > free_bytes:
        message = _(
            "A run on {name} needs {required:,.0f} MB of disk and {free:,.0f} MB is free: a corpus "
            "of {fitting:,.0f} MB would fit. Free disk space, or set RNN_TUI_HOME."
        )
        raise UserError(
            message.format(
                name=corpus_name,
                required=required_bytes / 1e6,
                free=free_bytes / 1e6,
                fitting=max(0, free_bytes - _CORPUS_MARGIN_BYTES) / 2e6,
            )
        )


def check_checkpoint_space(directory: Path, config: TrainConfig, base_bytes: int) -> None:
    """`base_bytes` is the size of the model to fine-tune, which the run copies."""
    message = _(
        "{model} needs {required:,.0f} MB of disk for its checkpoints and {free:,.0f} MB is "
        "free. Free disk space, set RNN_TUI_HOME, or lower --hidden or --layers."
    )
    required_bytes = estimate_checkpoint_bytes(config) + base_bytes
    _check_free_space(directory, required_bytes, message, model=config.model)


def check_resume_space(run_directory: Path, config: TrainConfig) -> None:
    """Require space for the checkpoints, less what the run's existing ones already use."""
    message = _(
        "Resuming {name} needs {required:,.0f} MB more of disk and {free:,.0f} MB is free. "
        "Free disk space, for example with `rnn-tui prune` or `rnn-tui rm`."
    )
    sizes_by_inode = {  # the best and latest checkpoints may be one file
        status.st_ino: status.st_size
        for file in run_directory.glob("*.safetensors")
        if file.name != paths.BASE_CHECKPOINT
        for status in [file.stat()]
    }
    required_bytes = max(0, estimate_checkpoint_bytes(config) - sum(sizes_by_inode.values()))
    _check_free_space(run_directory, required_bytes, message, name=run_directory.name)


def _check_free_space(
    directory: Path, checkpoint_bytes: int, message: str, **fields: object
) -> None:
    required_bytes = checkpoint_bytes + _LOG_BYTES
    free_bytes = shutil.disk_usage(directory).free
    if required_bytes > free_bytes:
        raise UserError(
            message.format(required=required_bytes / 1e6, free=free_bytes / 1e6, **fields)
        )
