"""The commands that give a run a worker."""

import signal
import threading
from contextlib import suppress
from typing import Annotated, Any

from typer import Context, Exit, Option, Typer

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.settings import RUN_SETTING_SPECS
from rnn_tui.engine.translation import _
from rnn_tui.tui.cli.output import print_stderr
from rnn_tui.tui.cli.parameters import (
    JsonOption,
    OptionalCorporaArgument,
    add_setting_options,
    check_exclusive_flags,
)
from rnn_tui.tui.cli.run_options import (
    ConfigOption,
    JobsOption,
    RunsArgument,
    SbatchOption,
    SlurmOption,
    get_given_values,
    require_corpus,
)
from rnn_tui.tui.cli.run_output import print_runs, report_and_exit, report_detached
lazy from rnn_tui.engine.runs import launcher, ranks
lazy from rnn_tui.engine.runs.config_file import merge_config
lazy from rnn_tui.engine.runs.resumption import create_active_run_error, select_resumable_runs
lazy from rnn_tui.engine.runs.run import Run
lazy from rnn_tui.engine.runs.store import open_runs
lazy from rnn_tui.engine.runs.worker_job import WorkerJob, enqueue_jobs
lazy from rnn_tui.engine.runs.worker_process import run_worker
lazy from rnn_tui.engine.scheduling.sweeps import resume_on_slurm
lazy from rnn_tui.tui.cli.progress import open_progress_reporter, watch_run

commands = Typer()

DetachOption = Annotated[bool, Option("--detach", help="Start the run, and return at once.")]
ForegroundOption = Annotated[
    bool, Option("--foreground", help="Train in this process, for Slurm and containers.")
]
QueueOption = Annotated[bool, Option("--queue", help="Add it to the queue, and return at once.")]
_WATCHER_TIMEOUT_SECONDS = 2


@commands.command()
@add_setting_options(RUN_SETTING_SPECS)
def train(
    context: Context,
    corpus: OptionalCorporaArgument = None,
    *,
    config: ConfigOption = None,
    queue: QueueOption = False,
    jobs: JobsOption = None,
    auto_resume: Annotated[
        bool, Option("--auto-resume", help="Continue the run if this command has run before.")
    ] = False,
    detach: DetachOption = False,
    foreground: ForegroundOption = False,
    json: JsonOption = False,
    **setting_values: Any,
) -> None:
    """Train a model. Unset hyperparameters are chosen from the corpus, the budget and the device."""
    require_corpus(context, corpus, config)
    check_exclusive_flags(detach=detach, foreground=foreground)
    check_exclusive_flags(queue=queue, foreground=foreground)
    foreground |= _join_torchrun(is_background=detach or queue)
    job_limit = launcher.validate_queue_options(queue=queue, job_limit=jobs)
    training_input = merge_config(config, corpus or None, get_given_values(context, setting_values))
    with open_progress_reporter() as report_progress:
        job = launcher.prepare_training(
            training_input,
            lambda fraction: report_progress(fraction, _("reading the corpus")),
            queue=queue,
            auto_resume=auto_resume,
        )
    if isinstance(job, Run):
        _report_existing_run(job, detach=detach or queue, foreground=foreground, json=json)
        return
    if not job.is_new_run:
        print_stderr(_("Continuing {name} from its last checkpoint.").format(name=job.run.name))
    if queue:
        run = enqueue_jobs([job], job_limit)[0]
        report_detached(run.state, include_notes=job.is_new_run, json=json)
    else:
        _run_job(job, detach=detach, foreground=foreground, json=json)


@commands.command()
def resume(
    names: RunsArgument,
    *,
    time: Annotated[
        str | None,
        Option(metavar=RUN_SETTING_SPECS["time"].metavar, help="Train this much longer."),
    ] = None,
    device: Annotated[
        str | None, Option(metavar=RUN_SETTING_SPECS["device"].metavar, help="Move to this device.")
    ] = None,
    queue: QueueOption = False,
    jobs: JobsOption = None,
    slurm: SlurmOption = False,
    sbatch_options: SbatchOption = None,
    detach: DetachOption = False,
    foreground: ForegroundOption = False,
    json: JsonOption = False,
) -> None:
    """Continue a run, to the end of its budget or for more time. Several need --queue or --slurm."""
    check_exclusive_flags(detach=detach, foreground=foreground)
    check_exclusive_flags(queue=queue, slurm=slurm, foreground=foreground)
    foreground |= _join_torchrun(is_background=detach or queue or slurm)
    launcher.validate_queue_options(queue=queue or slurm, job_limit=jobs)
    if slurm:
        options = sbatch_options or ()
        runs = resume_on_slurm(names, time=time, device=device, jobs=jobs, sbatch_options=options)
        print_runs(runs, json=json)
        return
    if sbatch_options:
        raise UserError(_("--sbatch-option needs --slurm."))
    runs = open_runs(names)
    if queue:
        runs = select_resumable_runs(runs, has_additional_time=time is not None)
        for run in runs:
            launcher.resume(run.name, time=time, device=device, queue=True, jobs=jobs)
        print_runs(runs, json=json)
        return
    if len(runs) > 1:
        message = _("That selects {count} runs. Add --queue to resume them in turn.")
        raise UserError(message.format(count=len(runs)))
    previous_note_count = len(runs[0].state.notes)
    job = launcher.acquire_run(runs[0].name, time=time, device=device)
    for note in job.run.state.notes[previous_note_count:]:
        print_stderr(note)
    _run_job(job, detach=detach, foreground=foreground, json=json)


def _join_torchrun(*, is_background: bool) -> bool:
    """Return whether this process is torchrun's rank 0. A higher rank trains here, and exits."""
    if (rank := ranks.get_torchrun_rank()) is None:
        return False
    if is_background:
        raise UserError(_("Under torchrun, the command is the worker. Remove --detach or --queue."))
    if rank > 0:
        ranks.follow_leader()
        raise Exit
    return True


def _report_existing_run(run: Run, *, detach: bool, foreground: bool, json: bool) -> None:
    """With --auto-resume, `run` has finished, is queued, or has another worker."""
    state = run.state
    if foreground and state.status is not RunStatus.FINISHED:
        raise create_active_run_error(state)
    if ranks.get_torchrun_rank() == 0:
        ranks.dismiss_followers()
    if detach:
        report_detached(state, include_notes=False, json=json)
    else:
        report_and_exit(watch_run(run, include_existing_notes=False), json=json)


def _run_job(job: WorkerJob, *, detach: bool, foreground: bool, json: bool) -> None:
    run = job.run
    if detach:
        report_detached(job.spawn().state, include_notes=job.is_new_run, json=json)
        return
    signal_number: int | None = None
    if foreground:
        options = {"include_existing_notes": job.is_new_run}
        watcher = threading.Thread(
            target=_watch_ignoring_errors, args=[run], kwargs=options, daemon=True
        )
        watcher.start()
        result = run_worker(run.directory, job.lease, job.device, job.additional_seconds)
        run = Run(result.directory)
        signal_number = result.signal_number
        watcher.join(_WATCHER_TIMEOUT_SECONDS)
    else:
        try:
            watch_run(job.spawn(), include_existing_notes=job.is_new_run)
        except KeyboardInterrupt:
            signal_number = signal.SIGINT
            print_stderr(_("Pausing…"))
            run.pause()
    report_and_exit(run.state, json=json, signal_number=signal_number)


def _watch_ignoring_errors(run: Run, *, include_existing_notes: bool) -> None:
    with suppress(UserError, OSError):  # for example after a rename, which must not stop training
        watch_run(run, include_existing_notes=include_existing_notes)
