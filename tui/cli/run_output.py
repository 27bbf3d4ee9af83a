"""Printing the state of a run, and the exit status that follows from it."""

import os
import shlex
import sys
from dataclasses import asdict
from typing import NoReturn

from typer import Exit

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _
from rnn_tui.tui.cli.output import print_json, print_stderr, print_stdout
from rnn_tui.tui.formatting import format_run_summary
lazy from rnn_tui.engine.data.formats import FORMAT_HANDLERS
lazy from rnn_tui.engine.runs.run import Run
lazy from rnn_tui.engine.runs.state import RunState
lazy from rnn_tui.engine.runs.store import get_run

_SIGNAL_EXIT_STATUS_BASE = 128


def convert_state_to_json(state: RunState) -> dict[str, object]:
    run = get_run(state.name)
    try:
        config = run.config
    except UserError, OSError:  # a corrupt run is still listed
        config = {}
    return asdict(state) | {
        "format": state.format or "",
        "disk_bytes": run.disk_bytes,
        "snapshot_bytes": run.snapshot_bytes,
        "config": config,
    }


def report_detached(state: RunState, *, include_notes: bool, json: bool) -> None:
    if include_notes:
        for note in state.notes:
            print_stderr(note)
    if state.status is RunStatus.QUEUED:
        print_stderr(
            _("{name} is queued. See the queue with: rnn-tui queue").format(name=state.name)
        )
    else:
        print_stderr(_("Watch it with: rnn-tui watch {name}").format(name=shlex.quote(state.name)))
    if json:
        print_json(convert_state_to_json(state))
    else:
        print_stdout(state.name)


def print_runs(runs: list[Run], *, json: bool) -> None:
    """Print one name per line, or a list of states."""
    if json:
        print_json([convert_state_to_json(run.state) for run in runs])
    else:
        print_stdout("\n".join(run.name for run in runs))


def report_and_exit(state: RunState, *, json: bool, signal_number: int | None = None) -> NoReturn:
    print_stderr(format_run_summary(state))
    name = shlex.quote(state.name)
    if state.status is RunStatus.FINISHED:
        has_input_target_rows = state.format and FORMAT_HANDLERS[state.format].has_input_target_rows
        command = "predict" if has_input_target_rows else "sample"
        print_stderr(_("Try: rnn-tui {command} {name}").format(command=command, name=name))
    elif state.status is not RunStatus.FAILED:
        print_stderr(_("Continue with: rnn-tui resume {name}").format(name=name))
    if sys.stderr.isatty():
        print("\a", end="", file=sys.stderr, flush=True)  # the terminal bell
    if json:
        print_json(convert_state_to_json(state))
    raise Exit(_get_exit_status(state, signal_number))


def _get_exit_status(state: RunState, signal_number: int | None) -> int:
    """Return 0 only for a finished run, so that `train && export` stops after a pause."""
    if state.status is RunStatus.FINISHED:
        return 0
    if state.status in (RunStatus.FAILED, RunStatus.INTERRUPTED):
        return 1
    return os.EX_TEMPFAIL if signal_number is None else _SIGNAL_EXIT_STATUS_BASE + signal_number
