"""Keeping the followers' `TrainStep` equal to the leader's: both ends of each command."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from rnn_tui.engine import hardware
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.model.char_rnn import CharRNN
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.cpu_parallel import ShardExecutor
from rnn_tui.engine.training.device import DeviceConfig
from rnn_tui.engine.training.distributed import LoadState, ProcessGroup, RunSteps, Start, Stop
from rnn_tui.engine.training.train_step import Batch, TrainStep
from rnn_tui.engine.translation import _


def start_followers(group: ProcessGroup, device: DeviceConfig) -> None:
    group.send_command(Start(device.type, device.precision))
    group.open_tensor_group(device.torch_device)


def send_state(
    group: ProcessGroup, step: TrainStep, config: TrainConfig, unigram_counts: Sequence[int]
) -> None:
    group.send_command(LoadState(config, list(unigram_counts)))
    _broadcast_state(group, step)


def run_steps_on_all_ranks(
    group: ProcessGroup,
    step: TrainStep,
    batches: Tensor,
    lr_scales: Iterable[float],
    steps_per_epoch: int,
) -> None:
    """The arguments are those of `TrainStep.run_steps`."""
    command = RunSteps(list(lr_scales), steps_per_epoch)
    group.send_command(command)
    _execute_steps(group, step, command, batches[: len(command.lr_scales)])


def execute_commands(group: ProcessGroup, gpu_index: int) -> None:
    """The main loop of a follower. It raises `UserError` if the run fails."""
    while not isinstance(command := group.receive_command(), Stop):
        match command:
            case Start():
                device = DeviceConfig.from_names(command.device_type, gpu_index, command.precision)
                if device.torch_device.type == "cuda":
                    torch.cuda.set_device(device.torch_device)
                group.open_tensor_group(device.torch_device)
            case LoadState():
                config = command.config
                step = _build_replica(group, command, device)
                _broadcast_state(group, step)
            case RunSteps():
                row_count = sum(Batch.get_row_counts(config))
                shape = (len(command.lr_scales), row_count, config.batch_size)
                batches = torch.empty(shape, dtype=torch.int64, device=step.device)
                _execute_steps(group, step, command, batches)
    if command.error:
        raise UserError(_("Rank 0 failed: {reason}").format(reason=command.error))


def _build_replica(group: ProcessGroup, command: LoadState, device: DeviceConfig) -> TrainStep:
    config = command.config
    thread_count = min(hardware.get_cpu_core_count(), config.shard_count // group.world_size)
    executor = ShardExecutor(max(1, thread_count) if device.torch_device.type == "cpu" else 1)
    model = CharRNN(config.model).to(device.torch_device)
    return TrainStep(model, config, executor, device.autocast_dtype, command.unigram_counts, group)


def _broadcast_state(group: ProcessGroup, step: TrainStep) -> None:
    group.broadcast([*step.model.state_dict().values(), *step.state_dict().values()])
    rng_state = torch.get_rng_state()
    group.broadcast([rng_state], on_host=True)
    torch.set_rng_state(rng_state)
    if step.device.type == "cuda":  # each rank needs its own dropout masks
        torch.cuda.manual_seed(int(torch.randint(2**62, ())) + group.rank)


def _execute_steps(
    group: ProcessGroup, step: TrainStep, command: RunSteps, batches: Tensor
) -> None:
    with group.mark_failed_on_error():
        group.broadcast([batches])
        step.run_steps(batches, command.lr_scales, command.steps_per_epoch)
        step.gather_recurrent_state()
