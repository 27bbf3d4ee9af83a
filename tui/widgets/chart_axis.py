"""Linear and logarithmic chart axes: their limits, ticks and tick labels.

Limits are rounded outward, so that a growing series seldom rescales its chart and repaints it.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rnn_tui.engine.export.ticks import format_ticks, get_linear_ticks, get_log_ticks

_ROUND_MANTISSAS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
_ROUNDEST_MANTISSAS = (1, 2, 2.5, 5)
_MIN_USED_FRACTION = 0.75  # of a y axis; below it, less round ticks are allowed
_MAX_ROWS_PER_TICK = 5
_MIN_ROWS_FOR_SPACED_TICKS = 6  # with fewer, every row may have a tick
_MIN_RELATIVE_RANGE = 0.01  # of a y axis, so that rounding noise does not fill the chart
_LOG_MARGIN_RATIO = 1.02
_TOLERANCE = 1e-9
_MAX_DECIMAL_COUNT = 4
_MAX_UNABBREVIATED_VALUE = 10_000


@dataclass(frozen=True)
class Axis:
    """`low` is less than `high`, and positive if `is_log`."""

    low: float
    high: float
    is_log: bool = False
    tick_interval: float | None = None  # None selects it from the number of ticks

    def to_fraction(self, value: float) -> float:
        """Map `low` to 0 and `high` to 1. A value that the axis cannot represent gives NaN."""
        if not self.is_log:
            return (value - self.low) / (self.high - self.low)
        if value <= 0:
            return math.nan
        return (math.log(value) - math.log(self.low)) / math.log(self.high / self.low)

    def to_value(self, fraction: float) -> float:
        if self.is_log:
            return self.low * math.pow(self.high / self.low, fraction)
        return self.low + fraction * (self.high - self.low)

    def get_ticks(self, max_count: int) -> list[float]:
        """Return round values within the limits. `tick_interval` overrides `max_count`."""
        if interval := self.tick_interval:
            multiples = range(math.ceil(self.low / interval), math.floor(self.high / interval) + 1)
            return [multiple * interval for multiple in multiples]
        get_ticks = get_log_ticks if self.is_log else get_linear_ticks
        return get_ticks(self.low, self.high, max(2, max_count))


def fit_x_axis(series_x_values: Sequence[Sequence[float]], *, is_log: bool = False) -> Axis:
    """Return an axis from 0, or with `is_log` from the least positive value. Each list ascends."""
    max_x = max((x_values[-1] for x_values in series_x_values if x_values), default=0)
    high = _round_up(max_x, _ROUND_MANTISSAS) if max_x > 0 else 1
    if not is_log:
        return Axis(0, high)
    first_values = (next((x for x in x_values if x > 0), high) for x_values in series_x_values)
    return Axis(min([high / 2, *first_values]), high, is_log=True)


def fit_y_axis(low: float, high: float, row_count: int, *, is_log: bool = False) -> Axis:
    """Return an axis that covers `low` to `high`. Linear ticks are at the centers of rows."""
    if is_log:
        return Axis(low / _LOG_MARGIN_RATIO, high * _LOG_MARGIN_RATIO, is_log=True)
    axis = _fit_linear_axis(low, high, row_count, _ROUNDEST_MANTISSAS)
    if high - low >= _MIN_USED_FRACTION * (axis.high - axis.low):
        return axis
    return _fit_linear_axis(low, high, row_count, _ROUND_MANTISSAS)


def _fit_linear_axis(low: float, high: float, row_count: int, mantissas: Sequence[float]) -> Axis:
    """Return the smallest axis whose tick interval is one of `mantissas` times a power of ten."""
    value_range = max(high - low, abs(high) * _MIN_RELATIVE_RANGE) or 1
    min_rows_per_tick = 2 if row_count >= _MIN_ROWS_FOR_SPACED_TICKS else 1
    max_rows_per_tick = max(min_rows_per_tick, min(_MAX_ROWS_PER_TICK, row_count // 3))
    candidates = []
    for rows_per_tick in range(max_rows_per_tick, min_rows_per_tick - 1, -1):
        min_interval = value_range / row_count * rows_per_tick
        for interval in _iter_round_values(min_interval, mantissas):
            row_range = interval / rows_per_tick
            axis_low = (round(low / row_range) - 0.5) * row_range
            if axis_low + row_count * row_range >= high:
                axis_high = axis_low + row_count * row_range
                candidates.append(Axis(axis_low, axis_high, tick_interval=interval))
                break
    return min(candidates, key=lambda axis: axis.high - axis.low)


def format_aligned_ticks(ticks: Sequence[float]) -> list[str]:
    """Return labels with the same number of decimals or, if those would be long, abbreviated."""
    for decimal_count in range(_MAX_DECIMAL_COUNT + 1):
        labels = [f"{tick:.{decimal_count}f}" for tick in ticks]
        if all(
            math.isclose(float(label), tick) and abs(tick) < _MAX_UNABBREVIATED_VALUE
            for label, tick in zip(labels, ticks, strict=True)
        ):
            return labels
    return format_ticks(ticks)


def format_value(value: float) -> str:
    """Round to four significant digits, in the notation of the ticks: 1.234, 25.01k or 3e-4."""
    return format_ticks([float(f"{value:.4g}")])[0] if math.isfinite(value) else str(value)


def _iter_round_values(minimum: float, mantissas: Sequence[float]) -> Iterator[float]:
    """Yield each mantissa times each power of ten, ascending from the positive `minimum`."""
    for exponent in itertools.count(math.floor(math.log10(minimum))):
        for mantissa in mantissas:
            if (value := float(f"{mantissa}e{exponent}")) >= minimum * (1 - _TOLERANCE):
                yield value


def _round_up(value: float, mantissas: Sequence[float]) -> float:
    return next(_iter_round_values(value, mantissas))
