"""Running training steps between two host syncs, with recovery from out-of-memory errors."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch

from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.data.spans import SequenceSpans
from rnn_tui.engine.enums import DeviceType
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.model.char_rnn import CharRNN
from rnn_tui.engine.model.checkpoint import ArrayDict
from rnn_tui.engine.stored_names import to_stored_tensor_name
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.cpu_parallel import ShardExecutor
from rnn_tui.engine.training.cuda_graph import try_enable_cuda_graph
from rnn_tui.engine.training.dataloader import BatchLoader, LoaderState, Position
from rnn_tui.engine.training.device import DeviceConfig, is_out_of_memory
from rnn_tui.engine.training.distributed import ProcessGroup
from rnn_tui.engine.training.replication import run_steps_on_all_ranks, send_state
from rnn_tui.engine.training.schedules import LRSchedule, TrainingCounters
from rnn_tui.engine.training.train_step import StepMetrics, TrainStep
from rnn_tui.engine.translation import _

_GRAPH_TRIAL_STEPS = 3
_MAX_SKIPPED_STEPS = 8  # the loss scaler may skip this many in a row while it calibrates
_RNG_STATE = "rng_state"


class StepRunner:
    """Owns the parts that depend on the batch size: the `BatchLoader` and the `TrainStep`."""

    train_step: TrainStep
    _loader: BatchLoader

    def __init__(
        self,
        model: CharRNN,
        corpus: TokenizedCorpus,
        spans: SequenceSpans,
        config: TrainConfig,
        *,
        device: DeviceConfig,
        executor: ShardExecutor,
        counters: TrainingCounters,
        warn: Callable[[str], None],
        group: ProcessGroup | None,
    ) -> None:
        if group and config.batch_size < group.world_size:
            message = _("The batch size {size} is below the {count} ranks. Raise --batch.")
            raise UserError(message.format(size=config.batch_size, count=group.world_size))
        self.loader_state = LoaderState(batch_size=config.batch_size)
        self._model = model
        self._corpus = corpus
        self._spans = spans
        self._config = config
        self._device = device
        self._executor = executor
        self._counters = counters
        self._warn = warn
        self._group = group
        self._unigram_counts = corpus.metadata.target_counts[config.model.output_ids]
        self._consecutive_skip_count = 0  # steps skipped for a gradient that is not finite

    @property
    def config(self) -> TrainConfig:
        """The config with the batch size in use."""
        return replace(self._config, batch_size=self.loader_state.batch_size)

    def start(self, tensors: ArrayDict | None) -> None:
        """Build the loader and the step. `tensors` is an earlier result of `export_tensors`."""
        self.loader_state.batch_size = min(self.loader_state.batch_size, self._config.batch_size)
        self._retry_on_oom(lambda: self._build_loader_and_step(tensors), tensors)

    def run_interval(self, schedule: LRSchedule) -> StepMetrics:
        """Train up to the next host sync, advancing the counters."""
        return self._retry_on_oom(lambda: self._run_steps(schedule))

    def export_tensors(self) -> ArrayDict:
        """Return a copy of the optimizer, recurrent and RNG state."""
        tensors = self.train_step.state_dict() | {_RNG_STATE: torch.get_rng_state()}
        return {name: tensor.to("cpu", copy=True).numpy() for name, tensor in tensors.items()}

    def reset_state(self) -> None:
        """Call it after the model's weights are replaced."""
        self.train_step.reset_state()
        self._send_state()

    def _run_steps(self, schedule: LRSchedule) -> StepMetrics:
        counters = self._counters
        first_step = counters.step
        sync_interval = self._config.sync_interval
        arrays = self._loader.get_batches(schedule.get_steps_until_sync(first_step, sync_interval))
        batches = torch.from_numpy(arrays).to(self._device.torch_device)
        lr_scales = self._iterate_lr_scales(schedule, len(batches))
        steps_per_epoch = self._loader.steps_per_epoch
        if self._group:
            run_steps_on_all_ranks(
                self._group, self.train_step, batches, lr_scales, steps_per_epoch
            )
        else:
            self.train_step.run_steps(batches, lr_scales, steps_per_epoch)
        self._loader.prefetch(schedule.get_steps_until_sync(counters.step, sync_interval))
        metrics = self.train_step.pop_metrics()
        if metrics.skipped_count < counters.step - first_step:
            self._consecutive_skip_count = 0
            return metrics
        self._consecutive_skip_count += metrics.skipped_count
        if self._consecutive_skip_count <= _MAX_SKIPPED_STEPS:
            return metrics
        self._consecutive_skip_count = 0
        return metrics._replace(loss=math.nan)

    def _iterate_lr_scales(self, schedule: LRSchedule, max_count: int) -> Iterator[float]:
        """Yield the LR scale of each step, counting the step afterwards, until the budget ends."""
        counters = self._counters
        last_step = counters.step + max_count
        while counters.step < last_step:
            yield schedule.get_lr_scale(counters)
            counters.step += 1
            counters.update_elapsed_time()
            if schedule.get_progress(counters) >= 1:
                return

    def _send_state(self) -> None:
        if self._group:
            send_state(self._group, self.train_step, self.config, self._unigram_counts)

    def _build_loader_and_step(self, tensors: ArrayDict | None) -> None:
        config = self.config
        corpus = self._corpus
        self._loader = BatchLoader(
            corpus.load_ids(), self._spans, config, self.loader_state,
            is_continuous=corpus.format_handler.is_continuous,
        )  # fmt: skip
        self.train_step = TrainStep(
            self._model, config, self._executor, self._device.autocast_dtype,
            self._unigram_counts, self._group,
        )  # fmt: skip
        if tensors is not None:
            self._restore_step_tensors(tensors)
        # A graph that failed its trial on only some ranks would leave them in different collectives.
        if self._device.type is DeviceType.CUDA and not self._group:
            batches = self._loader.read_batches(Position(), _GRAPH_TRIAL_STEPS)[0]
            trial_batches = torch.from_numpy(batches).to(self._device.torch_device)
            if reason := try_enable_cuda_graph(self.train_step, trial_batches):
                message = _("Training without a CUDA graph, which is slower: {reason}.")
                self._warn(message.format(reason=reason))
        torch.manual_seed(config.seed + self._counters.step + 1)
        if tensors is not None:
            torch.set_rng_state(torch.tensor(tensors[_RNG_STATE]))
        self._send_state()

    def _restore_step_tensors(self, stored: ArrayDict) -> None:
        tensors = self.train_step.state_dict()
        if (
            "recurrent_state" in stored
            and stored["recurrent_state"].shape != tensors["recurrent_state"].shape
        ):
            del tensors["recurrent_state"]  # the batch size was lowered
            self.loader_state.skip_partition()
        invalid_tensor_names = [
            name
            for name, tensor in tensors.items()
            if name not in stored or stored[name].shape != tensor.shape
        ]
        if _RNG_STATE not in stored:
            invalid_tensor_names.append(_RNG_STATE)
        if invalid_tensor_names:
            message = _(
                "The latest checkpoint lacks the training tensor {name}, or has it in another shape "
                "({count} in all). Move latest.safetensors out of the run's directory to resume "
                "with a new optimizer state."
            )
            name = to_stored_tensor_name(invalid_tensor_names[0])
            raise UserError(message.format(name=name, count=len(invalid_tensor_names)))
        for name, tensor in tensors.items():
            tensor.copy_(torch.from_numpy(stored[name]))

    def _retry_on_oom[T](self, function: Callable[[], T], tensors: ArrayDict | None = None) -> T:
        """Call `function`, halving the batch size and rebuilding until it has enough memory.

        A rebuild keeps the optimizer state: `tensors`, or by default that of the current step.
        """
        needs_rebuild = False
        while True:
            try:
                if needs_rebuild:
                    self._build_loader_and_step(tensors)
                return function()
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if self._group:  # the other ranks are waiting inside the failed step
                    message = _("Out of memory at a batch size of {size}. Use a lower --batch.")
                    raise UserError(message.format(size=self.loader_state.batch_size)) from None
                if self.loader_state.batch_size == 1:
                    raise UserError(
                        _("Out of memory at a batch size of 1. Use a lower --hidden or --window.")
                    ) from None
            # Outside the handler, where the traceback no longer references the failed tensors.
            needs_rebuild = True
            if hasattr(self, "train_step"):
                tensors = tensors or self.export_tensors()
                del self.train_step  # releases its buffers and its graph
            self.loader_state.batch_size //= 2
            message = _("Out of memory: lowered the batch size to {size}.")
            self._warn(message.format(size=self.loader_state.batch_size))
