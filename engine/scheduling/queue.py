"""Listing and reordering the runs that wait in the queue."""

from collections.abc import Iterable
from dataclasses import replace

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.queue_entry import load_entries
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.runs.store import list_runs, open_runs
from rnn_tui.engine.setting_spec import validate_number
from rnn_tui.engine.translation import _


def list_queue() -> list[RunState]:
    """Return the waiting runs: this host's in the order in which they start, and then the others."""
    states = [state for state in list_runs() if state.status is RunStatus.QUEUED]
    return sorted(
        states,
        key=lambda state: (
            state.queue_position is None,
            state.is_remote,
            state.host,
            state.queue_position or state.created,
        ),
    )


def move_in_queue(names: str | Iterable[str], position: int = 1) -> None:
    """Move runs, in the given order, so that the first is at `position`: 1 is the next to start.

    `names` are as for `open_runs`. Of a sweep or a pattern, only the waiting runs move.
    """
    validate_number("--to", position, 1, integer=True)
    runs_directory = paths.get_runs_directory()
    entries = load_entries(runs_directory)
    waiting_names = [
        state.name
        for state in list_queue()
        if state.queue_position and not state.is_remote and state.name in entries
    ]
    moved_names: dict[str, None] = {}
    for selector in [names] if isinstance(names, str) else names:
        matches = [run.name for run in open_runs(selector) if run.name in waiting_names]
        if not matches:
            raise UserError(_("{name} is not waiting in this host's queue.").format(name=selector))
        moved_names |= dict.fromkeys(matches)
    other_orders = [entries[name].order for name in waiting_names if name not in moved_names]
    # Only the moved entries are rewritten, with orders between those of their new neighbors.
    bounds = [min(other_orders, default=0) - 1, *other_orders, max(other_orders, default=0) + 1]
    index = min(position - 1, len(other_orders))
    spacing = (bounds[index + 1] - bounds[index]) / (len(moved_names) + 1)
    for offset, name in enumerate(moved_names, 1):
        replace(entries[name], order=bounds[index] + offset * spacing).save(runs_directory / name)
