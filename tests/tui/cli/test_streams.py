"""The command with standard streams that the parent process has closed."""

import subprocess

import pytest

from rnn_tui.engine import list_runs, open_run
from rnn_tui.engine.runs import paths
from tests.helpers import CLI_EXECUTABLE, make_random_checkpoint


def run_with_redirection(redirection, *arguments):
    """Run the command with a shell redirection, such as `>&-` to close standard output."""
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", CLI_EXECUTABLE, *map(str, arguments)]
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60
    )


def test_run_started_with_closed_streams_holds_its_lock(corpus_file):
    arguments = ["train", corpus_file, "--time", "1h", "--hidden", 8, "--detach"]
    run_with_redirection("<&- >&- 2>&-", *arguments)
    (state,) = list_runs()
    run = open_run(state.name)
    try:
        assert run.state.status == "running"
        assert run.pause().status == "paused"
    except AssertionError:
        # Stop the worker directly: `pause` skips a worker that has lost its lock.
        (run.directory / paths.PAUSE_REQUEST_FILE).touch()
        raise


@pytest.mark.parametrize(
    ("redirection", "arguments", "expected"),
    [
        (">&-", "runs --json", "Standard output is closed"),
        (">&-", "--help", "Standard output is closed"),
        (">&-", "sample model.safetensors", "Standard output is closed"),
        ("<&-", "train -", "Standard input is closed"),
        ("<&-", "", "needs a terminal"),
    ],
)
def test_using_a_closed_stream_is_a_one_line_error(
    tmp_path, monkeypatch, redirection, arguments, expected
):
    make_random_checkpoint().save(tmp_path / "model.safetensors")
    monkeypatch.chdir(tmp_path)
    result = run_with_redirection(redirection, *arguments.split())
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert expected in result.stderr


def test_messages_do_not_reach_stdout_when_stderr_is_closed():
    result = run_with_redirection("2>&-", "runs")
    assert (result.returncode, result.stdout) == (0, "")
