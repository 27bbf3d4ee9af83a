"""Runs and exports stored by release 1.0.0 give the outputs that they gave then."""

import itertools
import json

import pytest

from rnn_tui.engine import list_runs, load
from tests.compatibility.expectations import EXPECTED_BY_RUN, assert_matches, list_runs_with
from tests.compatibility.observations import (
    FIXTURE_DIRECTORY,
    collect_command_outputs,
    collect_model_outputs,
    collect_run_outputs,
    run_command,
)


def test_fixtures_cover_every_cell_and_data_format():
    cases = [EXPECTED_BY_RUN[name]["case"] for name in list_runs_with("model")]
    assert {(case["cell"], case["format"]) for case in cases} == set(
        itertools.product(["lstm", "gru", "rnn"], ["text", "lines", "pairs", "tags"])
    )


@pytest.mark.parametrize("name", list_runs_with("run"))
def test_run_state_history_and_checkpoints_are_unchanged(name):
    expected = EXPECTED_BY_RUN[name]
    assert_matches(collect_run_outputs(name, expected["case"]), expected["run"])


@pytest.mark.parametrize("name", list_runs_with("model"))
def test_run_export_and_new_export_give_the_recorded_outputs(name, tmp_path):
    expected = EXPECTED_BY_RUN[name]
    new_export = tmp_path / "new.safetensors"
    load(name).export(new_export)
    for source in (name, FIXTURE_DIRECTORY / f"exports/{name}.safetensors", new_export):
        outputs = collect_model_outputs(load(source), expected["case"])
        assert_matches(outputs, expected["model"], path=str(source))


@pytest.mark.parametrize("name", list_runs_with("commands"))
def test_commands_give_the_recorded_outputs(name):
    expected = EXPECTED_BY_RUN[name]
    assert_matches(collect_command_outputs(name, expected["case"]), expected["commands"])


def test_runs_json_keeps_every_key_and_value():
    records = json.loads(run_command("runs", "--json").stdout)
    newest_first = sorted(
        EXPECTED_BY_RUN, key=lambda name: -EXPECTED_BY_RUN[name]["state_json"]["created"]
    )
    assert [record["name"] for record in records] == newest_first
    assert [state.name for state in list_runs()] == newest_first
    for record in records:
        expected = EXPECTED_BY_RUN[record["name"]]
        assert set(record) >= set(expected["state_json_keys"])
        assert_matches(record, expected["state_json"], path=record["name"])


def test_run_management_commands_accept_a_stored_run(stored_data_directory):
    expected = EXPECTED_BY_RUN["gru-lines"]
    log_text = (stored_data_directory / "runs/gru-lines/log.txt").read_text(encoding="utf-8")
    assert log_text in run_command("logs", "gru-lines").stdout
    run_command("watch", "gru-lines")
    run_command("rename", "gru-lines", "renamed")
    assert_matches(collect_model_outputs(load("renamed"), expected["case"]), expected["model"])
    run_command("rm", "renamed", "--yes")
    assert {state.name for state in list_runs()} == set(EXPECTED_BY_RUN) - {"gru-lines"}
