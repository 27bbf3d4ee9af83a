"""Looking up the runs in the data directory."""

import shlex
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.errors import UserError, format_suggestions
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.names import list_run_names
from rnn_tui.engine.runs.queue_entry import load_entries, resume_queue
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.state import RunState, get_live_state, load_state_file
from rnn_tui.engine.translation import _


def list_runs(runs_directory: Path | None = None) -> list[RunState]:
    """Return the state of every run, newest first.

    Without `runs_directory`, this also restarts a queue that a reboot has stopped.
    """
    directory = runs_directory or paths.get_runs_directory()
    states = {name: get_live_state(directory / name) for name in list_run_names(directory)}
    if any(state.status is RunStatus.QUEUED for state in states.values()):
        _set_queue_positions(states, directory)
        if runs_directory is None:
            resume_queue()
    return sorted(states.values(), key=lambda state: -state.created)


def get_run(name: str) -> Run:
    """Return the run for a name from `list_runs`, without checking that it still exists."""
    return Run(paths.get_runs_directory() / name)


def open_run(name: str) -> Run:
    """Return the run for a name that the user gave, or raise `UserError`."""
    name = unicodedata.normalize("NFC", name)
    names = list_run_names()
    if name not in names:
        reject_sweep_name(name)
        raise _create_unknown_run_error(name, names)
    return get_run(name)


def reject_sweep_name(name: str) -> None:
    """Raise `UserError` if `name`, which was given for a single run, is the name of a sweep."""
    if any(load_state_file(get_run(each).directory).sweep == name for each in list_run_names()):
        message = _(
            "{name} is a sweep. Name one of its runs, which this ranks: rnn-tui results {name}"
        )
        raise UserError(message.format(name=shlex.quote(name)))


def open_runs(selectors: str | Iterable[str]) -> list[Run]:
    """Return each selected run once, or raise `UserError` for a selector that matches none.

    A selector is a run's name or else a sweep's name or a glob pattern, whose runs come oldest first.
    """
    names = list_run_names()
    states: list[RunState] = []
    selected_names: list[str] = []
    for text in [selectors] if isinstance(selectors, str) else selectors:
        selector = unicodedata.normalize("NFC", text)
        if selector in names:
            selected_names.append(selector)
            continue
        states = states or sorted(
            (load_state_file(get_run(name).directory) for name in names),
            key=lambda state: state.created,
        )
        matches = [state.name for state in states if state.sweep == selector]
        matches = matches or [state.name for state in states if fnmatchcase(state.name, selector)]
        if not matches:
            sweep_names = {state.sweep for state in states if state.sweep}
            raise _create_unknown_run_error(selector, [*names, *sweep_names])
        selected_names += matches
    return [get_run(name) for name in dict.fromkeys(selected_names)]


def request_pauses(runs: Iterable[Run]) -> None:
    """Call `Run.request_pause` on the queued runs first, so that none starts in a freed slot."""
    for run in sorted(runs, key=lambda run: run.state.status is not RunStatus.QUEUED):
        run.request_pause()


def _create_unknown_run_error(name: str, candidates: list[str]) -> UserError:
    hint = format_suggestions(name, candidates) or " " + _("`rnn-tui runs` lists them.")
    return UserError(_("There is no run called {name!r}.").format(name=name) + hint)


def _set_queue_positions(states: dict[str, RunState], runs_directory: Path) -> None:
    """Number the waiting runs of each host. Slurm decides the order of its own."""
    waiting_counts: Counter[str] = Counter()
    for name, entry in load_entries(runs_directory).items():
        if name in states and states[name].status is RunStatus.QUEUED and not entry.slurm_task:
            waiting_counts[entry.host] += 1
            states[name] = replace(states[name], queue_position=waiting_counts[entry.host])
