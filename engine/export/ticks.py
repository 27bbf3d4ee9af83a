"""The positions and labels of an axis's ticks, for plots in the terminal and in SVG."""

import math
from collections.abc import Sequence

_INTERVAL_MANTISSAS = (1, 2, 5, 10)
_LOG_MANTISSA_SETS = ((1, 2, 3, 5), (1, 2, 5), (1, 3), (1,))  # within a decade, densest first
_MIN_LOG_TICK_COUNT = 2
_TOLERANCE = 1e-9  # keeps a tick that rounding has moved past an end of the range
_SI_PREFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))
_MIN_ABBREVIATED_VALUE = 10_000
_MIN_FIXED_POINT_VALUE = 0.001


def get_linear_ticks(low: float, high: float, max_count: int) -> list[float]:
    """Return up to `max_count` multiples of 1, 2 or 5 times a power of ten, from `low` to `high`."""
    if high <= low:
        return [low]
    min_interval = (high - low) / max(1, max_count) * (1 + 10 * _TOLERANCE)
    magnitude = 10.0 ** math.floor(math.log10(min_interval))
    interval = next(m * magnitude for m in _INTERVAL_MANTISSAS if m * magnitude >= min_interval)
    first = math.ceil(low / interval - _TOLERANCE)
    last = math.floor(high / interval + _TOLERANCE)
    return [float(f"{index * interval:.12g}") for index in range(first, last + 1)]


def get_log_ticks(low: float, high: float, max_count: int) -> list[float]:
    """Return up to `max_count` round values for a logarithmic axis. `low` must be positive."""
    exponents = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    ticks: list[float] = []
    for mantissas in _LOG_MANTISSA_SETS:
        values = (float(f"{m}e{exponent}") for exponent in exponents for m in mantissas)
        ticks = [v for v in values if low * (1 - _TOLERANCE) <= v <= high * (1 + _TOLERANCE)]
        if len(ticks) <= max_count:
            break
    if len(ticks) < _MIN_LOG_TICK_COUNT:  # over so small a ratio, the axis is nearly linear
        return get_linear_ticks(low, high, max_count)
    return ticks[:: math.ceil(len(ticks) / max(1, max_count))]


def format_ticks(ticks: Sequence[float]) -> list[str]:
    """Return short, distinct labels in one notation: 1.5, 20k or 2e-4."""
    largest = max(map(abs, ticks), default=0)
    return [_format_tick(tick, largest) for tick in ticks]


def _format_tick(value: float, largest: float) -> str:
    magnitude = abs(value)
    if not value:
        return "0"
    if magnitude >= 1000 * _SI_PREFIXES[0][0] or magnitude < _MIN_FIXED_POINT_VALUE:
        mantissa, exponent = f"{value:.9e}".split("e")
        return f"{float(mantissa):.10g}e{int(exponent)}"
    if largest >= _MIN_ABBREVIATED_VALUE:
        for factor, prefix in _SI_PREFIXES:
            if magnitude >= factor:
                return f"{value / factor:.10g}{prefix}"
    return f"{value:.10g}"
