"""The checks of `rnn-tui doctor`: the installation, the data directory and each device."""

import getpass
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from rnn_tui.engine import gpus, hardware
from rnn_tui.engine.enums import DeviceType, RunStatus
from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.launcher import train
from rnn_tui.engine.runs.locking import acquire_lease, acquire_lock
from rnn_tui.engine.runs.status_labels import STATUS_LABELS
from rnn_tui.engine.setting_spec import AUTO
from rnn_tui.engine.translation import _, pgettext

_MIN_FREE_DISK_BYTES = 500_000_000
_TRIAL_STEPS = 40
_TRIAL_TIMEOUT_SECONDS = 120


class CheckResult(NamedTuple):
    topic: str
    summary: str
    error_message: str | None = None  # with its remedy


def run_checks() -> Iterator[CheckResult]:
    packages = ("rnn-tui", "torch", "numpy", "textual")
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    yield CheckResult(
        pgettext("doctor", "versions"), f"Python {platform.python_version()}, {versions}"
    )
    summary = _("{count} cores, {gigabytes:.1f} GB free").format(
        count=hardware.get_cpu_core_count(), gigabytes=hardware.get_available_memory() / 1e9
    )
    yield CheckResult(pgettext("doctor", "machine"), summary)
    directory_result = check_data_directory()
    yield directory_result
    yield check_logind()
    if directory_result.error_message:
        return
    device_type = gpus.resolve_device_type(AUTO)
    if device_type is DeviceType.CPU:  # `auto` also reports a GPU that torch cannot use
        yield check_device(AUTO)
        return
    yield check_device(DeviceType.CPU)
    if device_type is DeviceType.MPS:
        yield check_device(DeviceType.MPS)
    for gpu in gpus.list_visible_gpus():
        yield check_device(gpu.device, gpu.summary)


def check_data_directory() -> CheckResult:
    """Check that the directory is writable, supports locks and symlinks, and has free space."""
    topic = pgettext("doctor", "data directory")
    data_directory = paths.get_data_directory()
    try:
        runs_directory = paths.create_private_directory(paths.get_runs_directory())
        with tempfile.TemporaryDirectory(prefix=paths.STAGING_PREFIX, dir=runs_directory) as name:
            if lock := acquire_lock(Path(name)):
                with lock:
                    acquire_lease(Path(name), lock, last_attempt=0)
        free_bytes = shutil.disk_usage(data_directory).free
    except OSError as error:
        return CheckResult(topic, str(data_directory), str(paths.DataDirectoryError(error)))
    except UserError as error:
        return CheckResult(topic, str(data_directory), str(error))
    error_message = None
    if free_bytes < _MIN_FREE_DISK_BYTES:
        error_message = _(
            "Free disk space is below {megabytes:.0f} MB. "
            "Delete runs with `rnn-tui rm`, or set RNN_TUI_HOME."
        ).format(megabytes=_MIN_FREE_DISK_BYTES / 1e6)
    summary = _("{directory}, {gigabytes:.1f} GB free").format(
        directory=data_directory, gigabytes=free_bytes / 1e9
    )
    return CheckResult(topic, summary, error_message)


def check_logind(root: Path = Path("/")) -> CheckResult:
    """Check whether systemd kills a user's processes when their last login session closes."""
    topic = pgettext("doctor", "logout")
    if not (root / "run/systemd/system").exists():
        return CheckResult(topic, _("runs continue (no systemd)"))
    try:
        (kill_user_processes,), included_users, excluded_users = _query_logind()
    except (OSError, ValueError, subprocess.SubprocessError):
        return CheckResult(topic, _("unknown (busctl could not query systemd-logind)"))
    user = getpass.getuser()
    is_killed = user in included_users if included_users else kill_user_processes == "true"
    if not is_killed or user in (excluded_users or ["root"]):
        return CheckResult(topic, _("runs continue"))
    return CheckResult(
        topic,
        _("kills runs (systemd's KillUserProcesses)"),
        _(
            "Run `loginctl enable-linger` once, and start with `systemd-run --user --scope rnn-tui`."
        ),
    )


def check_device(device: str, description: str = "") -> CheckResult:
    """Train a few steps with a real worker."""
    try:
        run = train(
            "bundled:latex", name=f"doctor-{os.getpid()}", steps=_TRIAL_STEPS, device=device
        )
        try:
            initial_note_count = len(run.state.notes)
            state = run.wait(_TRIAL_TIMEOUT_SECONDS)
        finally:
            run.delete()
    except (OSError, UserError) as error:
        return CheckResult(device, description, format_error(error))
    if state.status is not RunStatus.FINISHED:
        message = _("The trial run is {status}.").format(status=STATUS_LABELS[state.status])
        return CheckResult(device, description, state.error or message)
    summary = _("trained {count} steps in {precision}, to a loss of {loss:.2f}").format(
        count=state.step, precision=state.precision, loss=state.loss
    )
    warnings = " ".join(state.notes[initial_note_count:])
    return CheckResult(state.device, f"{description} {summary}".strip(), warnings or None)


def _query_logind() -> list[list[str]]:
    """Return the values of KillUserProcesses, KillOnlyUsers and KillExcludeUsers.

    logind.conf is not enough: the default of KillUserProcesses is a build option of systemd.
    """
    command = [
        "busctl", "get-property", "org.freedesktop.login1", "/org/freedesktop/login1",
        "org.freedesktop.login1.Manager", "KillUserProcesses", "KillOnlyUsers", "KillExcludeUsers",
    ]  # fmt: skip
    result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=10)
    # The lines are like `b true` and `as 2 "ada" "bob"`: a signature, an array's length, values.
    boolean, *arrays = map(shlex.split, result.stdout.splitlines())
    return [boolean[1:], *(array[2:] for array in arrays)]
