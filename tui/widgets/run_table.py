"""The table of runs. The name stays in place while the other columns scroll."""

from collections.abc import Mapping
from dataclasses import dataclass

from rich.cells import cell_len
from rich.style import Style
from textual import events
from textual.message import Message

from rnn_tui.engine.translation import _
from rnn_tui.tui.screens.run_table_data import STATUS_COLUMN, RunRow, RunTableData
from rnn_tui.tui.widgets.row_widget import StyledRow, elide_middle, pad_or_truncate
from rnn_tui.tui.widgets.run_cells import align_right, get_status_style
from rnn_tui.tui.widgets.series_colors import SERIES_MARKERS, get_series_style
from rnn_tui.tui.widgets.virtual_list import VirtualList

_GUTTER_WIDTH = 2  # of `VirtualList`
_MARKER_WIDTH = 3
_MAX_NAME_FRACTION = 0.4
_MAX_CELL_WIDTH = 18


class RunTable(VirtualList[RunRow]):
    @dataclass
    class HeaderClicked(Message):
        column_key: str

    def __init__(self) -> None:
        super().__init__(self._render_row, render_header=self._render_header)
        self.data = RunTableData()
        self._color_indices: Mapping[str, int] = {}
        self._pinned_names: frozenset[str] = frozenset()
        self._first_column = 1  # of those that scroll

    def show_data(self, data: RunTableData, highlighted_name: str) -> None:
        """If `highlighted_name` is not listed, the first row is highlighted."""
        self.data = data
        self.empty_message = _("No run matches the filter.")
        if not data.summaries:
            self.empty_message = _("There is no run yet. On Home, select a corpus and press Enter.")
        self._first_column = max(1, min(self._first_column, len(data.columns) - 1))
        names = [row.summary.name for row in data.rows]
        self.set_items(data.rows, names.index(highlighted_name) if highlighted_name in names else 0)

    def show_markers(self, color_indices: Mapping[str, int], pinned_names: frozenset[str]) -> None:
        """`color_indices` has each plotted run."""
        self._color_indices = color_indices
        self._pinned_names = pinned_names
        self.update_rows()

    def scroll_columns(self, delta: int) -> None:
        if delta < 0 or len(self.data.columns) - 1 not in self._get_visible_widths():
            self._first_column = max(1, self._first_column + delta)
            self.update_rows()

    def scroll_to_column(self, column_key: str) -> None:
        keys = [column.key for column in self.data.columns]
        index = keys.index(column_key) if column_key in keys else 0
        self._first_column = max(1, min(self._first_column, index))
        while self._first_column < index and index not in self._get_visible_widths():
            self._first_column += 1
        self.update_rows()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None or offset.y > 0:
            return
        end = _GUTTER_WIDTH + _MARKER_WIDTH
        for index, width in self._get_visible_widths().items():
            end += width
            if offset.x < end:
                self.post_message(self.HeaderClicked(self.data.columns[index].key))
                return
        self.scroll_columns(1)

    def _get_visible_widths(self) -> dict[int, int]:
        """Return the width of each visible column by its index, with a gap and a sort arrow."""
        columns = self.data.columns
        if not columns:
            return {}
        widths = [max(column.width, cell_len(column.header)) + 2 for column in columns]
        name_width = min(widths[0], int(self.size.width * _MAX_NAME_FRACTION))
        visible_widths = {0: name_width}
        free_width = self.size.width - _GUTTER_WIDTH - _MARKER_WIDTH - name_width - 1
        for index in range(self._first_column, len(columns)):
            width = min(widths[index], _MAX_CELL_WIDTH)
            if width > free_width:
                return visible_widths
            visible_widths[index] = width
            free_width -= width
        visible_widths[0] = min(widths[0], name_width + free_width)
        return visible_widths

    def _render_header(self, width: int) -> StyledRow:
        """`‹` and `›` mark a side that has more columns."""
        query = self.data.query
        muted = self.palette.muted
        visible_widths = self._get_visible_widths()
        row = [(" " * _MARKER_WIDTH, muted)]
        for index, column_width in visible_widths.items():
            column = self.data.columns[index]
            text = column.header
            if column.is_numeric:
                text = align_right(text, column_width - 2)
            style = muted
            if column.key == query.sort_key:
                text += "▼" if query.is_descending else "▲"
                style = self.palette.plain + Style(bold=True)
            row.append((pad_or_truncate(text, column_width - 1), style))
            row.append(("‹" if index == 0 and self._first_column > 1 else " ", muted))
        if visible_widths and len(self.data.columns) - 1 not in visible_widths:
            row.append(("›", muted))
        return row

    def _render_row(self, run_row: RunRow, width: int) -> StyledRow:
        name = run_row.summary.name
        row = [(" " * _MARKER_WIDTH, self.palette.plain)]
        if (color_index := self._color_indices.get(name)) is not None:
            pin = "●" if name in self._pinned_names else " "
            style = get_series_style(color_index, is_dark=self.app.current_theme.dark)
            row = [(f"{pin}{SERIES_MARKERS[color_index]} ", style)]
        for index, column_width in self._get_visible_widths().items():
            text = run_row.cells[index]
            if self.data.columns[index].is_numeric:
                text = align_right(text, column_width - 2)
            text = elide_middle(text, column_width - 2)
            row.append((pad_or_truncate(text, column_width), self._get_cell_style(run_row, index)))
        return row

    def _get_cell_style(self, run_row: RunRow, index: int) -> Style:
        palette = self.palette
        column = self.data.columns[index]
        if column.key != STATUS_COLUMN:
            return palette.primary if column.is_varied else palette.plain
        return get_status_style(run_row.summary.state.status, palette)
