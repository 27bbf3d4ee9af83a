"""The examples and options of release 1.0.0's manual still work.

manual/ holds verbatim copies of its examples. The tests change only the training options.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import rnn_tui.engine
from rnn_tui.engine import UserError, list_runs, load, open_run
from tests.compatibility.expectations import EXPECTED_BY_RUN
from tests.compatibility.observations import TIMEOUT_SECONDS, run_command

MANUAL_DIRECTORY = Path(__file__).with_name("manual")
PUBLIC_NAMES = (
    "FEATURES Draft Finder Model Run Sampling Step Unit UserError activations list_runs load "
    "open_run race resume train"
)
COMMANDS = (
    "train runs watch logs pause resume rename rm sample score predict export corpora doctor hello"
)
OPTIONS_BY_COMMAND = {
    "train": (
        "--name --time --steps --val --seed --cell --layers --hidden --ngrams --optimizer --lr "
        "--batch --window --dropout --format --encoding --include --device --from --detach "
        "--foreground --json"
    ),
    "resume": "--time --device --detach --foreground",
    "sample": (
        "--prompt --prompt-file --length --count --temperature --top-k --top-p --seed --novel --json"
    ),
    "export": "--force",
}


def get_help_text(*command):
    return re.sub(r"\x1b\[[\d;]*m", "", run_command(*command, "--help").stdout)


def run_examples(file_name, interpreter, replacements):
    source = (MANUAL_DIRECTORY / file_name).read_text(encoding="utf-8")
    for original, replacement in replacements.items():
        assert original in source
        source = source.replace(original, replacement)
    result = subprocess.run(
        [*interpreter, "-c", source],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=2 * TIMEOUT_SECONDS,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_python_examples_run():
    output = run_examples("python.txt", [sys.executable], {'time="3s"': 'time="0.5s", hidden=16'})
    status, validation_loss = output.splitlines()[0].split()
    assert status == "finished"
    assert float(validation_loss) > 0
    assert "\nROMEO:" in output


def test_command_examples_run():
    budgets = {"--time 3s": "--time 0.5s --hidden 16", "--steps 300": "--steps 20"}
    output = run_examples("commands.txt", ["bash", "-e"], budgets)
    assert sum(line.startswith("Ka") for line in output.splitlines()) >= 20
    assert {state.name for state in list_runs()} == {*EXPECTED_BY_RUN, "classes"}
    assert open_run("classes").state.status == "finished"
    assert len(load("babies.safetensors").score("Kalina")) == 6


def test_readme_and_ssh_examples_run():
    """To save a worker's start-up, this also covers `--from` a stored run and `train --json`."""
    Path("novel.txt").write_text("It was a dark and stormy night; the rain fell hard. " * 100)
    options = {"--time 1m": "--steps 3 --from lstm-text --foreground --json"}
    output = run_examples("readme-and-ssh.txt", ["bash", "-e"], options)
    json_line, _, samples = output.partition("\n")
    record = json.loads(json_line)
    assert set(record) >= set(EXPECTED_BY_RUN["lstm-text"]["state_json_keys"])
    assert (record["name"], record["status"], record["step"]) == ("novel-1", "finished", 3)
    assert samples.count("It was") >= 2


@pytest.mark.parametrize("command", OPTIONS_BY_COMMAND)
def test_documented_options_exist(command):
    help_text = get_help_text(command)
    assert set(re.findall(r"--[\w-]+", help_text)) >= set(OPTIONS_BY_COMMAND[command].split())


def test_documented_commands_exist():
    assert set(re.findall(r"[a-z]+", get_help_text())) >= set(COMMANDS.split())


def test_documented_python_names_exist():
    assert [name for name in PUBLIC_NAMES.split() if not hasattr(rnn_tui.engine, name)] == []
    with pytest.raises(UserError):
        open_run("no-such-run")
