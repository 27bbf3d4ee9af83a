"""Exported graphs and the manual's program on the real onnxruntime, in another interpreter."""

import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rnn_tui.engine import Model, load
from rnn_tui.engine.model.checkpoint import Checkpoint
from tests.engine.export.checkpoint_cases import (
    CHECKPOINTS,
    FORMAT_1_FILES,
    assert_log_probs_equal,
    compute_engine_log_probs,
    generate_ids,
    generate_window_edge_ids,
)
from tests.engine.inference.model_helpers import make_counting_checkpoint
from tests.helpers import REPOSITORY_ROOT

INTERPRETER = os.environ.get("ONNXRUNTIME_PYTHON")
pytestmark = pytest.mark.skipif(
    not INTERPRETER,
    reason="onnxruntime has no wheel for Python 3.15: set ONNXRUNTIME_PYTHON to an interpreter "
    "that has it, as .ci/run does",
)


def run_interpreter(*arguments):
    """-I keeps rnn-tui out of its path."""
    command = [INTERPRETER, "-I", "-X", "utf8", *arguments]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def run_manual_program(model, prompt, directory):
    page = (REPOSITORY_ROOT / "docs/export.md").read_text()
    (program,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    model.export(directory / "model.onnx")
    return run_interpreter("-c", program, directory / "model.onnx", prompt).removesuffix("\n")


def test_log_probs_equal_those_of_the_engine(tmp_path):
    assert FORMAT_1_FILES
    checkpoints = CHECKPOINTS | {f"v1-{p.parent.name}": Checkpoint.load(p) for p in FORMAT_1_FILES}
    cases = {name: (each, generate_ids(each, 60, 3)) for name, each in checkpoints.items()}
    cases["window-edge"] = (CHECKPOINTS["lstm-text"], generate_window_edge_ids())
    for name, (checkpoint, ids) in cases.items():
        Model(checkpoint, name).export(tmp_path / f"{name}.onnx")
        np.save(tmp_path / f"{name}.ids.npy", ids)
    run_interpreter(Path(__file__).with_name("run_onnxruntime.py"), tmp_path)
    for name, (checkpoint, ids) in cases.items():
        actual = np.load(tmp_path / f"{name}.log_probs.npy")
        assert_log_probs_equal(actual, compute_engine_log_probs(checkpoint, ids))


def test_manual_program_continues_text(finished_runs, tmp_path):
    model = load("prose")
    text = run_manual_program(model, "the cat", tmp_path)
    assert text.startswith("the cat")
    assert len(text) == len("the cat") + 500
    assert -np.mean(model.score(text)) < 1.5 * model.val_loss


@pytest.mark.parametrize(("data_format", "prompt"), [("lines", "aa"), ("pairs", "")])
def test_manual_program_stops_at_the_end_of_an_item(tmp_path, data_format, prompt):
    model = Model(make_counting_checkpoint(data_format, 7), "")
    assert run_manual_program(model, prompt, tmp_path) == "a" * 7


def test_manual_program_feeds_a_label_and_the_separator(tmp_path):
    # This model starts to count at SEP, and each "a" before it shortens the output by one.
    checkpoint = replace(make_counting_checkpoint("pairs", 7), format="lines", labels=["aa"])
    assert run_manual_program(Model(checkpoint, ""), "aa", tmp_path) == "a" * 5
