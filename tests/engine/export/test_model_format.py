"""A reader that follows docs/model-format.md gets the engine's probabilities."""

import json
import re
from dataclasses import fields

import numpy as np
import pytest

from rnn_tui.engine import Model, load, open_run
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.model.config import ModelConfig
from tests.engine.export.checkpoint_cases import (
    CHECKPOINTS,
    FORMAT_1_FILES,
    TOLERANCE,
    assert_log_probs_equal,
    compute_engine_log_probs,
    generate_ids,
    generate_window_edge_ids,
)
from tests.engine.export.reference_reader import ReferenceModel
from tests.helpers import REPOSITORY_ROOT


def assert_reader_equals_engine(path, ids=None):
    checkpoint = Checkpoint.load(path)
    if ids is None:
        ids = generate_ids(checkpoint, 40)
    reader = ReferenceModel(path)
    assert reader.compute_checksum() == reader.metadata["checksum"]
    actual = np.stack([reader.compute_log_probs(row) for row in ids.T.tolist()], 1)
    assert_log_probs_equal(actual, compute_engine_log_probs(checkpoint, ids))


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_exported_model(tmp_path, name):
    Model(CHECKPOINTS[name], name).export(tmp_path / "model")
    assert_reader_equals_engine(tmp_path / "model")


def test_format_1_models():
    assert FORMAT_1_FILES
    for path in FORMAT_1_FILES:
        assert_reader_equals_engine(path)


def test_matches_at_the_edge_of_the_window(tmp_path):
    Model(CHECKPOINTS["lstm-text"], "").export(tmp_path / "model")
    assert_reader_equals_engine(tmp_path / "model", generate_window_edge_ids())


@pytest.mark.parametrize("name", ["rnn-text", "lstm-text"])
def test_quantized_checkpoint(tmp_path, name):
    checkpoint = CHECKPOINTS[name]
    checkpoint.save(tmp_path / "model", is_quantized=True)
    assert "output.weight.int8" in ReferenceModel(tmp_path / "model").tensors
    assert_reader_equals_engine(tmp_path / "model")


def test_checkpoint_with_training_state(finished_runs):
    assert_reader_equals_engine(open_run("prose").directory / "latest.safetensors")


def test_sequences_are_laid_out_as_in_score(finished_runs):
    def score(name, ids, targets):
        reader = ReferenceModel(open_run(name).directory / "best.safetensors")
        ids = [token for part in ids for token in encode(reader, part)]
        targets = [token for part in targets for token in encode(reader, part)]
        rows = reader.compute_log_probs([2, *ids])[-len(targets) :]
        return [row[reader.output_ids.index(t)] for row, t in zip(rows, targets, strict=True)]

    def encode(reader, part):
        return reader.encode(part) if isinstance(part, str) else [part]

    actual = score("prose", ["the ca"], ["the cat"])
    actual += score("list", ["kala"], ["kala", 2])
    actual += score("pairs", ["kala", 1, "LA"], ["LA", 2])
    actual += score("tags", ["thecat"], ["^--^--"])
    expected = load("prose").score("the cat")
    expected += load("list").score("kala\n")
    expected += load("pairs").score("kala\tLA\n")[-3:]
    expected += load("tags").score("thecat\t^--^--")[-6:]
    assert actual == pytest.approx(expected, abs=TOLERANCE)


def test_page_names_every_key_and_tensor(tmp_path):
    page = (REPOSITORY_ROOT / "docs/model-format.md").read_text()
    names = {member.name for member in fields(ModelConfig)}
    for name in ("rnn-text", "lstm-text"):
        Model(CHECKPOINTS[name], name).export(tmp_path / name)
        reader = ReferenceModel(tmp_path / name)
        names |= set(json.loads(reader.metadata_text))
        names |= {re.sub(r"\.\d+\.", ".l.", tensor_name) for tensor_name in reader.tensors}
    assert {name for name in names if f"`{name}`" not in page} == set()
