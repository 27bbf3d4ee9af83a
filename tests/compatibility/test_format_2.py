"""Runs, an export, a sweep, a draft and the app's state in format 2 give their recorded outputs."""

import json

import pytest

from tests.compatibility.expectations import assert_matches
from tests.compatibility.observations import RESUME_TOLERANCE
from tests.compatibility.observations_format_2 import COLLECTORS, FORMAT_2_DIRECTORY
from tests.compatibility.terminal import start_app


@pytest.fixture
def fixture_directory():
    return FORMAT_2_DIRECTORY


@pytest.mark.parametrize("name", COLLECTORS)
def test_stored_files_give_the_recorded_outputs(name):
    expected = json.loads((FORMAT_2_DIRECTORY / f"expected/{name}.json").read_bytes())
    assert_matches(COLLECTORS[name](), expected, RESUME_TOLERANCE)


def test_app_restores_the_saved_state(stored_data_directory):
    saved = json.loads((stored_data_directory / "app/memory.json").read_bytes())
    with start_app() as session:
        session.wait_for_text(saved["selected_run"], saved["prompt"], str(saved["temperature"]))
        session.quit_app()
