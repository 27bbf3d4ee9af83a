"""A horizontal axis of checkpoint labels, which scrolls to keep the selected one visible."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.style import Style
from textual import events
from textual.message import Message

from rnn_tui.engine.translation import pgettext
from rnn_tui.tui.widgets.row_widget import RowWidget, StyledRow

_AXIS_LABEL = pgettext("axis", "step")
_TICKS_OFFSET = cell_len(_AXIS_LABEL) + 1  # after the left overflow marker
_MIN_TICK_WIDTH = 8
_TICK_PADDING = 3  # a space on each side of the label, and at least one cell of the axis line


class CheckpointAxis(RowWidget):
    DEFAULT_CSS = "CheckpointAxis { height: 1; }"

    @dataclass
    class TickClicked(Message):
        index: int

    def __init__(self) -> None:
        super().__init__()
        self._labels: Sequence[str] = [""]
        self._selected_index = 0
        self._visible_indices = range(0)

    @property
    def _tick_width(self) -> int:
        return max(_MIN_TICK_WIDTH, max(map(cell_len, self._labels)) + _TICK_PADDING)

    def show_ticks(self, labels: Sequence[str], selected_index: int) -> None:
        self._labels = labels
        self._selected_index = selected_index
        self.update_rows()

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        self._scroll_to_selection(width)
        visible = self._visible_indices
        muted = self.palette.muted
        selected_style = self.palette.accent + Style(bold=True, reverse=True)
        row = [(_AXIS_LABEL + ("‹" if visible.start else " "), muted)]
        for index in visible:
            tick = f" {self._labels[index]} "
            row.append((tick, selected_style if index == self._selected_index else muted))
            if index < len(self._labels) - 1:
                row.append(("─" * (self._tick_width - cell_len(tick)), muted))
        if visible.stop < len(self._labels):
            row.append(("›", muted))
        return [row]

    def on_click(self, event: events.Click) -> None:
        """A click on an overflow marker selects the nearest hidden tick."""
        if (offset := event.get_content_offset(self)) is not None:
            index = self._visible_indices.start + (offset.x - _TICKS_OFFSET) // self._tick_width
            self.post_message(self.TickClicked(index))

    def _scroll_to_selection(self, width: int) -> None:
        ticks_width = width - _TICKS_OFFSET - 1  # before the right overflow marker
        count = max(1, min(len(self._labels), ticks_width // self._tick_width))
        start = min(self._visible_indices.start, self._selected_index, len(self._labels) - count)
        start = max(start, self._selected_index - count + 1)
        self._visible_indices = range(start, start + count)
