"""A selection list of any length, which renders only its visible rows."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.cells import set_cell_size
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from rnn_tui.tui.bindings import END_DELTA
from rnn_tui.tui.widgets.row_widget import RowWidget, StyledRow

PAGE_LENGTH = 10
_GUTTER_WIDTH = 2
_DOUBLE_CLICK_COUNT = 2

# For a modal whose input has the focus, and whose `action_move_highlight` forwards to its list.
LIST_FORWARDING_BINDINGS = (
    Binding("up", "move_highlight(-1)"),
    Binding("down", "move_highlight(1)"),
    Binding("pageup", f"move_highlight({-PAGE_LENGTH})"),
    Binding("pagedown", f"move_highlight({PAGE_LENGTH})"),
)


class VirtualList[T](RowWidget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move_highlight(-1)", show=False),
        Binding("down,j", "move_highlight(1)", show=False),
        Binding("pageup", f"move_highlight({-PAGE_LENGTH})", show=False),
        Binding("pagedown", f"move_highlight({PAGE_LENGTH})", show=False),
        Binding("home", f"move_highlight({-END_DELTA})", show=False),
        Binding("end", f"move_highlight({END_DELTA})", show=False),
    ]

    class Highlighted(Message):
        """The user moved the highlight."""

    class Clicked(Message):
        """The user clicked a row, which is now highlighted."""

    class Selected(Message):
        """The user double-clicked the highlighted row."""

    def __init__(
        self,
        render_item: Callable[[T, int], StyledRow],
        empty_message: str = "",
        *,
        render_header: Callable[[int], StyledRow] | None = None,
    ) -> None:
        """`render_item` receives an item and the available width, and `render_header` the width."""
        super().__init__()
        self.items: Sequence[T] = ()
        self.highlighted_index = 0
        self.empty_message = empty_message
        self._first_visible_index = 0
        self._render_item = render_item
        self._render_header = render_header

    @property
    def highlighted_item(self) -> T | None:
        return self.items[self.highlighted_index] if self.items else None

    def set_items(self, items: Sequence[T], highlighted_index: int) -> None:
        self.items = items
        self.highlighted_index = max(0, min(highlighted_index, len(items) - 1))
        self.update_rows()

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        if not self.items:
            return [[(self.empty_message, self.palette.muted)]]
        if self._render_header is None:
            return self._render_items(width, height)
        header_style = self.palette.muted + Style(bold=True)
        header = [
            (text, header_style + style)
            for text, style in self._render_header(width - _GUTTER_WIDTH)
        ]
        gutter = (" " * _GUTTER_WIDTH, header_style)
        return [[gutter, *header], *self._render_items(width, max(1, height - 1))]

    def _render_items(self, width: int, height: int) -> list[StyledRow]:
        # Scroll as little as possible to show the highlight, and leave no empty rows at the end.
        first = min(self._first_visible_index, self.highlighted_index, len(self.items) - height)
        first = max(0, first, self.highlighted_index - height + 1)
        self._first_visible_index = first
        last = min(len(self.items), first + height) - 1
        is_active = self.has_focus or not self.can_focus
        rows: list[StyledRow] = []
        for index in range(first, last + 1):
            row = self._render_item(self.items[index], width - _GUTTER_WIDTH)
            if index == self.highlighted_index:
                style = self.palette.primary + Style(bold=True, reverse=is_active)
                text = "▸ " + "".join(text for text, _ in row)
                rows.append([(set_cell_size(text, width), style)])
                continue
            gutter = "  "
            if index == last and last < len(self.items) - 1:
                gutter = "↓ "
            elif index == first and first > 0:
                gutter = "↑ "
            rows.append([(gutter, self.palette.muted), *row])
        return rows

    def action_move_highlight(self, delta: int) -> None:
        previous_index = self.highlighted_index
        self.set_items(self.items, previous_index + delta)
        if self.highlighted_index != previous_index:
            self.post_message(self.Highlighted())

    def watch_has_focus(self, _has_focus: bool) -> None:  # noqa: FBT001
        super().watch_has_focus(_has_focus)
        self.update_rows()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        row = offset.y - 1 if self._render_header else offset.y
        index = self._first_visible_index + row
        if row >= 0 and index < len(self.items):
            self.action_move_highlight(index - self.highlighted_index)
            self.post_message(self.Clicked())
            if event.chain == _DOUBLE_CLICK_COUNT:
                self.post_message(self.Selected())

    def on_mouse_scroll_down(self) -> None:
        self.action_move_highlight(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move_highlight(-1)
