"""The charts of the Runs screen, one for each metric, built from the plotted runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.formatting import format_duration
from rnn_tui.tui.loss_units import LossUnit
from rnn_tui.tui.screens.run_cache import RunMetrics
from rnn_tui.tui.widgets.chart_axis import Axis, fit_x_axis, format_value
from rnn_tui.tui.widgets.chart_data import Chart, Series
from rnn_tui.tui.widgets.chart_grid import ChartPanel, LegendEntry
from rnn_tui.tui.widgets.series_colors import SERIES_MARKERS, get_series_style

VALIDATION_LOSS = "val_loss"
TRAINING_LOSS = "loss"
_ACCURACY = "accuracy"
_TITLES = {
    VALIDATION_LOSS: _("Validation loss ({unit})"),
    TRAINING_LOSS: _("Training loss ({unit})"),
    "learning_rate": _("Learning rate"),
    "gradient_norm": _("Gradient norm"),
    "chars_per_second": _("Throughput (chars/s)"),
    _ACCURACY: _("Validation accuracy (%)"),
}
_METRICS_WITH_INITIAL_DROP = (VALIDATION_LOSS, TRAINING_LOSS, "gradient_norm")


@dataclass(frozen=True, kw_only=True)
class ChartOptions:
    unit: LossUnit = LossUnit.NATS
    by_time: bool = False
    is_x_log: bool = False
    log_y_metrics: frozenset[str] = frozenset()
    zoomed_axis: Axis | None = None
    include_initial_drop: bool = False
    # Whether the validation chart also has the training loss. None: only for a single run.
    has_training_overlay: bool | None = None


class PlottedRun(NamedTuple):
    state: RunState
    metrics: RunMetrics
    color_index: int


class MetricCharts:
    def __init__(self, runs: Sequence[PlottedRun], options: ChartOptions, *, is_dark: bool) -> None:
        self._runs = runs
        self._options = options
        self._is_dark = is_dark
        has_accuracy = any(run.metrics[_ACCURACY].values for run in runs)
        self.metric_names = [name for name in _TITLES if name != _ACCURACY or has_accuracy]
        self.has_training_overlay = options.has_training_overlay
        if self.has_training_overlay is None:
            self.has_training_overlay = len(runs) == 1
        self.full_axis = fit_x_axis(
            [self._get_x_values(run, name) for run in runs for name in self.metric_names],
            is_log=options.is_x_log,
        )
        self.x_axis = options.zoomed_axis or self.full_axis
        self.panels = [self._build_panel(name) for name in self.metric_names]

    def build_legend(self, metric_name: str, cursor_x: float | None) -> list[LegendEntry]:
        """Give each run's measured point nearest to `cursor_x`, or else its best or last one."""
        entries = []
        for run in self._runs:
            series = self._build_series(run, metric_name)
            if cursor_x is not None:
                index = series.find_nearest_index(cursor_x)
                template = _("{value} at step {step:,}, {duration}")
            elif metric_name == VALIDATION_LOSS:
                index = series.find_minimum_index()
                template = _("lowest val loss {value} at step {step:,}, {duration}")
            else:
                index = len(series.y_values) - 1 if series.y_values else None
                template = _("last {value} at step {step:,}, {duration}")
            value = "–"
            details = _("not measured")
            if index is not None:
                columns = run.metrics[metric_name]
                value = self._get_formatter(metric_name)(columns.values[index])
                details = template.format(
                    value=value,
                    step=columns.steps[index],
                    duration=format_duration(columns.seconds[index]),
                )
            entries.append(LegendEntry(series.marker, series.style, run.state.name, value, details))
        return sorted(entries, key=lambda entry: entry.marker)

    def _get_x_values(self, run: PlottedRun, metric_name: str) -> Sequence[float]:
        columns = run.metrics[metric_name]
        return columns.seconds if self._options.by_time else columns.steps

    def _get_formatter(self, metric_name: str) -> Callable[[float], str]:
        if metric_name in (VALIDATION_LOSS, TRAINING_LOSS):
            return self._options.unit.format_loss
        return "{:.1%}".format if metric_name == _ACCURACY else format_value

    def _build_series(self, run: PlottedRun, metric_name: str) -> Series:
        return Series(
            self._get_x_values(run, metric_name),
            run.metrics[metric_name].values,
            get_series_style(run.color_index, is_dark=self._is_dark),
            run.state.name,
            marker=SERIES_MARKERS[run.color_index],
            is_minimum_marked=metric_name == VALIDATION_LOSS,
        )

    def _build_panel(self, metric_name: str) -> ChartPanel:
        options = self._options
        is_whole_range = options.zoomed_axis is None and not options.is_x_log
        chart = Chart(
            series=[self._build_series(run, metric_name) for run in self._runs],
            x_axis=self.x_axis,
            x_label=pgettext("axis", "sec") if options.by_time else pgettext("axis", "step"),
            is_x_integer=not options.by_time,
            is_y_log=metric_name in options.log_y_metrics,
            clip_initial_drop=(
                metric_name in _METRICS_WITH_INITIAL_DROP
                and is_whole_range
                and not options.include_initial_drop
            ),
            empty_message=_("not measured"),
        )
        title = _TITLES[metric_name].format(unit=options.unit.value)
        if metric_name == _ACCURACY:
            chart = replace(chart, convert_y=_to_percent)
        elif metric_name in (VALIDATION_LOSS, TRAINING_LOSS):
            chart = replace(chart, convert_y=options.unit.convert)
        if metric_name == VALIDATION_LOSS:
            chart = self._add_training_overlay(self._add_baseline(chart))
        return ChartPanel(title, chart, self._get_formatter(metric_name))

    def _add_baseline(self, chart: Chart) -> Chart:
        """With several runs it does not set the scale, which would hide their differences."""
        baselines = {run.state.baseline for run in self._runs} - {None}
        if len(baselines) != 1:
            return chart
        options = self._options
        baseline = baselines.pop()
        is_overview = len(self._runs) == 1 and options.zoomed_axis is None
        return replace(
            chart,
            baseline=baseline,
            baseline_label=_("baseline {loss}").format(loss=options.unit.format_loss(baseline)),
            include_baseline=is_overview or options.include_initial_drop,
        )

    def _add_training_overlay(self, chart: Chart) -> Chart:
        if not self.has_training_overlay:
            return chart
        overlay = [
            replace(
                self._build_series(run, TRAINING_LOSS),
                label=_("{name} (training)").format(name=run.state.name),
                is_dotted=True,
            )
            for run in self._runs
        ]
        return replace(chart, series=[*overlay, *chart.series])


def _to_percent(fraction: float) -> float:
    return 100 * fraction
