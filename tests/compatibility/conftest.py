"""Compatibility with releases: their stored files and outputs, and the manual of 1.0.0.

These tests must pass unchanged across refactorings. They use only the names in docs/python.md,
the `rnn-tui` command and files on disk. They import no test code from outside this directory and
assert nothing about the wording of messages.
"""

import os
import shutil

import pytest

from rnn_tui.engine import list_runs, open_run

pytest.register_assert_rewrite("tests.compatibility.expectations")

from tests.compatibility.observations import (  # noqa: E402
    EXECUTABLE,
    FIXTURE_DIRECTORY,
    STORED_DIRECTORY_NAMES,
)


@pytest.fixture
def fixture_directory():
    return FIXTURE_DIRECTORY


@pytest.fixture(autouse=True)
def stored_data_directory(tmp_path, fixture_directory):
    """Point RNN_TUI_HOME at a copy of the stored runs, and stop any worker afterwards."""
    data_directory = tmp_path / "stored-data"
    for name in STORED_DIRECTORY_NAMES:
        if (fixture_directory / name).exists():
            shutil.copytree(fixture_directory / name, data_directory / name)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        patch.setenv("RNN_TUI_HOME", str(data_directory))
        patch.setenv("PATH", str(EXECUTABLE.parent), prepend=os.pathsep)
        # The expected weights are from fp32 training. This disables bf16 on CPUs that have it.
        patch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
        yield data_directory
        for state in list_runs():
            if state.status == "running":
                open_run(state.name).delete()
