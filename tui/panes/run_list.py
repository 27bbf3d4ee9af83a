"""The training pane's list of runs, with as many columns as fit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.translation import pgettext
from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.formatting import (
    format_accuracy,
    format_count,
    format_duration,
    format_loss,
    format_status,
)
from rnn_tui.tui.widgets.row_widget import StyledRow, elide_middle
from rnn_tui.tui.widgets.run_cells import align_right, format_run_corpus, get_status_style
from rnn_tui.tui.widgets.virtual_list import VirtualList

MIN_NAME_WIDTH = 6
_COLUMN_GAP = 2
_MAX_COLUMN_WIDTH = 36


class _Column(NamedTuple):
    header: str
    format_cell: Callable[[RunState], str]
    priority: int  # columns with lower values get room first
    is_numeric: bool = False


def _format_status_cell(state: RunState) -> str:
    if state.status is RunStatus.RUNNING:
        return f"{format_status(state)} {state.progress:3.0%}"
    if state.queue_position:
        return f"{format_status(state)} #{state.queue_position}"
    return format_status(state)


_NAME_HEADER = pgettext("column", "RUN")
_STATUS = _Column(pgettext("column", "STATUS"), _format_status_cell, 0)
_LOSS = _Column(
    pgettext("column", "VAL LOSS"), lambda state: format_loss(state.val_loss), 0, is_numeric=True
)
_COLUMNS = (
    _Column(pgettext("column", "CORPUS"), format_run_corpus, 5),
    _Column(pgettext("column", "MODEL"), lambda state: state.model, 2),
    _Column(
        pgettext("column", "PARAMS"),
        lambda state: format_count(state.parameters) if state.parameters else "",
        6,
        is_numeric=True,
    ),
    _STATUS,
    _Column(pgettext("column", "STEPS"), lambda state: f"{state.step:,}", 3, is_numeric=True),
    _Column(
        pgettext("column", "TIME"), lambda state: format_duration(state.seconds), 4, is_numeric=True
    ),
    _LOSS,
    # Accuracy is shown with its row count and baseline, or not at all.
    _Column(pgettext("column", "ACCURACY"), lambda state: format_accuracy(state, compact=True), 1),
)


class RunList(VirtualList[RunState]):
    def __init__(self) -> None:
        super().__init__(self._render_run, render_header=self._render_column_headers)
        self._column_widths: dict[_Column, int] = {}
        self._name_width = 0

    def set_runs(self, states: Sequence[RunState], highlighted_index: int) -> None:
        if states is not self.items:
            self._measure_columns(states)
        self.set_items(states, highlighted_index)

    def _measure_columns(self, states: Sequence[RunState]) -> None:
        """A column whose cells are all empty gets no width."""
        name_width = max((cell_len(state.name) for state in states), default=0)
        self._name_width = min(name_width, _MAX_COLUMN_WIDTH)
        self._column_widths = {}
        for column in _COLUMNS:
            if width := max(map(cell_len, map(column.format_cell, states)), default=0):
                width = max(width, cell_len(column.header))
                self._column_widths[column] = min(width, _MAX_COLUMN_WIDTH)

    def _select_columns(self, width: int) -> dict[_Column, int]:
        """Return the width of each column that fits, in order of display."""
        free_width = width
        selected = set()
        for column in sorted(self._column_widths, key=lambda column: column.priority):
            required_width = self._column_widths[column] + _COLUMN_GAP
            name_width = MIN_NAME_WIDTH if column in (_STATUS, _LOSS) else self._name_width
            if required_width + name_width <= free_width:
                selected.add(column)
                free_width -= required_width
        return {column: size for column, size in self._column_widths.items() if column in selected}

    def _render_column_headers(self, width: int) -> StyledRow:
        return self._render_cells(_NAME_HEADER, lambda column: (column.header, Style.null()), width)

    def _render_run(self, state: RunState, width: int) -> StyledRow:
        palette = self.palette
        styles = {_STATUS: get_status_style(state.status, palette), _LOSS: palette.plain}
        return self._render_cells(
            state.name,
            lambda column: (column.format_cell(state), styles.get(column, palette.muted)),
            width,
        )

    def _render_cells(
        self, name: str, get_cell: Callable[[_Column], tuple[str, Style]], width: int
    ) -> StyledRow:
        column_widths = self._select_columns(width)
        name_width = width - sum(size + _COLUMN_GAP for size in column_widths.values())
        row = [(elide_middle(escape_single_line(name), name_width), Style.null())]
        for column, column_width in column_widths.items():
            text, style = get_cell(column)
            text = escape_single_line(text)
            if column.is_numeric:
                text = align_right(text, column_width)
            row.append((" " * _COLUMN_GAP + elide_middle(text, column_width), style))
        return row
