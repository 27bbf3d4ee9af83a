"""Scrollable text in which each token has its own style and can be clicked."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import ClassVar

from rich.cells import cell_len
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from rnn_tui.tui.escaping import render_token
from rnn_tui.tui.widgets.row_widget import RowWidget, StyledRow
from rnn_tui.tui.widgets.wrapped_text import BLANK_LINE_TOKEN, WrappedText

_CURSOR_STYLE = Style(reverse=True)
_WHEEL_ROW_COUNT = 3


class TokenTextView(RowWidget):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pageup", "scroll_pages(-1)", show=False),
        Binding("pagedown", "scroll_pages(1)", show=False),
    ]

    @dataclass
    class TokenClicked(Message):
        index: int

    def __init__(self) -> None:
        super().__init__()
        self.wrapped_text = WrappedText()
        self.first_visible_row = 0
        self._get_token_style: Callable[[int], Style] = lambda _index: Style.null()
        self._cursor_index: int | None = None
        self._shows_tail = False

    def show_message(self, text: str, style: Style | None = None) -> None:
        """Show `text` from its start in one style, by default muted."""
        text_style = self.palette.muted if style is None else style
        self.first_visible_row = 0
        self.show_tokens(text, lambda _index: text_style)

    def show_tail(self, tokens: Sequence[str], get_style: Callable[[int], Style]) -> None:
        """Show the last rows of `tokens`. The view then always ends with its text."""
        self._shows_tail = True
        self.show_tokens(tokens, get_style)

    def show_tokens(
        self,
        tokens: Sequence[str],
        get_style: Callable[[int], Style],
        cursor_index: int | None = None,
    ) -> None:
        """`get_style` receives a token's index. The view scrolls to keep the cursor visible."""
        self.wrapped_text = self.wrapped_text.with_tokens(tokens)
        self._get_token_style = get_style
        self._cursor_index = cursor_index
        if cursor_index is not None:
            cursor_row = self.wrapped_text.find_row(cursor_index)
            if not 0 <= cursor_row - self.first_visible_row < self.size.height:
                # Scrolling repaints every row, so scroll by half a page at a time.
                self.first_visible_row = max(0, cursor_row - self.size.height // 2)
        self.update_rows()

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        if width != self.wrapped_text.width:
            self.wrapped_text = self.wrapped_text.with_width(width)
            if self._cursor_index is not None:
                self.first_visible_row = self.wrapped_text.find_row(self._cursor_index) - height + 1
        row_count = self.wrapped_text.row_count
        if self._shows_tail:
            self.first_visible_row = row_count - height
        self.first_visible_row = max(0, min(self.first_visible_row, row_count - 1))
        stop_row = min(row_count, self.first_visible_row + height)
        return [self._render_row(row) for row in range(self.first_visible_row, stop_row)]

    def action_scroll_pages(self, page_count: int) -> None:
        self._scroll_rows(page_count * max(1, self.size.height - 1))

    def on_mouse_scroll_down(self) -> None:
        self._scroll_rows(_WHEEL_ROW_COUNT)

    def on_mouse_scroll_up(self) -> None:
        self._scroll_rows(-_WHEEL_ROW_COUNT)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None:
            row = min(self.first_visible_row + offset.y, self.wrapped_text.row_count - 1)
            self.post_message(self.TokenClicked(self.wrapped_text.find_index(row, offset.x)))

    def _scroll_rows(self, delta: int) -> None:
        max_row = max(self.first_visible_row, self.wrapped_text.row_count - self.size.height)
        self.first_visible_row = min(self.first_visible_row + delta, max_row)
        self.update_rows()

    def _render_row(self, row: int) -> StyledRow:
        """Merge neighboring tokens of one style, which saves escape sequences."""
        segments = map(self._render_token, self.wrapped_text.get_row_indices(row))
        return [
            ("".join(text for text, _ in group), style)
            for style, group in itertools.groupby(segments, itemgetter(1))
        ]

    def _render_token(self, index: int) -> tuple[str, Style]:
        text = ""
        style = Style.null()
        if index < len(self.wrapped_text.tokens):
            token = self.wrapped_text.tokens[index]
            text = "" if token == BLANK_LINE_TOKEN else render_token(token)
            style = self._get_token_style(index)
        if index != self._cursor_index:
            return text, style
        if not cell_len(text):  # the cursor needs a cell
            text = f" {text}"
        return text, style + _CURSOR_STYLE
