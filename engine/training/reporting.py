"""What the training loop reports, and the interfaces through which `runs/` receives it."""

from dataclasses import dataclass
from typing import Protocol

from rnn_tui.engine.model.checkpoint import Checkpoint


@dataclass(frozen=True, kw_only=True)
class BestSummary:
    """The fields of `RunState` that describe the best checkpoint."""

    val_loss: float | None
    accuracy: float | None
    accuracy_row_count: int | None = None
    accuracy_baseline: float | None = None


@dataclass(frozen=True, kw_only=True)
class TrainingProgress:
    step: int
    seconds: float
    fraction: float  # of the current cycle's budget
    budget_seconds: float | None
    budget_steps: int | None
    tokens_per_step: int


@dataclass(frozen=True, kw_only=True)
class IntervalMetrics:
    """The steps between two host syncs."""

    step_count: int
    token_count: int
    seconds: float
    loss: float  # this and the following are means
    learning_rate: float
    gradient_norm: float


class MetricsSink(Protocol):
    def log_interval(self, step: int, seconds: float, interval: IntervalMetrics) -> None:
        """Receive the metrics of the steps up to `step`. They may be buffered."""

    def log_validation(
        self, step: int, seconds: float, loss: float, accuracy: float | None
    ) -> None:
        """Receive the metrics of the weights at `step`."""

    def log_progress(self, progress: TrainingProgress) -> None:
        """Receive the position in the budget, after every interval."""

    def flush(self, step: int, seconds: float) -> None:
        """Write the buffered metrics."""


class CheckpointSink(Protocol):
    def should_save_snapshot(self, step: int) -> bool: ...

    def save_snapshot(self, checkpoint: Checkpoint) -> None:
        """Keep `checkpoint` permanently, under its step."""

    def should_save(self, seconds: float) -> bool: ...

    def save(
        self,
        seconds: float,
        latest: Checkpoint,
        best: Checkpoint | None,
        summary: BestSummary,
        *,
        is_finished: bool,
    ) -> None:
        """Replace the latest checkpoint and, if it has changed, the best one."""

    def wait_for_saves(self) -> None:
        """Saving may be asynchronous. Block until it is complete, and raise its errors."""
