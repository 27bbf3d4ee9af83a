"""Sparklines of several series on one scale, for a chart that has too few rows for axes."""

import itertools
import math
from collections.abc import Sequence

from rnn_tui.tui.widgets.chart_axis import Axis
from rnn_tui.tui.widgets.chart_data import INITIAL_DROP_FRACTION, Series

_MIN_LOSS_RANGE = 0.01
_BLOCKS = " ▁▂▃▄▅▆▇█"
_LEVELS_PER_ROW = len(_BLOCKS) - 1


def resample_series(series: Series, x_axis: Axis, column_count: int) -> list[float]:
    """Return a value for each column: interpolated between points, and NaN outside their range."""
    values = [math.nan] * column_count
    points = [
        (min(column_count - 1, int(x_axis.to_fraction(x) * column_count)), y)
        for x, y in series.downsample(x_axis, column_count)
    ]
    for (start, start_y), (stop, stop_y) in itertools.pairwise(points):
        for column in range(start + 1, stop):
            values[column] = start_y + (stop_y - start_y) * (column - start) / (stop - start)
    for column, y in points:
        values[column] = y
    return values


def get_loss_range(series: Sequence[Sequence[float]]) -> tuple[float, float]:
    """Return a scale that clips the initial steep drop, which would flatten all the rest."""
    finite_series = [list(filter(math.isfinite, losses)) for losses in series]
    later_losses = [
        loss
        for losses in finite_series
        for loss in losses[int(len(losses) * INITIAL_DROP_FRACTION) :]
    ]
    low = min(itertools.chain(*finite_series), default=0)
    return low, max([*later_losses, low + _MIN_LOSS_RANGE * max(1, low)])


def render_sparkline(values: Sequence[float], low: float, high: float, height: int) -> list[str]:
    """Return `height` lines, from top to bottom. A value that is not finite is blank."""
    max_level = _LEVELS_PER_ROW * height
    levels = [
        1 + round((min(value, high) - low) / (high - low) * (max_level - 1))
        if math.isfinite(value)
        else 0
        for value in values
    ]
    lines = []
    for row in reversed(range(height)):
        row_levels = [level - _LEVELS_PER_ROW * row for level in levels]
        lines.append("".join(_BLOCKS[max(0, min(_LEVELS_PER_ROW, level))] for level in row_levels))
    return lines
