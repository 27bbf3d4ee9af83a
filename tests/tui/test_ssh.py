"""The app over SSH, through a real sshd on loopback with its own keys, port and configuration."""

import os
import shlex
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

from rnn_tui.engine import open_run
from rnn_tui.engine.runs import paths
from rnn_tui.tui.app_state import AppState
from tests.helpers import CLI_EXECUTABLE, wait_until
from tests.terminal import Terminal

SSHD = Path("/usr/sbin/sshd")
CTRL_U = "\x15"
UP_ARROW = "\x1b[A"
pytestmark = pytest.mark.skipif(not SSHD.exists(), reason="sshd is missing: install openssh-server")


@pytest.fixture
def sshd_port(tmp_path):
    """Run sshd, with `user_key` and `known_hosts` in `tmp_path` for the client."""
    for key_name in ("host_key", "user_key"):
        command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key_name]
        subprocess.run(command, check=True, timeout=60)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    host_key = (tmp_path / "host_key.pub").read_text()
    (tmp_path / "known_hosts").write_text(f"[127.0.0.1]:{port} {host_key}")
    config_path = tmp_path / "sshd_config"
    config_path.write_text(
        f"ListenAddress 127.0.0.1:{port}\n"
        f"HostKey {tmp_path}/host_key\n"
        f"AuthorizedKeysFile {tmp_path}/user_key.pub\n"
        "PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
    )
    if os.geteuid() == 0:  # only root's sshd requires the privilege separation directory
        Path("/run/sshd").mkdir(exist_ok=True)
    log_path = tmp_path / "sshd.log"
    with subprocess.Popen([SSHD, "-D", "-f", config_path, "-E", log_path]) as server:
        try:
            wait_until(lambda: log_path.exists() and "listening" in log_path.read_text())
            yield port
        finally:
            server.kill()


@pytest.fixture
def open_ssh_terminal(sshd_port, tmp_path, data_directory):
    """A function that runs rnn-tui with its arguments in a new SSH session."""
    # sshd starts with a clean environment; PYTHONPATH selects the checkout under test.
    environment = [f"RNN_TUI_HOME={data_directory}", f"PYTHONPATH={os.getenv('PYTHONPATH', '')}"]
    ssh_command = [
        "ssh", "-t", "-F", "none", "-p", sshd_port, "-i", tmp_path / "user_key",
        "-oBatchMode=yes", "-oIdentitiesOnly=yes", "-oIdentityAgent=none",
        f"-oUserKnownHostsFile={tmp_path}/known_hosts", "127.0.0.1",
    ]  # fmt: skip

    def open_terminal(*arguments):
        remote_command = shlex.join(["env", *environment, CLI_EXECUTABLE, *map(str, arguments)])
        return Terminal([*ssh_command, remote_command])

    return open_terminal


def list_client_processes(data_directory):
    return [
        process
        for process in psutil.process_iter(["cmdline", "environ"])
        if CLI_EXECUTABLE in (process.info["cmdline"] or ())
        and (process.info["environ"] or {}).get("RNN_TUI_HOME") == str(data_directory)
    ]


def test_run_and_app_state_survive_a_disconnect(open_ssh_terminal, data_directory, corpus_file):
    with open_ssh_terminal("train", corpus_file, "--time", "1h", "--hidden", "16") as terminal:
        terminal.wait_for_text("chars/s")
    run = open_run("prose-1")
    with open_ssh_terminal() as terminal:
        terminal.wait_for_text("prose-1 · running", "Prompt · step")
        terminal.send_keys("3")
        terminal.wait_for_text("generate")
        terminal.send_keys("old keys\r")
        terminal.wait_for_text("◂")
        terminal.send_keys(f"{CTRL_U}green wood")
        terminal.wait_until(lambda: AppState.load().prompt == "green wood")
        assert list_client_processes(data_directory)
    previous_step = run.state.step
    previous_losses = list(run.history.train)
    wait_until(lambda: not list_client_processes(data_directory) and run.state.step > previous_step)
    with open_ssh_terminal() as terminal, open_ssh_terminal("watch", "prose-1") as watch_terminal:
        terminal.wait_for_text("prose-1 · running", "green wood", "█")
        watch_terminal.wait_for_text("chars/s")
        terminal.send_keys("3")
        terminal.wait_for_text("generate")
        terminal.send_keys(UP_ARROW)
        terminal.wait_for_text("old keys")
        run.pause()
        terminal.wait_for_text("prose-1 · paused")
        watch_terminal.wait_for_text("prose-1 is paused")
        assert watch_terminal.wait_for_exit() == os.EX_TEMPFAIL
    assert run.history.train[: len(previous_losses)] == previous_losses
    assert "resume" not in (run.directory / paths.METRICS_FILE).read_text()
