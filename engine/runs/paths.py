"""The data directory, and the names of the files in a run directory."""

import os
from pathlib import Path

import platformdirs

from rnn_tui.engine.errors import UserError, describe_os_error
from rnn_tui.engine.translation import _

REQUEST_FILE = "run.json"
CONFIG_FILE = "recipe.json"
STATE_FILE = "state.json"
METRICS_FILE = "metrics.jsonl"
SAMPLES_FILE = "samples.jsonl"
LOG_FILE = "log.txt"
BEST_CHECKPOINT = "best.safetensors"
LATEST_CHECKPOINT = "latest.safetensors"  # the only one with training state
BASE_CHECKPOINT = "base.safetensors"  # the model that a fine-tuning run starts from
SNAPSHOT_TEMPLATE = "step-{}.safetensors"
LOCK_FILE = "lock"
LEASE_TEMPLATE = "claim-{}"
PAUSE_REQUEST_FILE = "pause"
QUEUE_ENTRY_FILE = "queue.json"
# Prefixes of hidden directories among the runs.
STAGING_PREFIX = ".new-"
DELETION_PREFIX = ".old-"


class DataDirectoryError(UserError):
    def __init__(self, cause: OSError) -> None:
        message = _(
            "Cannot write in {directory}: {cause}. RNN_TUI_HOME can name another directory."
        )
        super().__init__(
            message.format(directory=get_data_directory(), cause=describe_os_error(cause))
        )


def get_data_directory() -> Path:
    if directory := os.environ.get("RNN_TUI_HOME"):
        # `Path.expanduser` raises for an unknown user.
        return Path(os.path.expanduser(directory)).absolute()  # noqa: PTH111
    return platformdirs.user_data_path("rnn-tui")


def get_runs_directory() -> Path:
    return get_data_directory() / "runs"


def create_private_directory(directory: Path) -> Path:
    """Create a child of the data directory, and the data directory itself, with mode 0700."""
    try:
        for path in (directory.parent, directory):
            path.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise DataDirectoryError(error) from None
    return directory


def list_snapshot_steps(run_directory: Path) -> list[int]:
    files = run_directory.glob(SNAPSHOT_TEMPLATE.format("*"))
    suffixes = (file.stem.partition("-")[2] for file in files)
    return sorted(int(suffix) for suffix in suffixes if suffix.isdecimal())
