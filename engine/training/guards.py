"""Detecting divergence in the training loss, and overfitting in the validation loss."""

from dataclasses import dataclass

from rnn_tui.engine.training.stateful import Stateful

MAX_SPIKE_COUNT = 12
_SPIKE_LOSS_RATIO = 2
_SPIKE_LOSS_MARGIN = 1  # nats
_LOSS_EMA_WEIGHT = 0.2  # of each new interval
_SPIKE_LR_DIVISOR = 4
_SPIKE_EMA_GROWTH = 1.1

_MAX_WORSE_VALIDATION_COUNT = 3
_EARLY_STOPPING_CUTOFF_FRACTION = 0.8  # later, the schedule is about to end anyway
_MAX_LOSS_RATIO = 1.02
_ABSOLUTE_LOSS_MARGIN = 0.02


def is_spike(loss: float, reference_loss: float) -> bool:
    """Whether `loss` is NaN or far above `reference_loss`."""
    return not loss < _SPIKE_LOSS_RATIO * reference_loss + _SPIKE_LOSS_MARGIN


def is_significantly_worse(loss: float, reference_loss: float) -> bool:
    return loss > _MAX_LOSS_RATIO * reference_loss + _ABSOLUTE_LOSS_MARGIN


@dataclass(kw_only=True)
class LossSpikeGuard(Stateful):
    loss_ema: float  # the exponential moving average of the training loss, without spikes
    spike_count: int = 0

    @property
    def has_lowered_lr(self) -> bool:
        """The first spike only causes a rollback. Each later one also lowers the learning rate."""
        return self.spike_count > 1

    def record_loss_if_stable(self, loss: float) -> bool:
        """Add `loss` to the average and return True, unless it is a spike."""
        if is_spike(loss, self.loss_ema):
            return False
        self.loss_ema += _LOSS_EMA_WEIGHT * (loss - self.loss_ema)
        return True

    @property
    def lr_divisor(self) -> float:
        """What the last spike divides the learning rate by."""
        return _SPIKE_LR_DIVISOR if self.has_lowered_lr else 1

    def record_spike(self, best_loss: float | None) -> None:
        """Raise the threshold too: training continues from earlier weights, with a higher loss."""
        self.spike_count += 1
        self.loss_ema = max(self.loss_ema, best_loss or 0) * _SPIKE_EMA_GROWTH


@dataclass(kw_only=True)
class EarlyStopping(Stateful):
    is_enabled: bool
    worse_validation_count: int = 0  # consecutive validations significantly worse than the best

    def update(self, loss: float, best_loss: float) -> None:
        if is_significantly_worse(loss, best_loss):
            self.worse_validation_count += 1
        else:
            self.worse_validation_count = 0

    def should_stop(self, progress: float) -> bool:
        return (
            self.is_enabled
            and self.worse_validation_count >= _MAX_WORSE_VALIDATION_COUNT
            and progress < _EARLY_STOPPING_CUTOFF_FRACTION
        )

    def disable(self) -> None:
        self.is_enabled = False
        self.worse_validation_count = 0
