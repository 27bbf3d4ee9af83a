import json

import pytest

from rnn_tui.engine.settings import RunSettings
from rnn_tui.tui.app_state import AppState
from tests.helpers import write_file
from tests.tui.app_driver import run_app


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b"\xff\x00", b'{"version": 99}'])
def test_an_unreadable_file_gives_the_defaults(data_directory, content):
    write_file(data_directory, content, "app/memory.json")
    assert AppState.load() == AppState()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("history", [["a"]]),
        ("recent", [1]),
        ("temperature", -1.0),
        ("temperature", float("nan")),
        ("temperature", float("inf")),
        ("bars", 0),
        ("bars", "5"),
        ("pace", 0),
        ("unknown", 1),
    ],
)
def test_an_invalid_value_is_reset_and_the_others_are_kept(data_directory, key, value):
    write_file(
        data_directory, json.dumps({"version": 1, "prompt": "kept", key: value}), "app/memory.json"
    )
    assert AppState.load() == AppState(prompt="kept")


async def test_the_app_starts_with_a_corrupt_file_and_rewrites_it(data_directory):
    stored = {"version": 1, "recent": [None], "theme": "missing", "run": "deleted"}
    file = write_file(data_directory, json.dumps(stored), "app/memory.json")
    async with run_app() as driver:
        await driver.wait_for_text("▸ shakespeare", "No runs yet")
    assert json.loads(file.read_text())["recent_corpora"] == []


def test_every_field_survives_a_save():
    state = AppState.load()
    state.prompt = "undecodable \udcff"
    state.top_k_count = 9
    state.add_prompt("first")
    state.add_recent_corpus("/data/\udcff.txt")
    assert AppState.load() == state


def test_two_instances_merge_their_prompt_histories():
    first_state = AppState.load()
    second_state = AppState.load()
    first_state.add_prompt("a")
    second_state.add_prompt("b")
    first_state.add_prompt("c")
    assert AppState.load().prompt_history == ["a", "b", "c"]


def test_the_data_settings_of_each_corpus_survive_a_save():
    settings = RunSettings.parse(format="pairs", column=["名", "2"], header=False, include="*.csv")
    state = AppState.load()
    state.set_data_settings(["/a b.csv", "/c.csv"], settings)
    state.data_settings["/edited.csv"] = {"format": "unknown", "column": 1.5}
    state.save()
    assert AppState.load().get_data_settings(["/a b.csv", "/c.csv"]) == settings
    for locations in (["/a b.csv"], ["/edited.csv"]):
        assert AppState.load().get_data_settings(locations) == RunSettings()
