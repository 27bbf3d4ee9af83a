"""The base class of modals."""

import functools
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from rich.segment import Segment
from rich.style import Style
from textual import events, on
from textual.binding import Binding, BindingType
from textual.color import Color
from textual.containers import Vertical, VerticalScroll
from textual.geometry import Region, Size
from textual.reactive import Reactive
from textual.screen import ModalScreen, Screen
from textual.strip import Strip
from textual.widget import Widget

from rnn_tui.engine.translation import _
from rnn_tui.tui.input_queue import wait_for_queue
from rnn_tui.tui.screens.base import GuardedScreen
from rnn_tui.tui.textual_compat import paint_screen, render_screen
from rnn_tui.tui.widgets.row_widget import RowWidget, set_border_titles


class BaseModal[T](ModalScreen[T | None], GuardedScreen[T | None]):
    """Escape dismisses it with the result None. Opening it paints the terminal once."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", _("close"))]
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)  # not the whole terminal
    _has_layout = False
    _is_painted = False
    _backdrop: Sequence[Strip] = ()
    _backdrop_size: Size | None = None
    _backdrop_tint: Color | None = None

    @property
    def _covered_screen(self) -> Screen[Any] | None:
        """None once this modal has been dismissed."""
        screens = self.app.screen_stack
        return screens[screens.index(self) - 1] if self in screens else None

    @property
    def is_current(self) -> bool:
        """Skip the paints of the first two layouts, which precede the widgets' Resize events."""
        return self._has_layout and super().is_current

    @on(events.Resize)
    async def _handle_resize(self) -> None:
        if self._has_layout:
            self.call_later(self._update_backdrop)  # Textual resizes the covered screen next
        else:
            await _wait_for_rows(self)
            self.call_later(self._paint_first_frame)

    async def _update_backdrop(self) -> None:
        if self._backdrop_size not in (None, self.size) and (covered := self._covered_screen):
            await _wait_for_rows(covered)
            self._backdrop_tint = None
            self.refresh()

    def _paint_first_frame(self) -> None:
        self._has_layout = True
        paint_screen(self)

    def refresh(self, *regions: Region, **options: bool) -> Self:
        """The first paint is of the whole screen, so an earlier request would send it twice."""
        return super().refresh(*regions, **options) if self._is_painted else self

    def render_lines(self, crop: Region) -> list[Strip]:
        """Dim the covered screen once. Textual would render and dim it again at each layout."""
        self._is_painted = True
        tint = self.styles.background
        if tint.a < 1 and tint != self._backdrop_tint and (covered := self._covered_screen):
            self._backdrop = [_dim_strip(strip, tint) for strip in render_screen(covered)]
            self._backdrop_size = self.size
            self._backdrop_tint = tint
        if tint.a == 1 or self._backdrop_size != self.size:
            return [Strip.blank(crop.width, self.rich_style)] * crop.height
        return [strip.crop(crop.x, crop.right) for strip in self._backdrop[crop.y : crop.bottom]]


class ScrollArea(VerticalScroll):
    BLANK = True  # it has no border, and its child covers it, so its own rows need no rendering


def create_frame(title: str, key_hints: str, *, tall: bool = False) -> Vertical:
    frame = Vertical(classes="dialog tall" if tall else "dialog")
    set_border_titles(frame, title, key_hints)
    return frame


async def _wait_for_rows(screen: Screen[Any]) -> None:
    """Wait until each `RowWidget` has handled its Resize event, which renders its rows."""
    for widget in screen.query(RowWidget):
        await wait_for_queue(widget)


def _dim_strip(strip: Strip, tint: Color) -> Strip:
    segments = [Segment(text, style and _dim_style(style, tint)) for text, style, _control in strip]
    return Strip(segments, strip.cell_length).simplify()


@functools.lru_cache(maxsize=1024)
def _dim_style(style: Style, tint: Color) -> Style:
    colors = (
        (Color.from_rich_color(color) + tint).rich_color if color else None
        for color in (style.color, style.bgcolor)
    )
    return style.clear_meta_and_links() + Style.from_color(*colors)
