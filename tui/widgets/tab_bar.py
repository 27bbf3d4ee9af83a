"""The top line of every screen: the tabs, and the utilization of the CPU or GPU."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.style import Style
from textual import events
from textual.message import Message

from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.navigation import TAB_SPECS, Tab
from rnn_tui.tui.widgets.row_widget import RowWidget, StyledRow, get_row_width, select_fitting_text

_APP_NAME = " rnn-tui "
_MIN_WIDTH_FOR_APP_NAME = 100


class TabBar(RowWidget):
    DEFAULT_CSS = "TabBar { dock: top; height: 1; background: $surface; pointer: pointer; }"

    @dataclass
    class TabClicked(Message):
        tab: Tab

    def __init__(self, active_tab: Tab) -> None:
        super().__init__()
        self._active_tab = active_tab
        self._usage_texts: Sequence[str] = ()
        self._tab_columns: dict[Tab, range] = {}

    def on_mount(self) -> None:
        main_tab_bar = self.app.screen_stack[0].query_one(TabBar)
        self.show_usage(main_tab_bar._usage_texts)

    def show_usage(self, texts: Sequence[str]) -> None:
        """Show the first of `texts` that fits beside the tabs."""
        self._usage_texts = texts
        self.update_rows()

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        row = self._render_tabs(width, padding=" ")
        if get_row_width(row) > width:
            row = self._render_tabs(width, padding="")
        free_width = width - get_row_width(row)
        texts = [f" {escape_single_line(text)} " for text in self._usage_texts]
        usage = select_fitting_text([*texts, ""], free_width)
        return [[*row, (" " * (free_width - cell_len(usage)) + usage, self.palette.muted)]]

    def on_click(self, event: events.Click) -> None:
        for tab, columns in self._tab_columns.items():
            if event.x in columns:
                self.post_message(self.TabClicked(tab))

    def _render_tabs(self, width: int, padding: str) -> StyledRow:
        palette = self.palette
        row: list[tuple[str, Style]] = []
        if width >= _MIN_WIDTH_FOR_APP_NAME:
            row.append((_APP_NAME, palette.primary + Style(bold=True)))
        for tab, spec in TAB_SPECS.items():
            key_style = palette.accent
            label_style = palette.plain
            if tab is self._active_tab:
                label_style = palette.primary + Style(bold=True, reverse=True)
                key_style = label_style
            key = "" if tab is Tab.HOME else f"{spec.key.upper()} "
            start = get_row_width(row)
            row += [(f" {key}", key_style), (spec.label + padding, label_style)]
            self._tab_columns[tab] = range(start, get_row_width(row))
        return row
