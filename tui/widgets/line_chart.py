"""A line chart below a one-row legend."""

from collections.abc import Callable

from rich.cells import cell_len

from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.themes import Palette
from rnn_tui.tui.widgets.chart_data import BASELINE_SWATCH, Chart
from rnn_tui.tui.widgets.chart_raster import ChartRaster
from rnn_tui.tui.widgets.row_widget import RowWidget, StyledRow

MIN_CHART_HEIGHT = 6  # including the legend


class LineChart(RowWidget):
    def __init__(self, build_chart: Callable[[Palette], Chart]) -> None:
        """`build_chart` is called by `update_rows`, and when the size or the theme changes."""
        super().__init__()
        self.cursor_x: float | None = None
        self.build_chart = build_chart

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        chart = self.build_chart(self.palette)
        return render_chart(chart, width, height, self.palette, self.cursor_x)


def render_chart(
    chart: Chart, width: int, height: int, palette: Palette, cursor_x: float | None = None
) -> list[StyledRow]:
    """The legend has each label that fits `width`."""
    entries = [(series.swatch, series.style, series.label) for series in chart.series]
    if chart.baseline is not None:
        entries.append((BASELINE_SWATCH, palette.muted, chart.baseline_label))
    legend = []
    free_width = width
    for swatch, style, label in entries:
        text = f" {escape_single_line(label)}"
        if label and cell_len(swatch + text) <= free_width:
            legend += [(swatch, style), (f"{text}  ", palette.plain)]
            free_width -= cell_len(f"{swatch}{text}  ")
    return [legend, *ChartRaster(chart, width, height - 1, palette).render_rows(cursor_x)]
