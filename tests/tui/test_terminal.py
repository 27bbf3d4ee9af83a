import re
import shutil
import signal
import termios

import pytest

from rnn_tui.engine import train
from rnn_tui.tui.app_state import AppState
from tests.helpers import CLI_EXECUTABLE, run_cli, train_in_process, wait_until, write_file
from tests.terminal import Terminal

CTRL_C = b"\x03"
CTRL_Q = b"\x11"
CTRL_U = "\x15"
BACKSPACE = "\x7f"


@pytest.mark.parametrize("exit_trigger", [CTRL_Q, CTRL_C, signal.SIGTERM, signal.SIGHUP], ids=str)
def test_every_exit_path_restores_the_terminal(exit_trigger):
    with Terminal([CLI_EXECUTABLE]) as terminal:
        terminal.wait_for_text("plain text")
        if isinstance(exit_trigger, bytes):
            terminal.send_keys(exit_trigger)
        else:
            terminal.process.send_signal(exit_trigger)
        assert terminal.wait_for_exit() == 0
        assert termios.tcgetattr(terminal.master) == terminal.initial_attributes
        for restore_code, setup_code in (
            ("1049l", "1049h"),  # alternate screen
            ("25h", "25l"),  # cursor visibility
            ("1000l", "1000h"),  # mouse reporting
            ("2004l", "2004h"),  # bracketed paste
        ):
            restore_offset = terminal.received.rfind(f"[?{restore_code}".encode())
            assert restore_offset > terminal.received.rfind(f"[?{setup_code}".encode())


def test_invalid_bytes_are_ignored_and_split_utf8_is_decoded():
    with Terminal([CLI_EXECUTABLE], LC_ALL="C") as terminal:
        terminal.wait_for_text("plain text")
        terminal.send_keys(b"3")
        terminal.wait_for_text("generate")
        for chunk in (b"\xff\xfe\xe9", "春眠".encode()[:4], "春眠".encode()[4:], "不觉晓".encode()):
            terminal.send_keys(chunk)
            terminal.read_for(0.05)
        terminal.wait_for_text("春眠不觉晓")
    assert not re.search(rb"\x1b\[>\d+u", terminal.received)  # the kitty keyboard protocol


def test_a_burst_of_keys_is_handled_in_order(finished_runs):
    with Terminal([CLI_EXECUTABLE]) as terminal:
        terminal.wait_for_text("Prompt · step")
        terminal.send_keys(f"3onx{BACKSPACE}e\r{CTRL_U}two\r{CTRL_U}three")
        terminal.wait_until(lambda: AppState.load().prompt == "three")
    assert AppState.load().prompt_history == ["one", "two"]


@pytest.mark.parametrize(
    ("env", "forbidden_pattern"),
    [
        ({}, rb"[34]8;2;"),
        ({"TERM": "xterm"}, rb"[34]8;[25];"),
        ({"NO_COLOR": "1"}, rb"[34]8;[25];"),
    ],
    ids=["256", "16", "none"],
)
def test_output_stays_within_the_color_depth_of_the_terminal(finished_runs, env, forbidden_pattern):
    with Terminal([CLI_EXECUTABLE], **env) as terminal:
        terminal.wait_for_text("plain text", "finished", "Prompt · step", "CPU")
        assert not re.search(forbidden_pattern, terminal.received)


def test_an_idle_app_sends_no_output(finished_runs):
    with Terminal([CLI_EXECUTABLE]) as terminal:
        terminal.wait_for_text("plain text", "finished", "Prompt · step", "CPU")
        terminal.wait_until(lambda: not terminal.read_for(1.2))  # the last start-up repaint
        assert terminal.read_for(5) == 0


@pytest.mark.parametrize("program", ["tmux", "screen"])
def test_the_app_runs_in_a_multiplexer(program, tmp_path):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    commands = {
        "tmux": ["tmux", "-u", "-f", "/dev/null", "-L", tmp_path.name, "new"],
        "screen": ["screen", "-U"],
    }
    socket_directory = tmp_path / "sockets"
    socket_directory.mkdir(0o700)
    with Terminal(
        [*commands[program], CLI_EXECUTABLE], SCREENDIR=str(socket_directory)
    ) as terminal:
        try:
            terminal.wait_for_text("1 Corpus", "plain text")
            terminal.send_keys("3")
            terminal.wait_for_text("generate")
            terminal.send_keys("你好")
            terminal.wait_for_text("你好")
        finally:
            terminal.send_keys(CTRL_Q)
        terminal.wait_for_exit()
    assert AppState.load().prompt == "你好"


def test_a_terminal_that_stops_reading_does_not_stop_training(corpus_file):
    run = train(corpus_file, time="1h", hidden=16)
    with Terminal([CLI_EXECUTABLE]) as terminal:
        terminal.wait_for_text("chars/s")
        termios.tcflow(terminal.slave, termios.TCOOFF)
        initial_step = run.state.step
        wait_until(lambda: run.state.step > initial_step + 100)
        termios.tcflow(terminal.slave, termios.TCOON)
        terminal.send_keys("q")
        terminal.wait_for_text("Still training: prose-1")


def test_a_terminal_gets_escaped_controls_and_a_pipe_gets_the_exact_text(tmp_path):
    text = "[b]\x1b]0;x\x07\x9b\u202e and some more words. " * 60
    run = train_in_process(write_file(tmp_path, text), steps=2, hidden=8)
    arguments = ["sample", run.name, "--prompt", text[:11], "--seed", "1"]
    assert run_cli(*arguments).stdout.startswith(text[:11])
    with Terminal([CLI_EXECUTABLE, *arguments]) as terminal:
        terminal.wait_for_exit()
    assert terminal.received.decode().startswith("[b]␛]0;x␇‹009B›‹202E›")
    assert not set("\x1b\x07\x9b\u202e") & set(terminal.received.decode())
