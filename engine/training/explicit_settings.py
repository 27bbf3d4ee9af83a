"""The correspondence between a run's settings and its resolved hyperparameters, in both directions."""

from dataclasses import replace
from typing import Any

from rnn_tui.engine.model.config import ModelConfig
from rnn_tui.engine.settings import NO_MATCHES, RunSettings, SoftmaxType
from rnn_tui.engine.training.config import TrainConfig

# By the name of a setting: the field that has its value, without conversion.
_MODEL_FIELDS = {
    "cell": "cell",
    "layers": "layer_count",
    "hidden": "hidden_size",
    "embedding": "embedding_size",
    "mlp": "mlp_size",
    "ngrams": "max_ngram_length",
    "ngram_buckets": "ngram_bucket_count",
}
_TRAIN_FIELDS = {
    "optimizer": "optimizer",
    "lr": "learning_rate",
    "embedding_lr_scale": "embedding_lr_scale",
    "ngram_lr": "ngram_learning_rate",
    "batch": "batch_size",
    "window": "sequence_length",
    "chrono": "chrono_max_time_constant",
    "first_cycle": "first_cycle_steps",
    "dropout": "dropout",
    "input_dropout": "input_dropout",
    "weight_decay": "weight_decay",
    "ngram_decay": "ngram_weight_decay",
    "sync_interval": "sync_interval",
    "shards": "shard_count",
}
_CORPUS_LIMITED_SETTINGS = ("batch", "window")  # `autoconfig` caps them at what the corpus has


def get_network_settings(model: ModelConfig) -> dict[str, Any]:
    """Return the values of the settings that give `model`. One that does not apply is None."""
    values = {name: getattr(model, field) for name, field in _MODEL_FIELDS.items()}
    values["embedding"] = None if model.is_vanilla else model.embedding_size
    values["ngram_buckets"] = model.ngram_bucket_count or None
    values["matches"] = "-".join(map(str, model.match_orders)) or NO_MATCHES
    return values


def get_hyperparameter_settings(config: TrainConfig) -> dict[str, Any]:
    """Return the values of the settings that, with the same corpus and budget, give `config`."""
    values = get_network_settings(config.model)
    values |= {name: getattr(config, field) for name, field in _TRAIN_FIELDS.items()}
    values["softmax"] = SoftmaxType.SAMPLED if config.sampled_softmax else SoftmaxType.FULL
    return values


def apply_network_settings(model: ModelConfig, settings: RunSettings) -> ModelConfig:
    """Apply the settings of a new network that no other automatic choice reads."""
    return replace(
        model,
        embedding_size=settings.embedding or model.embedding_size,
        mlp_size=model.mlp_size if settings.mlp is None else settings.mlp,
        match_orders=model.match_orders
        if settings.matches is None
        else settings.match_orders or (),
    )


def apply_training_settings(config: TrainConfig, settings: RunSettings) -> TrainConfig:
    """Replace each automatic value that the user has set."""
    changes = {
        field: getattr(settings, name)
        for name, field in _TRAIN_FIELDS.items()
        if getattr(settings, name) is not None and name not in _CORPUS_LIMITED_SETTINGS
    }
    if settings.softmax:
        changes["sampled_softmax"] = settings.softmax is SoftmaxType.SAMPLED
    return replace(config, **changes)
