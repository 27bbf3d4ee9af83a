"""Capturing the training step in a CUDA graph, which removes the kernel launch overhead."""

from collections.abc import Callable

import torch
from torch import Tensor

from rnn_tui.engine.training.train_step import TrainStep
from rnn_tui.engine.translation import _

type Replay = Callable[[], None]

_WARMUP_STEPS = 2
_TRIAL_LR_SCALE = 0.1
# Loose, because GPU reductions are nondeterministic and Adam amplifies the smallest gradients.
_LOSS_TOLERANCE = 0.01
_WEIGHT_DELTA_TOLERANCE = 0.2


def capture_graph(step: TrainStep) -> Replay:
    # cuDNN and cuBLAS initialize lazily, which is not allowed during a capture.
    warmup_stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
    warmup_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(warmup_stream):
        for _index in range(_WARMUP_STEPS):
            step.run_eager()
    torch.cuda.current_stream().wait_stream(warmup_stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        step.run_eager()
    return graph.replay


def try_enable_cuda_graph(
    step: TrainStep, batches: Tensor, capture: Callable[[TrainStep], Replay] = capture_graph
) -> str | None:
    """Make `step` replay a graph if that matches eager execution on `batches`.

    Return None on success, or else the reason. The weights and optimizer state are left unchanged.
    """
    tensors = step.model.state_dict() | step.state_dict()
    initial_values = {name: tensor.clone() for name, tensor in tensors.items()}

    def restore_tensors() -> None:
        for name, tensor in tensors.items():
            tensor.copy_(initial_values[name])
        step.pop_metrics()

    def run_trial() -> tuple[float, Tensor]:
        """Return the mean loss and the change of all weights."""
        torch.manual_seed(0)
        for batch in batches:
            step(batch, _TRIAL_LR_SCALE)
        loss = step.pop_metrics().loss
        deltas = [
            (tensors[name] - initial_values[name]).flatten() for name in step.model.state_dict()
        ]
        restore_tensors()
        return loss, torch.cat(deltas)

    eager_loss, eager_delta = run_trial()
    try:
        replay = capture(step)
        restore_tensors()
        step.step_function = replay
        graph_loss, graph_delta = run_trial()
        delta_error = torch.dist(graph_delta, eager_delta) / (eager_delta.norm() + 1e-12)
        loss_matches = abs(graph_loss - eager_loss) <= _LOSS_TOLERANCE * eager_loss
        if loss_matches and delta_error < _WEIGHT_DELTA_TOLERANCE:
            return None
        reason = _("its result differed from the eager step's")
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        restore_tensors()
    step.step_function = step.run_eager
    return reason
