"""The preconditions of a CUDA graph capture, checked without a GPU. See also tests/gpu."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rnn_tui.engine.training.cuda_graph import try_enable_cuda_graph
from tests.engine.training.step_helpers import create_train_step


class HostTensorRecorder(TorchDispatchMode):
    """Records each operator that receives a non-scalar CPU tensor."""

    def __init__(self):
        super().__init__()
        self.host_ops = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves([args, kwargs]) if isinstance(leaf, torch.Tensor)]
        if any(tensor.device.type == "cpu" and tensor.dim() for tensor in tensors):
            self.host_ops.append(op)
        return op(*args, **kwargs or {})


@pytest.mark.parametrize("cell", ["lstm", "gru", "rnn"])
def test_step_has_no_host_sync_or_host_tensor(cell):
    """A tensor on the meta device has no data, so reading a value from one raises."""
    step, batches = create_train_step("meta", cell)
    with HostTensorRecorder() as recorder:
        step(batches[0], 0.5)
    assert recorder.host_ops == []


def get_tensor_addresses(step):
    tensors = step.state_dict() | step.model.state_dict()
    return {name: tensor.data_ptr() for name, tensor in tensors.items()}


@pytest.mark.parametrize("optimizer", ["adam", "muon", "rmsprop", "sgd"])
def test_step_updates_every_tensor_in_place(optimizer):
    step, batches = create_train_step("cpu", optimizer=optimizer)
    expected_addresses = get_tensor_addresses(step)
    for batch in batches:
        step(batch, 0.5)
    assert get_tensor_addresses(step) == expected_addresses


def capture_correct_graph(step):
    return lambda: step.run_eager()  # a distinct callable, as a graph's `replay` is


def capture_empty_graph(step):
    return lambda: None


def capture_with_error(step):
    step.run_eager()
    raise RuntimeError("operation not permitted when stream is capturing\nsecond line")


@pytest.mark.parametrize(
    ("capture", "expected_reason"),
    [
        (capture_correct_graph, None),
        (capture_empty_graph, "its result differed from the eager step's"),
        (capture_with_error, "operation not permitted when stream is capturing"),
    ],
)
def test_graph_is_enabled_only_if_it_matches_eager_execution(capture, expected_reason):
    step, batches = create_train_step("cpu")
    initial_weights = step.model.to_numpy_state_dict()
    assert try_enable_cuda_graph(step, batches, capture) == expected_reason
    assert (step.step_function == step.run_eager) == bool(expected_reason)
    for name, weight in step.model.to_numpy_state_dict().items():
        assert (weight == initial_weights[name]).all(), name
