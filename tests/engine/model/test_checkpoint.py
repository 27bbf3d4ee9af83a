import json
import pickle
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from rnn_tui.engine import UserError, load
from rnn_tui.engine.model import checkpoint as checkpoint_module
from rnn_tui.engine.model.checkpoint import Checkpoint, CorruptCheckpointError
from rnn_tui.engine.serialization import to_document
from tests.helpers import REPOSITORY_ROOT, make_random_checkpoint, write_file


class MaliciousPickle:
    def __reduce__(self):
        return pytest.fail, ("loading the checkpoint executed pickled code",)


def get_header_end(data):
    """A safetensors file starts with the length of its header, in 8 bytes."""
    return 8 + int.from_bytes(data[:8], "little")


def flip_bits(data, offset, mask):
    corrupt_data = bytearray(data)
    corrupt_data[offset] ^= mask
    return corrupt_data


def save_with_config_fields(checkpoint, path, config_fields):
    """Save with a valid checksum, an unknown top-level field and `config_fields` in `config`."""

    def build_document(record):
        document = to_document(record)
        return document | {"unknown_field": [1], "config": document["config"] | config_fields}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoint_module, "to_document", build_document)
        checkpoint.save(path)


def test_truncated_modified_or_foreign_file_is_rejected(tmp_path):
    data = make_random_checkpoint().to_bytes()
    rng = random.Random(0)
    truncated_files = [data[: rng.randrange(len(data))] for _ in range(10)]
    # The step and the token "g" are header fields that remain valid after these bit flips.
    masks = {data.index(b"step") + len(r"step\": "): 1, data.index(rb"\"g\"") + 2: 8}
    masks |= dict.fromkeys(range(get_header_end(data), len(data), 500), 1)
    modified_files = [flip_bits(data, offset, mask) for offset, mask in masks.items()]
    foreign_files = [
        b"",
        pickle.dumps(MaliciousPickle()),
        safetensors.numpy.save({"a": np.ones(2)}),
    ]
    path = tmp_path / "model"
    for content in [*foreign_files, *truncated_files, *modified_files]:
        path.write_bytes(content)
        with pytest.raises(UserError, match="corrupt"):
            load(path)


def test_every_header_byte_is_covered_by_the_checksum(tmp_path):
    data = replace(
        make_random_checkpoint("rnn", layer_count=1),
        step=17,
        val_loss=1.25,
        training_state={"loader": {"batch_size": 8}},
        training_tensors={"loss_scale": np.ones((2, 1), np.float32)},
    ).to_bytes()
    path = tmp_path / "model"
    version_offset = data.index(b"version") + len(r"version\": ")
    for offset in range(get_header_end(data)):
        for mask in (1, 8):
            path.write_bytes(flip_bits(data, offset, mask))
            # Only `CorruptCheckpointError` makes a resume fall back to the other checkpoint.
            with pytest.raises(UserError if offset == version_offset else CorruptCheckpointError):
                Checkpoint.load(path)


@pytest.mark.parametrize(("source_version", "version"), [(1, 2), (2, 1), (2, 0)])
def test_checksum_must_match_the_format_version(tmp_path, source_version, version):
    path = tmp_path / "model"
    shutil.copy(REPOSITORY_ROOT / "tests/fixtures/format-1/exported.safetensors", path)
    checkpoint = Checkpoint.load(path)
    if source_version == 2:
        checkpoint.save(path)
    with safetensors.safe_open(path, "numpy") as file:
        metadata = json.loads(file.metadata()["rnn-tui"])
    assert metadata["version"] == source_version
    header = {"rnn-tui": json.dumps(metadata | {"version": version})}
    path.write_bytes(safetensors.numpy.save(safetensors.numpy.load_file(path), header))
    with pytest.raises(CorruptCheckpointError):
        Checkpoint.load(path)


def test_newer_format_version_is_rejected(tmp_path):
    header = {"rnn-tui": json.dumps({"version": 99})}
    with pytest.raises(UserError, match="format version 99"):
        load(write_file(tmp_path, safetensors.numpy.save({}, header)))


def test_unknown_metadata_fields_are_ignored(tmp_path):
    expected = make_random_checkpoint()
    path = tmp_path / "model"
    save_with_config_fields(expected, path, {"unknown_field": True})
    assert path.read_bytes().count(b"unknown_field") == 2
    np.testing.assert_equal(vars(Checkpoint.load(path)), vars(expected))


def test_invalid_metadata_error_names_the_field(tmp_path):
    save_with_config_fields(make_random_checkpoint(), tmp_path / "model", {"hidden_size": 0})
    with pytest.raises(CorruptCheckpointError, match=r"model is corrupt.*config\.hidden_size"):
        Checkpoint.load(tmp_path / "model")
