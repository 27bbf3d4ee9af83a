"""Submitting runs to Slurm as one job array. `slurm_task.py` is what each task runs."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace

from rnn_tui.engine import gpus
from rnn_tui.engine.enums import DeviceType
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.queue_entry import SLURM_TIMEOUT_SECONDS, QueueEntry, SlurmTask
from rnn_tui.engine.runs.worker_job import WorkerJob, mark_queued
from rnn_tui.engine.translation import _

_TASK_MODULE = "rnn_tui.engine.scheduling.slurm_task"
_OUTPUT_DIRECTORY = "slurm"


def check_sbatch_installed() -> None:
    if shutil.which("sbatch") is None:
        raise UserError(_("--slurm needs sbatch, which is not on PATH. Use a Slurm login node."))


def submit_jobs(
    jobs: Sequence[WorkerJob], job_name: str, job_limit: int | None, sbatch_options: Sequence[str]
) -> None:
    """Queue the runs with sbatch. The caller then releases their leases, which the tasks wait for.

    `sbatch_options` come last, so they override those that are derived from the runs.
    """
    submission_id = os.urandom(8).hex()
    tasks = [SlurmTask(submission_id=submission_id, index=index) for index in range(len(jobs))]
    _save_entries(jobs, tasks)
    output_directory = paths.create_private_directory(
        paths.get_data_directory() / _OUTPUT_DIRECTORY
    )
    array = f"0-{len(jobs) - 1}" + (f"%{job_limit}" if job_limit else "")
    command = [
        "sbatch", "--parsable", "--requeue", "--open-mode=append", f"--job-name={job_name}",
        f"--chdir={output_directory}",
    ]  # fmt: skip
    gpu_count = max(_count_requested_gpus(job.device) for job in jobs)
    if gpu_count and not any(
        option.startswith(("--gres", "--gpus", "-G")) for option in sbatch_options
    ):
        command.append(f"--gres=gpu:{gpu_count}")
    task_command = [sys.executable, "-P", "-m", _TASK_MODULE, submission_id]
    # With `exec`, the worker itself receives the SIGTERM of a requeue or a time limit, and saves.
    script = (
        "#!/bin/sh\n"
        f"export RNN_TUI_HOME={shlex.quote(str(paths.get_data_directory()))}\n"
        'export OPENBLAS_NUM_THREADS="${OPENBLAS_NUM_THREADS:-1}"\n'
        f'exec {shlex.join(task_command)} "$SLURM_ARRAY_TASK_ID"\n'
    )
    output = _run_slurm_command([*command, *sbatch_options, f"--array={array}"], script)
    job_id = output.strip().rpartition("\n")[2].partition(";")[0]  # JOB_ID[;CLUSTER]
    if not job_id.isdecimal():
        message = _("sbatch printed no job id, but {output!r}.")
        raise UserError(message.format(output=output.strip()))
    _save_entries(jobs, [replace(task, job_id=int(job_id)) for task in tasks])


def list_ended_runs(entries: Mapping[str, QueueEntry]) -> list[str]:
    """Return the names of the runs whose task has left Slurm's queue; none if squeue fails."""
    task_ids = {
        name: str(entry.slurm_task)
        for name, entry in entries.items()
        if entry.slurm_task and entry.slurm_task.job_id
    }
    if not task_ids:
        return []
    try:
        command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
        active_task_ids = set(_run_slurm_command(command).split())
    except (UserError, OSError):
        return []
    return [name for name, task_id in task_ids.items() if task_id not in active_task_ids]


def describe_unstarted_task(entry: QueueEntry) -> str:
    output_file = paths.get_data_directory() / _OUTPUT_DIRECTORY / f"slurm-{entry.slurm_task}.out"
    message = _("Slurm task {task} ended before training. Any output is in {file}.")
    return message.format(task=entry.slurm_task, file=output_file)


def _save_entries(jobs: Sequence[WorkerJob], tasks: Sequence[SlurmTask]) -> None:
    for job, task in zip(jobs, tasks, strict=True):
        entry = QueueEntry(
            host=socket.gethostname(), order=0, device=job.device, attempt=job.lease.attempt,
            slurm_task=task,
        )  # fmt: skip
        mark_queued(job, entry)


def _count_requested_gpus(device: str) -> int:
    """Slurm numbers a job's GPUs from 0, so `cuda:1` needs two of them."""
    if not device.startswith(DeviceType.CUDA):
        return 0
    return 1 + max(gpus.parse_gpu_indices(device), default=0)


def _run_slurm_command(command: list[str], input_text: str = "") -> str:
    # The SQUEUE_* variables are a user's default filters, which could hide a job.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")
    }
    try:
        result = subprocess.run(
            command, input=input_text, capture_output=True, encoding="utf-8",
            errors="surrogateescape", env=environment, timeout=SLURM_TIMEOUT_SECONDS,
        )  # fmt: skip
    except subprocess.TimeoutExpired:
        message = _("{command} did not respond within {seconds} s.")
        raise UserError(message.format(command=command[0], seconds=SLURM_TIMEOUT_SECONDS)) from None
    if result.returncode:
        message = _("{command} failed: {output}")
        raise UserError(message.format(command=command[0], output=" ".join(result.stderr.split())))
    return result.stdout
