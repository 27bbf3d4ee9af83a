"""A list of choices that typing filters: the command palette, and the menu of a form's field."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from rich.cells import cell_len
from textual import events, on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.fuzzy import Matcher
from textual.widgets import Input

from rnn_tui.engine.translation import _
from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.modals.base import BaseModal, create_frame
from rnn_tui.tui.widgets.inputs import SanitizedInput
from rnn_tui.tui.widgets.row_widget import StyledRow, pad_or_truncate
from rnn_tui.tui.widgets.virtual_list import LIST_FORWARDING_BINDINGS, VirtualList

_COLUMN_GAP = 2
_FRAME_HEIGHT = 3  # the borders and the input


class MenuItem[T](NamedTuple):
    label: str
    value: T
    detail: str = ""


class MenuModal[T](BaseModal[T]):
    DEFAULT_CSS = """
    MenuModal VirtualList { height: 1fr; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [*LIST_FORWARDING_BINDINGS]

    def __init__(
        self,
        title: str,
        items: Sequence[MenuItem[T]],
        *,
        initial_value: T | None = None,
        placeholder: str = _("type to filter"),
    ) -> None:
        super().__init__()
        self._menu_title = title
        self._items = [
            item._replace(
                label=escape_single_line(item.label), detail=escape_single_line(item.detail)
            )
            for item in items
        ]
        self._label_width = max((cell_len(item.label) for item in self._items), default=0)
        self._detail_width = max((cell_len(item.detail) for item in self._items), default=0)
        self._query = ""
        self._query_input = SanitizedInput(placeholder=placeholder)
        self._item_list = VirtualList[MenuItem[T]](self._render_item, _("No matches."))
        self._item_list.can_focus = False
        values = [item.value for item in items]
        initial_index = values.index(initial_value) if initial_value in values else 0
        self._item_list.set_items(self._items, initial_index)

    def compose(self) -> ComposeResult:
        with create_frame(self._menu_title, _("↑↓ move · enter choose · esc cancel")) as frame:
            frame.add_class("menu")
            frame.styles.height = max(1, len(self._items)) + _FRAME_HEIGHT
            yield from (self._query_input, self._item_list)

    def action_move_highlight(self, delta: int) -> None:
        self._item_list.action_move_highlight(delta)

    def on_click(self, event: events.Click) -> None:
        if not self.query_one(".dialog").region.contains_point(event.screen_offset):
            self.dismiss()

    @on(Input.Changed)
    def _filter_items(self) -> None:
        query = self._query_input.value.strip()
        if query != self._query:
            self._query = query
            self._item_list.set_items(filter_menu_items(self._items, query), 0)

    @on(Input.Submitted)
    @on(VirtualList.Clicked)
    def _choose_item(self) -> None:
        self._filter_items()
        if item := self._item_list.highlighted_item:
            self.dismiss(item.value)

    def _render_item(self, item: MenuItem[T], width: int) -> StyledRow:
        """The details get the room that the labels leave, and at least a third of the row."""
        palette = self._item_list.palette
        min_detail_width = min(self._detail_width, width // 3)
        label_width = min(self._label_width, width - min_detail_width - _COLUMN_GAP)
        detail = pad_or_truncate(item.detail, width - label_width - _COLUMN_GAP)
        return [
            (pad_or_truncate(item.label, label_width) + " " * _COLUMN_GAP, palette.plain),
            (detail, palette.muted),
        ]


def filter_menu_items[T](items: Sequence[MenuItem[T]], query: str) -> list[MenuItem[T]]:
    """Return the items that contain each word of `query` or, if none does, its fuzzy matches."""
    words = query.casefold().split()
    exact_matches = [
        item
        for item in items
        if all(word in f"{item.label} {item.detail}".casefold() for word in words)
    ]
    if exact_matches:
        return sorted(exact_matches, key=lambda item: query.casefold() not in item.label.casefold())
    matcher = Matcher(query)
    fuzzy_matches = [item for item in items if matcher.match(item.label)]
    return sorted(fuzzy_matches, key=lambda item: matcher.match(item.label), reverse=True)
