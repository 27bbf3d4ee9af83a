"""The client's view of a run: reading its directory, and pausing, renaming or deleting it."""

__lazy_modules__ = [
    "rnn_tui.engine.runs.checkpoint_files",
    "rnn_tui.engine.runs.config_file",
    "rnn_tui.engine.runs.metrics",
    "rnn_tui.engine.runs.request",
    "rnn_tui.engine.setting_spec",
    "rnn_tui.engine.settings",
    "rnn_tui.engine.stored_names",
    "rnn_tui.engine.training.config",
]

import os
import shlex
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.checkpoint_files import load_if_intact
from rnn_tui.engine.runs.config_file import format_config, get_resolved_settings
from rnn_tui.engine.runs.locking import acquire_lock
from rnn_tui.engine.runs.metrics import MetricsReader
from rnn_tui.engine.runs.names import append_name_suffix, rename_run_directory, validate_run_name
from rnn_tui.engine.runs.queue_entry import cancel_pending_slurm_job, load_entry, start_dispatcher
from rnn_tui.engine.runs.request import RunRequest
from rnn_tui.engine.runs.state import RunState, get_live_state
from rnn_tui.engine.serialization import read_json
from rnn_tui.engine.setting_spec import format_seconds
from rnn_tui.engine.settings import RunSettings
from rnn_tui.engine.stored_names import migrate_train_config
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.translation import _

_POLL_SECONDS = 0.03
_QUEUED_POLL_SECONDS = 0.2
_PAUSE_TIMEOUT_SECONDS = 90
_LOCAL_DELETE_TIMEOUT_SECONDS = 10  # then a local worker is killed
_KILL_TIMEOUT_SECONDS = 5


class Run:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._metrics_reader: MetricsReader | None = None

    def __repr__(self) -> str:
        return f"Run({self.name!r})"

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def state(self) -> RunState:
        state = get_live_state(self.directory)
        if state.error and not self.directory.exists():
            raise UserError(_("The run {name} has been deleted or renamed.").format(name=self.name))
        return state

    @property
    def history(self) -> "MetricsReader":
        """The training losses (`train`) and the validation losses (`held_out`) so far."""
        if self._metrics_reader is None:
            self._metrics_reader = MetricsReader(self.directory / paths.METRICS_FILE)
        return self._metrics_reader.refresh()

    @property
    def request(self) -> "RunRequest":
        return RunRequest.load(self.directory)

    @property
    def settings(self) -> "RunSettings":
        return self.request.settings

    @property
    def recipe(self) -> "TrainConfig | None":
        """The resolved hyperparameters; None until the first worker has chosen them."""
        file = self.directory / paths.CONFIG_FILE
        return read_json(file, TrainConfig, migrate_train_config) if file.exists() else None

    @property
    def config(self) -> dict[str, Any]:
        """The settings, by the keywords of `train`: as resolved or, until then, as requested."""
        return get_resolved_settings(self.settings, self.recipe)

    def format_config(self) -> str:
        """Return the TOML with which `train(config=...)` repeats this run."""
        return format_config(self.directory, self.request, self.recipe)

    @property
    def command(self) -> str:
        """The shell command that would repeat this run, including each `resume --time`."""
        request = self.request
        command = request.settings.to_command_line(*request.get_corpus_arguments(self.directory))
        if not request.extensions:
            return command
        name = shlex.quote(append_name_suffix(self.name, "-repeat"))
        command += f" --name {name}"
        for extension in request.extensions:
            command += " && " if extension.after_finish else f"  # pause at step {extension.step}\n"
            command += f"rnn-tui resume {name} --time {format_seconds(extension.seconds)}"
        return command

    @property
    def snapshots(self) -> list[int]:
        """The steps that can be loaded as `NAME@STEP`, in ascending order."""
        return paths.list_snapshot_steps(self.directory)

    @property
    def disk_bytes(self) -> int:
        """The size of the run's files. A hard-linked corpus is divided among the runs that share it."""
        total_bytes = 0
        with suppress(OSError), os.scandir(self.directory) as entries:
            for entry in entries:
                with suppress(OSError):  # the worker may have just replaced the file
                    status = entry.stat(follow_symlinks=False)
                    total_bytes += status.st_size // max(1, status.st_nlink)
        return total_bytes

    @property
    def snapshot_bytes(self) -> int:
        """The disk space that `delete_snapshots` would free."""
        total_bytes = 0
        for file in self._list_snapshot_files():
            with suppress(FileNotFoundError):  # the worker may have just removed it
                total_bytes += file.stat().st_size
        return total_bytes

    def delete_snapshots(self) -> int:
        """Delete every `NAME@STEP`, keep the best and latest weights, and return the bytes freed."""
        if self.state.status is RunStatus.RUNNING:
            message = _("{name} is running. Pause it before you delete its snapshots.")
            raise UserError(message.format(name=self.name))
        freed_bytes = self.snapshot_bytes
        file_names = (paths.BEST_CHECKPOINT, paths.LATEST_CHECKPOINT)
        if freed_bytes and not any(load_if_intact(self.directory / name) for name in file_names):
            message = _("The snapshots of {name} are its only intact weights, so they are kept.")
            raise UserError(message.format(name=self.name))
        for file in self._list_snapshot_files():
            file.unlink(missing_ok=True)
        return freed_bytes

    def read_log(self) -> str:
        try:
            return (self.directory / paths.LOG_FILE).read_text("utf-8", "replace")
        except FileNotFoundError:
            return ""

    def wait(self, timeout: float | None = None) -> RunState:
        """Return the state once the run is no longer active, or after `timeout` seconds."""
        start_time = time.monotonic()
        while (state := self.state).status.is_active:
            if timeout is not None and time.monotonic() - start_time >= timeout:
                break
            if state.status is RunStatus.QUEUED:
                if (entry := load_entry(self.directory)) and entry.is_local:
                    start_dispatcher()  # in case it has been killed
                time.sleep(_QUEUED_POLL_SECONDS)
            else:
                time.sleep(_POLL_SECONDS)
        return state

    def request_pause(self) -> None:
        """Request that the worker save and exit. A queued run leaves the queue."""
        if self.state.status.is_active:
            (self.directory / paths.PAUSE_REQUEST_FILE).touch()
            cancel_pending_slurm_job(self.directory)

    def pause(self, timeout: float | None = _PAUSE_TIMEOUT_SECONDS) -> RunState:
        """Call `request_pause`, and wait up to `timeout` seconds for the run to stop."""
        self.request_pause()
        return self.wait(timeout)

    def rename(self, name: str) -> None:
        """This is safe during training, because the worker uses relative paths."""
        self.directory = rename_run_directory(self.directory, validate_run_name(name))
        self._metrics_reader = None

    def delete(self) -> None:
        """Stop the worker, and remove the run's directory."""
        is_remote = self.state.is_remote
        state = self.pause(_PAUSE_TIMEOUT_SECONDS if is_remote else _LOCAL_DELETE_TIMEOUT_SECONDS)
        if state.status.is_active and state.pid and not state.is_remote:
            with suppress(ProcessLookupError):  # it holds the lock, so the PID has not been reused
                os.kill(state.pid, signal.SIGKILL)
            state = self.wait(_KILL_TIMEOUT_SECONDS)
        if state.status.is_active or (lock := acquire_lock(self.directory)) is None:
            message = _("{name} is still running on {host}. Try again when it has paused.")
            raise UserError(message.format(name=self.name, host=state.host))
        with lock:  # renamed first, so that readers never see a partly deleted run
            hidden_name = paths.DELETION_PREFIX + os.urandom(6).hex()
            hidden_directory = self.directory.rename(self.directory.with_name(hidden_name))
        shutil.rmtree(hidden_directory, ignore_errors=True)

    def _list_snapshot_files(self) -> list[Path]:
        return [self.directory / paths.SNAPSHOT_TEMPLATE.format(step) for step in self.snapshots]
