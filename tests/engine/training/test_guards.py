import math

import pytest

from rnn_tui.engine.training.guards import EarlyStopping, LossSpikeGuard


def test_accepted_loss_updates_the_moving_average():
    guard = LossSpikeGuard(loss_ema=2)
    assert guard.record_loss_if_stable(4.5)
    assert guard.loss_ema == pytest.approx(2.5)


@pytest.mark.parametrize("loss", [5, math.inf, math.nan])
def test_spike_is_rejected_and_excluded_from_the_moving_average(loss):
    guard = LossSpikeGuard(loss_ema=2)
    assert not guard.record_loss_if_stable(loss)
    assert guard.loss_ema == 2


def test_learning_rate_is_lowered_from_the_second_spike():
    guard = LossSpikeGuard(loss_ema=2)
    guard.record_spike(None)
    assert (guard.lr_divisor, guard.has_lowered_lr) == (1, False)
    guard.record_spike(None)
    assert (guard.lr_divisor, guard.has_lowered_lr) == (4, True)
    assert guard.spike_count == 2


@pytest.mark.parametrize(("best_loss", "expected_ema"), [(None, 2.2), (1, 2.2), (3, 3.3)])
def test_spike_raises_the_moving_average_above_the_best_loss(best_loss, expected_ema):
    guard = LossSpikeGuard(loss_ema=2)
    guard.record_spike(best_loss)
    assert guard.loss_ema == pytest.approx(expected_ema)


@pytest.mark.parametrize(
    ("losses", "progress", "expected"),
    [
        ([1.05, 1.05, 1.05], 0.79, True),
        ([1.05, 1.05], 0.5, False),
        ([1.05, 1.05, 1, 1.05, 1.05], 0.5, False),
        ([1.03, 1.03, 1.03], 0.5, False),
        ([1.05, 1.05, 1.05], 0.8, False),
    ],
    ids=["three worse", "two worse", "not consecutive", "within the margin", "late in the cycle"],
)
def test_early_stopping_needs_three_consecutive_worse_validations(losses, progress, expected):
    early_stopping = EarlyStopping(is_enabled=True)
    for loss in losses:
        early_stopping.update(loss, best_loss=1)
    assert early_stopping.should_stop(progress) == expected


def test_disabled_early_stopping_never_stops():
    early_stopping = EarlyStopping(is_enabled=True)
    early_stopping.disable()
    for _ in range(5):
        early_stopping.update(2, best_loss=1)
    assert not early_stopping.should_stop(0.5)
