"""What a line chart shows: its series, its axes and its baseline."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.style import Style

from rnn_tui.tui.widgets.chart_axis import Axis

type DataPoint = tuple[float, float]  # x and y, in the units of the data

BASELINE_SWATCH = "╌╌"
INITIAL_DROP_FRACTION = 1 / 12  # of a loss series' x range


@dataclass(frozen=True)
class Series:
    x_values: Sequence[float]  # ascending
    y_values: Sequence[float]  # a value that is not finite breaks the line
    style: Style
    label: str = ""
    is_dotted: bool = False
    marker: str = ""  # a character that identifies it without color
    is_minimum_marked: bool = False

    @property
    def swatch(self) -> str:
        """The sample of the line in a legend."""
        return "··" if self.is_dotted else "━━"

    def find_minimum_index(self) -> int | None:
        minimum = min(filter(math.isfinite, self.y_values), default=None)
        return None if minimum is None else self.y_values.index(minimum)

    def find_nearest_index(self, x: float) -> int | None:
        """Return the index of the point nearest to `x`, or None outside the measured range."""
        if not self.x_values or not self.x_values[0] <= x <= self.x_values[-1]:
            return None
        index = bisect_left(self.x_values, x)
        if index and x - self.x_values[index - 1] < self.x_values[index] - x:
            return index - 1
        return index

    def downsample(self, x_axis: Axis, bin_count: int) -> list[DataPoint]:
        """Return the mean point of each non-empty bin, and the nearest point beyond each limit."""
        x_values = self.x_values
        start = bisect_left(x_values, x_axis.low)
        stop = bisect_right(x_values, x_axis.high)
        points = [(x_values[start - 1], self.y_values[start - 1])] if start else []
        while start < stop:
            bin_index = math.floor(x_axis.to_fraction(x_values[start]) * bin_count)
            bin_end = x_axis.to_value((bin_index + 1) / bin_count)
            bin_stop = bisect_left(x_values, bin_end, start + 1, stop)
            mean_y = sum(self.y_values[start:bin_stop]) / (bin_stop - start)
            points.append(((x_values[start] + x_values[bin_stop - 1]) / 2, mean_y))
            start = bin_stop
        if stop < len(x_values):
            points.append((x_values[stop], self.y_values[stop]))
        return points


@dataclass(frozen=True, kw_only=True)
class Chart:
    series: Sequence[Series]  # a later one is drawn over an earlier one
    x_axis: Axis
    x_label: str = ""
    is_x_integer: bool = False
    is_y_log: bool = False
    convert_y: Callable[[float], float] = float  # increasing; from stored to displayed units
    baseline: float | None = None  # in stored units
    baseline_label: str = ""
    include_baseline: bool = True  # otherwise it is drawn only if the series' y range contains it
    # The start of a loss series is much higher than the rest, which it would flatten.
    clip_initial_drop: bool = False
    empty_message: str = ""
