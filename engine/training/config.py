"""The resolved hyperparameters of a run, stored in recipe.json."""

from dataclasses import dataclass

from rnn_tui.engine.enums import OptimizerName
from rnn_tui.engine.model.config import ModelConfig
from rnn_tui.engine.serialization import PositiveInt


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """`autoconfig.resolve_train_config` sets every field. The defaults disable a feature."""

    model: ModelConfig
    optimizer: OptimizerName
    learning_rate: float  # the peak of the schedule
    batch_size: PositiveInt
    sequence_length: PositiveInt  # the window of truncated backpropagation through time
    budget_seconds: float | None = None  # exactly one of the two budgets is set for a run
    budget_steps: int | None = None
    early_stopping: bool = False  # enabled unless the user set the budget
    expected_steps: PositiveInt = 1  # an estimate, unless the budget is in steps
    # The length of an initial warmup-and-decay cycle. Nonzero only when the time budget is
    # expected to exceed `2 * model_sizing.MAX_USEFUL_EPOCHS` epochs.
    first_cycle_steps: int = 0
    weight_decay: float = 0
    dropout: float = 0  # on the output of each recurrent layer
    input_dropout: float = 0  # on the embedding
    embedding_lr_scale: float = 1  # the token embedding's learning rate over the others'
    ngram_learning_rate: float = 0
    # At the peak learning rate, an epoch multiplies the n-gram embedding by
    # exp(-ngram_weight_decay).
    ngram_weight_decay: float = 0
    chrono_max_time_constant: int = 0  # of an LSTM's initial forget gates, in time steps
    sampled_softmax: bool = False  # used only on a CPU
    sync_interval: PositiveInt = 1  # steps between reads of the loss, which wait for the device
    shard_count: PositiveInt = 1  # slices of a batch that CPU threads process in parallel
    seed: int = 0

    @property
    def tokens_per_step(self) -> int:
        return self.batch_size * self.sequence_length
