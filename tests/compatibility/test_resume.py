"""A run paused by release 1.0.0 resumes to the weights that release 1.0.0 reached.

The weights are compared through their scores, so that new checkpoints may rename their tensors.
"""

import json
import shutil

import pytest

from rnn_tui.engine import load, resume
from tests.compatibility.expectations import EXPECTED_BY_RUN, assert_matches, list_runs_with
from tests.compatibility.observations import (
    FIXTURE_DIRECTORY,
    RESUME_TOLERANCE,
    TIMEOUT_SECONDS,
    collect_scores,
    run_command,
)


@pytest.mark.parametrize("optimizer", ["adam", "muon", "rmsprop", "sgd"])
def test_resume_restores_the_optimizer_state(optimizer):
    name = f"paused-{optimizer}"
    assert name in list_runs_with("resumed")
    expected = EXPECTED_BY_RUN[name]
    state = resume(name).wait(TIMEOUT_SECONDS)
    assert (state.status, state.step) == ("finished", expected["resumed"]["step"])
    scores = collect_scores(load(f"{name}@latest"), expected["case"]["scored_text"])
    assert_matches(scores, expected["resumed"]["scores"], RESUME_TOLERANCE)


def test_missing_optimizer_tensor_is_an_error(stored_data_directory):
    """The checkpoint has a valid checksum, but no second moment for the output weights."""
    checkpoint = stored_data_directory / "runs/paused-adam/latest.safetensors"
    shutil.copy(FIXTURE_DIRECTORY / "missing-optimizer-tensor.safetensors", checkpoint)
    original_bytes = checkpoint.read_bytes()
    assert run_command("resume", "paused-adam", check=False).returncode != 0
    records = {
        record["name"]: record for record in json.loads(run_command("runs", "--json").stdout)
    }
    assert records["paused-adam"]["status"] in ("failed", "paused")
    assert checkpoint.read_bytes() == original_bytes
