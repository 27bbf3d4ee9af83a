"""Polling the runs in the background, and tracking which of them is selected."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from textual.dom import DOMNode
from textual.message import Message

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs.metrics import LossPoint
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.state import RunState, get_live_state
from rnn_tui.engine.runs.store import get_run, list_runs
from rnn_tui.tui.jobs import ExclusiveJobRunner, SerialJobRunner
lazy from rnn_tui.engine.model.config import ModelConfig

# A dataclass evaluates its annotations, which would import NumPy. An alias is lazy.
type _OptionalModelConfig = ModelConfig | None

# From this many runs on, the stopped ones are read only at every `_FULL_POLL_INTERVAL`th poll.
_MIN_RUNS_FOR_PARTIAL_POLLS = 20
_FULL_POLL_INTERVAL = 10


@dataclass(frozen=True)
class LossHistory:
    train: Sequence[LossPoint] = ()
    validation: Sequence[LossPoint] = ()


def read_loss_history(run: Run) -> LossHistory:
    """Return a copy of the run's losses. Only one thread at a time may use `run`."""
    metrics = run.history
    return LossHistory(tuple(metrics.train), tuple(metrics.held_out))


@dataclass(frozen=True)
class RunSummary:
    """What the training pane shows of a run, besides its state."""

    history: LossHistory = field(default_factory=LossHistory)
    model_config: _OptionalModelConfig = None  # None until the run has started
    disk_bytes: int = 0
    snapshot_bytes: int = 0


def _read_summary(run: Run) -> RunSummary:
    history = read_loss_history(run)
    try:
        config = run.recipe
        model_config = config.model if config else None
        return RunSummary(history, model_config, run.disk_bytes, run.snapshot_bytes)
    except OSError, UserError:  # the run was just deleted, or its state reports the error
        return RunSummary(history)


@dataclass(frozen=True)
class RunListing:
    states: Sequence[RunState] = ()  # running, then queued in order, then the rest newest first
    selected_index: int = 0

    @property
    def selected(self) -> RunState | None:
        return self.states[self.selected_index] if self.states else None


def is_same_run(a: RunState | None, b: RunState | None) -> bool:
    """Compare creation times too, because the name of a deleted run can be reused."""
    if a is None or b is None:
        return a is b
    return (a.name, a.created) == (b.name, b.created)


class RunMonitor:
    """The owner of the run list and the selection. It posts each change to `target`."""

    @dataclass
    class ListingChanged(Message):
        listing: RunListing

    @dataclass
    class SelectedRunChanged(Message):
        """Another run is selected, or the state of the selected run has changed."""

        state: RunState | None
        by_user: bool

    @dataclass
    class SummaryChanged(Message):
        summary: RunSummary  # of the selected run

    @dataclass
    class NoteAdded(Message):
        run_name: str
        note: str

    @dataclass
    class RunStopped(Message):
        state: RunState

    def __init__(self, target: DOMNode, selected_name: str) -> None:
        self.listing = RunListing()
        self._target = target
        self._selected_name = selected_name  # may name a run that is not listed yet
        self._selected_run: Run | None = None  # retained, because it reads metrics incrementally
        self._poll_count = 0
        self._has_posted_listing = False
        self._poll_runner = ExclusiveJobRunner(target)
        self._summary_runner = SerialJobRunner(target)

    @property
    def has_active_runs(self) -> bool:
        return any(state.status.is_active for state in self.listing.states)

    def poll(self) -> None:
        self._poll_count += 1
        if self._poll_runner.is_busy:
            return
        states = self.listing.states
        if len(states) < _MIN_RUNS_FOR_PARTIAL_POLLS or self._poll_count % _FULL_POLL_INTERVAL == 0:
            self.reload()
        else:
            self._poll_runner.start(partial(_reload_running_states, states), self._update_runs)

    def reload(self, select_name: str | None = None) -> None:
        """Read every run now, and then select `select_name`, if given."""
        if select_name is not None:
            self._selected_name = select_name
        self._poll_runner.start(list_runs, self._update_runs, lambda _error: self._update_runs([]))

    def select_run(self, name: str) -> None:
        """Select a listed run at the user's request."""
        self._selected_name = name
        self._set_listing(self.listing.states, by_user=True)

    def _update_runs(self, states: Sequence[RunState]) -> None:
        previous_states = {state.name: state for state in self.listing.states}
        for state in states:
            if previous := previous_states.get(state.name):
                self._report_changes(previous, state)
        self._set_listing(sorted(states, key=_get_sort_key), by_user=False)

    def _report_changes(self, previous: RunState, current: RunState) -> None:
        for note in current.notes:
            if note not in previous.notes:
                self._target.post_message(self.NoteAdded(current.name, note))
        if previous.status.is_active and not current.status.is_active:
            self._poll_count = -1  # the next poll is a full one, because a queued run may start
            self._target.post_message(self.RunStopped(current))

    def _set_listing(self, states: Sequence[RunState], *, by_user: bool) -> None:
        previous = self.listing
        names = [state.name for state in states]
        if self._selected_name in names:
            index = names.index(self._selected_name)
        else:
            index = max(0, min(previous.selected_index, len(states) - 1))
        self.listing = RunListing(states, index)
        if self.listing != previous or not self._has_posted_listing:
            self._has_posted_listing = True
            self._target.post_message(self.ListingChanged(self.listing))
        selected = self.listing.selected
        if selected == previous.selected:
            return
        if not is_same_run(selected, previous.selected):
            self._selected_run = get_run(selected.name) if selected else None
            self._selected_name = selected.name if selected else self._selected_name
            self._target.post_message(self.SummaryChanged(RunSummary()))
        self._target.post_message(self.SelectedRunChanged(selected, by_user))
        self.reload_selected_run()

    def reload_selected_run(self) -> None:
        if (run := self._selected_run) is None:
            return

        def post_summary(summary: RunSummary) -> None:
            if run is self._selected_run:
                self._target.post_message(self.SummaryChanged(summary))

        self._summary_runner.submit(partial(_read_summary, run), post_summary)


def _get_sort_key(state: RunState) -> tuple[bool, bool, int, float]:
    is_queued = state.status is RunStatus.QUEUED
    return not state.status.is_active, is_queued, state.queue_position or 0, -state.created


def _reload_running_states(states: Sequence[RunState]) -> list[RunState]:
    return [
        get_live_state(get_run(state.name).directory)
        if state.status is RunStatus.RUNNING
        else state
        for state in states
    ]
