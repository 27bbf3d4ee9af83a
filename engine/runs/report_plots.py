"""The plots of a report."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import median_low
from typing import NamedTuple

from rnn_tui.engine.export.svg_plot import PlotSeries, render_line_plot
from rnn_tui.engine.runs.metrics import MetricPoint, MetricsReader
from rnn_tui.engine.translation import _

_INITIAL_FRACTION = 0.05  # of a run's steps
_SPIKE_RATIO = 2  # to both the run's lowest loss and the median run's highest
_MIN_LOG_SCALE_RATIO = 100  # of the largest value to the smallest


class _PlotSpec(NamedTuple):
    metric: str
    title: str
    y_label: str
    is_by_time: bool = False
    is_loss: bool = False
    may_use_log_scale: bool = False


_LOSS_LABEL = _("nats per character")
_PLOT_SPECS = (
    _PlotSpec("val_loss", _("Validation loss"), _LOSS_LABEL, is_loss=True),
    _PlotSpec(
        "val_loss", _("Validation loss by time"), _LOSS_LABEL,
        is_by_time=True, is_loss=True,
    ),
    _PlotSpec("accuracy", _("Validation accuracy"), _("fraction correct")),
    _PlotSpec("loss", _("Training loss"), _LOSS_LABEL, is_loss=True),
    _PlotSpec("learning_rate", _("Learning rate"), ""),
    _PlotSpec("gradient_norm", _("Gradient norm"), _("before clipping"), may_use_log_scale=True),
    _PlotSpec("chars_per_second", _("Throughput"), _("characters per second")),
)  # fmt: skip


def render_plots(histories: Mapping[str, MetricsReader]) -> list[str]:
    """Return a plot of each metric that some run has. A run's color is its position in `histories`."""
    plots = []
    for spec in _PLOT_SPECS:
        points_by_run = {name: each.get_series(spec.metric) for name, each in histories.items()}
        if any(points_by_run.values()):
            plots.append(_render_plot(spec, points_by_run))
    return plots


def _render_plot(spec: _PlotSpec, points_by_run: Mapping[str, Sequence[MetricPoint]]) -> str:
    series = [
        PlotSeries(
            name,
            [point.seconds if spec.is_by_time else point.step for point in points],
            [point.value for point in points],
        )
        for name, points in points_by_run.items()
    ]
    values = [value for line in series for value in line.ys]
    return render_line_plot(
        series,
        title=spec.title,
        x_label=_("seconds of training") if spec.is_by_time else _("step"),
        y_label=spec.y_label,
        log_y=spec.may_use_log_scale and max(values) > _MIN_LOG_SCALE_RATIO * min(values),
        y_max=choose_max_loss(points_by_run.values()) if spec.is_loss else math.inf,
        has_legend=False,
    )


def choose_max_loss(point_lists: Iterable[Sequence[MetricPoint]]) -> float:
    """Exclude initial losses and spikes, which would flatten the lines, but never a whole run."""
    loss_lists = [
        [point.value for point in points if point.step >= _INITIAL_FRACTION * points[-1].step]
        for points in point_lists
        if points
    ]
    typical_max = median_low(map(max, loss_lists))
    return max(
        min(max(losses), _SPIKE_RATIO * max(min(losses), typical_max)) for losses in loss_lists
    )
