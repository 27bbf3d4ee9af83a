"""Text colored by one unit's activation, with a legend and a chart of the same values."""

from rich.style import Style
from textual import on
from textual.app import ComposeResult
from textual.containers import Vertical

from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.escaping import render_visible_token
from rnn_tui.tui.themes import Palette
from rnn_tui.tui.widgets.chart_axis import Axis
from rnn_tui.tui.widgets.chart_data import Chart, Series
from rnn_tui.tui.widgets.line_chart import LineChart
from rnn_tui.tui.widgets.row_widget import StyledRow, StyledRows
from rnn_tui.tui.widgets.theme_observer import ThemeObserver
from rnn_tui.tui.widgets.token_text_view import TokenTextView

_MIN_MAGNITUDE = 1e-6  # prevents an empty scale
_LEGEND_HEIGHT = 3  # with a blank row above and below
_MIN_CHART_FRACTION = 0.25  # of the height
_CHART_CHAR_COUNT = 200  # about one for each pixel column, so that averaging hides no peak


class ActivationHeatmap(Vertical, ThemeObserver):
    DEFAULT_CSS = """
    ActivationHeatmap { width: 1fr; height: 1fr; }
    ActivationHeatmap TokenTextView { height: 1fr; }
    ActivationHeatmap LineChart { height: 25%; min-height: 9; max-height: 60%; margin-top: 1; }
    """

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.text = ""
        self.values: list[float] = []
        self._text_view = TokenTextView()
        self._legend = StyledRows()
        self._chart = LineChart(self.build_chart)
        self._value_range = (0.0, 1.0)
        self._selected_index: int | None = None

    def compose(self) -> ComposeResult:
        yield from (self._text_view, self._legend, self._chart)

    def handle_theme_change(self) -> None:
        self._update_display()

    def on_resize(self) -> None:
        self._resize_chart()

    def show_message(self, message: str) -> None:
        self._text_view.show_message(message)

    def show_values(self, text: str, values: list[float], *, is_gate: bool) -> None:
        """A gate's scale is [0, 1]. Any other fits `values`, since a cell state is unbounded."""
        if text != self.text:
            self._text_view.first_visible_row = 0
            self._selected_index = None
        self.text = text
        self.values = values
        magnitude = max([_MIN_MAGNITUDE, *map(abs, values)])
        self._value_range = (0, 1) if is_gate else (-magnitude, magnitude)
        self._update_display()

    def scroll_pages(self, page_count: int) -> None:
        self._text_view.action_scroll_pages(page_count)

    def build_chart(self, palette: Palette) -> Chart:
        """Plot the page of characters that has the selected one."""
        start = (self._selected_index or 0) // _CHART_CHAR_COUNT * _CHART_CHAR_COUNT
        positions = range(len(self.values))[start : start + _CHART_CHAR_COUNT]
        values = self.values[start : start + _CHART_CHAR_COUNT]
        return Chart(
            series=[Series(positions, values, palette.primary, _("activation by character"))],
            x_axis=Axis(start, start + max(1, len(positions))),
            x_label=pgettext("axis", "char"),
            is_x_integer=True,
        )

    def list_segments(self, palette: Palette) -> list[tuple[str, Style]]:
        """Return each character with its color, and then the legend."""
        styles = [self._get_char_style(palette, index) for index in range(len(self.text))]
        legend = self._render_scale(palette, "  ")
        return [*zip(self.text, styles, strict=True), ("\n\n", palette.plain), *legend]

    @on(TokenTextView.TokenClicked)
    def _select_token(self, event: TokenTextView.TokenClicked) -> None:
        self._selected_index = event.index if event.index < len(self.text) else None
        self._update_display()

    def _get_char_style(self, palette: Palette, index: int) -> Style:
        low, high = self._value_range
        return palette.get_heatmap_style(2 * (self.values[index] - low) / (high - low) - 1)

    def _render_scale(self, palette: Palette, swatch: str) -> StyledRow:
        low, high = self._value_range
        return [
            (f"{low:.2g} ", palette.muted),
            *((swatch, style) for style in palette.heatmap_styles),
            (f" {high:.2g}", palette.muted),
        ]

    def _resize_chart(self) -> None:
        """The chart also takes the rows that a short text leaves empty."""
        width, height = self.size
        wrapped_text = self._text_view.wrapped_text
        if wrapped_text.width != width:
            wrapped_text = wrapped_text.with_width(width)
        if self.text:
            free_height = height - wrapped_text.row_count - _LEGEND_HEIGHT
            self._chart.styles.height = max(int(height * _MIN_CHART_FRACTION), free_height)

    def _update_display(self) -> None:
        if not self.text:
            return
        palette = self._text_view.palette
        self._text_view.show_tokens(
            self.text, lambda index: self._get_char_style(palette, index), self._selected_index
        )
        self._resize_chart()
        swatch = "a" if self.app.no_color else " "  # bold and underline need visible text
        readout = _("click: value")
        if (index := self._selected_index) is not None:
            readout = f"{render_visible_token(self.text[index])} = {self.values[index]:+.4f}"
        self._legend.set_rows(
            [*self._render_scale(palette, swatch), (f"  {readout}", palette.muted)]
        )
        self._chart.cursor_x = self._selected_index
        self._chart.update_rows()
