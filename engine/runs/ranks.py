"""The processes of a distributed run: started by torchrun, or by a worker for `--device cuda:0,1`."""

__lazy_modules__ = [
    "rnn_tui.engine.training.distributed",
    "rnn_tui.engine.training.replication",
    "subprocess",
    "tempfile",
]

import importlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.engine.training.distributed import ProcessGroup
from rnn_tui.engine.training.replication import execute_commands
from rnn_tui.engine.translation import _

_TORCHRUN_INIT_METHOD = "env://"
_EXIT_TIMEOUT_SECONDS = 5
_LOOPBACK_INTERFACE = "lo0" if sys.platform == "darwin" else "lo"
_INTERFACE_VARIABLES = ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")


def get_torchrun_rank() -> int | None:
    """Return None unless torchrun started this process as one of several."""
    if "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1:
        return int(os.environ["RANK"])
    return None


def get_local_rank() -> int:
    """Return the index of this process's GPU under torchrun."""
    return int(os.environ["LOCAL_RANK"])


def follow_leader(init_method: str = _TORCHRUN_INIT_METHOD) -> None:
    """Train as a rank above 0 until rank 0 stops. Raise `UserError` if the run fails."""
    group = _join_group(init_method)
    # A launcher signals every rank. The leader needs this one until it has saved a checkpoint.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    execute_commands(group, get_local_rank())
    group.close()


def dismiss_followers() -> None:
    """Under torchrun, let the other ranks exit when rank 0 has nothing to train."""
    with lead_followers([]):
        pass


@contextmanager
def lead_followers(gpu_indices: list[int]) -> Iterator["ProcessGroup | None"]:
    """Yield rank 0's end of the group, or None for a run in one process.

    Outside torchrun, this starts a follower for each of `gpu_indices` after the first.
    """
    with ExitStack() as stack:
        if get_torchrun_rank() == 0:
            group = _join_group(_TORCHRUN_INIT_METHOD)
        elif len(gpu_indices) > 1:
            init_method = stack.enter_context(_spawn_followers(gpu_indices))
            group = ProcessGroup.join(init_method, 0, len(gpu_indices))
        else:
            yield None
            return
        stack.callback(group.close)
        error_message = None
        try:
            yield group
        except BaseException as error:
            error_message = format_error(error)
            raise
        finally:
            with suppress(UserError):  # a follower that exits now does not undo the saved result
                group.stop_followers(error_message)


def _join_group(init_method: str) -> "ProcessGroup":
    return ProcessGroup.join(init_method, int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))


@contextmanager
def _spawn_followers(gpu_indices: list[int]) -> Iterator[str]:
    """Yield the URL of the rendezvous: a private file. The ranks listen only on loopback."""
    for name in _INTERFACE_VARIABLES:
        os.environ.setdefault(name, _LOOPBACK_INTERFACE)
    with tempfile.TemporaryDirectory(prefix="rnn-tui-") as directory:
        init_method = Path(directory, "store").as_uri()
        processes = []
        try:
            for rank, gpu_index in enumerate(gpu_indices[1:], 1):
                values = {"RANK": rank, "WORLD_SIZE": len(gpu_indices), "LOCAL_RANK": gpu_index}
                environment = os.environ | {name: str(value) for name, value in values.items()}
                command = [sys.executable, "-P", "-m", __name__, init_method]
                processes.append(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE))
            for rank, process in enumerate(processes, 1):
                _wait_until_ready(process, rank)
            yield init_method
        finally:
            for process in processes:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_EXIT_TIMEOUT_SECONDS)
                process.kill()
                process.wait()


def _wait_until_ready(process: "subprocess.Popen[bytes]", rank: int) -> None:
    """Otherwise the rendezvous would wait for its whole timeout for a follower that has exited."""
    assert process.stdout is not None
    with process.stdout:
        if not process.stdout.read(1):
            message = _("Rank {rank} exited with status {status} at start-up. See the run's log.")
            raise UserError(message.format(rank=rank, status=process.wait()))


def main() -> None:
    """The entry point of a follower that `_spawn_followers` starts."""
    importlib.import_module("rnn_tui.engine.training.replication")
    os.write(sys.stdout.fileno(), b"\n")  # for `_wait_until_ready`
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        follow_leader(sys.argv[1])
    except UserError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
