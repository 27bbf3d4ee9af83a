"""The characters at which a unit's activation is highest and lowest, with their contexts."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.style import Style

from rnn_tui.engine.translation import _
from rnn_tui.tui.escaping import escape_single_line, render_visible_token
from rnn_tui.tui.widgets.row_widget import RowWidget, StyledRow, pad_or_truncate

_VALUE_WIDTH = 7
_FOLLOWING_WIDTH = 8  # of the character itself and the text after it
_MIN_PEAK_DISTANCE = 6  # in characters
_CHAR_STYLE = Style(bold=True, reverse=True)


class ActivationExtremes(RowWidget):
    _text = ""
    _values: Sequence[float] = ()

    def show_values(self, text: str, values: Sequence[float]) -> None:
        self._text = text
        self._values = values
        self.update_rows()

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        palette = self.palette
        count = (height - 3) // 2
        if count < 1 or not self._values:
            return []
        rows: list[StyledRow] = []
        ascending_indices = sorted(range(len(self._values)), key=self._values.__getitem__)
        for heading, ranked_indices, style in (
            (_("Highest"), ascending_indices[::-1], palette.error),
            (_("Lowest"), ascending_indices, palette.primary),
        ):
            indices = _select_peaks(ranked_indices[: len(ranked_indices) // 2], count)
            rows.append([(heading, palette.muted)])
            rows += [self._render_context(index, width, style) for index in indices]
            rows.append([])
        return rows

    def _render_context(self, index: int, width: int, style: Style) -> StyledRow:
        context_width = max(0, width - _VALUE_WIDTH - _FOLLOWING_WIDTH)
        context = escape_single_line(self._text[max(0, index - context_width) : index])
        while cell_len(context) > context_width:
            context = context[1:]
        char = render_visible_token(self._text[index])
        following = escape_single_line(self._text[index + 1 : index + _FOLLOWING_WIDTH])
        return [
            (
                pad_or_truncate(f"{self._values[index]:+.3f}"[: _VALUE_WIDTH - 1], _VALUE_WIDTH),
                style,
            ),
            (" " * (context_width - cell_len(context)) + context, self.palette.plain),
            (char, style + _CHAR_STYLE),
            (following, self.palette.muted),
        ]


def _select_peaks(ranked_indices: Iterable[int], count: int) -> list[int]:
    """Skip the neighbors of a selected index, which would repeat its context."""
    peaks: list[int] = []
    for index in ranked_indices:
        if all(abs(index - peak) >= _MIN_PEAK_DISTANCE for peak in peaks):
            peaks.append(index)
        if len(peaks) == count:
            break
    return peaks
