"""The entry point reports each user error as one line on stderr."""

import subprocess
import sys

import pytest

from tests.helpers import run_cli, write_file


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", "rnn-tui train"),
        ("trian", "Did you mean train"),
        ("train shakespear", "Did you mean shakespeare"),
        ("train empty.txt", "empty.txt has no text"),
        ("train names --time soon", "30s, 5m or 2h"),
        ("train names --hidden 0", "--hidden"),
        ("train names --ngrams 1", "--ngrams"),
        ("sample prose --count 99999999999999999999", "--count"),
        ("train names --lr nan", "--lr"),
        ("train names --device cuda:99", "no device cuda:99"),
        ("train names --name prose", "already a run"),
        ("train names --nope", "--nope"),
        ("sample prse", "Did you mean prose"),
        ("sample prose@7", "no snapshot"),
        ("sample prose --temperature -1", "--temperature"),
        ("sample empty.txt", "not an rnn-tui model"),
        ("predict prose", "Use `sample`"),
        ("export prose nowhere/model", "there is no directory"),
    ],
)
def test_invalid_arguments_print_one_line_and_create_no_run(
    finished_runs, data_directory, tmp_path, arguments, expected
):
    write_file(tmp_path, "", "empty.txt")
    result = run_cli(*arguments.split(), cwd=tmp_path)
    assert result.returncode != 0
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert expected in result.stderr
    assert len(list((data_directory / "runs").glob("*/"))) == 5


def test_native_windows_is_a_one_line_error():
    script = (
        "import sys\n"
        "sys.modules['fcntl'] = sys.modules['termios'] = None\n"
        "from rnn_tui.tui.cli.main import main\n"
        "sys.platform = 'win32'\n"
        "main()"
    )
    command = [sys.executable, "-c", script, "runs"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert "WSL" in result.stderr
