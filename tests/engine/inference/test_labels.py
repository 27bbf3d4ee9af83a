"""Labeled items and documents: sampling, scoring and activations."""

import random
import re
import shutil

import numpy as np
import pytest

from rnn_tui.engine import Finder, UserError, activations, load
from rnn_tui.engine.inference.preview import generate_preview
from rnn_tui.tui.cli import model_commands
from tests.engine.inference.model_helpers import generate_text
from tests.helpers import train_in_process, write_file

ALPHABETS = {"elf": "aeil", "dwarf": "gkor"}


def generate_items(label, count=120):
    rng = random.Random(label)
    return ["".join(rng.choices(ALPHABETS[label], k=rng.randint(3, 5))) for _ in range(count)]


def generate_documents():
    return list(map("{}\n{}".format, generate_items("elf"), generate_items("dwarf"), strict=True))


def format_table(count=120):
    rows = [f"{item},{label}\n" for label in ALPHABETS for item in generate_items(label, count)]
    return "name,kind\n" + "".join(rows)


@pytest.fixture(scope="module")
def runs_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("labeled")
    settings = {"steps": 120, "hidden": 24, "ngrams": 0, "lr": 0.02}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RNN_TUI_HOME", str(directory))
        table = write_file(directory, format_table(), "names.csv")
        train_in_process(table, name="kinds", column="name", label_column="kind", **settings)
        documents = write_file(directory, "\n\n".join(generate_documents()), "verses.txt")
        train_in_process(documents, name="verses", format="documents", **settings)
    return directory / "runs"


@pytest.fixture(autouse=True)
def labeled_runs(runs_template, data_directory):
    shutil.copytree(runs_template, data_directory / "runs")


@pytest.mark.parametrize("label", ALPHABETS)
def test_novel_items_follow_their_label_and_constraints(label):
    model = load("kinds")
    options = {"label": label, "count": 20, "seed": 0, "novel": True}
    for constraints, pattern in (({}, ".+"), ({"template": "____"}, ".{4}")):
        items = set(model.sample(**options, **constraints))
        assert len(items - set(generate_items(label))) == 20
        assert all(re.fullmatch(pattern, item) for item in items)
        assert sum(set(item) <= set(ALPHABETS[label]) for item in items) >= 17


def test_without_a_label_each_sample_draws_one():
    model = load("kinds")
    items = list(model.sample(count=12, seed=3))
    labels = [model.resolve_label(None, 3, index) for index in range(12)]
    assert set(labels) == set(ALPHABETS)
    for index, (label, item) in enumerate(zip(labels, items, strict=True)):
        assert generate_text(model, seed=3, label=label, sample_index=index) == item + "\n"
    assert re.fullmatch(r"((elf|dwarf) → \w*\n?){8}", generate_preview(model, 3))


@pytest.mark.parametrize(
    ("run_name", "label", "message"),
    [
        ("kinds", "dwarve", r"no label 'dwarve'. Did you mean dwarf\?"),
        ("kinds", "ELF", r"Did you mean elf\?"),
        ("kinds", "猫", "Its labels are: (elf, dwarf|dwarf, elf)"),
        ("verses", "elf", "has no labels"),
    ],
)
def test_an_unknown_label_is_refused(run_name, label, message):
    with pytest.raises(UserError, match=message):
        load(run_name).sample(label=label)


def test_an_export_keeps_its_labels(tmp_path):
    model = load("kinds")
    model.export(tmp_path / "kinds.safetensors")
    exported = load(tmp_path / "kinds.safetensors")
    assert exported.labels == model.labels
    assert set(next(exported.sample(label="elf", temperature=0))) <= set(ALPHABETS["elf"])


def test_scoring_conditions_on_the_label(tmp_path):
    model = load("kinds")
    log_probs = model.score("lia\nale\n", label="elf")
    assert len(log_probs) == 8
    assert log_probs[0] == pytest.approx(np.log(model.step("", label="elf")[0]["l"]), abs=1e-4)
    assert sum(log_probs) > sum(model.score("lia\nale\n", label="dwarf")) + 3
    file = write_file(tmp_path, "lia\nale\n")
    assert model.score_file(file, label="elf").loss == pytest.approx(-np.mean(log_probs))
    table = write_file(tmp_path, "name,kind\nlia,elf\nale,elf\n", "elves.csv")
    score = model.score_file(table, column="name", label_column="kind")
    assert (score.loss, score.chars) == (pytest.approx(-np.mean(log_probs)), 8)


def test_scoring_refuses_missing_and_unknown_labels(tmp_path):
    model = load("kinds")
    table = write_file(tmp_path, "name,kind\nlia,elf\nale,elve\n", "elves.csv")
    with pytest.raises(UserError, match="Give --label"):
        model.score_file(table, column="name")
    with pytest.raises(UserError, match="no label 'elve'"):
        model.score_file(table, column="name", label_column="kind")
    with pytest.raises(UserError, match="cannot score with --format text"):
        model.score_file(table, format="text")


def test_the_command_prints_whole_novel_documents_between_blank_lines(capsys):
    options = {"count": 5, "seed": 1, "novel": True}
    documents = list(load("verses").sample("a", **options))
    assert len(set(documents) - set(generate_documents())) == 5
    assert sum(document.count("\n") == 1 for document in documents) >= 4
    model_commands.sample("verses", prompt="a", **options)
    assert capsys.readouterr().out == "\n\n".join(documents) + "\n"


def test_known_documents_and_labeled_items_are_classified():
    assert load("verses").classify_items([generate_documents()[0], "a\nb"]) == ["known", "new"]
    assert load("kinds").classify_items([generate_items("elf")[0], "elf"]) == ["known", "new"]


def test_activations_follow_the_label_and_carry_over_a_documents_lines():
    model = load("kinds")
    values = activations(model, "lia\nlia", label="dwarf")
    state = None
    for char in "lia":
        _, state = model.step(char, state, label="dwarf")
    np.testing.assert_allclose(values[[2, 6]], [state.recurrent_state[0, 0, 0]] * 2, atol=1e-5)
    document_values = activations(load("verses"), "lia\nlia")
    assert not np.allclose(document_values[2], document_values[6], atol=1e-3)


@pytest.mark.parametrize("run_name", ["kinds", "verses"])
def test_unit_search_reads_the_items(run_name):
    assert Finder(load(run_name)).match("[aeil]")[0].tracks
