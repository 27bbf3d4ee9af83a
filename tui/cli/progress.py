"""Reporting progress on stderr: a bar on a terminal, and occasional lines anywhere else."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.runs.status_labels import STATUS_LABELS, format_budget
from rnn_tui.engine.runs.store import get_run
from rnn_tui.engine.translation import _
from rnn_tui.tui.cli.output import print_stderr
from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.formatting import format_count, format_duration, format_loss

type ProgressReporter = Callable[[float, str], None]  # receives the fraction done and a description

_REFRESH_SECONDS = 0.25
_BATCH_REFRESH_SECONDS = 1
# Without a terminal, the interval between lines is a fifth of the elapsed time, within this range.
_LINE_INTERVAL_RANGE_SECONDS = (2, 60)


@contextmanager
def open_progress_reporter() -> Iterator[ProgressReporter]:
    if not sys.stderr.isatty():
        yield _create_line_reporter()
        return
    with Progress(
        BarColumn(16),
        TaskProgressColumn(),
        TextColumn("{task.description}", markup=False),
        console=Console(file=sys.stderr),
        transient=True,
        refresh_per_second=1 / _REFRESH_SECONDS,
        redirect_stdout=False,
    ) as progress_bar:
        task_id = progress_bar.add_task("", total=1)
        yield lambda fraction, description: progress_bar.update(
            task_id, completed=fraction, description=escape_single_line(description)
        )


def watch_run(run: Run, *, include_existing_notes: bool = True) -> RunState:
    """Report the run's notes and progress until it stops, and return its final state."""
    printed_notes = set() if include_existing_notes else set(run.state.notes)
    # A resumed run's state has the previous budget and device until its worker takes a step.
    stale_step = None if include_existing_notes else run.state.step
    has_printed_model = False
    with open_progress_reporter() as report_progress:
        while True:
            state = run.wait(timeout=_REFRESH_SECONDS)
            for note in state.notes:
                if note not in printed_notes:
                    printed_notes.add(note)
                    print_stderr(note)
            if state.model and state.step != stale_step and not has_printed_model:
                has_printed_model = True
                print_stderr(_format_model(state))
            if not state.status.is_active:
                return state
            report_progress(state.progress, _format_progress(state))


def watch_runs(runs: list[Run]) -> None:
    """Report the total progress of `runs` until none is active."""
    with open_progress_reporter() as report_progress:
        while True:
            states = [run.state for run in runs]
            active_states = [state for state in states if state.status.is_active]
            if not active_states:
                return
            remaining = sum(1 - state.progress for state in active_states)
            counts = Counter(state.status for state in states)
            description = ", ".join(
                f"{count} {STATUS_LABELS[status]}" for status, count in counts.items()
            )
            report_progress(1 - remaining / len(runs), description)
            get_run(active_states[-1].name).wait(timeout=_BATCH_REFRESH_SECONDS)


def _create_line_reporter() -> ProgressReporter:
    min_interval, max_interval = _LINE_INTERVAL_RANGE_SECONDS
    start_time = time.monotonic()
    next_line_time = start_time + min_interval

    def report_progress(fraction: float, description: str) -> None:
        nonlocal next_line_time
        now = time.monotonic()
        if now >= next_line_time:
            next_line_time = now + min(max_interval, max(min_interval, (now - start_time) / 5))
            print_stderr(f"{fraction:4.0%} {description}")

    return report_progress


def _format_model(state: RunState) -> str:
    message = _("{name}: {model}, {count} parameters, on {device} in {precision}, for {budget}.")
    return message.format(
        name=state.name, model=state.model, count=format_count(state.parameters),
        device=state.device, precision=state.precision, budget=format_budget(state.budget),
    )  # fmt: skip


def _format_progress(state: RunState) -> str:
    if state.status is RunStatus.QUEUED:
        return STATUS_LABELS[state.status]
    if state.loss is None:
        return _("starting")
    return _("{time} left  loss {loss}  val loss {val_loss}  {count} chars/s").format(
        time=format_duration(state.seconds_left or 0),
        loss=format_loss(state.loss),
        val_loss=format_loss(state.val_loss),
        count=format_count(state.chars_per_second or 0),
    )
