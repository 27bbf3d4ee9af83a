"""The hand-written optimizers, compared with independent references."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from rnn_tui.engine.training.optimizers import DenseOptimizer, SparseGradient
from tests.engine.training.step_helpers import create_train_step


@pytest.mark.parametrize("cell", ["lstm", "rnn"])
def test_muon_matches_torch(cell):
    step, _ = create_train_step("cpu", cell, "muon")
    parameters = dict(step.model.named_parameters())
    initial = {name: parameter.detach().clone() for name, parameter in parameters.items()}
    reference = {name: weight.clone().requires_grad_() for name, weight in initial.items()}
    muon_names = [
        name
        for name, weight in initial.items()
        if name.startswith(("layers", "mlps")) and weight.dim() == 2
    ]
    muon = torch.optim.Muon([reference[name] for name in muon_names], lr=0.005, weight_decay=0.1)
    adam_groups = [
        {"params": [parameter], "weight_decay": 0.1 if parameter.dim() == 2 else 0}
        for name, parameter in reference.items()
        if name not in muon_names
    ]
    adam = torch.optim.AdamW(adam_groups, lr=0.0025, betas=(0.9, 0.99))
    for _ in range(5):
        for parameter in reference.values():
            parameter.grad = torch.randn_like(parameter)
        flat_gradient = torch.cat([parameter.grad.flatten() for parameter in reference.values()])
        step.optimizer.step(flat_gradient, lr_scale=torch.tensor(0.5))
        muon.step()
        adam.step()
    for name, parameter in parameters.items():
        tolerance = 0.03 if name in muon_names else 1e-3  # torch orthogonalizes in bf16
        update_norm = torch.dist(reference[name], initial[name])
        assert torch.dist(parameter, reference[name]) < tolerance * update_norm, name


def test_rowwise_adagrad_matches_a_loop_over_rows():
    step, _ = create_train_step("cpu")
    optimizer = step.ngram_optimizer
    rng = np.random.default_rng(0)
    expected_embedding = step.model.ngram_embedding.numpy().astype(np.float64)
    bucket_count, embedding_size = expected_embedding.shape
    expected_sum_squares = np.zeros(bucket_count)
    for _ in range(3):
        buckets = rng.integers(0, 10, (12, 2))  # with duplicates; buckets from 10 on are unused
        gradient = rng.normal(0, 0.1, (12, embedding_size)).astype(np.float32)
        sparse = SparseGradient(torch.from_numpy(buckets), torch.from_numpy(gradient))
        optimizer.step(sparse, gradient_scale=torch.tensor(2.0), lr_scale=torch.tensor(0.4))
        for (token_index, _), bucket in np.ndenumerate(buckets):
            expected_sum_squares[bucket] += np.mean((2 * gradient[token_index]) ** 2)
        for (token_index, _), bucket in np.ndenumerate(buckets):
            step_size = 0.4 * 0.5 / math.sqrt(expected_sum_squares[bucket] + 0.01)
            expected_embedding[bucket] -= step_size * 2 * gradient[token_index]
    assert step.model.ngram_embedding.numpy() == pytest.approx(expected_embedding, abs=1e-5)
    assert optimizer.sum_squares.numpy() == pytest.approx(expected_sum_squares, abs=1e-5)


def test_embedding_and_mlp_have_their_own_learning_rates():
    step, _ = create_train_step("cpu")
    model = step.model
    config = replace(step._config, embedding_lr_scale=10, weight_decay=0)
    before = model.to_numpy_state_dict()
    gradient = torch.ones(sum(parameter.numel() for parameter in model.parameters()))
    DenseOptimizer(model, config, None).step(gradient, torch.tensor(1.0))
    after = model.to_numpy_state_dict()
    expected_updates = {"embedding.weight": 0.1, "output.weight": 0.01, "mlps.0.up.weight": 0.003}
    for name, expected in expected_updates.items():
        assert before[name] - after[name] == pytest.approx(expected, abs=1e-5)
