"""Sweeps and comparisons: one queued run for each point of a grid of settings."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from rnn_tui.engine import gpus
from rnn_tui.engine.data.corpus_input import STDIN, CorpusInput
from rnn_tui.engine.data.sources import ProgressCallback
from rnn_tui.engine.enums import CellType, DeviceType, OptimizerName, RunStatus
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs.config_file import merge_config, override_settings
from rnn_tui.engine.runs.launcher import check_outside_torchrun, get_controlled_settings
from rnn_tui.engine.runs.names import (
    get_default_name_prefix,
    list_run_names,
    validate_new_run_name,
)
from rnn_tui.engine.runs.queue_entry import start_dispatcher
from rnn_tui.engine.runs.resumption import lease_stopped_run, select_resumable_runs
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.run_batch import TOKENIZATION_SETTINGS, RunBatch, open_run_batch
from rnn_tui.engine.runs.store import open_runs
from rnn_tui.engine.runs.worker_job import WorkerJob, enqueue_jobs, validate_job_limit
from rnn_tui.engine.scheduling.grid import GridPoint, build_run_names, list_grid_points
from rnn_tui.engine.scheduling.slurm import check_sbatch_installed, submit_jobs
from rnn_tui.engine.settings import RUN_SETTING_SPECS, RunSettings
from rnn_tui.engine.translation import _

# Suggested values for `compare`.
COMPARISON_PRESETS: dict[str, tuple[Any, ...]] = {
    "cell": (CellType.RNN, CellType.GRU, CellType.LSTM),
    "layers": (1, 2, 3),
    "hidden": (64, 128, 256),
    "optimizer": tuple(OptimizerName),
    "lr": (0.003, 0.01, 0.03),
    "dropout": (0, 0.1, 0.3),
    "ngrams": (0, 3, 5),
    "batch": (16, 64, 256),
    "window": (8, 32, 128),
}
_MIN_COMPARISON_JOB_LIMIT = 2  # equal steps make concurrent runs comparable


def sweep(
    corpus: CorpusInput | None = None,
    grid: Mapping[str, Any] | None = None,
    *,
    text: str | None = None,
    items: Iterable[Any] | None = None,
    config: str | Path | None = None,
    controlled: bool = False,
    jobs: int | None = None,
    slurm: bool = False,
    sbatch_options: Sequence[str] = (),
    progress: ProgressCallback | None = None,
    **settings: Any,
) -> list[Run]:
    """Queue a run for each combination of the values in `grid`, such as `{"lr": [0.01, 0.02]}`.

    `name` is the sweep's name, and the prefix of its runs' names. `jobs` limits how many run at a
    time. The other keywords are as for `train`. After an error, no run has been created.

    With `controlled`, the runs have equal steps, layers, hidden sizes, batches and windows, apart
    from the grid's own settings. If one is a vanilla RNN, none has n-grams.
    """
    check_outside_torchrun()
    job_limit = validate_job_limit(jobs)
    if slurm:
        check_sbatch_installed()
    elif sbatch_options:
        raise UserError(_("--sbatch-option needs --slurm."))
    points = list_grid_points(grid or {})
    training_input = merge_config(config, corpus, settings, text=text, items=items)
    _check_grid_settings(training_input.corpus, points, settings)
    values = training_input.values
    if controlled and any(point.get("cell") is CellType.RNN for point in points):
        values = override_settings({"ngrams": 0}, values)
    variants = _build_variants(values, points)
    with open_run_batch(training_input.corpus, progress) as batch:
        if points[0].keys().isdisjoint(TOKENIZATION_SETTINGS):
            batch.expected_digest = training_input.corpus_digest
        if slurm:  # a login node may have no GPU
            batch.prediction_device = DeviceType.CPU
        if controlled:
            variants = _build_variants(values | _choose_shared_values(batch, variants), points)
        sweep_name = _add_runs(batch, points, variants, "compare" if controlled else "sweep")
        worker_jobs = batch.publish()
        if slurm:
            submit_jobs(worker_jobs, sweep_name, job_limit, sbatch_options)
    if not slurm:
        return enqueue_jobs(worker_jobs, job_limit)
    for job in worker_jobs:
        job.lease.release()
    start_dispatcher()
    return [job.run for job in worker_jobs]


def compare(
    corpus: CorpusInput,
    setting: str,
    values: Iterable[Any] | str,
    *,
    jobs: int | None = None,
    progress: ProgressCallback | None = None,
    **settings: Any,
) -> list[Run]:
    """Queue a run for each of the `values` of one `setting`, as a controlled experiment.

    This is `sweep` with `controlled`. By default, two run at a time, or one per GPU.
    """
    grid = {setting: values if isinstance(values, str) else list(values)}
    if len(list_grid_points(grid)) == 1:
        raise UserError(_("A comparison needs at least two values of {name}.").format(name=setting))
    if jobs is None and len(gpus.list_visible_gpus()) < _MIN_COMPARISON_JOB_LIMIT:
        jobs = _MIN_COMPARISON_JOB_LIMIT
    return sweep(corpus, grid, controlled=True, jobs=jobs, progress=progress, **settings)


def resume_on_slurm(
    names: str | Iterable[str],
    *,
    time: str | float | None = None,
    device: str | None = None,
    jobs: int | None = None,
    sbatch_options: Sequence[str] = (),
) -> list[Run]:
    """Submit stopped runs to Slurm again, as after their jobs' time limit."""
    job_limit = validate_job_limit(jobs)
    check_sbatch_installed()
    runs = select_resumable_runs(open_runs(names), has_additional_time=time is not None)
    worker_jobs: list[WorkerJob] = []
    with ExitStack() as leases:
        try:
            for run in runs:
                requested = RunSettings.parse(time=time, device=device or run.settings.device)
                job = lease_stopped_run(run, requested.device, requested.time, RunStatus.QUEUED)
                leases.enter_context(job.lease)
                worker_jobs.append(job)
            job_name = runs[0].state.sweep or runs[0].name
            submit_jobs(worker_jobs, job_name, job_limit, sbatch_options)
        except BaseException:
            for job in worker_jobs:
                job.run.request_pause()
            raise
    start_dispatcher()
    return runs


def _check_grid_settings(
    corpus: CorpusInput, points: list[GridPoint], settings: Mapping[str, Any]
) -> None:
    names = {*points[0], *(name for name, value in settings.items() if value is not None)}
    if names >= {"time", "steps"}:
        raise UserError(_("Give --time or --steps, not both."))
    for name in points[0]:
        flag = RUN_SETTING_SPECS[name].flag
        if settings.get(name) is not None:
            raise UserError(_("{flag} is also in the grid. Remove one of them.").format(flag=flag))
        if name in TOKENIZATION_SETTINGS and corpus in (STDIN, [STDIN]):
            message = _(
                "Each value of {flag} reads the corpus again. Save standard input to a file."
            )
            raise UserError(message.format(flag=flag))


def _build_variants(values: dict[str, Any], points: list[GridPoint]) -> list[RunSettings]:
    # The union with `point` keeps its automatic values, which are None.
    return [RunSettings.parse(**override_settings(values, point) | point) for point in points]


def _choose_shared_values(batch: RunBatch, variants: list[RunSettings]) -> dict[str, Any]:
    """Return the automatic values of the middle variant, which suit the others best."""
    config = batch.prepare(variants[len(variants) // 2]).config
    values = get_controlled_settings(config) | {"layers": config.model.layer_count}
    if any(variant.from_model for variant in variants):  # each model has its own architecture
        del values["hidden"], values["layers"]
    return values


def _add_runs(
    batch: RunBatch, points: list[GridPoint], variants: list[RunSettings], default_label: str
) -> str:
    """Return the sweep's name."""
    if (sweep_name := variants[0].name) is None:
        location = batch.prepare(variants[0]).corpus_location
        sweep_name = _get_unused_sweep_name(f"{get_default_name_prefix(location)}-{default_label}")
    sweep_name = validate_new_run_name(sweep_name)  # a run of that name would hide the sweep
    names = [validate_new_run_name(name) for name in build_run_names(sweep_name, points)]
    for name, variant in zip(names, variants, strict=True):
        batch.add(replace(variant, name=name), status=RunStatus.QUEUED, sweep=sweep_name)
    return sweep_name


def _get_unused_sweep_name(prefix: str) -> str:
    matches = (re.match(rf"{re.escape(prefix)}([0-9]+)", name) for name in list_run_names())
    return f"{prefix}{1 + max((int(match[1]) for match in matches if match), default=0)}"
