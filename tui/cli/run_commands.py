"""The commands that list, watch and manage runs."""

import sys
from typing import Annotated

from typer import Argument, Typer

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _, ngettext, pgettext
from rnn_tui.tui import formatting
from rnn_tui.tui.cli import queue_commands, training_commands
from rnn_tui.tui.cli.output import print_json, print_stderr, print_stdout, print_table
from rnn_tui.tui.cli.parameters import JsonOption, RunArgument
from rnn_tui.tui.cli.run_options import OptionalRunsArgument, RunsArgument, YesOption
from rnn_tui.tui.cli.run_output import convert_state_to_json, report_and_exit
lazy from rnn_tui.engine.drafts.store import describe_run_deletion
lazy from rnn_tui.engine.runs.run import Run
lazy from rnn_tui.engine.runs.state import RunState
lazy from rnn_tui.engine.runs.store import get_run, list_runs, open_run, open_runs, request_pauses
lazy from rnn_tui.tui.cli.progress import watch_run

_MIN_REPORTED_SNAPSHOT_BYTES = 50_000_000

management_commands = Typer()
commands = Typer()
commands.add_typer(training_commands.commands)
commands.add_typer(queue_commands.commands)
commands.add_typer(management_commands)


@management_commands.command()
def runs(*, json: JsonOption = False) -> None:
    """List the runs, newest first."""
    states = list_runs()
    if json:
        print_json([convert_state_to_json(state) for state in states])
    elif not states:
        print_stderr(_("No runs yet. Try: rnn-tui train shakespeare"))
    else:
        header = [
            pgettext("column", "NAME"),
            pgettext("column", "STATUS"),
            pgettext("column", "STEP"),
            pgettext("column", "TIME"),
            pgettext("column", "VAL LOSS"),
            pgettext("column", "MODEL"),
            pgettext("column", "DEVICE"),
            pgettext("column", "DISK"),
        ]
        print_table([header, *map(_format_row, states)])
        snapshot_bytes = sum(get_run(state.name).snapshot_bytes for state in states)
        if snapshot_bytes >= _MIN_REPORTED_SNAPSHOT_BYTES:
            size = formatting.format_bytes(snapshot_bytes)
            print_stderr(_("Snapshots use {size}. Free it with: rnn-tui prune").format(size=size))


@management_commands.command()
def watch(name: RunArgument) -> None:
    """Show a run's progress. Ctrl-C leaves it running."""
    report_and_exit(watch_run(open_run(name)), json=False)


@management_commands.command()
def logs(name: RunArgument) -> None:
    """Print a run's log."""
    print_stdout(open_run(name).read_log(), end="")


@management_commands.command()
def config(name: RunArgument) -> None:
    """Print a run's corpus and settings as TOML, for --config."""
    print_stdout(open_run(name).format_config(), end="")


@management_commands.command()
def pause(names: RunsArgument) -> None:
    """Save and stop running runs, and take waiting ones out of the queue."""
    selected_runs = open_runs(names)
    request_pauses(selected_runs)
    unresponsive_names = []
    for run in selected_runs:
        if (state := run.pause()).status.is_active:
            unresponsive_names.append(run.name)
        else:
            print_stderr(formatting.format_run_summary(state))
    if unresponsive_names:
        message = _("A pause of {names} is requested, but its worker has not responded yet.")
        raise UserError(message.format(names=", ".join(unresponsive_names)))


@management_commands.command()
def rename(
    name: RunArgument, new: Annotated[str, Argument(metavar="NEW", help="Its new name.")]
) -> None:
    """Rename a run."""
    open_run(name).rename(new)


@management_commands.command()
def rm(names: RunsArgument, *, yes: YesOption = False) -> None:
    """Delete runs and their checkpoints, stopping them first."""
    selected_runs = open_runs(names)
    for run in selected_runs:
        if draft_note := describe_run_deletion(run.state):
            print_stderr(f"{run.name}: {draft_note}")
    if not yes:
        description = ngettext(
            "{names} and its checkpoints", "{names} and their checkpoints", len(selected_runs)
        )
        _confirm_deletion(description.format(names=", ".join(run.name for run in selected_runs)))
    request_pauses(selected_runs)
    for run in selected_runs:
        run.delete()
        print_stderr(_("Deleted {name}.").format(name=run.name))


@management_commands.command()
def prune(names: OptionalRunsArgument = None, *, yes: YesOption = False) -> None:
    """Show the disk space of snapshots, and free it. The best and latest weights stay."""
    selected_runs = open_runs(names) if names else [get_run(state.name) for state in list_runs()]
    prunable_runs = []
    for run in selected_runs:
        if run.state.status is RunStatus.RUNNING:
            print_stderr(_("Skipped {name}, which is running.").format(name=run.name))
        elif run.snapshots:
            prunable_runs.append(run)
    if not prunable_runs:
        print_stderr(_("There are no snapshots to delete."))
        return
    header = [
        pgettext("column", "NAME"),
        pgettext("column", "SNAPSHOTS"),
        pgettext("column", "DISK"),
    ]
    print_table([header, *map(_format_snapshot_row, prunable_runs)])
    if not yes:
        size = formatting.format_bytes(sum(run.snapshot_bytes for run in prunable_runs))
        _confirm_deletion(_("these snapshots ({size})").format(size=size))
    freed_bytes = 0
    for run in prunable_runs:
        try:
            freed_bytes += run.delete_snapshots()
        except UserError as error:
            print_stderr(str(error))
    print_stderr(_("Freed {size}.").format(size=formatting.format_bytes(freed_bytes)))


def _confirm_deletion(description: str) -> None:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        message = _("Cannot confirm deleting {description} without a terminal. Add --yes.")
        raise UserError(message.format(description=description))
    # typer.confirm would not escape the description.
    print_stderr(_("Delete {description}? [y/N]").format(description=description))
    if not sys.stdin.readline().strip().lower().startswith("y"):
        raise UserError(_("Kept {description}.").format(description=description))


def _format_row(state: RunState) -> list[str]:
    return [
        state.name,
        formatting.format_status(state),
        f"{state.step:,}",
        formatting.format_duration(state.seconds),
        formatting.format_validation(state),
        state.model,
        state.device,
        formatting.format_bytes(get_run(state.name).disk_bytes),
    ]


def _format_snapshot_row(run: Run) -> list[str]:
    steps = " ".join(f"@{step}" for step in run.snapshots)
    return [run.name, steps, formatting.format_bytes(run.snapshot_bytes)]
