"""One prompt and seed, run on each of a run's checkpoints."""

import math
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid

from rnn_tui.engine.inference.request import GenerationRequest
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.runs.store import get_run
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.bindings import END_DELTA
from rnn_tui.tui.jobs import SerialJobRunner
from rnn_tui.tui.run_monitor import LossHistory, RunListing, is_same_run, read_loss_history
from rnn_tui.tui.screens.generation_screen import GENERATION_BINDINGS, GenerationScreen
from rnn_tui.tui.widgets.checkpoint_axis import CheckpointAxis
from rnn_tui.tui.widgets.loss_plot import LossPlot
from rnn_tui.tui.widgets.sample_panel import SamplePanel

_BEST_LABEL = "best"
_MIN_PANEL_WIDTH = 52
_MIN_HEIGHT_FOR_TWO_ROWS = 24
_MAX_COLUMN_COUNT = 3
_MAX_PANEL_COUNT = 2 * _MAX_COLUMN_COUNT  # each holds a model in memory


class TimelineScreen(GenerationScreen):
    BINDING_GROUP_TITLE = pgettext("tab", "Timeline")
    HELP = _("Each of the run's checkpoints generates from the same prompt with the same seed.")
    DEFAULT_CSS = """
    TimelineScreen Grid { height: 4fr; }
    TimelineScreen CheckpointAxis { padding: 0 1; }
    TimelineScreen SamplePanel.selected { border-title-style: bold reverse; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "move_selection(-1)", show=False),
        Binding(
            "right,l",
            "move_selection(1)",
            _("checkpoint"),
            key_display="←→",
            tooltip=_("The previous or next checkpoint"),
        ),
        Binding("home", f"move_selection({-END_DELTA})", show=False),
        Binding(
            "end", f"move_selection({END_DELTA})", show=False, tooltip=_("The best checkpoint")
        ),
        *GENERATION_BINDINGS,
    ]

    def __init__(self, state: RunState, request: GenerationRequest) -> None:
        self._loss_plot = LossPlot()
        super().__init__(request, self._loss_plot)
        self._state = state
        self._run = get_run(state.name)
        self._labels = _list_checkpoint_labels(self._run)
        self._selected_index = 0
        self._axis = CheckpointAxis()
        self._panels = [SamplePanel() for _index in range(_MAX_PANEL_COUNT)]
        self._panel_grid = Grid(*self._panels)
        self._progress_runner = SerialJobRunner(self)

    def compose_content(self) -> ComposeResult:
        yield self._loss_plot
        yield self._axis
        yield self._panel_grid
        yield self.status_line

    def on_mount(self) -> None:
        self._load_progress()

    def update_listing(self, listing: RunListing) -> None:
        for state in listing.states:
            if is_same_run(state, self._state) and state != self._state:
                self._state = state
                self._load_progress()

    def list_visible_panels(self) -> list[SamplePanel]:
        return self._panels[: len(self._get_visible_indices())]

    def list_model_names(self) -> list[str]:
        return [f"{self._run.name}@{self._labels[index]}" for index in self._get_visible_indices()]

    def update_samples(self) -> None:
        indices = self._get_visible_indices()
        self._panel_grid.styles.grid_size_columns = self._get_grid_size()[0]
        for offset, panel in enumerate(self._panels):
            panel.display = offset < len(indices)
            panel.set_class(indices.start + offset == self._selected_index, "selected")
        tick_labels = [*self._labels[:-1], pgettext("checkpoint", "best")]
        self._axis.show_ticks(tick_labels, self._selected_index)
        super().update_samples()
        self._update_cursor()

    def action_move_selection(self, delta: int) -> None:
        self._select_checkpoint(self._selected_index + delta)

    @on(CheckpointAxis.TickClicked)
    def _select_clicked_checkpoint(self, event: CheckpointAxis.TickClicked) -> None:
        self._select_checkpoint(event.index)

    @on(SamplePanel.SampleChanged)
    def _update_cursor(self) -> None:
        draft = self._panels[self._selected_index - self._get_visible_indices().start].draft
        self._loss_plot.cursor_x = draft.model.trained_steps if draft else None
        self._loss_plot.update_rows()

    def _select_checkpoint(self, index: int) -> None:
        self._selected_index = max(0, min(len(self._labels) - 1, index))
        self.update_samples()

    def _get_grid_size(self) -> tuple[int, int]:
        """Return the column count and the row count."""
        width, height = self.app.size
        max_column_count = max(1, min(width // _MIN_PANEL_WIDTH, _MAX_COLUMN_COUNT))
        if height < _MIN_HEIGHT_FOR_TWO_ROWS or len(self._labels) <= max_column_count:
            return min(max_column_count, len(self._labels)), 1
        return min(max_column_count, math.ceil(len(self._labels) / 2)), 2

    def _get_visible_indices(self) -> range:
        """Return the page of checkpoints that has the selected one."""
        count = min(math.prod(self._get_grid_size()), len(self._labels))
        start = min(self._selected_index // count * count, len(self._labels) - count)
        return range(start, start + count)

    def _load_progress(self) -> None:
        self._progress_runner.submit(partial(_read_progress, self._run), self._show_progress)

    def _show_progress(self, progress: tuple[list[str], LossHistory]) -> None:
        labels, history = progress
        self._loss_plot.show_history(history, self._state.val_loss, self._state.baseline)
        if labels != self._labels:
            label = self._labels[self._selected_index]
            self._labels = labels
            self._select_checkpoint(
                labels.index(label) if label in labels else self._selected_index
            )


def _list_checkpoint_labels(run: Run) -> list[str]:
    """Return the selectors of `NAME@LABEL`."""
    return [*map(str, run.snapshots), _BEST_LABEL]


def _read_progress(run: Run) -> tuple[list[str], LossHistory]:
    return _list_checkpoint_labels(run), read_loss_history(run)
