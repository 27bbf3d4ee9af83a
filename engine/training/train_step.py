"""One optimizer step, for every data format and device.

The step uses only preallocated tensors and never reads a value on the host. So the host does not
wait for the GPU, and a CUDA graph can capture the whole step.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from rnn_tui.engine.data.special_tokens import IGNORE_INDEX
from rnn_tui.engine.model.char_rnn import CharRNN
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.cpu_parallel import ShardExecutor
from rnn_tui.engine.training.device import create_autocast
from rnn_tui.engine.training.distributed import ProcessGroup
from rnn_tui.engine.training.losses import cross_entropy, sampled_cross_entropy, to_output_indices
from rnn_tui.engine.training.optimizers import DenseOptimizer, RowwiseAdagrad, SparseGradient

_INITIAL_LOSS_SCALE = 4096
_MAX_LOSS_SCALE = 65536.0
_LOSS_SCALE_GROWTH = 1.002  # per finite step
_LOSS_SCALE_BACKOFF = 0.5
_MAX_EXACT_LOSS_TOKENS = 256


class Batch(NamedTuple):
    """Views of one packed int64 tensor, so that a batch reaches the device in one copy."""

    inputs: Tensor  # [context_length + sequence_length, batch]
    targets: Tensor  # [sequence_length, batch]: token ids, or `IGNORE_INDEX`
    match_ids: Tensor  # [sequence_length, batch, orders]
    carry_state_mask: Tensor  # [batch]: 0 where a row starts from a zero state

    @classmethod
    def unpack(cls, packed: Tensor, config: TrainConfig) -> "Batch":
        inputs, targets, match_ids, mask = torch.split(packed, cls.get_row_counts(config))
        match_shape = (len(config.model.match_orders), *targets.shape)
        return cls(inputs, targets, match_ids.reshape(match_shape).permute(1, 2, 0), mask[0])

    @staticmethod
    def get_row_counts(config: TrainConfig) -> list[int]:
        """Return the number of packed rows of each field."""
        length = config.sequence_length
        return [
            config.model.context_length + length,
            length,
            len(config.model.match_orders) * length,
            1,
        ]


class _ShardResult(NamedTuple):
    loss_sum: Tensor
    flat_gradient: Tensor  # of all dense parameters, concatenated
    ngram_gradient: SparseGradient | None
    layer_outputs: Tensor  # [tokens, hidden]
    match_ids: Tensor  # [tokens, orders]
    targets: Tensor  # [tokens]: output indices


class StepMetrics(NamedTuple):
    loss: float  # the mean over the targets
    gradient_norm: float  # the mean over the steps that were not skipped, before clipping
    lr_scale: float  # the mean over the steps
    skipped_count: int  # steps whose gradient was not finite


class LossScaler:
    """Dynamic loss scaling against fp16 underflow. `torch.amp.GradScaler` would sync the host."""

    def __init__(self, device: torch.device, *, is_enabled: bool) -> None:
        self.scale = torch.full((), float(_INITIAL_LOSS_SCALE), device=device)
        self._is_enabled = is_enabled

    def get_scale(self) -> Tensor | int:
        return self.scale if self._is_enabled else 1

    def update(self, is_finite: Tensor) -> None:
        if self._is_enabled:
            factor = torch.where(is_finite, _LOSS_SCALE_GROWTH, _LOSS_SCALE_BACKOFF)
            self.scale.mul_(factor).clamp_(1, _MAX_LOSS_SCALE)


class TrainStep:
    def __init__(
        self,
        model: CharRNN,
        config: TrainConfig,
        executor: ShardExecutor,
        autocast_dtype: torch.dtype | None = None,
        unigram_counts: Sequence[int] = (),
        group: ProcessGroup | None = None,
    ) -> None:
        """`unigram_counts` has the frequency of each output, for the sampled softmax.

        With a `group`, every rank receives the whole batch and computes some of its shards.
        """
        self.model = model
        self.device = model.output.weight.device
        self.optimizer = DenseOptimizer(model, config, autocast_dtype)
        self.ngram_optimizer = RowwiseAdagrad(model, config)
        self.loss_scaler = LossScaler(self.device, is_enabled=autocast_dtype == torch.float16)
        self.recurrent_state = model.create_initial_state(config.batch_size)
        self.step_function: Callable[[], None] = self.run_eager  # or a CUDA graph's `replay`
        self._config = config
        self._executor = executor
        self._autocast = partial(create_autocast, self.device, autocast_dtype)
        self._parameters = list(model.parameters())
        packed_shape = (sum(Batch.get_row_counts(config)), config.batch_size)
        self._packed_batch = torch.zeros(packed_shape, dtype=torch.int64, device=self.device)
        self._lr_scale = torch.zeros((), device=self.device)
        self._totals = torch.zeros(6, device=self.device)  # the sums that `pop_metrics` unpacks
        self._group = group
        is_cpu = self.device.type == "cpu"
        self._use_sampled_softmax = config.sampled_softmax and is_cpu
        self._unigram_counts = torch.tensor(unigram_counts) + 1.0
        rank, world_size = (group.rank, group.world_size) if group else (0, 1)
        shard_count = max(world_size, min(config.shard_count, config.batch_size) if is_cpu else 1)
        bounds = [index * config.batch_size // shard_count for index in range(shard_count + 1)]
        self._shard_slices = list(map(slice, bounds, bounds[1:]))
        self._local_shard_indices = range(rank, shard_count, world_size)

    def __call__(self, packed_batch: Tensor, lr_scale: float) -> None:
        self._packed_batch.copy_(packed_batch)
        self._lr_scale.fill_(lr_scale)
        self.step_function()

    def run_steps(self, batches: Tensor, lr_scales: Iterable[float], steps_per_epoch: int) -> None:
        """Run one step per element of `lr_scales`, and then decay the n-gram embedding."""
        lr_scale_sum = 0.0
        for index, lr_scale in enumerate(lr_scales):
            self(batches[index], lr_scale)
            lr_scale_sum += lr_scale
        self.ngram_optimizer.apply_weight_decay(lr_scale_sum / steps_per_epoch)

    def run_eager(self) -> None:
        targets = Batch.unpack(self._packed_batch, self._config).targets
        target_count = (targets != IGNORE_INDEX).sum().clamp(min=1)
        loss_scale = self.loss_scaler.get_scale()
        jobs = [
            partial(self._forward_backward, rows, self._fork_rng(), loss_scale / target_count)
            for rows in self._shard_slices
        ]
        shards = self._executor.run([jobs[index] for index in self._local_shard_indices])
        # A fixed reduction order makes the result independent of thread timing.
        gradient = shards[0].flat_gradient
        loss_sum = shards[0].loss_sum
        for shard in shards[1:]:
            gradient.add_(shard.flat_gradient)
            loss_sum = loss_sum + shard.loss_sum
        ngram_gradients = [shard.ngram_gradient for shard in shards if shard.ngram_gradient]
        if self._group:
            ngram_gradients = self._add_remote_shards(ngram_gradients)
            sparse_values = [sparse.gradient for sparse in ngram_gradients]
            self._group.all_reduce([gradient, loss_sum, *sparse_values])
        gradient_norm = torch.linalg.vector_norm(gradient) / loss_scale
        is_finite = gradient_norm.isfinite()
        lr_scale = self._lr_scale * is_finite  # skips the update without a branch on the host

        def update_dense_parameters() -> None:
            gradient.div_(gradient_norm.clamp(min=1) * loss_scale)  # unscale, and clip to norm 1
            self.optimizer.step(gradient.nan_to_num_(0, 0, 0), lr_scale)

        def update_ngram_embedding() -> None:
            for sparse in ngram_gradients:
                self.ngram_optimizer.step(sparse, is_finite * target_count / loss_scale, lr_scale)

        self._executor.run([update_dense_parameters, update_ngram_embedding])
        self.loss_scaler.update(is_finite)
        counts = [count.float() for count in (target_count, is_finite, ~is_finite)]
        finite_norm = gradient_norm.nan_to_num(0, 0, 0)
        self._totals += torch.stack([loss_sum, finite_norm, self._lr_scale, *counts])
        self._last_shard = shards[0]

    def pop_metrics(self) -> StepMetrics:
        """Return the metrics of the steps since the last call. This syncs."""
        loss_sum, norm_sum, lr_sum, target_count, finite_count, skipped_count = (
            self._totals.tolist()
        )
        self._totals.zero_()
        if self._use_sampled_softmax:
            loss_sum, target_count = self._compute_exact_loss()
        return StepMetrics(
            loss=loss_sum / max(1, target_count),
            gradient_norm=norm_sum / max(1, finite_count),
            lr_scale=lr_sum / max(1, finite_count + skipped_count),
            skipped_count=int(skipped_count),
        )

    def gather_recurrent_state(self) -> None:
        """Give each rank the state of all rows, so that a checkpoint fits any number of ranks."""
        assert self._group is not None
        for index, rows in enumerate(self._shard_slices):
            if index not in self._local_shard_indices:
                self.recurrent_state[:, :, rows] = 0
        self._group.all_reduce([self.recurrent_state])

    def state_dict(self) -> dict[str, Tensor]:
        """Return the live tensors, other than the weights, that persist between steps."""
        tensors = {f"optimizer.{name}": tensor for name, tensor in self.optimizer.state.items()}
        return tensors | {
            "recurrent_state": self.recurrent_state,
            "loss_scale": self.loss_scaler.scale,
            "ngram_optimizer.sum_squares": self.ngram_optimizer.sum_squares,
        }

    def reset_state(self) -> None:
        """Clear the hidden state and the optimizer moments, for a rollback of the weights."""
        for tensor in (self.recurrent_state, *self.optimizer.state.values()):
            tensor.zero_()
        self.ngram_optimizer.sum_squares.nan_to_num_(nan=1, posinf=1)

    def _add_remote_shards(self, local_gradients: list[SparseGradient]) -> list[SparseGradient]:
        """Return the n-gram gradient of every shard, with zeros for those of other ranks."""
        if not local_gradients:
            return []
        gradients = dict(zip(self._local_shard_indices, local_gradients, strict=True))
        inputs = Batch.unpack(self._packed_batch, self._config).inputs
        for index, rows in enumerate(self._shard_slices):
            if index not in gradients:
                buckets = self.model.get_ngram_buckets(inputs[:, rows])
                shape = (len(buckets), self._config.model.embedding_size)
                gradients[index] = SparseGradient(buckets, torch.zeros(shape, device=self.device))
        return [gradients[index] for index in sorted(gradients)]

    def _forward_backward(
        self, rows: slice, rng: torch.Generator | None, loss_weight: Tensor
    ) -> _ShardResult:
        """Truncated BPTT: start from the previous window's state, and backpropagate through one."""
        model = self.model
        config = self._config
        batch = Batch.unpack(self._packed_batch[:, rows], config)
        targets = to_output_indices(batch.targets, config.model.output_id_offset).flatten()
        # The n-gram features are a leaf of the graph: `RowwiseAdagrad` scatters their gradient.
        leaves: list[Tensor] = list(self._parameters)
        ngram_features = None
        if config.model.context_length:
            buckets = model.get_ngram_buckets(batch.inputs)
            ngram_features = model.embed_ngrams(buckets).requires_grad_()
            leaves.append(ngram_features)
        with self._autocast():
            layer_outputs, final_state = model(
                batch.inputs,
                self.recurrent_state[:, :, rows] * batch.carry_state_mask[:, None],
                match_ids=batch.match_ids,
                ngram_features=ngram_features,
                input_dropout=partial(_apply_variational_dropout, config.input_dropout, rng),
                output_dropout=partial(_apply_variational_dropout, config.dropout, rng),
            )
            layer_outputs = layer_outputs.flatten(0, 1)
            match_ids = batch.match_ids.flatten(0, 1)
            loss_sum = self._compute_loss(layer_outputs, match_ids, targets, rng)
        gradients = list(torch.autograd.grad(loss_sum * loss_weight, leaves))
        self.recurrent_state[:, :, rows] = final_state.detach().nan_to_num(0, 0, 0)
        ngram_gradient = (
            None if ngram_features is None else SparseGradient(buckets, gradients.pop())
        )
        flat_gradient = torch.cat([gradient.flatten() for gradient in gradients])
        return _ShardResult(
            loss_sum.detach(),
            flat_gradient,
            ngram_gradient,
            layer_outputs.detach(),
            match_ids,
            targets,
        )

    def _compute_loss(
        self, layer_outputs: Tensor, match_ids: Tensor, targets: Tensor, rng: torch.Generator | None
    ) -> Tensor:
        if not self._use_sampled_softmax:
            return cross_entropy(self.model.compute_logits(layer_outputs, match_ids), targets)
        uniform_samples = 1 - torch.rand(len(self._unigram_counts), generator=rng)
        matches = self.model.matches
        bonus = matches.compute_bonus(layer_outputs, match_ids) if matches else None
        return sampled_cross_entropy(
            self.model.output, layer_outputs, targets, self._unigram_counts, uniform_samples, bonus
        )

    def _compute_exact_loss(self) -> tuple[float, int]:
        """Return the full-softmax loss sum and target count of a sample of the last batch."""
        shard = self._last_shard
        positions = (shard.targets != IGNORE_INDEX).nonzero()[:, 0]
        positions = positions[:: len(positions) // _MAX_EXACT_LOSS_TOKENS + 1]
        with torch.no_grad(), self._autocast():
            logits = self.model.compute_logits(
                shard.layer_outputs[positions], shard.match_ids[positions]
            )
        return cross_entropy(logits, shard.targets[positions]).item(), len(positions)

    def _fork_rng(self) -> torch.Generator | None:
        """Return a generator for one shard: threads would draw from a shared one in any order."""
        if len(self._shard_slices) == 1 or self.device.type != "cpu":
            return None
        return torch.Generator().manual_seed(int(torch.randint(2**62, ())))


def _apply_variational_dropout(
    probability: float, rng: torch.Generator | None, x: Tensor
) -> Tensor:
    """Apply one [batch, features] mask to all time steps."""
    if not probability:
        return x
    keep_mask = torch.rand(x.shape[1:], generator=rng, device=x.device) >= probability
    return x * (keep_mask / (1 - probability)).to(x.dtype)
