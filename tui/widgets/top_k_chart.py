"""A bar chart of the most probable next tokens."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style
from textual import events
from textual.message import Message

from rnn_tui.tui.app_state import MAX_TOP_K_COUNT
from rnn_tui.tui.escaping import render_visible_token
from rnn_tui.tui.widgets.line_wrapping import wrap_lines
from rnn_tui.tui.widgets.match_line import MATCH_MARKER, format_excerpt
from rnn_tui.tui.widgets.row_widget import RowWidget, StyledRow, pad_or_truncate
lazy from rnn_tui.engine.drafts.session_state import DisplayedPrediction

RULED_OUT_MARKER = "×"  # dimming alone would be invisible without color
_BASE_HEIGHT = 8  # the rows in a terminal of 80x24
_MAX_STREAMED_ROWS_PER_SECOND = 45
_PARTIAL_BLOCKS = " ▏▎▍▌▋▊▉"  # by eighths of a cell
_LABELS_WIDTH = 10  # the rank, the percentage, the markers and the spaces between them
_MIN_TOKEN_WIDTH = 2
_ROUNDS_TO_ONE_PERCENT = 0.0095
_ROUNDS_TO_TENTH_PERCENT = 0.0005


class _Bar(NamedTuple):
    rank: int | None  # from 0; None for a sampled token that is outside the displayed top k
    token: str
    probability: float


def render_bar(fraction: float, width: int) -> str:
    full_count, eighths = divmod(
        round(fraction * width * len(_PARTIAL_BLOCKS)), len(_PARTIAL_BLOCKS)
    )
    return ("█" * full_count + _PARTIAL_BLOCKS[eighths])[:width].ljust(width)


def format_percent(probability: float) -> str:
    """For example: 42%, .3%, 0%."""
    if probability >= _ROUNDS_TO_ONE_PERCENT:
        return f"{probability:.0%}"
    if probability >= _ROUNDS_TO_TENTH_PERCENT:
        return f"{probability:.1%}".lstrip("0")
    return "0%"


class TopKChart(RowWidget):
    """The first row, if there is room for it, has the text that the prediction follows."""

    @dataclass
    class TokenSelected(Message):
        rank: int  # from 0
        token: str

    _prediction: DisplayedPrediction | None = None
    _bar_count = 0
    _message = ""
    _streamed_time = -math.inf  # of the last update while streaming

    def show_prediction(
        self, prediction: DisplayedPrediction | None, bar_count: int, *, is_streaming: bool = False
    ) -> None:
        """`bar_count` applies to the smallest layout. Each further row adds a bar.

        With `is_streaming`, a taller chart skips more updates, so its bandwidth is constant.
        """
        interval = self.size.height / _MAX_STREAMED_ROWS_PER_SECOND
        if is_streaming and time.monotonic() - self._streamed_time < interval:
            return
        self._streamed_time = time.monotonic() if is_streaming else -math.inf
        self._prediction = prediction
        self._bar_count = bar_count
        self._message = ""
        self.update_rows()

    def show_message(self, message: str) -> None:
        self._prediction = None
        self._message = message
        self.update_rows()

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        palette = self.palette
        if (prediction := self._prediction) is None:
            return [[(line, palette.muted)] for line in wrap_lines(self._message, width)]
        bars = self._get_bars(height)
        token_widths = [cell_len(render_visible_token(bar.token)) for bar in bars]
        token_width = min(width // 3, max([_MIN_TOKEN_WIDTH, *token_widths]))
        rows = [self._render_bar_row(prediction, bar, token_width, width) for bar in bars]
        if self._has_context_row(height):
            context = format_excerpt(prediction.context, width - 1)
            rows.insert(0, [(context, palette.muted), ("▁", palette.accent)])
        return rows

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        bars = self._get_bars(self.size.height)
        index = offset.y - 1 if self._has_context_row(self.size.height) else offset.y
        if 0 <= index < len(bars) and (rank := bars[index].rank) is not None:
            self.post_message(self.TokenSelected(rank, bars[index].token))

    def _render_bar_row(
        self, prediction: DisplayedPrediction, bar: _Bar, token_width: int, width: int
    ) -> StyledRow:
        palette = self.palette
        label_style = palette.plain
        value_style = palette.primary
        rank_label = "·"
        marker = ""
        if bar.rank is not None:
            rank_label = str(bar.rank + 1) if bar.rank < MAX_TOP_K_COUNT else " "
        if bar.rank is not None and prediction.ruled_out and prediction.ruled_out[bar.rank]:
            label_style = palette.muted + Style(dim=True)
            value_style = label_style
            marker = RULED_OUT_MARKER
        if bar.token == self._get_sampled_token():
            value_style = palette.accent
            marker = "◂"
        explanation = prediction.match_explanation
        is_match = explanation is not None and bar.token == explanation.predicted_token
        token_label = pad_or_truncate(render_visible_token(bar.token), token_width)
        blocks = render_bar(bar.probability, width - token_width - _LABELS_WIDTH)
        percent = format_percent(bar.probability)
        value = f"{blocks} {percent:>4}{MATCH_MARKER if is_match else ' '}{marker}"
        return [(f"{rank_label} {token_label} ", label_style), (value, value_style)]

    def _has_context_row(self, height: int) -> bool:
        return height > self._bar_count

    def _get_sampled_token(self) -> str:
        """Strip the separator that `Step.char` adds to a label or to EOS, as in `Step.top`."""
        token = self._prediction.step.char if self._prediction else ""
        return (token.strip() or token[0]) if len(token) > 1 else token

    def _get_bars(self, height: int) -> list[_Bar]:
        if self._prediction is None:
            return []
        step = self._prediction.step
        row_count = height - 1 if self._has_context_row(height) else height
        bar_count = self._bar_count + max(0, height - _BASE_HEIGHT)
        top_tokens = step.top[: min(bar_count, row_count)]
        bars = [
            _Bar(rank, token, probability) for rank, (token, probability) in enumerate(top_tokens)
        ]
        sampled_token = self._get_sampled_token()
        has_probability = step.p >= 0  # NaN for an out-of-vocabulary character
        if sampled_token and has_probability and all(bar.token != sampled_token for bar in bars):
            return [*bars[: row_count - 1], _Bar(None, sampled_token, step.p)]
        return bars
