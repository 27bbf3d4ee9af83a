"""A grid of charts with one x axis, one cursor and one legend."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style
from textual import events
from textual.geometry import Region
from textual.message import Message

from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.themes import Palette
from rnn_tui.tui.widgets.chart_axis import format_value
from rnn_tui.tui.widgets.chart_data import BASELINE_SWATCH, Chart
from rnn_tui.tui.widgets.chart_raster import ChartRaster
from rnn_tui.tui.widgets.row_widget import (
    RowWidget,
    StyledRow,
    elide_middle,
    get_row_width,
    pad_or_truncate,
)

_MIN_PANEL_WIDTH = 32
_MIN_PANEL_HEIGHT = 9
_MAX_COLUMN_COUNT = 2
_GAP = 2
_MAX_LEGEND_FRACTION = 0.22
_MIN_LEGEND_LIMIT = 3  # rows
_MARKER_WIDTH = 4


class ChartPanel(NamedTuple):
    title: str
    chart: Chart
    format_y: Callable[[float], str]  # receives a value in stored units


class LegendEntry(NamedTuple):
    marker: str
    style: Style
    name: str
    value: str
    details: str  # replaces `value` if there is room


@dataclass(frozen=True, kw_only=True)
class GridContent:
    panels: Sequence[ChartPanel] = ()
    legend: Sequence[LegendEntry] = ()
    focused_index: int = 0
    is_maximized: bool = False  # only the focused panel is shown
    cursor_x: float | None = None


class ChartGrid(RowWidget):
    """If not every panel fits, it shows the page of panels that has the focused one."""

    @dataclass
    class PointerUsed(Message):
        panel_index: int
        x: float
        zoom_delta: int  # 0 for a click, 1 or -1 for the wheel

    def __init__(self) -> None:
        super().__init__()
        self._content = GridContent()
        self._regions: dict[int, Region] = {}  # by panel index
        self._rasters: dict[int, tuple[tuple[Chart, Region, Palette], ChartRaster]] = {}

    def show_content(self, content: GridContent) -> None:
        self._content = content
        self.update_rows()

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        if not self._content.panels:
            return []
        max_legend_height = max(_MIN_LEGEND_LIMIT, int(height * _MAX_LEGEND_FRACTION))
        legend = self._render_legend(width, max_legend_height)
        grid_height = max(_MIN_PANEL_HEIGHT // 2, height - len(legend))
        self._regions = self._arrange_panels(width, grid_height)
        rows: list[list[tuple[str, Style]]] = [[] for _row in range(grid_height)]
        for index, region in self._regions.items():
            raster = self._get_raster(index, region)
            panel_rows = [self._render_title(index, region.width)]
            panel_rows += raster.render_rows(self._content.cursor_x)
            for row, panel_row in zip(rows[region.y :], panel_rows, strict=False):
                row.append((" " * (region.x - get_row_width(row)), self.palette.muted))
                row += panel_row
        return [*rows, *legend]

    def on_click(self, event: events.Click) -> None:
        self._post_pointer_message(event, 0)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._post_pointer_message(event, 1)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._post_pointer_message(event, -1)

    def _post_pointer_message(self, event: events.MouseEvent, zoom_delta: int) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        for index, region in self._regions.items():
            if region.contains_point(offset):
                x = self._rasters[index][1].get_x_value(offset.x - region.x)
                self.post_message(self.PointerUsed(index, x, zoom_delta))

    def _arrange_panels(self, width: int, height: int) -> dict[int, Region]:
        content = self._content
        column_count = max(1, min(_MAX_COLUMN_COUNT, (width + _GAP) // (_MIN_PANEL_WIDTH + _GAP)))
        page_length = column_count * max(1, height // _MIN_PANEL_HEIGHT)
        if content.is_maximized:
            page_length = 1
        start = content.focused_index // page_length * page_length
        indices = range(len(content.panels))[start : start + page_length]
        # The first row has the remainder, so that its panels are the widest.
        first_length = len(indices) % column_count or column_count
        grid = [
            indices[:first_length],
            *itertools.batched(indices[first_length:], column_count, strict=True),
        ]
        regions = {}
        for row, row_indices in enumerate(grid):
            top = math.ceil(height * row / len(grid))
            bottom = math.ceil(height * (row + 1) / len(grid))
            stride = (width + _GAP) // len(row_indices)
            for column, index in enumerate(row_indices):
                regions[index] = Region(column * stride, top, stride - _GAP, bottom - top)
        return regions

    def _get_raster(self, index: int, region: Region) -> ChartRaster:
        """A raster is retained, so that moving the cursor draws no line again."""
        chart = self._content.panels[index].chart
        key = (chart, region, self.palette)
        if index not in self._rasters or self._rasters[index][0] != key:
            raster = ChartRaster(chart, region.width, region.height - 1, self.palette)
            self._rasters[index] = (key, raster)
        return self._rasters[index][1]

    def _render_title(self, index: int, width: int) -> StyledRow:
        """The title is followed by the values at the cursor, or by a key to the line styles."""
        title, chart, format_y = self._content.panels[index]
        palette = self.palette
        is_focused = index == self._content.focused_index
        if chart.is_y_log:
            title = _("{title} · log").format(title=title)
        title = ("▸ " if is_focused else "  ") + title
        style = palette.typed if is_focused else palette.plain
        row = [(pad_or_truncate(title, min(width, cell_len(title))), style)]
        notes = []
        if (cursor_x := self._content.cursor_x) is not None:
            if is_focused:
                notes.append((f"▲{format_value(cursor_x)}", palette.plain))
            for series in sorted(chart.series, key=attrgetter("is_dotted", "marker")):
                if (point_index := series.find_nearest_index(cursor_x)) is not None:
                    prefix = series.swatch if series.is_dotted else series.marker
                    value = format_y(series.y_values[point_index])
                    notes.append((f"{prefix} {value}", series.style))
        else:
            if dotted := next((series for series in chart.series if series.is_dotted), None):
                notes.append((f"{dotted.swatch} {pgettext('loss', 'train')}", palette.muted))
            if self._rasters[index][1].is_baseline_visible:
                notes.append((f"{BASELINE_SWATCH} {chart.baseline_label}", palette.muted))
        for text, style in notes:
            if get_row_width(row) + cell_len(text) + _GAP > width:
                break
            row.append((" " * _GAP + text, style))
        return row

    def _render_legend(self, width: int, max_height: int) -> list[StyledRow]:
        """Use the details if they fit, and otherwise only the values, with shortened names."""
        entries = self._content.legend
        if not entries:
            return []
        names = [escape_single_line(entry.name) for entry in entries]
        name_width = max(map(cell_len, names))
        column_count = math.ceil(len(entries) / max_height)
        free_width = (width + _GAP) // column_count - _GAP - _MARKER_WIDTH - _GAP
        texts = [entry.details for entry in entries]
        if name_width + max(map(cell_len, texts)) > free_width:
            texts = [entry.value for entry in entries]
        text_width = max(map(cell_len, texts))
        name_width = max(1, min(name_width, free_width - text_width))
        entry_width = _MARKER_WIDTH + name_width + _GAP + text_width + _GAP
        column_count = max(column_count, (width + _GAP) // entry_width)
        cells = [
            [
                (f"━{entry.marker}━ ", entry.style),
                (pad_or_truncate(elide_middle(name, name_width), name_width + _GAP), entry.style),
                (pad_or_truncate(text, text_width + _GAP), self.palette.plain),
            ]
            for entry, name, text in zip(entries, names, texts, strict=True)
        ]
        rows = itertools.batched(cells, column_count, strict=False)
        return [list(itertools.chain(*row)) for row in rows]
