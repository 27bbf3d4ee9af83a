import json
import os

import pytest

from rnn_tui.engine import load, open_run
from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.serialization import SchemaError
from tests.helpers import generate_prose, train_in_process, write_file

READERS = {
    "state.json": lambda run: run.state,
    "run.json": lambda run: run.request,
    "recipe.json": lambda run: run.recipe,
    "text.json": lambda run: TokenizedCorpus.load(run.directory),
}


def set_json_field(path, dotted_name, value):
    document = json.loads(path.read_text())
    *parent_keys, key = dotted_name.split(".")
    record = document
    for parent_key in parent_keys:
        record = record[parent_key]
    record[key] = value
    path.write_text(json.dumps(document))


@pytest.mark.parametrize(
    ("file_name", "field"),
    [
        *((file_name, "unknown_field") for file_name in READERS),
        ("run.json", "settings.unknown_field"),
        ("recipe.json", "model.unknown_field"),
    ],
)
def test_unknown_field_is_ignored(finished_runs, file_name, field):
    run = open_run("prose")
    expected = READERS[file_name](run)
    set_json_field(run.directory / file_name, field, {"nested": [1]})
    assert READERS[file_name](run) == expected


@pytest.mark.parametrize(
    ("file_name", "field", "value"),
    [
        ("run.json", "settings.hidden", "x"),
        ("run.json", "settings.cell", "transformer"),
        ("recipe.json", "batch_size", 0),
        ("recipe.json", "model.layer_count", None),
        ("text.json", "tokens", [1]),
        ("text.json", "file_ends", []),
        ("text.json", "version", "2"),
    ],
)
def test_schema_error_names_the_file_and_the_field(finished_runs, file_name, field, value):
    run = open_run("prose")
    set_json_field(run.directory / file_name, field, value)
    with pytest.raises(SchemaError, match=f"{file_name} is corrupt.*{field}"):
        READERS[file_name](run)


def test_invalid_state_field_is_reported_as_the_error_of_a_failed_run(finished_runs):
    run = open_run("prose")
    set_json_field(run.directory / "state.json", "step", "x")
    assert run.state.status == "failed"
    assert "state.json is corrupt" in run.state.error
    assert "$.step" in run.state.error


def test_non_utf8_corpus_path_round_trips(tmp_path):
    path = write_file(tmp_path, generate_prose(2000), os.fsdecode(b"caf\xe9.txt"))
    train_in_process(path, name="latin-1", steps=2, hidden=8)
    run = open_run("latin-1")
    assert run.state.status == "finished", run.state.error
    assert os.fsencode(run.request.origin) == bytes(path)
    assert os.fsencode(run.state.corpus).endswith(b"caf\xe9.txt")
    assert load("latin-1").corpus.token_count == 2000
