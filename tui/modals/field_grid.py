"""The labeled fields of a form, drawn as the rows of one widget.

Mounting a widget takes over a millisecond, so a widget for each field and label would make a large
form slow to open. The only child is an input, which is moved over the focused text field.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched, groupby, pairwise
from operator import attrgetter
from typing import ClassVar

from rich.cells import cell_len, chop_cells
from rich.style import Style
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.geometry import Offset, Region, Size
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input

from rnn_tui.engine.translation import _
from rnn_tui.tui.cycling import get_next_option
from rnn_tui.tui.escaping import escape_single_line, mask_controls
from rnn_tui.tui.modals.menu import MenuItem, MenuModal
from rnn_tui.tui.themes import Palette
from rnn_tui.tui.widgets.inputs import SanitizedInput
from rnn_tui.tui.widgets.row_widget import RowWidget, StyledRow, pad_or_truncate

type _GridRow = str | tuple[str, ...]  # a heading, which may be blank, or the keys of fields

_MAX_SINGLE_COLUMN_FIELDS = 8
_FORM_OVERHEAD_ROWS = 8  # the frame, the help and the message
_MENU_MARKER = " ▾"


@dataclass(frozen=True)
class FieldSpec:
    key: str
    label: str
    value: str = ""
    placeholder: str = ""
    choices: Sequence[MenuItem[str]] = ()  # empty for a text field
    help: str = ""  # shown while the field has the focus
    group: str = ""  # the heading above a sequence of fields


class FieldGrid(RowWidget, can_focus=True):
    """It has the focus itself while a choice field is focused."""

    DEFAULT_CSS = "FieldGrid { height: auto; }"
    FOCUS_ON_CLICK = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,tab", "move_focus(1)", priority=True),
        Binding("up,shift+tab", "move_focus(-1)", priority=True),
        Binding("left", "move_choice(-1)"),
        Binding("right", "move_choice(1)"),
        Binding("space", "open_menu"),
    ]

    @dataclass
    class Changed(Message):
        key: str

    class Focused(Message):
        """`focused_field` is another field."""

    def __init__(self, fields: Sequence[FieldSpec]) -> None:
        super().__init__()
        self._fields = {field.key: field for field in fields}
        self._values = {
            field.key: field.value if field.choices else mask_controls(field.value)
            for field in fields
        }
        self._focused_key = fields[0].key
        self._label_width = max(cell_len(field.label) for field in fields)
        self._column_count = 1 if len(fields) <= _MAX_SINGLE_COLUMN_FIELDS else 2
        self._value_regions: dict[str, Region] = {}
        self._input = SanitizedInput(select_on_focus=False)

    @property
    def focused_field(self) -> FieldSpec:
        return self._fields[self._focused_key]

    def get_values(self) -> dict[str, str]:
        self._store_input_value()
        return dict(self._values)

    def set_value(self, key: str, value: str) -> None:
        if value == self.get_values()[key]:
            return
        self._values[key] = value
        if key == self._focused_key:
            self._load_input_value()
        self.update_rows()
        self.post_message(self.Changed(key))

    def set_choices(self, key: str, choices: Sequence[MenuItem[str]]) -> None:
        self._fields[key] = replace(self._fields[key], choices=choices)
        self.update_rows()

    def show_automatic_values(self, texts: Mapping[str, str]) -> None:
        """Show what blank fields stand for: as a placeholder, or in the blank choice."""
        for key, text in texts.items():
            field = self._fields[key]
            label = _("auto ({value})").format(value=text) if text else _("auto")
            choices = [item if item.value else item._replace(label=label) for item in field.choices]
            self._fields[key] = replace(field, placeholder=text, choices=choices)
        self._input.placeholder = mask_controls(self.focused_field.placeholder)
        self.update_rows()

    def focus_field(self, key: str) -> None:
        """Before the grid is mounted, this selects the field that will get the focus."""
        self._store_input_value()
        self._focused_key = key
        if self.is_attached:
            self._start_editing()

    def compose(self) -> ComposeResult:
        yield self._input

    def on_mount(self) -> None:
        self._start_editing()

    def on_resize(self) -> None:
        self._update_focused_region()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        offset = event.screen_offset - self.region.offset
        if (key := self._find_field(offset)) and key != self._focused_key:
            self.focus_field(key)
            cell_count = offset.x - self._value_regions[key].x
            lines = chop_cells(self._input.value, cell_count) if cell_count > 0 else []
            self._input.cursor_position = len(lines[0]) if lines else 0

    def on_click(self, event: events.Click) -> None:
        if self._find_field(event.screen_offset - self.region.offset) == self._focused_key:
            self.action_open_menu()

    def action_move_focus(self, delta: int) -> None:
        self.focus_field(get_next_option(list(self._fields), self._focused_key, delta))

    def action_move_choice(self, delta: int) -> None:
        key = self._focused_key
        if values := [item.value for item in self._list_choices(key)]:
            self.set_value(key, get_next_option(values, self._values[key], delta))

    def action_open_menu(self) -> None:
        field = self.focused_field

        def apply_choice(value: str | None) -> None:
            if value is not None:
                self.set_value(field.key, value)

        if field.choices and self.screen.is_active:
            choices = self._list_choices(field.key)
            menu = MenuModal(field.label, choices, initial_value=self._values[field.key])
            self.app.push_screen(menu, apply_choice)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._list_grid_rows())

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        palette = self.palette
        self._value_regions = self._compute_value_regions(width)
        rows: list[StyledRow] = []
        for grid_row in self._list_grid_rows():
            if isinstance(grid_row, str):
                rows.append([(grid_row, palette.heading)])
                continue
            row: list[tuple[str, Style]] = []
            for key in grid_row:
                label = self._fields[key].label
                padding = " " * (self._label_width - cell_len(label))
                row.append((f"{padding}{label} ", palette.label))
                row += self._render_value(key, palette)
                row.append((" ", palette.plain))
            rows.append(row)
        return rows

    def _render_value(self, key: str, palette: Palette) -> StyledRow:
        width = self._value_regions[key].width
        field = self._fields[key]
        value = self._values[key]
        background = palette.focused_field if key == self._focused_key else palette.field
        style = background if value else background + palette.placeholder
        if not field.choices:
            return [(pad_or_truncate(escape_single_line(value or field.placeholder), width), style)]
        label = next(item.label for item in self._list_choices(key) if item.value == value)
        text = pad_or_truncate(escape_single_line(label), width - len(_MENU_MARKER))
        return [(text, style), (_MENU_MARKER, background + palette.muted)]

    def _list_grid_rows(self) -> list[_GridRow]:
        """Blank rows separate the groups if the terminal is high enough to show all the rows."""
        rows: list[_GridRow] = []
        for heading, fields in groupby(self._fields.values(), attrgetter("group")):
            rows += ["", heading] if heading else [""]
            rows += batched((field.key for field in fields), self._column_count, strict=False)
        if len(rows) + _FORM_OVERHEAD_ROWS > self.app.size.height:
            return list(filter(None, rows))
        return rows

    def _compute_value_regions(self, width: int) -> dict[str, Region]:
        """A space follows each label, and separates the columns."""
        count = self._column_count
        column_edges = [column * (width + 1) // count for column in range(count + 1)]
        spans = [
            (left + self._label_width + 1, max(1, right - left - self._label_width - 2))
            for left, right in pairwise(column_edges)
        ]
        return {
            key: Region(x, y, value_width, 1)
            for y, grid_row in enumerate(self._list_grid_rows())
            if not isinstance(grid_row, str)
            for key, (x, value_width) in zip(grid_row, spans, strict=False)
        }

    def _find_field(self, offset: Offset) -> str | None:
        regions = self._value_regions.items()
        return next((key for key, region in regions if region.contains_point(offset)), None)

    def _list_choices(self, key: str) -> Sequence[MenuItem[str]]:
        """The current value is an extra choice if the field's choices lack it."""
        choices = self._fields[key].choices
        value = self._values[key]
        if choices and all(item.value != value for item in choices):
            return [*choices, MenuItem(value, value)]
        return choices

    def _start_editing(self) -> None:
        is_text_field = not self.focused_field.choices
        self._load_input_value()
        self._input.display = is_text_field
        self.screen.set_focus(self._input if is_text_field else self, scroll_visible=False)
        self._update_focused_region()
        self.post_message(self.Focused())

    def _update_focused_region(self) -> None:
        self.update_rows()
        if (region := self._value_regions.get(self._focused_key)) is None:
            return  # there is no layout yet
        self._input.styles.offset = region.offset
        self._input.styles.width = region.width
        self.call_after_refresh(self._move_terminal_cursor)
        if isinstance(self.parent, Widget):
            # Include the previous row, which may be the group's heading.
            self.parent.scroll_to_region(region.grow((1, 0, 0, 0)), animate=False, immediate=True)

    def _move_terminal_cursor(self) -> None:
        """An input method shows its candidates at the terminal's cursor."""
        if self._input.has_focus:
            self.app.cursor_position = self._input.cursor_screen_offset

    def _load_input_value(self) -> None:
        field = self.focused_field
        with self._input.prevent(Input.Changed):
            self._input.value = "" if field.choices else self._values[field.key]
        self._input.placeholder = mask_controls(field.placeholder)
        self._input.select_all()

    @on(Input.Changed)
    def _store_input_value(self) -> None:
        key = self._focused_key
        is_editing = self.is_mounted and not self.focused_field.choices
        if is_editing and self._input.value != self._values[key]:
            self._values[key] = self._input.value
            self.post_message(self.Changed(key))
