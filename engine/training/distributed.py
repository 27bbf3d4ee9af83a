"""Data parallelism over processes, through `torch.distributed`.

Rank 0, the leader, runs the only `Trainer`. It reads the corpus and the clock, owns the run's
directory, and decides the learning rate, rollbacks and stopping. Each other rank, a follower, holds a
replica of the `TrainStep` and executes the leader's commands, so it needs no file.

The commands are JSON, because `torch.distributed`'s object collectives would unpickle them.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import msgspec
import torch
import torch.distributed as dist
from torch import Tensor

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.device import is_out_of_memory
from rnn_tui.engine.translation import _

# A rank that exits closes its sockets, which fails the others at once. These end a silent hang.
_COMMAND_TIMEOUT = timedelta(minutes=30)  # the leader may be reading a corpus, or validating
_STEP_TIMEOUT = timedelta(minutes=2)
_LEADER_RANK = 0


class Start(msgspec.Struct, tag=True):
    device_type: str
    precision: str


class LoadState(msgspec.Struct, tag=True):
    """Followed by a broadcast of the weights, the step's tensors and the RNG state."""

    config: TrainConfig
    unigram_counts: list[int]


class RunSteps(msgspec.Struct, tag=True):
    """Followed by a broadcast of one packed batch per step."""

    lr_scales: list[float]
    steps_per_epoch: int


class Stop(msgspec.Struct, tag=True):
    error: str | None = None


type Command = Start | LoadState | RunSteps | Stop


@dataclass
class ProcessGroup:
    """Commands travel over gloo. Tensors travel over NCCL between GPUs, and otherwise over gloo."""

    rank: int
    world_size: int
    _tensor_group: Any = None
    _has_failed: bool = False

    @classmethod
    def join(cls, init_method: str, rank: int, world_size: int) -> "ProcessGroup":
        group = cls(rank, world_size)
        with group._report_failure():
            dist.init_process_group("gloo", init_method, _COMMAND_TIMEOUT, world_size, rank)
        return group

    def open_tensor_group(self, device: torch.device) -> None:
        backend = "nccl" if device.type == "cuda" else "gloo"
        with self._report_failure():
            self._tensor_group = dist.new_group(backend=backend, timeout=_STEP_TIMEOUT)

    def send_command(self, command: Command) -> None:
        data = torch.frombuffer(bytearray(msgspec.json.encode(command)), dtype=torch.uint8)
        self.broadcast([torch.tensor(len(data)), data], on_host=True)

    def receive_command(self) -> Command:
        length = torch.tensor(0)
        self.broadcast([length], on_host=True)
        data = torch.empty(int(length), dtype=torch.uint8)
        self.broadcast([data], on_host=True)
        command: Command = msgspec.json.decode(data.numpy().tobytes(), type=Command)
        return command

    def broadcast(self, tensors: Sequence[Tensor], *, on_host: bool = False) -> None:
        """Overwrite each follower's tensors with the leader's."""
        with self._report_failure():
            for tensor in tensors:
                dist.broadcast(tensor, _LEADER_RANK, None if on_host else self._tensor_group)

    def all_reduce(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor with its sum over the ranks, in one collective operation."""
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        with self._report_failure():
            dist.all_reduce(flat, group=self._tensor_group)
        sums = torch.split(flat, [tensor.numel() for tensor in tensors])
        for tensor, total in zip(tensors, sums, strict=True):
            tensor.copy_(total.view_as(tensor))

    def close(self) -> None:
        dist.destroy_process_group()

    @contextmanager
    def mark_failed_on_error(self) -> Iterator[None]:
        """After an error between two collectives, the other ranks would not receive a command."""
        try:
            yield
        except BaseException:
            self._has_failed = True
            raise

    def stop_followers(self, error_message: str | None) -> None:
        """After a failure the followers learn of it from the closed connection instead."""
        if not self._has_failed:
            self.send_command(Stop(error_message))

    @contextmanager
    def _report_failure(self) -> Iterator[None]:
        with self.mark_failed_on_error():
            try:
                yield
            except RuntimeError as error:
                if is_out_of_memory(error):
                    raise
                message = _(
                    "Rank {rank} of {count} lost contact with another rank, which has exited or "
                    "hangs: {reason}"
                )
                reason = str(error).partition("\n")[0]
                raise UserError(
                    message.format(rank=self.rank, count=self.world_size, reason=reason)
                ) from None
