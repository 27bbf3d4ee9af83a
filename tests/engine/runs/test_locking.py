import errno
import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pytest

from rnn_tui.engine import UserError, resume
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.diagnostics import check_data_directory
from rnn_tui.engine.runs.launcher import create_run
from rnn_tui.engine.runs.locking import LeaseLostError, acquire_lease, acquire_lock
from rnn_tui.engine.settings import RunSettings


def test_lock_descriptor_is_never_a_standard_stream(tmp_path):
    script = (
        "import os, pathlib, sys\n"
        "from rnn_tui.engine.runs.locking import acquire_lock\n"
        "os.closerange(0, 3)\n"
        "os._exit(acquire_lock(pathlib.Path(sys.argv[1])).descriptor)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path], timeout=60).returncode == 3


@pytest.mark.parametrize("last_attempt", [0, 4])
def test_lease_check_raises_once_a_later_attempt_exists(tmp_path, last_attempt):
    with acquire_lock(tmp_path) as lock:
        lease = acquire_lease(tmp_path, lock, last_attempt)
        assert lease.attempt == last_attempt + 1
        lease.check(tmp_path)
        (tmp_path / paths.LEASE_TEMPLATE.format(lease.attempt + 1)).symlink_to("remote-host")
        with pytest.raises(LeaseLostError):
            lease.check(tmp_path)


@pytest.mark.parametrize(
    ("target", "function_name", "error_number"),
    [
        (fcntl, "flock", errno.ENOSYS),
        (fcntl, "flock", errno.ENOLCK),
        (Path, "symlink_to", errno.EPERM),
        (Path, "symlink_to", errno.EOPNOTSUPP),
    ],
)
def test_file_system_without_locking_is_reported(
    corpus_file, mock_spawn, monkeypatch, target, function_name, error_number
):
    def raise_error(*_):
        raise OSError(error_number, os.strerror(error_number))

    run = create_run(corpus_file, RunSettings()).spawn()
    monkeypatch.setattr(target, function_name, raise_error)
    with pytest.raises(UserError, match=r"Cannot lock .*RNN_TUI_HOME"):
        resume(run.name)
    assert "Cannot lock" in check_data_directory().error_message
    if function_name == "flock":
        with pytest.raises(UserError, match=r"Cannot lock .*RNN_TUI_HOME"):
            create_run(corpus_file, RunSettings())
    assert list(paths.get_runs_directory().iterdir()) == [run.directory]
