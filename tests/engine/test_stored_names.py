import json
from dataclasses import fields

import pytest

from rnn_tui.engine import stored_names
from rnn_tui.engine.data.corpus import CorpusMetadata
from rnn_tui.engine.model.config import ModelConfig
from rnn_tui.engine.training.config import TrainConfig
from tests.helpers import REPOSITORY_ROOT

FORMAT_1_RUN_DIRECTORY = REPOSITORY_ROOT / "tests/fixtures/format-1/run"


def read_format_1_document(file_name):
    document = json.loads((FORMAT_1_RUN_DIRECTORY / file_name).read_text())
    assert document.pop("version") == 1
    return document


def get_field_names(schema):
    return {field.name for field in fields(schema)}


@pytest.mark.parametrize(
    ("name", "stored_name"),
    [
        ("ngram_embedding", "table"),
        ("embedding.weight", "embedding.weight"),
        ("layers.0.W_xh", "layers.0.W_xh"),
        ("optimizer.exp_avg.output.weight", "resume.mean.output.weight"),
        ("optimizer.exp_avg_sq.output.weight", "resume.square.output.weight"),
        ("optimizer.step.output.weight", "resume.count.output.weight"),
        ("ngram_optimizer.sum_squares", "resume.table.squares"),
        ("recurrent_state", "resume.state"),
        ("loss_scale", "resume.scale"),
        ("rng_state", "resume.random"),
    ],
)
def test_tensor_name_maps_in_both_directions(name, stored_name):
    assert stored_names.to_stored_tensor_name(name) == stored_name
    assert stored_names.from_stored_tensor_name(stored_name) == name


def test_every_format_1_key_migrates_to_a_schema_field():
    """The schema ignores unknown keys, so an unmapped key would silently become its default."""
    config = stored_names.migrate_train_config(read_format_1_document("recipe.json"))
    del config["held_out_chars"]  # the validation size is no longer a hyperparameter
    assert set(config) == get_field_names(TrainConfig) - {"embedding_lr_scale"}
    assert set(config["model"]) == get_field_names(ModelConfig) - {"match_orders", "mlp_size"}
    metadata = stored_names.migrate_corpus(read_format_1_document("text.json"))
    new_names = {"max_output_length", "labels", "holds_out_small_files", "validation_start"}
    assert set(metadata) == get_field_names(CorpusMetadata) - new_names


def test_format_1_settings_are_converted_to_valid_values():
    settings = {"layers": True, "ngrams": 1, "format": "auto"}
    migrated = stored_names.migrate_run_request({"settings": settings})["settings"]
    assert migrated == {"layers": 1, "ngrams": 0, "format": None}
    assert not isinstance(migrated["layers"], bool)
