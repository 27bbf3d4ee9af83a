"""The process-wide setup of a worker, and the entry point of a detached one."""

import argparse
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.runs.locking import RunLease
from rnn_tui.engine.runs.worker import Worker


@dataclass(frozen=True)
class WorkerResult:
    directory: Path  # the run's directory at exit; it differs from the initial one after a rename
    signal_number: int | None  # the signal that paused the run, or None if no signal did


def run_worker(
    directory: Path, lease: RunLease, device: str, additional_seconds: float | None
) -> WorkerResult:
    """Train in this process, on its main thread, and then release `lease`."""
    _configure_environment()
    # The working directory follows the run through a rename, which an absolute path would not.
    with lease, lease.send_heartbeats(), _record_stop_signals() as signal_numbers, chdir(directory):
        status = Worker(Path(), lease).run(device, additional_seconds, lambda: bool(signal_numbers))
        was_paused_by_signal = bool(signal_numbers) and status is RunStatus.PAUSED
        return WorkerResult(Path.cwd(), signal_numbers[0] if was_paused_by_signal else None)


@contextmanager
def _record_stop_signals() -> Iterator[list[int]]:
    """Yield the list of signals received. An ignored SIGHUP (`nohup`) stays ignored."""
    received: list[int] = []
    signal_numbers = [signal.SIGTERM, signal.SIGINT]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal_numbers.append(signal.SIGHUP)
    previous_handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in signal_numbers
    }
    try:
        yield received
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def _configure_environment() -> None:
    """Call it before torch is imported."""
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # the order of nvidia-smi
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")


def main() -> None:
    """`WorkerJob.spawn` runs this in the run's directory."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--lock-descriptor", type=int, required=True)
    parser.add_argument("--attempt", type=int, required=True)
    parser.add_argument("--device", required=True)
    parser.add_argument("--additional-seconds", type=float)
    arguments = parser.parse_args()
    sys.stdin.read()  # the launcher closes it once it has written this process's PID to state.json
    lease = RunLease(arguments.lock_descriptor, arguments.attempt)
    run_worker(Path(), lease, arguments.device, arguments.additional_seconds)
    os._exit(0)  # skips torch's slow teardown: a run that has stopped should have no process


if __name__ == "__main__":
    main()
