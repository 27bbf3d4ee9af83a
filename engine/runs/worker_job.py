"""A leased run that has no worker yet: starting its worker, or queueing it."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from rnn_tui.engine import gpus
from rnn_tui.engine.enums import DeviceType, RunStatus
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.locking import RunLease
from rnn_tui.engine.runs.queue_entry import QueueEntry, load_entries, start_dispatcher
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.state import load_state_file
from rnn_tui.engine.setting_spec import validate_number

_WORKER_MODULE = "rnn_tui.engine.runs.worker_process"
_MAX_JOB_LIMIT = 10_000
# A queued run gets these from the process that queued it, and the rest from the dispatcher.
QUEUED_ENVIRONMENT_VARIABLES = (
    "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
    "OMP_NUM_THREADS", "RNN_TUI_LANGUAGE",
)  # fmt: skip


@dataclass(frozen=True)
class WorkerJob:
    """Pass it to `spawn`, `enqueue_jobs` or `worker_process.run_worker`, which release the lease."""

    run: Run
    lease: RunLease
    device: str
    additional_seconds: float | None = None

    @property
    def is_new_run(self) -> bool:
        return self.lease.attempt == 0

    def spawn(self, environment: Mapping[str, str] | None = None) -> Run:
        """Transfer the lease to a worker process that outlives this one and its terminal."""
        directory = self.run.directory
        # -P keeps the run's directory off sys.path, where a `random.py` would shadow the stdlib.
        command = [
            sys.executable, "-P", "-m", _WORKER_MODULE,
            f"--lock-descriptor={self.lease.descriptor}", f"--attempt={self.lease.attempt}",
            f"--device={self.device}",
        ]  # fmt: skip
        if self.additional_seconds:
            command.append(f"--additional-seconds={self.additional_seconds}")
        with self.lease, (directory / paths.LOG_FILE).open("ab") as log:
            process = subprocess.Popen(
                command,
                cwd=directory,
                # NumPy generates the previews.
                env={"OPENBLAS_NUM_THREADS": "1", **(environment or os.environ)},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[self.lease.descriptor],
                start_new_session=True,
            )
            # The worker waits for the end of its stdin, so this write cannot race with its own.
            try:
                state = load_state_file(directory)
                replace(state, pid=process.pid, attempt=self.lease.attempt).save(directory)
            finally:
                threading.Thread(target=process.wait, daemon=True).start()  # reaps the zombie
                if process.stdin:
                    process.stdin.close()
        return self.run


def validate_job_limit(job_limit: int | None) -> int | None:
    if job_limit is None:
        return None
    validate_number("--jobs", job_limit, 1, _MAX_JOB_LIMIT, integer=True)
    return int(job_limit)


def enqueue_jobs(jobs: Sequence[WorkerJob], job_limit: int | None = None) -> list[Run]:
    """Append the runs to this host's queue, and make sure that its dispatcher is running."""
    with ExitStack() as leases:
        for job in jobs:
            leases.enter_context(job.lease)
        entries = load_entries(paths.get_runs_directory()).values()
        last_order = max((entry.order for entry in entries), default=0)
        uuids_by_device = {device: _list_gpu_uuids(device) for device in {j.device for j in jobs}}
        environment = {
            name: os.environ[name] for name in QUEUED_ENVIRONMENT_VARIABLES if name in os.environ
        }
        for offset, job in enumerate(jobs, 1):
            entry = QueueEntry(
                host=socket.gethostname(), order=last_order + offset, device=job.device,
                attempt=job.lease.attempt, job_limit=job_limit,
                gpu_uuids=uuids_by_device[job.device], environment=environment,
            )  # fmt: skip
            mark_queued(job, entry)
    start_dispatcher()
    return [job.run for job in jobs]


def mark_queued(job: WorkerJob, entry: QueueEntry) -> None:
    directory = job.run.directory
    state = load_state_file(directory)
    if state.status is not RunStatus.QUEUED:
        replace(state, status=RunStatus.QUEUED).save(directory)
    entry.save(directory)


def _list_gpu_uuids(device: str) -> list[str]:
    if gpus.resolve_device_type(device) is not DeviceType.CUDA:
        return []
    indices = gpus.parse_gpu_indices(device)
    return [gpu.uuid for gpu in gpus.list_visible_gpus() if not indices or gpu.index in indices]
