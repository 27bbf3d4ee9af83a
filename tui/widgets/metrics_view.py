"""The metric charts of the plotted runs, with their cursor, zoom, axes and unit."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace

from textual import on
from textual.app import ComposeResult
from textual.containers import Vertical

from rnn_tui.engine.translation import _
from rnn_tui.tui.loss_units import LossUnit
from rnn_tui.tui.screens.metric_charts import ChartOptions, MetricCharts, PlottedRun
from rnn_tui.tui.widgets.chart_axis import Axis
from rnn_tui.tui.widgets.chart_grid import ChartGrid, ChartPanel, GridContent
from rnn_tui.tui.widgets.row_widget import set_border_titles
from rnn_tui.tui.widgets.theme_observer import ThemeObserver

_CURSOR_STEP_FRACTION = 1 / 50  # of the visible x range
_MIN_ZOOM_FRACTION = 2**-14  # of the whole x range


class MetricsView(Vertical, ThemeObserver):
    DEFAULT_CSS = "MetricsView ChartGrid { height: 1fr; }"

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._grid = ChartGrid()
        self._runs: Sequence[PlottedRun] = ()
        self._options = ChartOptions()
        self._charts = MetricCharts((), self._options, is_dark=True)
        self._focused_index = 0
        self._is_maximized = False
        self._cursor_x: float | None = None
        self._are_losses_comparable = True

    @property
    def focused_panel(self) -> ChartPanel:
        return self._charts.panels[self._focused_index]

    @property
    def focused_metric(self) -> str:
        return self._charts.metric_names[self._focused_index]

    def compose(self) -> ComposeResult:
        yield self._grid

    def handle_theme_change(self) -> None:
        self._rebuild_charts()

    def show_runs(self, runs: Sequence[PlottedRun], *, are_losses_comparable: bool) -> None:
        self._runs = runs
        self._are_losses_comparable = are_losses_comparable
        self._rebuild_charts()

    def set_unit(self, unit: LossUnit) -> None:
        self._set_options(replace(self._options, unit=unit))

    def set_maximized(self, *, is_maximized: bool) -> None:
        self._is_maximized = is_maximized
        self._update_display()

    def action_focus_chart(self, delta: int) -> None:
        self._focused_index = (self._focused_index + delta) % len(self._charts.panels)
        self._update_display()

    def action_toggle_time_axis(self) -> None:
        self._cursor_x = None
        self._set_options(
            replace(self._options, by_time=not self._options.by_time, zoomed_axis=None)
        )

    def action_toggle_log_x(self) -> None:
        self._set_options(
            replace(self._options, is_x_log=not self._options.is_x_log, zoomed_axis=None)
        )

    def action_toggle_log_y(self) -> None:
        log_y_metrics = self._options.log_y_metrics ^ {self.focused_metric}
        self._set_options(replace(self._options, log_y_metrics=log_y_metrics))

    def action_toggle_initial_drop(self) -> None:
        is_included = self._options.include_initial_drop
        self._set_options(replace(self._options, include_initial_drop=not is_included))

    def action_toggle_training_overlay(self) -> None:
        has_overlay = self._charts.has_training_overlay
        self._set_options(replace(self._options, has_training_overlay=not has_overlay))

    def action_reset_view(self) -> None:
        self._cursor_x = None
        self._set_options(replace(self._options, zoomed_axis=None))

    def action_move_cursor(self, direction: int) -> None:
        """Move to a measured point, and pan if that is outside the zoomed range."""
        axis = self._charts.x_axis
        if self._cursor_x is None or not axis.low <= self._cursor_x <= axis.high:
            target_x = axis.low if direction > 0 else axis.high
        else:
            fraction = axis.to_fraction(self._cursor_x) + direction * _CURSOR_STEP_FRACTION
            target_x = axis.to_value(fraction)
        self._cursor_x = self._find_measured_x(target_x, direction)
        if self._cursor_x is not None and not axis.low <= self._cursor_x <= axis.high:
            self._zoom_around(self._cursor_x, 1)
        else:
            self._update_display()

    def action_zoom(self, delta: int) -> None:
        """Zoom around the cursor or, without one, around the last point."""
        center_x = self._cursor_x or self._find_measured_x(self._charts.x_axis.high, -1)
        if center_x is not None:
            self._zoom_around(center_x, 2**-delta)

    @on(ChartGrid.PointerUsed)
    def _handle_pointer(self, event: ChartGrid.PointerUsed) -> None:
        self._focused_index = min(event.panel_index, len(self._charts.panels) - 1)
        neighbors = [self._find_measured_x(event.x, direction) for direction in (-1, 1)]
        self._cursor_x = min(
            (x for x in neighbors if x is not None), key=lambda x: abs(x - event.x), default=None
        )
        if event.zoom_delta:
            self._zoom_around(event.x, 2**-event.zoom_delta)
        else:
            self._update_display()

    def _find_measured_x(self, x: float, direction: int) -> float | None:
        """Return the focused chart's first x value from `x` in `direction`, or else its last."""
        min_x = self._charts.full_axis.low
        candidates: list[float] = []
        for series in self.focused_panel.chart.series:
            start = bisect_left(series.x_values, x) - 1
            candidates += series.x_values[max(0, start) : bisect_right(series.x_values, x) + 1]
        candidates = sorted(
            (value for value in candidates if value >= min_x), reverse=direction < 0
        )
        ahead = (value for value in candidates if (value - x) * direction >= 0)
        return next(ahead, candidates[-1] if candidates else None)

    def _zoom_around(self, center_x: float, scale: float) -> None:
        """Multiply the visible x range by `scale`, and center it as far as the limits allow."""
        full_axis = self._charts.full_axis
        axis = self._charts.x_axis
        span = scale * (full_axis.to_fraction(axis.high) - full_axis.to_fraction(axis.low))
        span = max(_MIN_ZOOM_FRACTION, span)
        zoomed_axis = None
        if span < 1 - _MIN_ZOOM_FRACTION:
            start = max(0, min(1 - span, full_axis.to_fraction(center_x) - span / 2))
            low, high = map(full_axis.to_value, (start, start + span))
            zoomed_axis = Axis(low, high, full_axis.is_log)
        self._set_options(replace(self._options, zoomed_axis=zoomed_axis))

    def _set_options(self, options: ChartOptions) -> None:
        self._options = options
        self._rebuild_charts()

    def _rebuild_charts(self) -> None:
        self._charts = MetricCharts(self._runs, self._options, is_dark=self.app.current_theme.dark)
        self._focused_index = min(self._focused_index, len(self._charts.panels) - 1)
        self._update_display()

    def _update_display(self) -> None:
        options = self._options
        title_parts = [_("Metrics by time") if options.by_time else _("Metrics by step")]
        if options.is_x_log:
            title_parts.append(_("log x"))
        if options.zoomed_axis:
            title_parts.append(_("zoomed (Backspace resets)"))
        warning = ""
        if not self._are_losses_comparable:
            warning = _("different validation sets: the losses are not comparable")
        set_border_titles(self, " · ".join(title_parts), warning)
        self._grid.show_content(
            GridContent(
                panels=self._charts.panels,
                legend=self._charts.build_legend(self.focused_metric, self._cursor_x),
                focused_index=self._focused_index,
                is_maximized=self._is_maximized,
                cursor_x=self._cursor_x,
            )
        )
