"""Drawing a line chart as styled rows. It imports no NumPy, since the first screen has a chart."""

import itertools
import math
from collections.abc import Sequence

from rich.cells import cell_len
from rich.style import Style

from rnn_tui.engine.export.ticks import format_ticks
from rnn_tui.tui.themes import Palette
from rnn_tui.tui.widgets.braille_canvas import PIXELS_PER_COLUMN, BrailleCanvas, Cell, Point
from rnn_tui.tui.widgets.chart_axis import Axis, fit_y_axis, format_aligned_ticks
from rnn_tui.tui.widgets.chart_data import INITIAL_DROP_FRACTION, Chart, DataPoint, Series
from rnn_tui.tui.widgets.row_widget import StyledRow, pad_or_truncate

_MIN_Y_LABEL_WIDTH = 4
_COLUMNS_PER_X_TICK = 7
_MIN_X_TICK_LIMIT = 5  # which gives at least two ticks
_MIN_HEIGHT_FOR_LABEL_ROW = 16  # in fewer rows, the x labels interrupt the axis line
_MAX_MAGNITUDE = 1e100  # larger values are not drawn, so that no axis arithmetic overflows
_MARKER_STYLE = Style(bold=True, reverse=True)


class ChartRaster:
    """A chart at one size. Every row is exactly `width` cells wide, for a `width` of 20 or more."""

    def __init__(self, chart: Chart, width: int, height: int, palette: Palette) -> None:
        self.chart = chart
        self._palette = palette
        self._has_label_row = height >= _MIN_HEIGHT_FOR_LABEL_ROW
        self._row_count = max(1, height - (2 if self._has_label_row else 1))
        bin_count = max(1, width - _MIN_Y_LABEL_WIDTH - 1) * PIXELS_PER_COLUMN
        curves = [
            [(x, chart.convert_y(y)) for x, y in series.downsample(chart.x_axis, bin_count)]
            for series in chart.series
        ]
        y_axis = self._fit_y_axis(curves)
        self._is_empty = y_axis is None
        self._y_axis = y_axis or Axis(0, 1)
        self._y_labels = {} if self._is_empty else self._get_y_labels()
        self._label_width = max([_MIN_Y_LABEL_WIDTH, *map(len, self._y_labels.values())])
        self._column_count = max(1, width - self._label_width - 1)
        self._canvas = BrailleCanvas(self._column_count, self._row_count)
        baseline_cells = {} if self._is_empty else self._draw_baseline()
        self.is_baseline_visible = bool(baseline_cells)
        self._cells = baseline_cells | self._draw_series(curves)
        self._rows = [self._render_row(row, {}) for row in range(self._row_count)]

    def get_x_value(self, column: int) -> float:
        """Return the x value at `column` of a rendered row, clamped to the axis."""
        fraction = (column - self._label_width - 0.5) / self._column_count
        return self.chart.x_axis.to_value(max(0, min(1, fraction)))

    def render_rows(self, cursor_x: float | None = None) -> list[StyledRow]:
        """The cursor is a mark on the axis and on each series. A line would repaint every row."""
        rows = list(self._rows)
        cursor_cells = {} if cursor_x is None else self._get_cursor_cells(cursor_x)
        for row in {row for _, row in cursor_cells}:
            rows[row] = self._render_row(row, cursor_cells)
        return [*rows, *self._render_x_axis(cursor_x)]

    def _is_drawable(self, y: float) -> bool:
        return (1 / _MAX_MAGNITUDE if self.chart.is_y_log else -_MAX_MAGNITUDE) < y < _MAX_MAGNITUDE

    def _fit_y_axis(self, curves: Sequence[Sequence[DataPoint]]) -> Axis | None:
        chart = self.chart
        lows = []
        highs = []
        for series, curve in zip(chart.series, curves, strict=True):
            points = [(x, y) for x, y in curve if self._is_drawable(y)]
            visible = [(x, y) for x, y in points if chart.x_axis.low <= x <= chart.x_axis.high]
            if not visible and len(points) > 1:  # one segment spans the whole axis
                visible = points
            if not visible:
                continue
            lows.append(min(y for _, y in visible))
            min_x = series.x_values[-1] * INITIAL_DROP_FRACTION if chart.clip_initial_drop else 0
            highs.append(max([y for x, y in visible if x >= min_x] or [y for _, y in visible]))
        if not lows:
            return None
        if chart.baseline is not None and chart.include_baseline:
            baseline = chart.convert_y(chart.baseline)
            highs += [baseline] if self._is_drawable(baseline) else []
        return fit_y_axis(min(lows + highs), max(highs), self._row_count, is_log=chart.is_y_log)

    def _get_y_labels(self) -> dict[int, str]:
        """Return the labels by row."""
        ticks = self._y_axis.get_ticks(self._row_count // 2)
        fractions = (1 - self._y_axis.to_fraction(tick) for tick in ticks)
        rows = (min(self._row_count - 1, int(fraction * self._row_count)) for fraction in fractions)
        return dict(zip(rows, format_aligned_ticks(ticks), strict=True))

    def _to_pixel(self, x: float, y: float) -> Point | None:
        """`y` is in displayed units. Return None for a point that the axes cannot represent."""
        x_fraction = self.chart.x_axis.to_fraction(x)
        if not (self._is_drawable(y) and math.isfinite(x_fraction)):
            return None
        return (
            x_fraction * (self._canvas.pixel_width - 1),
            (1 - self._y_axis.to_fraction(y)) * (self._canvas.pixel_height - 1),
        )

    def _find_cell(self, series: Series, index: int | None) -> tuple[int, int] | None:
        if index is None:
            return None
        pixel = self._to_pixel(series.x_values[index], self.chart.convert_y(series.y_values[index]))
        return pixel and self._canvas.find_cell(pixel)

    def _draw_series(self, curves: Sequence[Sequence[DataPoint]]) -> dict[tuple[int, int], Cell]:
        markers: dict[tuple[int, int], Cell] = {}
        for series, curve in zip(self.chart.series, curves, strict=True):
            pixels = (self._to_pixel(x, y) for x, y in curve)
            for _, group in itertools.groupby(pixels, lambda pixel: pixel is None):
                path = list(filter(None, group))
                self._canvas.draw_path(path, series.style, is_dotted=series.is_dotted)
                if len(path) == 1 and (position := self._canvas.find_cell(path[0])):
                    markers[position] = ("•", series.style)
            if series.is_minimum_marked and (
                position := self._find_cell(series, series.find_minimum_index())
            ):
                markers[position] = (series.marker, series.style + _MARKER_STYLE)
        return self._canvas.cells | markers

    def _draw_baseline(self) -> dict[tuple[int, int], Cell]:
        """Return a dashed line, with a dash in every second cell."""
        chart = self.chart
        if chart.baseline is None:
            return {}
        canvas = BrailleCanvas(self._column_count, self._row_count)
        if end := self._to_pixel(chart.x_axis.high, chart.convert_y(chart.baseline)):
            canvas.draw_path([(0, end[1]), end], self._palette.muted)
        cells = canvas.cells
        return {(column, row): cells[column, row] for column, row in cells if column % 2 == 0}

    def _get_cursor_cells(self, cursor_x: float) -> dict[tuple[int, int], Cell]:
        return {
            position: ("●", series.style)
            for series in self.chart.series
            if (position := self._find_cell(series, series.find_nearest_index(cursor_x)))
        }

    def _render_row(self, row: int, overlay: dict[tuple[int, int], Cell]) -> StyledRow:
        label = self._y_labels.get(row, "")
        text = label.rjust(self._label_width) + ("┤" if label else "│")
        style = self._palette.muted
        if self._is_empty and row == self._row_count // 2:
            message = self.chart.empty_message
            indent = " " * ((self._column_count - cell_len(message)) // 2)
            return [(text + pad_or_truncate(indent + message, self._column_count), style)]
        segments = []
        for column in range(self._column_count):
            cell = overlay.get((column, row)) or self._cells.get((column, row))
            if cell is None and not style.reverse:  # a space needs no escape sequence of its own
                text += " "
                continue
            char, cell_style = cell or (" ", self._palette.muted)
            if cell_style is not style:
                segments.append((text, style))
                text = ""
                style = cell_style
            text += char
        return [*segments, (text, style)]

    def _get_column(self, x: float) -> int:
        pixel_x = self.chart.x_axis.to_fraction(x) * (self._canvas.pixel_width - 1)
        return round(pixel_x) // PIXELS_PER_COLUMN

    def _render_x_axis(self, cursor_x: float | None) -> list[StyledRow]:
        chart = self.chart
        muted = self._palette.muted
        line = ["─"] * self._column_count
        label_chars = [" "] * self._column_count if self._has_label_row else line
        ticks = chart.x_axis.get_ticks(
            max(_MIN_X_TICK_LIMIT, self._column_count // _COLUMNS_PER_X_TICK)
        )
        ticks = [tick for tick in ticks if tick.is_integer() or not chart.is_x_integer]
        cursor_column = None
        if cursor_x is not None and chart.x_axis.low <= cursor_x <= chart.x_axis.high:
            cursor_column = self._get_column(cursor_x)
        next_free_column = 0
        for tick, label in zip(ticks, format_ticks(ticks), strict=True):
            column = self._get_column(tick)
            start = max(0, min(column - len(label) // 2, self._column_count - len(label)))
            if label_chars is line and cursor_column in range(start, start + len(label)):
                continue  # the cursor would hide a digit
            if start >= next_free_column and len(label) <= self._column_count:
                line[column] = "┬"
                label_chars[start : start + len(label)] = label
                next_free_column = start + len(label) + 2
        # The axis name is in the margin below the y labels.
        margin = pad_or_truncate(chart.x_label, self._label_width)
        prefix = (" " * self._label_width if self._has_label_row else margin) + "└"
        rows: list[StyledRow] = [[(prefix + "".join(line), muted)]]
        if cursor_column is not None:
            rows[0] = [
                (prefix + "".join(line[:cursor_column]), muted),
                ("▲", self._palette.plain),
                ("".join(line[cursor_column + 1 :]), muted),
            ]
        if self._has_label_row:
            rows.append([(f"{margin} {''.join(label_chars)}", muted)])
        return rows
