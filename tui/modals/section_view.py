"""Headed sections of text and two-column tables, drawn as the rows of one widget."""

from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import NamedTuple

from rich.cells import cell_len
from textual.geometry import Size

from rnn_tui.tui.themes import Palette
from rnn_tui.tui.widgets.line_wrapping import wrap_lines
from rnn_tui.tui.widgets.row_widget import RowWidget, StyledRow, get_row_width, pad_or_truncate

_MIN_COLUMN_WIDTH = 66
_COLUMN_GAP = 3
_TERM_GAP = 2
_MAX_TERM_FRACTION = 0.35


class Section(NamedTuple):
    heading: str
    text: str = ""
    entries: Collection[tuple[str, str]] = ()  # (term, definition)


class SectionView(RowWidget):
    """It is as high as its content, so its parent must scroll."""

    DEFAULT_CSS = "SectionView { height: auto; }"

    def __init__(self, *, highlight_terms: bool = False) -> None:
        super().__init__()
        self._highlight_terms = highlight_terms
        self._columns: Sequence[Sequence[Section]] = ()
        self._cached_rows: list[StyledRow] = []
        self._cache_key: tuple[int, Palette] | None = None

    def set_columns(self, *columns: Sequence[Section]) -> None:
        """The columns are side by side if the width allows it, and otherwise stacked."""
        self._columns = columns
        self._cache_key = None
        self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.render_rows(width, container.height))

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        if self._columns and self._cache_key != (width, self.palette):
            self._cache_key = (width, self.palette)
            self._cached_rows = self._render_columns(width)
        return self._cached_rows

    def _render_columns(self, width: int) -> list[StyledRow]:
        column_width = (width + _COLUMN_GAP) // len(self._columns)
        if column_width < _MIN_COLUMN_WIDTH:
            blocks = (self._render_sections(column, width) for column in self._columns)
            return [row for block in blocks for row in ((), *block)][1:]
        columns = [
            self._render_sections(column, column_width - _COLUMN_GAP) for column in self._columns
        ]
        plain = self.palette.plain
        return [
            [
                span
                for cell in cells
                for span in (*cell, (" " * (column_width - get_row_width(cell)), plain))
            ]
            for cells in zip_longest(*columns, fillvalue=())
        ]

    def _render_sections(self, sections: Sequence[Section], width: int) -> list[StyledRow]:
        palette = self.palette
        term_style = palette.accent if self._highlight_terms else palette.label
        term_widths = [cell_len(term) for section in sections for term, _ in section.entries]
        term_width = min(max(term_widths, default=0) + _TERM_GAP, int(width * _MAX_TERM_FRACTION))
        rows: list[StyledRow] = []
        for section in sections:
            if rows:
                rows.append(())
            rows.append([(section.heading, palette.heading)])
            rows += [[(line, palette.plain)] for line in _wrap_text(section.text, width)]
            if section.text and section.entries:
                rows.append(())
            for term, definition in section.entries:
                line_pairs = zip_longest(
                    _wrap_text(term, term_width - 1),
                    _wrap_text(definition, width - term_width),
                    fillvalue="",
                )
                rows += [
                    [(pad_or_truncate(left, term_width), term_style), (right, palette.plain)]
                    for left, right in line_pairs
                ]
        return rows


def _wrap_text(text: str, width: int) -> list[str]:
    """Like `wrap_lines`, but keep the line breaks and blank lines within `text`."""
    paragraphs = text.rstrip("\n").split("\n") if text else []
    return [line for paragraph in paragraphs for line in wrap_lines(paragraph, width) or [""]]
