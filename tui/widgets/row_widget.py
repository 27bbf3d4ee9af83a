"""Widgets made of styled rows, which repaint only the rows that change, to save bandwidth."""

from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.themes import Palette, get_palette
from rnn_tui.tui.widgets.theme_observer import ThemeObserver

type StyledRow = Sequence[tuple[str, Style]]

_LABEL_GAP = 2
_current_titles: WeakKeyDictionary[Widget, dict[str, str]] = WeakKeyDictionary()


class RowWidget(ThemeObserver):
    """Subclasses implement `render_rows`, and must escape its text: see `escaping.py`."""

    ALLOW_SELECT = False
    _rows: Sequence[StyledRow] = ()
    _base_style = Style.null()

    @property
    def palette(self) -> Palette:
        return get_palette(self.app)

    def render_rows(self, width: int, height: int) -> Sequence[StyledRow]:
        raise NotImplementedError

    def handle_theme_change(self) -> None:
        self.update_rows()

    def on_resize(self) -> None:
        self.update_rows()

    def update_rows(self) -> None:
        """Render the rows again, and repaint those that differ."""
        width, height = self.size
        if not (width and height):
            return
        previous_rows = self._rows
        self._rows = self.render_rows(width, height)
        for y in range(min(height, max(len(previous_rows), len(self._rows)))):
            if _get_row(previous_rows, y) != _get_row(self._rows, y):
                self.refresh(Region(0, y, width, 1))

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base_style = self.rich_style  # it walks the ancestors, which is too slow for each row
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        base_style = self._base_style
        row = _get_row(self._rows, y)
        strip = Strip([Segment(text, base_style + style) for text, style in row if text])
        return strip.adjust_cell_length(self.size.width, base_style).simplify()


class StyledRows(RowWidget):
    """Displays the rows that its owner sets."""

    DEFAULT_CSS = "StyledRows { height: 1; }"
    _assigned_rows: Sequence[StyledRow] = ()

    def set_rows(self, *rows: StyledRow) -> None:
        self._assigned_rows = rows
        self.update_rows()

    def render_rows(self, width: int, height: int) -> Sequence[StyledRow]:
        return self._assigned_rows


def get_row_width(row: StyledRow) -> int:
    return sum(cell_len(text) for text, _ in row)


def center_rows(rows: Sequence[StyledRow], width: int) -> list[StyledRow]:
    """Indent `rows` equally, so that the widest is centered in `width` cells."""
    indent = " " * ((width - max(map(get_row_width, rows)) + 1) // 2)
    return [[(indent, Style.null()), *row] for row in rows]


def render_labeled_values(
    values: Mapping[str, str], width: int, palette: Palette
) -> list[StyledRow]:
    """Return a row for each label, with its value escaped and aligned."""
    label_width = max(map(cell_len, values), default=0) + _LABEL_GAP
    return [
        [
            (pad_or_truncate(label, label_width), palette.muted),
            (elide_middle(escape_single_line(value), width - label_width), palette.plain),
        ]
        for label, value in values.items()
    ]


def pad_or_truncate(text: str, width: int) -> str:
    """Return `text` with a width of exactly `width` terminal cells."""
    if width > 0 and cell_len(text) > width:
        return set_cell_size(text, width - 1) + "…"
    return set_cell_size(text, max(0, width))


def elide_middle(text: str, width: int) -> str:
    """Like `pad_or_truncate`, but keep the end too: it distinguishes the runs of a sweep."""
    if width <= 1 or cell_len(text) <= width:
        return pad_or_truncate(text, width)
    tail = set_cell_size(text[::-1], 2 * (width - 1) // 3).rstrip()[::-1]
    return pad_or_truncate(text, width - cell_len(tail)) + tail


def select_fitting_text(variants: Sequence[str], width: int) -> str:
    """Return the first of `variants` that fits `width` cells, or else the last, truncated."""
    fitting_variants = (text for text in variants if cell_len(text) <= width)
    return next(fitting_variants, pad_or_truncate(variants[-1], width))


def set_border_titles(
    widget: Widget, title: str | None = None, subtitle: str | None = None
) -> None:
    """Set titles as plain text, and only if they change: setting one repaints the whole widget."""
    current = _current_titles.setdefault(widget, {})
    for attribute, text in (("border_title", title), ("border_subtitle", subtitle)):
        if text is not None and current.get(attribute) != text:
            current[attribute] = text
            setattr(widget, attribute, Content(escape_single_line(text)))


def _get_row(rows: Sequence[StyledRow], y: int) -> StyledRow:
    return rows[y] if y < len(rows) else ()
