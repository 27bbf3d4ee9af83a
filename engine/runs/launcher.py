"""Starting and resuming runs."""

# These load NumPy, so they are imported on first use.
__lazy_modules__ = ["rnn_tui.engine.data.sources", "rnn_tui.engine.runs.run_batch"]

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from rnn_tui.engine import gpus
from rnn_tui.engine.data.corpus_input import CorpusInput
from rnn_tui.engine.data.sources import ProgressCallback
from rnn_tui.engine.enums import CellType, RunStatus
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs.auto_resume import continue_run, get_stable_name
from rnn_tui.engine.runs.config_file import TrainingInput, merge_config
from rnn_tui.engine.runs.names import list_run_names, validate_new_run_name
from rnn_tui.engine.runs.ranks import get_torchrun_rank
from rnn_tui.engine.runs.resumption import lease_stopped_run
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.run_batch import open_run_batch
from rnn_tui.engine.runs.store import get_run, open_run
from rnn_tui.engine.runs.worker_job import WorkerJob, enqueue_jobs, validate_job_limit
from rnn_tui.engine.settings import RunSettings
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.translation import _

_RACE_CELLS = (CellType.RNN, CellType.LSTM)
_MIN_SHARED_STEPS = 100


def train(
    corpus: CorpusInput | None = None,
    *,
    text: str | None = None,
    items: Iterable[Any] | None = None,
    config: str | Path | None = None,
    queue: bool = False,
    jobs: int | None = None,
    auto_resume: bool = False,
    progress: "ProgressCallback | None" = None,
    **settings: Any,
) -> Run:
    """Start a run in the background or, with `queue`, when it is its turn.

    `settings` are the fields of `RunSettings`, and override those of the TOML file `config`. With
    `auto_resume`, an earlier call's run is continued, or returned as it is if it needs no worker.
    """
    check_outside_torchrun()
    job_limit = validate_queue_options(queue=queue, job_limit=jobs)
    training_input = merge_config(config, corpus, settings, text=text, items=items)
    job = prepare_training(training_input, progress, queue=queue, auto_resume=auto_resume)
    if isinstance(job, Run):
        return job
    return enqueue_jobs([job], job_limit)[0] if queue else job.spawn()


def resume(
    name: str | Run,
    *,
    time: str | float | None = None,
    device: str | None = None,
    queue: bool = False,
    jobs: int | None = None,
) -> Run:
    """Continue a run in the background: to the end of its budget or, with `time`, for that long."""
    check_outside_torchrun()
    job_limit = validate_queue_options(queue=queue, job_limit=jobs)
    run_name = name.name if isinstance(name, Run) else name
    job = acquire_run(run_name, time=time, device=device, queue=queue)
    return enqueue_jobs([job], job_limit)[0] if queue else job.spawn()


def race(
    corpus: CorpusInput, *, progress: "ProgressCallback | None" = None, **settings: Any
) -> list[Run]:
    """Start a vanilla RNN and an LSTM without n-grams, with equal hidden sizes, batches and steps.

    `name` is a prefix: NAME-rnn and NAME-lstm. `progress` is as for `create_run`; if it raises,
    neither run is created.
    """
    check_outside_torchrun()
    requested = RunSettings.parse(**settings)
    for key in ("cell", "ngrams", "from_model"):
        if getattr(requested, key):
            message = _("race() trains a new RNN and a new LSTM without n-grams. Remove {setting}.")
            raise UserError(message.format(setting=f"{key}={settings[key]!r}"))
    names = [
        None if requested.name is None else validate_new_run_name(f"{requested.name}-{cell}")
        for cell in _RACE_CELLS
    ]
    shared = replace(requested, name=None, cell=CellType.LSTM, ngrams=0)
    with open_run_batch(corpus, progress) as batch:
        shared = replace(shared, **get_controlled_settings(batch.prepare(shared).config))
        for cell, name in zip(_RACE_CELLS, names, strict=True):
            batch.add(replace(shared, cell=cell, name=name), f"-{cell}")
        rnn_job, lstm_job = batch.publish()
    try:
        rnn_run = rnn_job.spawn()
    except BaseException:
        lstm_job.lease.release()
        raise
    return [rnn_run, lstm_job.spawn()]


def get_controlled_settings(config: TrainConfig) -> dict[str, Any]:
    """Return the settings that give compared runs the same size and the same training data."""
    # Two run concurrently, so each gets half of the steps that a time budget would give.
    steps = config.budget_steps or max(_MIN_SHARED_STEPS, int(round(config.expected_steps / 2, -2)))
    return {
        "time": None,
        "steps": steps,
        "hidden": config.model.hidden_size,
        "batch": config.batch_size,
        "window": config.sequence_length,
    }


def validate_queue_options(*, queue: bool, job_limit: int | None) -> int | None:
    if job_limit is not None and not queue:
        raise UserError(_("--jobs limits the queue. Add --queue, or remove --jobs."))
    return validate_job_limit(job_limit)


def prepare_training(
    training_input: TrainingInput,
    progress: "ProgressCallback | None",
    *,
    queue: bool,
    auto_resume: bool,
) -> WorkerJob | Run:
    """Return the leased run or, with `auto_resume`, an existing `Run` that needs no new worker."""
    corpus = training_input.corpus
    settings = RunSettings.parse(**training_input.values)
    if auto_resume:
        name = get_stable_name(corpus, settings)
        if name in list_run_names():
            return continue_run(get_run(name), corpus, settings) or get_run(name)
        settings = replace(settings, name=name)
    return create_run(
        corpus, settings, progress, queue=queue, expected_digest=training_input.corpus_digest
    )


def create_run(
    corpus: CorpusInput,
    settings: RunSettings,
    progress: "ProgressCallback | None" = None,
    *,
    queue: bool = False,
    expected_digest: str | None = None,
) -> WorkerJob:
    """Create a run's directory. With `queue`, the result is for `enqueue_jobs`.

    `progress` receives the fraction of the corpus read, and is called a last time just before the
    run becomes visible. It cancels by raising.
    """
    with open_run_batch(corpus, progress) as batch:
        batch.expected_digest = expected_digest
        if queue:
            batch.add(settings, status=RunStatus.QUEUED)
        else:
            batch.add(settings)
        return batch.publish()[0]


def acquire_run(
    name: str, *, time: str | float | None = None, device: str | None = None, queue: bool = False
) -> WorkerJob:
    """Lease a stopped run for a resume. With `queue`, the result is for `enqueue_jobs`."""
    run = open_run(name)
    requested = RunSettings.parse(time=time, device=device or run.settings.device)
    gpus.resolve_device_type(requested.device)  # raises now if the device does not exist
    status = RunStatus.QUEUED if queue else RunStatus.RUNNING
    return lease_stopped_run(run, requested.device, requested.time, status)


def check_outside_torchrun() -> None:
    """Each rank would start a run of its own."""
    if get_torchrun_rank() is not None:
        raise UserError(_("Under torchrun, use the command `rnn-tui train` or `rnn-tui resume`."))
