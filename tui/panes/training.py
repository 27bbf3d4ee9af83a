"""The selected run's progress, and the list of runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from rich.cells import cell_len
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.reactive import var

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.translation import _
from rnn_tui.tui.formatting import format_status
from rnn_tui.tui.panes.run_list import MIN_NAME_WIDTH, RunList
from rnn_tui.tui.panes.run_rows import render_baseline_row, render_fact_rows, render_progress_rows
from rnn_tui.tui.panes.welcome import WelcomeView
from rnn_tui.tui.run_actions import RunActions
from rnn_tui.tui.run_monitor import RunListing, RunMonitor, RunSummary
from rnn_tui.tui.widgets.line_chart import MIN_CHART_HEIGHT
from rnn_tui.tui.widgets.loss_plot import LossPlot
from rnn_tui.tui.widgets.row_widget import StyledRow, StyledRows, elide_middle, set_border_titles
from rnn_tui.tui.widgets.theme_observer import ThemeObserver
from rnn_tui.tui.widgets.token_text_view import TokenTextView
from rnn_tui.tui.widgets.virtual_list import VirtualList

_TITLE = _("2 Training")
_MIN_LIST_ROW_COUNT = 3  # if there are that many runs
_MAX_LIST_FRACTION = 0.36  # of the pane's height
_MIN_WIDTH_FOR_SIDE_PANEL = 90
_MIN_HEIGHT_FOR_SIDE_PANEL = 14
_SIDE_PANEL_FRACTION = 0.36
_SIDE_PANEL_MARGIN = 2
_SAMPLE_FRACTION = 0.3  # of the rows that the loss and the sample share, without a side panel
_SPARKLINE_HEIGHT = 2
_MIN_OTHER_ROW_COUNT = _SPARKLINE_HEIGHT + 2  # with the baseline and the list's header
_MIN_MULTILINE_SAMPLE_HEIGHT = 4  # in fewer rows, the sample's line breaks become spaces
_RUN_ACTIONS = (
    "toggle_pause", "toggle_queued", "show_details", "clone_run", "delete_run", "rename_run",
    "export_model", "free_snapshots", "move_in_queue",
)  # fmt: skip


class TrainingPane(Vertical, ThemeObserver):
    DEFAULT_CSS = f"""
    TrainingPane #overview {{ height: 1fr; }}
    TrainingPane LossPlot {{ width: 1fr; }}
    TrainingPane #side-panel {{ margin-left: {_SIDE_PANEL_MARGIN}; }}
    TrainingPane #side-panel TokenTextView {{
        height: 1fr; border-top: solid $foreground 35%; border-title-color: $foreground 70%;
    }}
    TrainingPane WelcomeView, TrainingPane.empty > * {{ display: none; }}
    TrainingPane.empty > WelcomeView {{ display: block; }}
    TrainingPane.empty > RunList {{ display: block; height: 0; }}
    """
    ALLOW_MAXIMIZE = True
    BINDING_GROUP_TITLE = _TITLE
    HELP = _(
        "The loss and a sample of the selected run, above the list of runs. The prompt below uses "
        "the selected run's model."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "p,space",
            "toggle_pause",
            _("pause/resume"),
            tooltip=_("Pause or resume the run, or train it further"),
        ),
        Binding(
            "left_square_bracket",
            "move_in_queue(-1)",
            _("earlier"),
            tooltip=_("Move the run earlier in the queue"),
        ),
        Binding(
            "right_square_bracket",
            "move_in_queue(1)",
            _("later"),
            tooltip=_("Move the run later in the queue"),
        ),
        Binding(
            "enter",
            "show_details",
            _("details"),
            tooltip=_("Show the run's source, hyperparameters, command and log"),
        ),
        Binding("c", "clone_run", _("clone"), tooltip=_("Clone the run with changed settings")),
        Binding("d,delete", "delete_run", _("delete"), tooltip=_("Delete the run")),
        Binding("r", "rename_run", show=False, tooltip=_("Rename the run")),
        Binding("e", "export_model", show=False, tooltip=_("Export the run's model to a file")),
        Binding(
            "Q",
            "toggle_queued",
            show=False,
            tooltip=_("Queue the run, or take it out of the queue"),
        ),
        Binding(
            "x",
            "free_snapshots",
            show=False,
            tooltip=_("Free the disk space of the run's snapshots"),
        ),
    ]

    listing: var[RunListing | None] = var(None, init=False)  # None before the first poll
    summary = var(RunSummary(), init=False)  # of the selected run

    @dataclass
    class CloneRequested(Message):
        run_name: str

    def __init__(self, run_monitor: RunMonitor) -> None:
        super().__init__(id="training", classes="pane empty")
        self._run_monitor = run_monitor
        self._run_actions = RunActions(self, run_monitor)
        self._loss_plot = LossPlot()
        self._fact_rows = StyledRows()
        self._side_sample_view = TokenTextView()
        self._side_panel = Vertical(self._fact_rows, self._side_sample_view, id="side-panel")
        self._overview = Horizontal(self._loss_plot, self._side_panel, id="overview")
        self._progress_rows = StyledRows()
        self._sample_view = TokenTextView()
        self._run_list = RunList()
        self._welcome_view = WelcomeView()

    def compose(self) -> ComposeResult:
        self._welcome_view.visible = False  # until the runs have been listed
        yield self._welcome_view
        yield self._overview
        yield from (self._progress_rows, self._sample_view, self._run_list)

    def handle_theme_change(self) -> None:
        self._update_display()

    def on_mount(self) -> None:
        set_border_titles(self, _TITLE)

    def on_resize(self) -> None:
        self._update_display()

    def focus_default_widget(self) -> None:
        self._run_list.focus()

    def watch_listing(self, previous: RunListing | None, listing: RunListing) -> None:
        self._run_list.set_runs(listing.states, listing.selected_index)
        self.set_class(not listing.states, "empty")
        self._welcome_view.visible = True
        self._update_display()
        if _get_selected_status(previous) != _get_selected_status(listing):
            self.refresh_bindings()

    def watch_summary(self) -> None:
        self._update_display()

    @on(VirtualList.Highlighted)
    def _select_highlighted_run(self) -> None:
        if state := self._run_list.highlighted_item:
            self._run_monitor.select_run(state.name)

    def _update_display(self) -> None:
        if self.listing is None or (state := self.listing.selected) is None:
            set_border_titles(self, _TITLE)
            self._run_list.styles.height = None  # the style sheet hides these
            self._overview.styles.display = None
            return
        width, height = self.size
        palette = self._run_list.palette
        status = format_status(state)
        name_width = width - cell_len(f" {_TITLE} ·  · {status} ")
        name = elide_middle(state.name, max(MIN_NAME_WIDTH, name_width)).rstrip()
        set_border_titles(self, f"{_TITLE} · {name} · {status}")
        self._loss_plot.show_history(self.summary.history, state.val_loss, state.baseline)

        rows = render_progress_rows(state, self.summary, width, palette)
        max_row_count = max(_MIN_LIST_ROW_COUNT, round(_MAX_LIST_FRACTION * height) - 1)
        max_row_count = max(1, min(max_row_count, height - len(rows) - _MIN_OTHER_ROW_COUNT))
        list_height = 1 + min(len(self.listing.states), max_row_count)  # with the header
        self._run_list.styles.height = list_height
        free_height = height - list_height - len(rows)
        has_side_panel = width >= _MIN_WIDTH_FOR_SIDE_PANEL and height >= _MIN_HEIGHT_FOR_SIDE_PANEL
        self._overview.display = has_side_panel or not state.error
        self._side_panel.display = has_side_panel
        if has_side_panel:
            self._sample_view.styles.height = 1  # a blank row above the list
            self._sample_view.show_message("")
            self._show_side_panel(state)
        elif state.error:  # it gets the rows of the loss too
            rows = []
            self._sample_view.styles.height = max(0, height - list_height)
            _show_sample(self._sample_view, state, height - list_height)
        else:
            sample_height = max(1, round(_SAMPLE_FRACTION * free_height))
            if free_height - sample_height < MIN_CHART_HEIGHT:
                rows.insert(0, render_baseline_row(state, width, palette))
                sample_height = max(0, free_height - 1 - _SPARKLINE_HEIGHT)
            self._sample_view.styles.height = sample_height
            _show_sample(self._sample_view, state, sample_height)
        _set_rows(self._progress_rows, rows)

    def _show_side_panel(self, state: RunState) -> None:
        panel_width = round(_SIDE_PANEL_FRACTION * self.size.width)
        self._side_panel.styles.width = panel_width
        palette = self._run_list.palette
        _set_rows(self._fact_rows, render_fact_rows(state, self.summary, panel_width, palette))
        title = _("Error") if state.error else _("Latest sample")
        set_border_titles(self._side_sample_view, f" {title} ")
        _show_sample(self._side_sample_view, state, _MIN_MULTILINE_SAMPLE_HEIGHT)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action not in _RUN_ACTIONS:
            return True
        if (state := self._run_list.highlighted_item) is None:
            return False
        return action != "move_in_queue" or state.status is RunStatus.QUEUED

    def _apply_to_run(self, action: Callable[[RunState], object]) -> None:
        if state := self._run_list.highlighted_item:
            action(state)

    def action_toggle_pause(self) -> None:
        self._apply_to_run(self._run_actions.toggle_pause)

    def action_toggle_queued(self) -> None:
        self._apply_to_run(self._run_actions.toggle_queued)

    def action_move_in_queue(self, delta: int) -> None:
        self._apply_to_run(lambda state: self._run_actions.move_in_queue(state, delta))

    @on(VirtualList.Selected)
    def action_show_details(self) -> None:
        self._apply_to_run(self._run_actions.show_details)

    def action_clone_run(self) -> None:
        self._apply_to_run(lambda state: self.post_message(self.CloneRequested(state.name)))

    def action_delete_run(self) -> None:
        self._apply_to_run(self._run_actions.delete)

    def action_rename_run(self) -> None:
        self._apply_to_run(self._run_actions.rename)

    def action_export_model(self) -> None:
        self._apply_to_run(self._run_actions.export)

    def action_free_snapshots(self) -> None:
        self._apply_to_run(self._run_actions.free_snapshots)


def _get_selected_status(listing: RunListing | None) -> RunStatus | None:
    return listing.selected.status if listing and listing.selected else None


def _set_rows(widget: StyledRows, rows: list[StyledRow]) -> None:
    widget.styles.height = len(rows)
    widget.set_rows(*rows)


def _show_sample(view: TokenTextView, state: RunState, height: int) -> None:
    if state.error:
        view.show_message(state.error, view.palette.error)
    elif height >= _MIN_MULTILINE_SAMPLE_HEIGHT:
        view.show_message(state.sample.strip(), view.palette.plain)
    else:
        view.show_message(" ".join(state.sample.split()), view.palette.plain)
