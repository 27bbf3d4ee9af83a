"""Converting what a screen shows to a self-contained file."""

import io
from collections.abc import Iterable

from rich.console import Console
from rich.style import Style
from rich.terminal_theme import DEFAULT_TERMINAL_THEME
from rich.text import Text

from rnn_tui.engine.export.svg_plot import PlotSeries, render_line_plot
from rnn_tui.tui.escaping import escape_controls
from rnn_tui.tui.widgets.chart_data import Chart

_HTML_TEMPLATE = """<!DOCTYPE html>
<meta charset="utf-8">
<pre style="white-space: pre-wrap; color: {foreground}; background: {background}">{code}</pre>
"""


def render_chart_svg(chart: Chart, title: str) -> str:
    """Plot every point within the chart's x range, in its displayed units."""
    plot_series = []
    for series in chart.series:
        points = [
            (x, chart.convert_y(y))
            for x, y in zip(series.x_values, series.y_values, strict=True)
            if chart.x_axis.low <= x <= chart.x_axis.high
        ]
        if points:
            x_values, y_values = zip(*points, strict=True)
            plot_series.append(
                PlotSeries(series.label, x_values, y_values, is_dashed=series.is_dotted)
            )
    if plot_series and chart.baseline is not None and chart.include_baseline:
        x_limits = [
            min(series.xs[0] for series in plot_series),
            max(series.xs[-1] for series in plot_series),
        ]
        baseline = [chart.convert_y(chart.baseline)] * 2
        plot_series.append(PlotSeries(chart.baseline_label, x_limits, baseline, is_dashed=True))
    return render_line_plot(
        plot_series,
        title=title,
        x_label=chart.x_label,
        y_label="",
        log_x=chart.x_axis.is_log,
        log_y=chart.is_y_log,
    )


def render_styled_html(segments: Iterable[tuple[str, Style]]) -> str:
    """Return a page with black text on white."""
    console = Console(file=io.StringIO(), record=True)
    text = Text.assemble(*((escape_controls(text), style) for text, style in segments))
    console.print(text, soft_wrap=True)
    return console.export_html(
        theme=DEFAULT_TERMINAL_THEME, code_format=_HTML_TEMPLATE, inline_styles=True
    )
