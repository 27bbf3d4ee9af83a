from dataclasses import fields, replace

import pytest

from rnn_tui.engine import UserError
from rnn_tui.engine.enums import DeviceType
from rnn_tui.engine.runs.preparation import preview_run
from rnn_tui.engine.settings import RUN_SETTING_GROUPS, RUN_SETTING_SPECS, RunSettings
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.explicit_settings import get_hyperparameter_settings

VALUES = {
    "cell": "gru", "layers": 2, "hidden": 24, "embedding": 10, "mlp": 40, "ngrams": 3,
    "ngram_buckets": 64, "matches": "2-5", "optimizer": "muon", "lr": 0.003, "ngram_lr": 0.11,
    "batch": 5, "window": 7, "chrono": 9, "first_cycle": 4, "dropout": 0.21, "input_dropout": 0.02,
    "weight_decay": 0.33, "ngram_decay": 1.5, "softmax": "sampled", "sync_interval": 3, "shards": 5,
    "embedding_lr_scale": 2.5,
}  # fmt: skip
BUDGET_FIELDS = {"budget_seconds", "budget_steps", "early_stopping", "expected_steps", "seed"}


def resolve_config(corpus, **settings):
    return preview_run(
        corpus, RunSettings.parse(device=DeviceType.CPU, steps=50, **settings)
    ).config


@pytest.mark.parametrize("corpus", ["latex", "dates"])
def test_every_hyperparameter_can_be_set(corpus):
    config = resolve_config(corpus, **VALUES)
    assert get_hyperparameter_settings(config) == VALUES
    default = resolve_config(corpus)
    unchanged = {
        field.name
        for field in fields(TrainConfig)
        if getattr(config, field.name) == getattr(default, field.name)
    }
    assert unchanged == BUDGET_FIELDS


@pytest.mark.parametrize("settings", [{}, {"cell": "rnn"}, {"ngrams": 0}], ids=str)
@pytest.mark.parametrize("corpus", ["latex", "names"])
def test_resolved_hyperparameters_round_trip_as_settings(corpus, settings):
    config = resolve_config(corpus, **settings)
    assert resolve_config(corpus, **get_hyperparameter_settings(config)) == config


def test_every_setting_is_in_one_group():
    names = [name for group in RUN_SETTING_GROUPS.values() for name in group]
    assert sorted(names) == sorted(RUN_SETTING_SPECS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"matches": "2-x"}, "--matches must be"),
        ({"matches": "2-255"}, "from 1 to 254"),
        ({"ngram_buckets": 1000}, "power of two"),
        ({"cell": "rnn", "mlp": 8}, "no match features or MLP"),
    ],
)
def test_invalid_network_setting_names_its_cause(settings, message):
    with pytest.raises(UserError, match=message):
        replace(RunSettings(), **settings)
