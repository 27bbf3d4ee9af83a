"""Optimizers that a CUDA graph can capture: the learning rate is a tensor, the state preallocated.

They call torch's functional optimizers. Its classes import torch._dynamo, which takes a second.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop
from torch.optim.sgd import sgd

from rnn_tui.engine.enums import OptimizerName
from rnn_tui.engine.model.char_rnn import CharRNN
from rnn_tui.engine.training.config import TrainConfig

# For SGD and Muon, `exp_avg` is the momentum buffer.
_STATE_NAMES = {
    OptimizerName.ADAM: ("exp_avg", "exp_avg_sq", "step"),
    OptimizerName.RMSPROP: ("exp_avg_sq", "step"),
    OptimizerName.SGD: ("exp_avg",),
    OptimizerName.MUON: ("exp_avg",),
}
_MUON_MOMENTUM = 0.95
_MUON_GRADIENT_WEIGHT = 0.05  # 1 - momentum
_MUON_ADAM_LR_DIVISOR = 2  # for the parameters that Muon leaves to Adam
# At the full rate, an MLP's output soon outweighs that of the recurrent layer, to which it is added.
_MLP_ADAM_LR_SCALE = 0.3
_NEWTON_SCHULZ_STEPS = 5
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)  # of x, (x xᵀ) x and (x xᵀ)² x
_ADAGRAD_EPSILON = 0.01  # large, so that a row with small gradients takes small steps


class _ParameterGroup(NamedTuple):
    algorithm: OptimizerName
    is_matrix: bool  # weight decay applies only to matrices
    lr_multiplier: float


class DenseOptimizer:
    """AdamW, RMSProp, SGD with momentum or Muon, for all parameters except the n-gram embedding."""

    def __init__(
        self, model: CharRNN, config: TrainConfig, autocast_dtype: torch.dtype | None
    ) -> None:
        self._config = config
        self._parameters = dict(model.named_parameters())
        self._newton_schulz_dtype = torch.bfloat16 if autocast_dtype else torch.float32
        self._is_cuda = model.output.weight.is_cuda
        self._groups: dict[_ParameterGroup, list[str]] = {}
        self.state: dict[str, Tensor] = {}
        for name, parameter in self._parameters.items():
            is_matrix = parameter.dim() > 1
            algorithm = config.optimizer
            if algorithm is OptimizerName.MUON and not (
                is_matrix and name.startswith(("layers", "mlps"))
            ):
                algorithm = OptimizerName.ADAM
            lr_multiplier = config.embedding_lr_scale if name == "embedding.weight" else 1
            if algorithm is OptimizerName.ADAM and name.startswith("mlps"):
                lr_multiplier = _MLP_ADAM_LR_SCALE
            group = _ParameterGroup(algorithm, is_matrix, lr_multiplier)
            self._groups.setdefault(group, []).append(name)
            for state_name in _STATE_NAMES[algorithm]:
                shape = () if state_name == "step" else parameter.shape
                self.state[f"{state_name}.{name}"] = parameter.new_zeros(shape)

    @torch.no_grad()
    def step(self, flat_gradient: Tensor, lr_scale: Tensor) -> None:
        """`flat_gradient` is the concatenation of all parameters' gradients."""
        sizes = [parameter.numel() for parameter in self._parameters.values()]
        gradients = dict(zip(self._parameters, torch.split(flat_gradient, sizes), strict=True))
        lr = lr_scale * self._config.learning_rate
        for group, names in self._groups.items():
            params: list[Tensor] = [self._parameters[name] for name in names]
            grads = [gradients[name].view_as(self._parameters[name]) for name in names]
            state = {
                state_name: [self.state[f"{state_name}.{name}"] for name in names]
                for state_name in _STATE_NAMES[group.algorithm]
            }
            self._update_group(group, params, grads, state, lr * group.lr_multiplier)

    def _update_group(
        self,
        group: _ParameterGroup,
        params: list[Tensor],
        grads: list[Tensor],
        state: dict[str, list[Tensor]],
        lr: Tensor,
    ) -> None:
        # The decay per step is the same for every multiplier.
        weight_decay = self._config.weight_decay / group.lr_multiplier if group.is_matrix else 0.0
        if weight_decay and group.algorithm is not OptimizerName.ADAM:  # decoupled, as in AdamW
            for param in params:
                param.mul_(1 - lr * weight_decay)
        match group.algorithm:
            case OptimizerName.ADAM:
                if self._config.optimizer is OptimizerName.MUON:
                    lr = lr / _MUON_ADAM_LR_DIVISOR
                adam(
                    params, grads, state["exp_avg"], state["exp_avg_sq"], [], state["step"],
                    lr=lr, beta1=0.9, beta2=0.99, eps=1e-8, weight_decay=weight_decay,
                    decoupled_weight_decay=True, amsgrad=False, maximize=False, fused=True,
                    capturable=self._is_cuda,
                )  # fmt: skip
            case OptimizerName.RMSPROP:
                rmsprop(
                    params, grads, state["exp_avg_sq"], [], [], state["step"], lr=lr, alpha=0.95,
                    eps=1e-8, weight_decay=0, momentum=0, centered=False,
                    capturable=self._is_cuda, foreach=self._is_cuda,
                )  # fmt: skip
            case OptimizerName.SGD:
                sgd(
                    params, grads, list(state["exp_avg"]), lr=lr, momentum=0.9, dampening=0,
                    nesterov=False, weight_decay=0, maximize=False, fused=True,
                )  # fmt: skip
            case OptimizerName.MUON:
                for param, grad, momentum in zip(params, grads, state["exp_avg"], strict=True):
                    momentum.lerp_(grad, _MUON_GRADIENT_WEIGHT)
                    nesterov_update = grad.lerp(momentum, _MUON_MOMENTUM)
                    update = orthogonalize(nesterov_update, self._newton_schulz_dtype)
                    aspect_ratio = max(1, param.shape[0] / param.shape[1])
                    param.sub_(update * (lr * aspect_ratio**0.5))


def orthogonalize(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """Move every singular value toward 1 by Newton-Schulz iteration.

    torch's own Muon always iterates in bf16, which is slow on a CPU that emulates it.
    """
    is_tall = matrix.shape[0] > matrix.shape[1]
    x: Tensor = (matrix.T if is_tall else matrix) / (torch.linalg.vector_norm(matrix) + 1e-7)
    x = x.to(dtype)
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return (x.T if is_tall else x).float()


class SparseGradient(NamedTuple):
    buckets: Tensor  # [tokens, n-grams]: the embedding rows that each token used
    gradient: Tensor  # [tokens, embedding]: of the sum of those rows


class RowwiseAdagrad:
    """Sparse Adagrad for the n-gram embedding, with one accumulator per row.

    The step size of a frequent n-gram decreases, while that of a rare one stays large.
    """

    def __init__(self, model: CharRNN, config: TrainConfig) -> None:
        self._model = model
        self._config = config
        self.sum_squares = model.output.weight.new_zeros(config.model.ngram_bucket_count)

    def step(self, sparse: SparseGradient, gradient_scale: Tensor, lr_scale: Tensor) -> None:
        """`gradient_scale` converts `sparse.gradient` to the gradient of the summed loss."""
        flat_buckets = sparse.buckets.flatten()
        gradient = (sparse.gradient * gradient_scale).nan_to_num_(0, 0, 0)
        mean_squares = gradient.square().mean(1, keepdim=True).expand_as(sparse.buckets)
        self.sum_squares.index_add_(0, flat_buckets, mean_squares.flatten())
        step_sizes = (self.sum_squares[sparse.buckets] + _ADAGRAD_EPSILON).rsqrt_()
        step_sizes *= -lr_scale * self._config.ngram_learning_rate
        updates = (gradient[:, None] * step_sizes[..., None]).flatten(0, 1)
        self._model.ngram_embedding.index_add_(0, flat_buckets, updates)

    def apply_weight_decay(self, epoch_fraction: float) -> None:
        """Decay the whole embedding, to limit overfitting.

        `epoch_fraction` is the part of an epoch since the last call, weighted by the LR scale.
        """
        if self._config.model.context_length and self._config.ngram_weight_decay:
            factor = math.exp(-self._config.ngram_weight_decay * epoch_fraction)
            self._model.ngram_embedding.mul_(factor)
