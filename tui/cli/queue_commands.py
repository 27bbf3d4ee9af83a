"""The commands for many runs: sweeps, the queue and the table of results."""

import shlex
from typing import Annotated, Any

from typer import Context, Option, Typer

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.settings import RUN_SETTING_SPECS
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui import formatting
from rnn_tui.tui.cli.output import print_json, print_stderr, print_stdout, print_table
from rnn_tui.tui.cli.parameters import JsonOption, OptionalCorporaArgument, add_setting_options
from rnn_tui.tui.cli.run_options import (
    ConfigOption,
    JobsOption,
    OptionalRunsArgument,
    RunsArgument,
    SbatchOption,
    SlurmOption,
    get_given_values,
    require_corpus,
)
from rnn_tui.tui.cli.run_output import convert_state_to_json, print_runs
from rnn_tui.tui.escaping import escape_single_line
lazy from rnn_tui.engine.runs.comparison import RunComparison, compare_runs
lazy from rnn_tui.engine.runs.queue_entry import load_entry
lazy from rnn_tui.engine.runs.state import RunState
lazy from rnn_tui.engine.runs.store import get_run, list_runs, open_runs
lazy from rnn_tui.engine.scheduling import sweeps
lazy from rnn_tui.engine.scheduling.grid import parse_grid
lazy from rnn_tui.engine.scheduling.queue import list_queue, move_in_queue
lazy from rnn_tui.tui.cli.progress import open_progress_reporter, watch_runs

commands = Typer()


@commands.command()
@add_setting_options(RUN_SETTING_SPECS)
def sweep(
    context: Context,
    corpus: OptionalCorporaArgument = None,
    *,
    grid: Annotated[
        list[str], Option(metavar="KEY=V1,V2", help="A setting and its values. Repeatable.")
    ],
    config: ConfigOption = None,
    controlled: Annotated[
        bool, Option("--controlled", help="Give the runs equal steps, sizes, batches and windows.")
    ] = False,
    jobs: JobsOption = None,
    slurm: SlurmOption = False,
    sbatch_options: SbatchOption = None,
    json: JsonOption = False,
    **setting_values: Any,
) -> None:
    """Queue a run for each combination of the --grid values. --name is the prefix of their names."""
    require_corpus(context, corpus, config)
    with open_progress_reporter() as report_progress:
        runs = sweeps.sweep(
            corpus or None, parse_grid(grid), config=config, controlled=controlled, jobs=jobs,
            slurm=slurm, sbatch_options=sbatch_options or (),
            progress=lambda fraction: report_progress(fraction, _("reading the corpus")),
            **get_given_values(context, setting_values),
        )  # fmt: skip
    state = runs[0].state
    for note in state.notes:
        print_stderr(note)
    print_runs(runs, json=json)
    if (entry := load_entry(runs[0].directory)) and entry.slurm_task:
        print_stderr(_("Submitted as Slurm job {job_id}.").format(job_id=entry.slurm_task.job_id))
    message = _("See the results with: rnn-tui results {name} --wait")
    print_stderr(message.format(name=shlex.quote(state.sweep or "")))


@commands.command()
def queue(*, json: JsonOption = False) -> None:
    """List the running runs, and then the waiting ones in order. `pause` cancels one."""
    running = [state for state in reversed(list_runs()) if state.status is RunStatus.RUNNING]
    running_names = {state.name for state in running}
    states = running + [state for state in list_queue() if state.name not in running_names]
    if json:
        print_json([convert_state_to_json(state) for state in states])
    elif states:
        header = [
            pgettext("column", "POSITION"),
            pgettext("column", "NAME"),
            pgettext("column", "STATUS"),
            pgettext("column", "PROGRESS"),
            pgettext("column", "DEVICE"),
        ]
        print_table([header, *map(_format_queue_row, states)])
    else:
        print_stderr(_("The queue is empty."))


@commands.command()
def move(
    names: RunsArgument,
    *,
    to: Annotated[int, Option(metavar="POSITION", help="1 is the next run to start.")] = 1,
) -> None:
    """Move waiting runs to the front of the queue, or to another position."""
    move_in_queue(names, to)
    queue()


@commands.command()
def results(
    names: OptionalRunsArgument = None,
    *,
    wait: Annotated[bool, Option("--wait", help="First wait until none is active.")] = False,
    json: JsonOption = False,
) -> None:
    """Rank runs by validation loss, with the settings that differ. By default, all runs."""
    runs = open_runs(names) if names else [get_run(state.name) for state in reversed(list_runs())]
    if wait:
        watch_runs(runs)
    comparison = compare_runs(runs)
    if json:
        ranks = comparison.ranks
        print_json(
            [
                convert_state_to_json(summary.state) | {"rank": ranks.get(summary.name)}
                for summary in comparison.runs
            ]
        )
    elif runs:
        _print_results(comparison)
    else:
        print_stderr(_("No runs yet. Try: rnn-tui sweep names --grid lr=0.003,0.01"))


def _format_queue_row(state: RunState) -> list[str]:
    position = str(state.queue_position or "")
    device = state.device
    if entry := load_entry(get_run(state.name).directory):
        if entry.slurm_task:
            position = f"Slurm {entry.slurm_task}"
        if state.status is RunStatus.QUEUED:
            device = entry.device
    return [position, state.name, formatting.format_status(state), f"{state.progress:.0%}", device]


def _print_results(comparison: RunComparison) -> None:
    settings = comparison.varied_settings
    rank_labels = comparison.rank_labels
    header = [
        pgettext("column", "RANK"),
        pgettext("column", "NAME"),
        *map(str.upper, settings),
        pgettext("column", "VAL LOSS"),
        pgettext("column", "STATUS"),
        pgettext("column", "STEP"),
        pgettext("column", "ELAPSED"),
        pgettext("column", "MODEL"),
    ]
    rows = [
        [
            rank_labels.get(summary.name, ""),
            summary.name,
            *map(summary.format_setting, settings),
            formatting.format_validation(summary.state),
            formatting.format_status(summary.state),
            f"{summary.state.step:,}",
            formatting.format_duration(summary.state.seconds),
            summary.state.model,
        ]
        for summary in comparison.runs
    ]
    print_table([header, *rows])
    for sentence in comparison.describe_best():
        print_stdout(escape_single_line(sentence))
    if comparison.derived_settings:
        message = _("These settings were chosen automatically, and also differ: {names}.")
        print_stderr(message.format(names=", ".join(comparison.derived_settings)))
    for summary in comparison.runs:
        if summary.state.status is RunStatus.FAILED:
            print_stderr(formatting.format_run_summary(summary.state))
