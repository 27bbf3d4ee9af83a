"""A table of all runs, beside the metric charts of the highlighted and the pinned ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.widgets import Input

from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.cycling import get_next_option
from rnn_tui.tui.jobs import SerialJobRunner
from rnn_tui.tui.loss_units import LossUnit
from rnn_tui.tui.notifications import notify_info
from rnn_tui.tui.run_actions import RunActions
from rnn_tui.tui.run_monitor import RunListing, RunMonitor
from rnn_tui.tui.screens.base import BaseScreen
from rnn_tui.tui.screens.metric_charts import PlottedRun
from rnn_tui.tui.screens.run_cache import RunCache, RunMetrics
from rnn_tui.tui.screens.run_saving import list_save_options, prompt_to_save_option
from rnn_tui.tui.screens.run_table_data import RANK_COLUMN, RunTableData, TableQuery, build_table
from rnn_tui.tui.screens.runs_bindings import RUNS_BINDINGS
from rnn_tui.tui.widgets.inputs import SanitizedInput
from rnn_tui.tui.widgets.metrics_view import MetricsView
from rnn_tui.tui.widgets.row_widget import set_border_titles
from rnn_tui.tui.widgets.run_overview import RunOverview
from rnn_tui.tui.widgets.run_table import RunTable
from rnn_tui.tui.widgets.series_colors import SERIES_MARKERS
from rnn_tui.tui.widgets.virtual_list import VirtualList

MAX_PINNED_RUNS = len(SERIES_MARKERS) - 1  # one marker is for the highlighted run
_PROGRESS_REFRESH_SECONDS = 2  # limits the output while runs train
_MIN_TABLE_ROWS = 3
_TABLE_FRAME_HEIGHT = 3  # the borders and the header
_FILTER_ACTIONS = ("clear_filter", "move_highlight")  # available while the filter has the focus


class _FilterInput(SanitizedInput):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", _("accept")),
        Binding("escape", "screen.clear_filter", _("clear the filter")),
    ]


class RunsScreen(BaseScreen):
    BINDING_GROUP_TITLE = pgettext("tab", "Runs")
    HELP = _(
        "The table shows the settings in which the listed runs differ. # ranks their validation "
        "losses, only among runs with the same validation text: A1 and B1 are each the best of "
        "their set. The charts show the highlighted run and the pinned ones, and a letter marks "
        "each run's lowest validation loss."
    )
    AUTO_FOCUS = "RunTable"
    DEFAULT_CSS = """
    RunsScreen #sidebar { height: auto; }
    RunsScreen #table { height: 6; max-height: 40vh; }
    RunsScreen RunTable { height: 1fr; }
    RunsScreen RunOverview { display: none; }
    RunsScreen MetricsView { width: 1fr; height: 1fr; }
    RunsScreen.-wide #content { layout: horizontal; }
    RunsScreen.-wide #sidebar { width: 50%; max-width: 120; height: 100%; }
    RunsScreen.-wide #table { max-height: 70%; }
    RunsScreen.-wide RunOverview { display: block; height: 1fr; }
    RunsScreen.chart-only #sidebar { display: none; }
    RunsScreen.table-only #content #sidebar { width: 100%; max-width: 100%; height: 100%; }
    RunsScreen.table-only #content #table { max-height: 100%; }
    RunsScreen.table-only MetricsView, RunsScreen.table-only #content RunOverview { display: none; }
    RunsScreen _FilterInput { display: none; }
    """
    BINDINGS: ClassVar[list[BindingType]] = RUNS_BINDINGS

    def __init__(self, run_monitor: RunMonitor, pinned_names: Sequence[str] = ()) -> None:
        super().__init__()
        self._run_monitor = run_monitor
        self._run_actions = RunActions(self, run_monitor)
        self._query = TableQuery()
        # The color index of each pinned run, by name.
        self._pins = {name: index for index, name in enumerate(pinned_names[:MAX_PINNED_RUNS])}
        self._loaded_states: Sequence[RunState] = ()
        self._cache = RunCache()
        self._job_runner = SerialJobRunner(self)  # the only user of `_cache`
        self._is_table_stale = False
        self._are_charts_stale = False
        self._table = RunTable()
        self._table_frame = Vertical(id="table", classes="pane")
        self._filter_input = _FilterInput(
            placeholder=_("filter: a name, cell=gru, lr<0.01"), select_on_focus=False
        )
        self._overview = RunOverview()
        self._metrics_view = MetricsView()

    @property
    def _highlighted_state(self) -> RunState | None:
        row = self._table.highlighted_item
        return row.summary.state if row else None

    def compose_content(self) -> ComposeResult:
        with Container(id="content"):
            with Vertical(id="sidebar"):
                with self._table_frame:
                    yield from (self._table, self._filter_input)
                yield self._overview
            yield self._metrics_view

    def on_mount(self) -> None:
        self._reload_table()
        self.set_interval(_PROGRESS_REFRESH_SECONDS, self._refresh_progress)

    def update_listing(self, listing: RunListing) -> None:
        """A new, removed or stopped run is shown at once, and mere progress periodically."""
        if _list_statuses(listing.states) != _list_statuses(self._loaded_states):
            self._reload_table()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.focused is not self._filter_input or action in _FILTER_ACTIONS

    def _refresh_progress(self) -> None:
        if self._run_monitor.listing.states != self._loaded_states:
            self._reload_table()

    # Loading. One job runs at a time, and the requests that arrive meanwhile are merged.

    def _reload_table(self) -> None:
        self._is_table_stale = True
        self._start_next_job()

    def _reload_charts(self) -> None:
        self._are_charts_stale = True
        self._table.show_markers(self._get_color_indices(), frozenset(self._pins))
        self._start_next_job()

    def _start_next_job(self) -> None:
        if self._job_runner.is_busy:
            return
        if self._is_table_stale:
            self._is_table_stale = False
            self._loaded_states = self._run_monitor.listing.states
            job = partial(_read_table, self._cache, self._loaded_states, self._query)
            self._job_runner.submit(job, self._show_table)
        elif self._are_charts_stale:
            self._are_charts_stale = False
            color_indices = self._get_color_indices()
            states = self._list_plotted_states()
            self._job_runner.submit(
                partial(self._cache.read_metrics, states),
                partial(self._show_charts, states, color_indices),
            )

    def _show_table(self, data: RunTableData) -> None:
        selected = self._run_monitor.listing.selected
        self._table.show_data(data, selected.name if selected else "")
        self._update_table_height()
        title = _("Runs · {listed} of {total}").format(
            listed=len(data.rows), total=len(data.summaries)
        )
        subtitle = ""
        if data.validation_set_count > 1:
            subtitle = _("ranked within {count} validation sets")
        set_border_titles(
            self._table_frame, title, subtitle.format(count=data.validation_set_count)
        )
        if data.query.filter_text:
            self._select_highlighted_run()
        self._reload_charts()

    def _update_table_height(self) -> None:
        row_count = max(_MIN_TABLE_ROWS, len(self._table.items))
        if self._filter_input.display:
            row_count += 1
        self._table_frame.styles.height = row_count + _TABLE_FRAME_HEIGHT

    def _show_charts(
        self,
        states: Sequence[RunState],
        color_indices: dict[str, int],
        all_metrics: Sequence[RunMetrics],
    ) -> None:
        validation_keys = {
            summary.validation_key or summary.name
            for summary in self._table.data.summaries
            if summary.name in color_indices and summary.state.val_loss is not None
        }
        runs = [
            PlottedRun(state, metrics, color_indices[state.name])
            for state, metrics in zip(states, all_metrics, strict=True)
        ]
        self._metrics_view.show_runs(runs, are_losses_comparable=len(validation_keys) <= 1)
        self._overview.show_run(self._highlighted_state)
        self._start_next_job()

    def _get_color_indices(self) -> dict[str, int]:
        """Return those of the plotted runs, by name. The highlighted run takes a free one."""
        if (state := self._highlighted_state) is None or state.name in self._pins:
            return dict(self._pins)
        free_indices = set(range(len(SERIES_MARKERS))) - set(self._pins.values())
        return self._pins | {state.name: min(free_indices)}

    def _list_plotted_states(self) -> list[RunState]:
        """The highlighted run is last, so that it is drawn over the others."""
        names = self._get_color_indices()
        highlighted_state = self._highlighted_state
        states = [run.state for run in self._table.data.summaries if run.name in names]
        return sorted(states, key=lambda state: state is highlighted_state)

    # The table.

    @on(VirtualList.Highlighted)
    def _handle_highlight(self) -> None:
        self._select_highlighted_run()
        self._reload_charts()

    def _select_highlighted_run(self) -> None:
        selected = self._run_monitor.listing.selected
        if (state := self._highlighted_state) and not (selected and selected.name == state.name):
            self._run_monitor.select_run(state.name)

    def _set_query(self, query: TableQuery) -> None:
        self._query = query
        self._reload_table()

    def action_move_highlight(self, delta: int) -> None:
        self._table.action_move_highlight(delta)

    def action_scroll_columns(self, delta: int) -> None:
        self._table.scroll_columns(delta)

    def action_toggle_pin(self) -> None:
        if (state := self._highlighted_state) is None:
            return
        names = {summary.name for summary in self._table.data.summaries}
        self._pins = {name: index for name, index in self._pins.items() if name in names}
        if state.name in self._pins:
            del self._pins[state.name]
        elif len(self._pins) < MAX_PINNED_RUNS:
            self._pins = self._get_color_indices()
        else:
            notify_info(
                self, _("At most {count} runs can be pinned.").format(count=MAX_PINNED_RUNS)
            )
        self._reload_charts()

    def action_toggle_all_pins(self) -> None:
        rows = self._table.items[:MAX_PINNED_RUNS]
        pins = {row.summary.name: index for index, row in enumerate(rows)}
        self._pins = {} if pins.keys() == self._pins.keys() else pins
        self._reload_charts()

    def action_cycle_sort(self) -> None:
        # The loss has the same order as the rank.
        keys = [column.key for column in self._table.data.columns if column.key != "val_loss"]
        if keys:
            current_key = self._query.sort_key if self._query.sort_key in keys else RANK_COLUMN
            self._sort_by(get_next_option(keys, current_key))

    def action_reverse_sort(self) -> None:
        self._set_query(replace(self._query, is_descending=not self._query.is_descending))

    @on(RunTable.HeaderClicked)
    def _sort_by_clicked_column(self, event: RunTable.HeaderClicked) -> None:
        if event.column_key == self._query.sort_key:
            self.action_reverse_sort()
        else:
            self._sort_by(event.column_key)

    def _sort_by(self, column_key: str) -> None:
        self._table.scroll_to_column(column_key)
        self._set_query(replace(self._query, sort_key=column_key, is_descending=False))

    def action_edit_filter(self) -> None:
        if self.has_class("chart-only"):
            self.action_toggle_layout("chart-only")
        self._filter_input.display = True
        self._update_table_height()
        self.set_focus(self._filter_input)

    def action_clear_filter(self) -> None:
        self._filter_input.value = ""
        self._close_filter()

    @on(Input.Changed)
    def _apply_filter(self) -> None:
        self._set_query(replace(self._query, filter_text=self._filter_input.value))

    @on(Input.Submitted)
    def _close_filter(self) -> None:
        self.set_focus(self._table)
        self._filter_input.display = bool(self._filter_input.value.strip())
        self._update_table_height()

    @on(VirtualList.Selected)
    def action_show_details(self) -> None:
        if state := self._highlighted_state:
            self._run_actions.show_details(state)

    def action_toggle_pause(self) -> None:
        if state := self._highlighted_state:
            self._run_actions.toggle_pause(state)

    def action_delete_run(self) -> None:
        if state := self._highlighted_state:
            self._run_actions.delete(state)

    def action_rename_run(self) -> None:
        if state := self._highlighted_state:
            self._run_actions.rename(state)

    # The charts.

    async def action_chart(self, action: str) -> None:
        """Run an action of the charts, which never have the focus."""
        await self.app.run_action(action, self._metrics_view)

    def action_cycle_unit(self) -> None:
        unit = get_next_option(list(LossUnit), self._query.unit)
        self._metrics_view.set_unit(unit)
        self._set_query(replace(self._query, unit=unit))

    def action_toggle_layout(self, css_class: str) -> None:
        """Toggle `css_class`, which is "chart-only" or "table-only"."""
        was_maximized = self.has_class(css_class)
        self.remove_class("chart-only", "table-only")
        self.set_class(not was_maximized, css_class)
        is_maximized = self.has_class("chart-only")
        self._metrics_view.set_maximized(is_maximized=is_maximized)
        self.set_focus(None if is_maximized else self._table)

    def action_save(self) -> None:
        if state := self._highlighted_state:
            options = list_save_options(
                metric_name=self._metrics_view.focused_metric,
                panel=self._metrics_view.focused_panel,
                plotted_names=[state.name for state in self._list_plotted_states()],
                listed_names=[row.summary.name for row in self._table.items],
                highlighted_name=state.name,
            )
            prompt_to_save_option(self, options)


def _read_table(cache: RunCache, states: Sequence[RunState], query: TableQuery) -> RunTableData:
    return build_table(cache.read_summaries(states), query)


def _list_statuses(states: Sequence[RunState]) -> list[tuple[str, str]]:
    return [(state.name, state.status) for state in states]
