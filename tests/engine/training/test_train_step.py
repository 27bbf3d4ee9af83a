"""Loss scaling, and steps whose gradient is not finite."""

import math

import pytest
import torch

from rnn_tui.engine.training import train_step
from rnn_tui.engine.training.train_step import TrainStep
from tests.engine.training.step_helpers import create_train_step


def get_weight_bytes(step):
    return {name: weight.tobytes() for name, weight in step.model.to_numpy_state_dict().items()}


def multiply_gradients(monkeypatch, factor):
    forward_backward = TrainStep._forward_backward

    def forward_backward_with_factor(self, rows, rng, loss_weight):
        return forward_backward(self, rows, rng, loss_weight * factor)

    monkeypatch.setattr(TrainStep, "_forward_backward", forward_backward_with_factor)


def create_loss_scaled_step(monkeypatch):
    """Return a step that scales its loss as for fp16 but computes in fp32, as every CPU can."""
    monkeypatch.setattr(
        train_step, "create_autocast", lambda *_: torch.autocast("cpu", enabled=False)
    )
    return create_train_step("cpu", optimizer="sgd", autocast_dtype=torch.float16)


@pytest.mark.parametrize("gradient_factor", [0.1, 100], ids=["unclipped", "clipped"])
def test_loss_scaling_gives_the_unscaled_update(monkeypatch, gradient_factor):
    multiply_gradients(monkeypatch, gradient_factor)
    reference_step, batches = create_train_step("cpu", optimizer="sgd")
    for batch in batches:
        reference_step(batch, 1)
    scaled_step, batches = create_loss_scaled_step(monkeypatch)
    for batch in batches:
        scaled_step(batch, 1)
    assert scaled_step.pop_metrics() == pytest.approx(reference_step.pop_metrics())
    weights = scaled_step.model.to_numpy_state_dict()
    for name, expected in reference_step.model.to_numpy_state_dict().items():
        assert weights[name] == pytest.approx(expected, abs=1e-5), name


@pytest.mark.parametrize(
    ("initial_scale", "gradient_factor", "expected_scale"),
    [(4096, 1, 4096 * 1.002), (65536, 1, 65536), (4096, math.inf, 2048), (1, math.inf, 1)],
)
def test_loss_scale_grows_and_halves_on_overflow(
    monkeypatch, initial_scale, gradient_factor, expected_scale
):
    step, batches = create_loss_scaled_step(monkeypatch)
    multiply_gradients(monkeypatch, gradient_factor)
    step.state_dict()["loss_scale"].fill_(initial_scale)
    step(batches[0], 1)
    assert step.state_dict()["loss_scale"].item() == pytest.approx(expected_scale)


@pytest.mark.parametrize("optimizer", ["adam", "muon", "rmsprop", "sgd"])
@pytest.mark.parametrize("gradient_factor", [math.nan, math.inf])
def test_nonfinite_gradient_leaves_the_weights_unchanged(monkeypatch, optimizer, gradient_factor):
    step, batches = create_train_step("cpu", optimizer=optimizer)
    step(batches[0], 1)  # makes the momentum nonzero
    expected = get_weight_bytes(step)
    multiply_gradients(monkeypatch, gradient_factor)
    step(batches[1], 1)
    assert get_weight_bytes(step) == expected
    assert step.pop_metrics().skipped_count == 1
    assert all(tensor.isfinite().all() for tensor in step.state_dict().values())


def test_step_with_matches_and_mlps_runs_in_bf16():
    """A GRU, because the LSTM's bf16 kernel needs instructions that this CPU may lack."""
    losses = []
    for autocast_dtype in (None, torch.bfloat16):
        step, batches = create_train_step("cpu", "gru", autocast_dtype=autocast_dtype)
        for batch in batches:
            step(batch, 1)
        losses.append(step.pop_metrics().loss)
    assert losses[1] == pytest.approx(losses[0], rel=0.02)
