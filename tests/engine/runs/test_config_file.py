import json
import random
import tomllib
from dataclasses import replace

import pytest

from rnn_tui.engine import UserError, list_runs, open_run, train
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.config_file import merge_config
from rnn_tui.engine.runs.worker_job import WorkerJob
from rnn_tui.engine.settings import RunSettings
from rnn_tui.tui.cli.app import dispatch
from tests.helpers import (
    POEMS,
    generate_names,
    generate_prose,
    load_weight_bytes,
    run_worker_in_process,
    write_file,
)

SETTING_CHOICES = {
    "cell": ["lstm", "gru", "rnn"],
    "optimizer": ["adam", "muon", "rmsprop", "sgd"],
    "layers": [1, 2],
    "dropout": [0, 0.1],
    "val": [0, 0.2],
    "seed": [0, 7],
}


@pytest.fixture
def in_process_workers(monkeypatch):
    monkeypatch.setattr(WorkerJob, "spawn", run_worker_in_process)


def save_config(run, directory):
    return write_file(directory, run.format_config(), "run.toml")


def assert_same_training(run, repeated_run):
    assert repeated_run.state.status == "finished", repeated_run.state.error
    assert repeated_run.recipe == run.recipe
    assert load_weight_bytes(repeated_run) == load_weight_bytes(run)


@pytest.mark.parametrize("seed", range(6))
def test_config_reproduces_a_run_bit_for_bit(tmp_path, in_process_workers, monkeypatch, seed):
    rng = random.Random(seed)
    content = [generate_prose(3000), "\n".join(generate_names(300)), POEMS * 9][seed % 3]
    write_file(tmp_path, content, '诗 "1".txt')
    settings = {name: rng.choice([None, *values]) for name, values in SETTING_CHOICES.items()}
    monkeypatch.chdir(tmp_path)
    run = train('诗 "1".txt', steps=5, device="cpu", **settings)
    monkeypatch.chdir("/")
    repeated_run = train(config=save_config(run, tmp_path / "configs"))
    assert_same_training(run, repeated_run)
    assert repeated_run.format_config() == run.format_config()


@pytest.mark.parametrize("source", ["paths", "text", "items", "table", "val_file", "from_model"])
def test_config_includes_every_kind_of_corpus(tmp_path, in_process_workers, source):
    files = [write_file(tmp_path, generate_prose(2000, seed), f"{seed}.txt") for seed in (1, 2)]
    rows = "".join(f"{name},{name[0]}\n" for name in generate_names(100))
    table = write_file(tmp_path, rows, "table.csv")
    arguments = {
        "table": {"corpus": table, "header": False, "column": 1, "label_column": 2},
        "val_file": {"corpus": files[0], "val_file": files[1]},
        "paths": {"corpus": files},
        "text": {"text": generate_prose(2000)},
        "items": {"items": generate_names(100)},
        "from_model": {"corpus": files[0], "from_model": "base"},
    }[source]
    if source == "from_model":
        train(files[1], name="base", steps=2, hidden=4, device="cpu")
    run = train(**arguments, steps=3, hidden=4, device="cpu")
    assert_same_training(run, train(config=save_config(run, tmp_path)))


def test_typed_options_override_the_file(tmp_path, corpus_file, mock_spawn, capsys):
    content = 'corpus = "prose.txt"\ntime = "5m"\nseed = 3\ndevice = "cpu"\nweight-decay = 0.5\n'
    file = write_file(tmp_path, content.replace("\n", "\r\n"), "run.toml", encoding="utf-8-sig")
    dispatch(["train", "--config", str(file), "--detach", "--name", "a"])
    expected = RunSettings(name="a", time=300, seed=3, device="cpu", weight_decay=0.5)
    assert (open_run("a").settings, open_run("a").state.corpus) == (expected, str(corpus_file))
    options = ["--name", "b", "--steps", "4", "--seed", "0", "--device", "auto"]
    dispatch(["train", "latex", "--config", str(file), "--detach", *options])
    expected = replace(expected, name="b", time=None, steps=4, seed=0, device="auto")
    assert (open_run("b").settings, open_run("b").state.corpus) == (expected, "latex")
    capsys.readouterr()
    dispatch(["config", "b"])
    assert tomllib.loads(capsys.readouterr().out)["weight_decay"] == 0.5


def test_changed_corpus_is_noted(tmp_path, corpus_file, mock_spawn):
    file = save_config(train(corpus_file), tmp_path)
    assert not any("has changed" in note for note in train(config=file).state.notes)
    corpus_file.write_text(generate_prose(seed=1))
    assert "has changed" in train(config=file).state.notes[-1]


def test_automatic_budget_stays_automatic(finished_runs, tmp_path):
    run = open_run("prose")
    replace(run.request, settings=replace(run.settings, steps=None)).save(run.directory)
    config_file = run.directory / paths.CONFIG_FILE
    budget = {"budget_steps": None, "budget_seconds": 15.0}
    config_file.write_text(json.dumps(json.loads(config_file.read_text()) | budget))
    assert run.config["time"] == 15
    assert {"time", "steps"}.isdisjoint(tomllib.loads(run.format_config()))


def test_config_of_a_format_1_run_is_valid(format_1_run, tmp_path):
    values = merge_config(save_config(format_1_run, tmp_path), None, {}).values
    assert RunSettings.parse(**values).hidden == format_1_run.recipe.model.hidden_size


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("corpus = names", r"not valid TOML.*line 1"),
        ('corpus = "names"\nhiden = 8', r"run\.toml: .*Did you mean hidden"),
        ('corpus = "names"\nlr = [0.1, 0.2]', "lr must be a string, a number"),
        ('corpus = "names"\n[model]\nhidden = 8', "no setting called 'model'"),
        ('corpus = "names"\nhidden = 0', r"run\.toml: --hidden must be"),
        ('corpus = "names"\nngram-lr = 1\nngram_lr = 2', "given twice"),
        ("hidden = 8", "names no corpus"),
        ('corpus = "names"'.encode("utf-16"), "not UTF-8"),
        ("#" * (2 << 20), "at most 1 MB"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=range(10),
)
def test_invalid_file_is_reported(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        train(config=write_file(tmp_path, content, "run.toml"))
    assert list_runs() == []


def test_train_without_a_corpus_or_a_config_is_a_usage_error(capsys):
    assert dispatch(["train"]) == 2
    assert "CORPUS" in capsys.readouterr().err


def test_val_file_may_be_a_bundled_corpus(tmp_path):
    path = write_file(tmp_path, 'corpus = "latex"\nval_file = "names"\n', "config.toml")
    assert merge_config(path, None, {}).values["val_file"].removeprefix("bundled:") == "names"
