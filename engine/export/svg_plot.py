"""Line plots as SVG, for a file of their own or inline in HTML."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from rnn_tui.engine.control_chars import escape_controls
from rnn_tui.engine.export.ticks import format_ticks, get_linear_ticks, get_log_ticks

# Each has a contrast of 3:1 or more on white. Later series repeat them with a dashed line.
COLORS = (
    "#1565c0", "#d95f02", "#1b8a4b", "#c62864", "#7b4fc9", "#0097a7",
    "#8d5a2b", "#a08a00", "#263238", "#e0559f", "#6b8e23", "#7986a8",
)  # fmt: skip
_TEXT_COLOR = "#1f2933"
_GRID_COLOR = "#e1e5ea"
# In pixels.
_WIDTH = 520
_HEIGHT = 310
_PLOT_LEFT = 64
_PLOT_TOP = 34
_PLOT_WIDTH = 436
_PLOT_HEIGHT = 230
_FONT_SIZE = 12
_LEGEND_ROW_HEIGHT = 18
_LEGEND_LINE_WIDTH = 24
_MAX_LEGEND_CELLS = 60  # a wide character takes two
_MAX_TICK_COUNT = 7
_MAX_MARKED_POINT_COUNT = 12  # a series with more points has no markers
_PIXELS_PER_BUCKET = 2  # of downsampling
_Y_MARGIN_FRACTION = 0.04
_MIN_RELATIVE_RANGE = 1e-9

type _Point = tuple[float, float]


@dataclass(frozen=True)
class PlotSeries:
    label: str
    xs: Sequence[float]  # in ascending order
    ys: Sequence[float]
    color_index: int | None = None  # by default, the position of the series
    is_dashed: bool = False


class _Axis:
    def __init__(self, values: Sequence[float], *, is_log: bool, margin_fraction: float) -> None:
        self._is_log = is_log
        low = self._transform(min(values, default=1))
        high = self._transform(max(values, default=1))
        margin = (high - low) * margin_fraction
        if high - low <= abs(high) * _MIN_RELATIVE_RANGE:
            margin = abs(high) / 10 or 1
        self._low = low - margin
        self._high = high + margin

    def get_fraction(self, value: float) -> float:
        return (self._transform(value) - self._low) / (self._high - self._low)

    def list_ticks(self) -> list[tuple[float, str]]:
        """Return the position of each tick, as a fraction of the axis, and its label."""
        if self._is_log:
            ticks = get_log_ticks(10**self._low, 10**self._high, _MAX_TICK_COUNT)
        else:
            ticks = get_linear_ticks(self._low, self._high, _MAX_TICK_COUNT)
        return list(zip(map(self.get_fraction, ticks), format_ticks(ticks), strict=True))

    def _transform(self, value: float) -> float:
        return math.log10(value) if self._is_log else value


def render_line_plot(
    series: Sequence[PlotSeries],
    *,
    title: str,
    x_label: str,
    y_label: str,
    log_x: bool = False,
    log_y: bool = False,
    y_max: float = math.inf,
    has_legend: bool = True,
) -> str:
    """Points that the axes cannot represent are omitted, and lines are clipped above `y_max`.

    A linear x axis includes 0, so that the plots of one run line up.
    """
    point_lists = [_select_points(line, log_x=log_x, log_y=log_y) for line in series]
    xs = [x for points in point_lists for x, _ in points]
    ys = [y for points in point_lists for _, y in points]
    x_axis = _Axis(xs if log_x else [0, *xs], is_log=log_x, margin_fraction=0)
    visible_ys = [y for y in ys if y <= y_max] or ys
    y_axis = _Axis(visible_ys, is_log=log_y, margin_fraction=_Y_MARGIN_FRACTION)

    height = _HEIGHT + (len(series) * _LEGEND_ROW_HEIGHT if has_legend else 0)
    root = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
    _set_attributes(
        root, viewBox=f"0 0 {_WIDTH} {height}", width=_WIDTH, height=height,
        font_family="system-ui, sans-serif", font_size=_FONT_SIZE, fill=_TEXT_COLOR,
        aria_label=_escape_text(title),
    )  # fmt: skip
    _add_element(root, "rect", width=_WIDTH, height=height, fill="white")
    _add_element(root, "text", title, x=_PLOT_LEFT, y=20, font_size=14, font_weight=600)
    _draw_axes(root, x_axis, y_axis, x_label, y_label)
    padding = 4  # so that a marker at an end of the x axis is whole
    area = _add_element(  # a nested viewport clips its contents
        root, "svg", x=_PLOT_LEFT - padding, y=_PLOT_TOP, width=_PLOT_WIDTH + 2 * padding,
        height=_PLOT_HEIGHT, viewBox=f"{-padding} 0 {_PLOT_WIDTH + 2 * padding} {_PLOT_HEIGHT}",
    )  # fmt: skip
    for index in reversed(range(len(series))):  # the first series is on top
        pixels = [
            (x_axis.get_fraction(x) * _PLOT_WIDTH, (1 - y_axis.get_fraction(y)) * _PLOT_HEIGHT)
            for x, y in point_lists[index]
        ]
        _draw_line(_add_series_group(area, series[index], index), pixels)
    if has_legend:
        _draw_legend(root, series)
    return ElementTree.tostring(root, "unicode")


def _select_points(series: PlotSeries, *, log_x: bool, log_y: bool) -> list[_Point]:
    min_x = 0 if log_x else -math.inf
    min_y = 0 if log_y else -math.inf
    points = zip(series.xs, series.ys, strict=True)
    return [(x, y) for x, y in points if min_x < x < math.inf and min_y < y < math.inf]


def _draw_axes(root: Element, x_axis: _Axis, y_axis: _Axis, x_label: str, y_label: str) -> None:
    bottom = _PLOT_TOP + _PLOT_HEIGHT
    grid = _add_element(root, "g", stroke=_GRID_COLOR, fill="none")
    _add_element(grid, "rect", x=_PLOT_LEFT, y=_PLOT_TOP, width=_PLOT_WIDTH, height=_PLOT_HEIGHT)
    for fraction, label in x_axis.list_ticks():
        x = _PLOT_LEFT + fraction * _PLOT_WIDTH
        _add_element(grid, "line", x1=x, x2=x, y1=_PLOT_TOP, y2=bottom)
        _add_element(root, "text", label, x=x, y=bottom + 16, text_anchor="middle")
    for fraction, label in y_axis.list_ticks():
        y = bottom - fraction * _PLOT_HEIGHT
        _add_element(grid, "line", x1=_PLOT_LEFT, x2=_PLOT_LEFT + _PLOT_WIDTH, y1=y, y2=y)
        _add_element(root, "text", label, x=_PLOT_LEFT - 6, y=y + 4, text_anchor="end")
    center_x = _PLOT_LEFT + _PLOT_WIDTH / 2
    _add_element(root, "text", x_label, x=center_x, y=bottom + 35, text_anchor="middle")
    transform = f"translate(14 {_PLOT_TOP + _PLOT_HEIGHT // 2}) rotate(-90)"
    _add_element(root, "text", y_label, transform=transform, text_anchor="middle")


def _add_series_group(parent: Element, series: PlotSeries, index: int) -> Element:
    color_index = index if series.color_index is None else series.color_index
    color = COLORS[color_index % len(COLORS)]
    group = _add_element(parent, "g", stroke=color, fill=color, stroke_width=1.6)
    if series.is_dashed or color_index >= len(COLORS):
        _set_attributes(group, stroke_dasharray="5 3")
    _add_element(group, "title", series.label)  # a tooltip
    return group


def _draw_line(group: Element, pixels: list[_Point]) -> None:
    # Renderers lose precision on coordinates that are far outside the viewport.
    pixels = [(x, max(y, -100 * _PLOT_HEIGHT)) for x, y in _downsample(pixels)]
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in pixels)
    _add_element(group, "polyline", points=points, fill="none", stroke_linejoin="round")
    if len(pixels) <= _MAX_MARKED_POINT_COUNT:
        for x, y in pixels:
            _add_element(group, "circle", cx=x, cy=y, r=2.5, stroke="none")


def _downsample(pixels: list[_Point]) -> list[_Point]:
    """Keep both ends, and the extremes of each bucket of columns, so that a spike stays visible."""
    buckets: dict[float, list[int]] = {}
    for index, (x, _) in enumerate(pixels):
        buckets.setdefault(x // _PIXELS_PER_BUCKET, []).append(index)
    kept_indices = {0, len(pixels) - 1} if pixels else set()
    for indices in buckets.values():
        indices.sort(key=lambda index: pixels[index][1])
        kept_indices.update((indices[0], indices[-1]))
    return [pixels[index] for index in sorted(kept_indices)]


def _draw_legend(root: Element, series: Sequence[PlotSeries]) -> None:
    for index, line in enumerate(series):
        y = _HEIGHT + index * _LEGEND_ROW_HEIGHT + 4
        end_x = _PLOT_LEFT + _LEGEND_LINE_WIDTH
        group = _add_series_group(root, line, index)
        _add_element(group, "line", x1=_PLOT_LEFT, x2=end_x, y1=y, y2=y)
        cell_count = sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line.label)
        font_size = _FONT_SIZE * min(1.0, _MAX_LEGEND_CELLS / max(1, cell_count))
        _add_element(root, "text", line.label, x=end_x + 8, y=y + 4, font_size=font_size)


def _add_element(
    parent: Element, tag: str, text: str | None = None, **attributes: str | float
) -> Element:
    element = ElementTree.SubElement(parent, tag)
    if text is not None:
        element.text = _escape_text(text)
    _set_attributes(element, **attributes)
    return element


def _set_attributes(element: Element, **attributes: str | float) -> None:
    """An underscore in a name stands for a hyphen."""
    for name, value in attributes.items():
        text = value if isinstance(value, str) else f"{round(value, 1):g}"
        element.set(name.replace("_", "-"), text)


def _escape_text(text: str) -> str:
    """Replace the characters that XML forbids. `ElementTree` escapes the markup."""
    return escape_controls(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
