"""A model's architecture, size and hyperparameters as labeled values."""

import math

from rnn_tui.engine.translation import _
from rnn_tui.tui.formatting import format_count
lazy from rnn_tui.engine.model.config import ModelConfig
lazy from rnn_tui.engine.training.config import TrainConfig

type LabeledValues = dict[str, str]


def format_architecture(model: ModelConfig) -> str:
    """For example: "LSTM 1×256 + n-grams + matches", or "plain LSTM 2×128"."""
    additions = {
        _("n-grams"): model.context_length,
        _("matches"): model.match_orders,
        _("MLP"): model.mlp_size,
    }
    if names := [name for name, is_used in additions.items() if is_used]:
        return " + ".join([str(model), *names])
    template = _("vanilla {model}") if model.is_vanilla else _("plain {model}")
    return template.format(model=model)


def format_parameter_counts(model: ModelConfig) -> str:
    """For example: "4.9M parameters: 395k recurrent, 4.2M n-gram table"."""
    recurrent_count, table_count = _count_parameters(model)
    template = _("{total} parameters: {recurrent} recurrent")
    if table_count:
        template = _("{total} parameters: {recurrent} recurrent, {table} n-gram table")
    return template.format(
        total=format_count(model.parameter_count),
        recurrent=format_count(recurrent_count),
        table=format_count(table_count),
    )


def format_model_size(model: ModelConfig) -> str:
    return f"{format_architecture(model)} · {format_parameter_counts(model)}"


def describe_network(model: ModelConfig) -> LabeledValues:
    """The features that the model does not use are omitted."""
    recurrent_count, table_count = _count_parameters(model)
    values = {
        _("Architecture"): format_architecture(model),
        _("Hidden size"): _("{count:,} units per layer").format(count=model.hidden_size),
        _("Parameters"): f"{model.parameter_count:,}",
        _("Recurrent weights"): f"{recurrent_count:,}",
    }
    if table_count:
        values[_("N-gram table weights")] = f"{table_count:,}"
        values[_("N-gram embedding")] = _("up to {length} characters, {count:,} buckets").format(
            length=model.max_ngram_length, count=model.ngram_bucket_count
        )
    if model.match_orders:
        values[_("Match orders")] = _("suffixes of {lengths} characters").format(
            lengths=", ".join(map(str, model.match_orders))
        )
    if model.mlp_size:
        values[_("MLP size")] = _("{count:,} units after each layer").format(count=model.mlp_size)
    if model.embedding_size and not model.is_vanilla:
        values[_("Embedding size")] = _("{count:,} dimensions").format(count=model.embedding_size)
    values[_("Vocabulary")] = _("{input:,} input, {output:,} output tokens").format(
        input=model.input_vocab_size, output=model.output_vocab_size
    )
    return values


def describe_training(config: TrainConfig) -> LabeledValues:
    """The features that the run does not use are omitted."""
    values = {
        _("Optimizer"): str(config.optimizer),
        _("Peak learning rate"): f"{config.learning_rate:.4g}",
        _("Batch size"): _("{count:,} sequences").format(count=config.batch_size),
        _("Sequence length"): _("{count:,} characters").format(count=config.sequence_length),
        _("Dropout probability"): _("{layers:.4g} ({input:.4g} on the input)").format(
            layers=config.dropout, input=config.input_dropout
        ),
        _("Weight decay"): f"{config.weight_decay:.4g}",
    }
    if config.budget_seconds is not None:
        values[_("Budget")] = _("{seconds:g} s, about {count:,} steps").format(
            seconds=config.budget_seconds, count=config.expected_steps
        )
    elif config.budget_steps is not None:
        values[_("Budget in steps")] = f"{config.budget_steps:,}"
    if config.model.context_length:
        values[_("N-gram learning rate")] = f"{config.ngram_learning_rate:.4g}"
        values[_("N-gram weight decay")] = _("{rate:.4g} per epoch").format(
            rate=config.ngram_weight_decay
        )
    if config.first_cycle_steps:
        values[_("Warm restart")] = _("after step {step:,}").format(step=config.first_cycle_steps)
    if config.chrono_max_time_constant:
        values[_("Chrono initialization")] = _("up to {count:,} time steps").format(
            count=config.chrono_max_time_constant
        )
    return values | {
        _("Early stopping"): _("on") if config.early_stopping else _("off"),
        _("Sampled softmax"): _("on") if config.sampled_softmax else _("off"),
        _("Steps per device sync"): f"{config.sync_interval:,}",
        _("CPU shards per batch"): str(config.shard_count),
        _("Seed"): str(config.seed),
    }


def _count_parameters(model: ModelConfig) -> tuple[int, int]:
    """Return the counts of the recurrent layers and of the n-gram embedding."""
    counts = {name: math.prod(shape) for name, shape in model.get_parameter_shapes().items()}
    recurrent_count = sum(count for name, count in counts.items() if name.startswith("layers."))
    return recurrent_count, counts.get("ngram_embedding", 0)
