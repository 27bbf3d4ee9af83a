import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from rnn_tui.engine import Sampling, UserError, load
from rnn_tui.engine.inference.constraints import Constraints
from rnn_tui.engine.inference.request import GenerationRequest
from rnn_tui.tui.cli import model_commands
from tests.engine.inference.model_helpers import make_checkpoint, make_counting_checkpoint
from tests.helpers import CLI_EXECUTABLE, generate_names, run_cli, write_file


def test_sample_output_matches_the_python_api(finished_runs):
    steps = list(load("prose").generate("the cat sat", length=5, seed=4))
    arguments = ["sample", "prose", "--prompt", "the cat sat", "--length", 5, "--seed", 4]
    assert run_cli(*arguments).stdout == "the cat sat" + "".join(step.char for step in steps)
    records = [json.loads(line) for line in run_cli(*arguments, "--json").stdout.splitlines()]
    assert records == [
        {"char": step.char, "p": step.p, "top": [list(entry) for entry in step.top]}
        for step in steps
    ]


def test_sample_echoes_the_original_prompt_and_reports_oov_characters(finished_runs):
    result = run_cli("sample", "poems", "--prompt", "举头☃", "--count", 1)
    assert result.stdout.startswith("举头☃")
    assert "举 as 舉" in result.stderr
    assert "U+2603" in result.stderr


def test_sample_prints_novel_items_or_reports_too_few(finished_runs):
    arguments = ["sample", "list", "--count", 50, "--novel"]
    items = run_cli(*arguments, "--prompt", "ka").stdout.split()
    assert len(set(items) - set(generate_names())) == 50
    assert "Found only" in run_cli(*arguments, "--temperature", 0).stderr


def test_score_json_excludes_oov_characters_from_the_loss(finished_runs):
    score = json.loads(run_cli("score", "prose", "-", "--json", stdin="the cat☃").stdout)
    assert (score["chars"], score["unknown"]) == (8, 1)
    assert score["loss"] == pytest.approx(-sum(load("prose").score("the cat")) / 7)


def test_predict_prints_one_line_per_input_line(finished_runs):
    result = run_cli("predict", "pairs", stdin="\ufeffkala\r\n\r\n mino \r\n")
    predictions = result.stdout.splitlines()
    assert (len(predictions), predictions[0], predictions[2]) == (3, "LA", "NO")


def test_output_is_utf8_in_the_c_locale_and_a_broken_pipe_is_silent(finished_runs):
    pipeline = (
        f"{shlex.quote(CLI_EXECUTABLE)} sample poems --prompt 床前 --count 100000000 | head -c 6"
    )
    result = subprocess.run(
        pipeline, shell=True, capture_output=True, env=os.environ | {"LC_ALL": "C"}, timeout=60
    )
    assert (result.stdout.decode(), result.stderr) == ("床前", b"")


@pytest.mark.filterwarnings("error")
def test_predict_reports_truncation(tmp_path, capsys):
    model_path = tmp_path / "model"
    make_counting_checkpoint("pairs", 1200).save(model_path)
    inputs_path = write_file(tmp_path, "☃\n☃\n")
    model_commands.predict(str(model_path), str(inputs_path))
    assert "Truncated 2 of 2 outputs at --length 1000" in capsys.readouterr().err
    model_commands.predict(str(model_path), str(inputs_path), length=1200)
    stdout, stderr = capsys.readouterr()
    assert stdout == ("a" * 1200 + "\n") * 2
    assert "Truncated" not in stderr


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("use_json", [False, True])
def test_sample_reports_truncation(tmp_path, capsys, use_json):
    model_path = tmp_path / "model"
    make_counting_checkpoint("lines", 5).save(model_path)
    model_commands.sample(str(model_path), count=3, length=4, json=use_json)
    assert "Truncated 3 of 3 outputs at --length 4" in capsys.readouterr().err
    model_commands.sample(str(model_path), count=3, length=5, json=use_json)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "run_command",
    [
        lambda model: model_commands.score(model, "-"),
        lambda model: model_commands.predict(model),
        lambda model: model_commands.sample(model, prompt_file="-"),
    ],
    ids=["score", "predict", "sample"],
)
def test_closed_standard_input_is_reported(tmp_path, monkeypatch, run_command):
    model_path = tmp_path / "model"
    make_checkpoint("pairs").save(model_path)
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(UserError, match="Standard input is closed"):
        run_command(str(model_path))


@pytest.mark.parametrize(
    ("run_name", "prompt", "constraints"),
    [
        ("list", "k", {"match": ".*mi", "max_length": 8}),
        ("prose", "the ", {"min_length": 30, "stop": (" cat", " dog")}),
        ("poems", "", {"template": "_月_，___。"}),
        ("pairs", "kala", {"match": "M."}),
    ],
)
def test_a_seed_gives_one_constrained_sample_in_every_interface(
    finished_runs, capsys, run_name, prompt, constraints
):
    model = load(run_name)
    expected = next(model.sample(prompt, seed=5, **constraints))
    continuation = expected.removeprefix(prompt) + "\n" * model.format_handler.generates_eos
    options = {"prompt": prompt, "seed": 5, "count": 1, **constraints}
    model_commands.sample(run_name, **options)
    assert capsys.readouterr().out.removesuffix("\n") == expected.removesuffix("\n")
    model_commands.sample(run_name, json=True, **options)
    records = map(json.loads, capsys.readouterr().out.splitlines())
    assert "".join(record["char"] for record in records) == continuation
    request = GenerationRequest(prompt, 5, Sampling(), 500, Constraints(**constraints))
    draft = request.create_draft(model)
    draft.write(Sampling(), len(continuation))
    assert draft.text.removeprefix(prompt).lstrip("\n") == continuation


def test_sample_parses_repeated_stops_and_prints_simplified_characters(finished_runs):
    arguments = ["sample", "poems", "--count", 1, "--match", "舉頭.*", "--simplified"]
    result = run_cli(*arguments, "--stop", "，", "--stop", "。", "--max-length", 20)
    assert re.fullmatch("举头[^，。]*[，。]?", result.stdout.removesuffix("\n"))


def test_novel_targets_of_pairs_are_absent_from_the_corpus(finished_runs):
    targets = set(load("pairs").sample("kala", count=3, seed=0, novel=True, temperature=3))
    assert len(targets - {name[-2:].upper() for name in generate_names()}) == 3
