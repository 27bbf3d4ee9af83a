"""Every name that differs between the code and stored files: tensor names and version-1 JSON keys.

Each `migrate_*` function converts one kind of version-1 document. They validate nothing: a missing
or mistyped value passes through, for the schema to report. Retired keys, such as `held_out_chars`,
are ignored like any unknown field.
"""

from collections.abc import Mapping
from typing import Any

from rnn_tui.engine.serialization import JsonObject

# Tensor names are the same in all formats. These map a name's prefix in the code to the stored one.
_STORED_WEIGHT_PREFIXES = {"ngram_embedding": "table"}
_STORED_TRAINING_PREFIXES = {
    "optimizer.exp_avg.": "resume.mean.",
    "optimizer.exp_avg_sq.": "resume.square.",
    "optimizer.step.": "resume.count.",
    "ngram_optimizer.sum_squares": "resume.table.squares",
    "recurrent_state": "resume.state",
    "loss_scale": "resume.scale",
    "rng_state": "resume.random",
}
_STORED_PREFIXES = _STORED_WEIGHT_PREFIXES | _STORED_TRAINING_PREFIXES
_CODE_PREFIXES = {stored: name for name, stored in _STORED_PREFIXES.items()}
TRAINING_TENSOR_PREFIX = "resume."  # of every stored tensor that is not a weight

# These map a version-1 key to the current one.
_MODEL_CONFIG_KEYS = {
    "layers": "layer_count",
    "hidden": "hidden_size",
    "embedding": "embedding_size",
    "ngrams": "max_ngram_length",
    "table_rows": "ngram_bucket_count",
    "inputs": "input_vocab_size",
    "first_output": "output_id_offset",
    "outputs": "output_vocab_size",
}
_TRAIN_CONFIG_KEYS = {
    "shape": "model",
    "lr": "learning_rate",
    "batch": "batch_size",
    "window": "sequence_length",
    "time": "budget_seconds",
    "steps": "budget_steps",
    "default_budget": "early_stopping",
    "sprint": "first_cycle_steps",
    "table_lr": "ngram_learning_rate",
    "table_decay": "ngram_weight_decay",
    "memory": "chrono_max_time_constant",
    "block": "sync_interval",
    "parts": "shard_count",
}
_CORPUS_KEYS = {"symbols": "tokens", "counts": "target_counts"}
_CHECKPOINT_KEYS = {"architecture": "config", "symbols": "tokens", "resume": "training_state"}
_APP_STATE_KEYS = {
    "history": "prompt_history",
    "recent": "recent_corpora",
    "run": "selected_run",
    "bars": "top_k_count",
    "pace": "chars_per_second",
}
# Format version 1 has one flat record, `course`, where each part of the trainer now has its own.
_TRAINING_STATE_KEYS = {
    "counters": {"step": "step", "seconds": "seconds"},
    "schedule": {
        "time": "budget_seconds",
        "steps": "budget_steps",
        "sprint": "first_cycle_steps",
        "leg_step": "cycle_start_step",
        "leg_seconds": "cycle_start_seconds",
        "peak": "peak_lr_scale",
    },
    "validation_schedule": {"next_evaluation": "next_progress"},
    "spike_guard": {"usual_loss": "loss_ema", "spikes": "spike_count"},
    "early_stopping": {"may_end_early": "is_enabled", "rises": "worse_validation_count"},
    "best": {"best_loss": "loss", "best_accuracy": "accuracy", "best_step": "step"},
    "loader": {"position": "position"},
}


def to_stored_tensor_name(name: str) -> str:
    return _replace_prefix(name, _STORED_PREFIXES)


def from_stored_tensor_name(stored_name: str) -> str:
    return _replace_prefix(stored_name, _CODE_PREFIXES)


def migrate_run_request(document: JsonObject) -> JsonObject:
    """Format version 1 allows booleans as numbers, ngrams=1 for 0, and format="auto" for None."""
    if not isinstance(settings := document.get("settings"), dict):
        return document
    settings = {
        key: int(value) if isinstance(value, bool) else value for key, value in settings.items()
    }
    if settings.get("ngrams") == 1:
        settings["ngrams"] = 0
    if settings.get("format") == "auto":
        settings["format"] = None
    return document | {"settings": settings}


def migrate_train_config(document: JsonObject) -> JsonObject:
    document = _rename_keys(document, _TRAIN_CONFIG_KEYS)
    return document | {"model": _rename_keys(document.get("model"), _MODEL_CONFIG_KEYS)}


def migrate_corpus(document: JsonObject) -> JsonObject:
    return _rename_keys(document, _CORPUS_KEYS)


def migrate_app_state(document: JsonObject) -> JsonObject:
    return _rename_keys(document, _APP_STATE_KEYS)


def migrate_checkpoint(document: JsonObject) -> JsonObject:
    document = _rename_keys(document, _CHECKPOINT_KEYS)
    document["config"] = _rename_keys(document.get("config"), _MODEL_CONFIG_KEYS)
    state = document.get("training_state")
    if isinstance(state, dict) and isinstance(flat_record := state.get("course"), dict):
        parts = {
            part: {key: flat_record[old] for old, key in keys.items() if old in flat_record}
            for part, keys in _TRAINING_STATE_KEYS.items()
        }
        parts["loader"]["batch_size"] = state.get("batch")
        document["training_state"] = parts
    return document


def _rename_keys(record: Any, new_keys: Mapping[str, str]) -> JsonObject:
    if not isinstance(record, dict):
        return {}
    return {new_keys.get(key, key): value for key, value in record.items()}


def _replace_prefix(name: str, new_prefixes: Mapping[str, str]) -> str:
    for prefix, new_prefix in new_prefixes.items():
        if name.startswith(prefix):
            return new_prefix + name.removeprefix(prefix)
    return name
