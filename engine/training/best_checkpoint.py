"""Tracking the checkpoint with the best validation metrics."""

from dataclasses import dataclass, replace

from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.training.stateful import Stateful
from rnn_tui.engine.training.validation import ValidationMetrics, Validator


@dataclass
class BestMetrics(Stateful):
    step: int = 0
    loss: float | None = None  # None without a validation set
    accuracy: float | None = None
    validation_token_count: int = 0  # identifies the set that they were measured on


class BestCheckpointTracker:
    def __init__(self, validator: Validator, checkpoint: Checkpoint | None) -> None:
        """`checkpoint` is the best one on disk, if any."""
        self.checkpoint = checkpoint
        self.metrics = BestMetrics()
        self._validator = validator
        self._validation_token_count = 0
        if validator.has_validation_set:
            self._validation_token_count = validator.spans.token_count

    def is_improvement(self, metrics: ValidationMetrics) -> bool:
        if self.checkpoint is None or self.metrics.loss is None:
            return True
        return metrics.is_better_than(ValidationMetrics(self.metrics.loss, self.metrics.accuracy))

    def set_best(
        self, checkpoint: Checkpoint, metrics: ValidationMetrics | None = None
    ) -> Checkpoint:
        """Make `checkpoint` the best, and validate it unless its `metrics` are given."""
        if metrics is None and self._validator.has_validation_set:
            metrics = self._validator.evaluate_weights(checkpoint.weights)
        self.metrics.step = checkpoint.step
        self.metrics.loss = metrics.loss if metrics else None
        self.metrics.accuracy = metrics.accuracy if metrics else None
        self.metrics.validation_token_count = self._validation_token_count
        self.checkpoint = replace(checkpoint, val_loss=self.metrics.loss)
        return self.checkpoint

    def revalidate_if_stale(self) -> None:
        """After a resume, the metrics may describe another checkpoint or another validation set."""
        if self.checkpoint and (
            self.metrics.step != self.checkpoint.step
            or self.metrics.validation_token_count != self._validation_token_count
        ):
            self.set_best(self.checkpoint)
