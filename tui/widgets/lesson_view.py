"""The tutorial's page, centered: its status, diagram, explanation and loss curve."""

from dataclasses import dataclass, replace

from rich.cells import cell_len

from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.formatting import format_loss
from rnn_tui.tui.widgets.chart_axis import Axis, fit_x_axis
from rnn_tui.tui.widgets.chart_data import Chart, Series
from rnn_tui.tui.widgets.line_chart import MIN_CHART_HEIGHT, render_chart
from rnn_tui.tui.widgets.line_wrapping import wrap_lines
from rnn_tui.tui.widgets.loss_plot import build_loss_chart
from rnn_tui.tui.widgets.rnn_diagram import RnnDiagram
from rnn_tui.tui.widgets.row_widget import RowWidget, StyledRow, get_row_width
from rnn_tui.tui.widgets.sparkline import get_loss_range, render_sparkline, resample_series

_MIN_PAGE_WIDTH = 78
_EXPLANATION_HEIGHT = 3  # reserved, so that the layout does not depend on the current text
_MAX_CHART_HEIGHT = 22
_SPACER_COUNT = 5  # blank rows: around and between the status, diagram, explanation and chart
_MIN_CHART_STEPS = 10


@dataclass(frozen=True, kw_only=True)
class Lesson:
    status: str
    diagram: RnnDiagram
    explanation: str
    losses: tuple[float, ...]  # by step, from 0
    bigram_entropy: float


class LessonView(RowWidget):
    DEFAULT_CSS = "LessonView { height: 1fr; }"
    _lesson: Lesson | None = None

    def show_lesson(self, lesson: Lesson) -> None:
        self._lesson = lesson
        self.update_rows()

    def build_chart(self) -> Chart | None:
        if (lesson := self._lesson) is None:
            return None
        steps = range(len(lesson.losses))
        series = Series(steps, lesson.losses, self.palette.primary, pgettext("legend", "loss"))
        baseline_label = _("lowest possible without recurrence: {loss}")
        return replace(
            build_loss_chart([series], lesson.bigram_entropy or None),
            x_axis=fit_x_axis([steps, [_MIN_CHART_STEPS]]),
            baseline_label=baseline_label.format(loss=format_loss(lesson.bigram_entropy)),
            clip_initial_drop=False,
        )

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        if self._lesson is None:
            rows: list[StyledRow] = [[(_("Loading torch…"), self.palette.muted)]]
            page_width = get_row_width(rows[0])
        else:
            rows, page_width = self._render_page(self._lesson, width, height)
        left_margin = (" " * ((width - page_width + 1) // 2), self.palette.plain)
        top_margin: list[StyledRow] = [[]] * ((height - len(rows)) // 2)
        return [*top_margin, *([left_margin, *row] for row in rows)]

    def _render_page(self, lesson: Lesson, width: int, height: int) -> tuple[list[StyledRow], int]:
        """Return the rows and their width. Without room for a chart, the status has a sparkline."""
        min_width = min(width, _MIN_PAGE_WIDTH)
        status: list[StyledRow] = [
            [(line, self.palette.typed)] for line in wrap_lines(lesson.status, width)
        ]
        text_height = len(status) + len(self._render_explanation(lesson, min_width))
        diagram = lesson.diagram.render_rows(width, height - text_height)
        page_width = min(
            width, max([min_width, cell_len(lesson.status), *map(get_row_width, diagram)])
        )
        explanation = self._render_explanation(lesson, page_width)
        free_height = height - len(status) - len(diagram) - len(explanation) - _SPACER_COUNT
        chart = self.build_chart()
        if chart and free_height >= MIN_CHART_HEIGHT:
            chart_height = min(free_height, _MAX_CHART_HEIGHT)
            chart_rows = render_chart(chart, page_width, chart_height, self.palette)
            return [*status, [], *diagram, [], *explanation, [], *chart_rows], page_width
        column_count = min(len(lesson.losses), page_width - cell_len(lesson.status) - 1)
        if chart and column_count > 1:
            losses = resample_series(chart.series[0], Axis(0, len(lesson.losses)), column_count)
            line = render_sparkline(losses, *get_loss_range([losses]), 1)[0]
            status[0] = [*status[0], (f" {line}", self.palette.muted)]
        return [*status, *diagram, *explanation], page_width

    def _render_explanation(self, lesson: Lesson, width: int) -> list[StyledRow]:
        lines = wrap_lines(lesson.explanation, width)
        lines += [""] * (_EXPLANATION_HEIGHT - len(lines))
        return [[(line, self.palette.plain)] for line in lines]
