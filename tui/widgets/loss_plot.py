"""A run's training and validation loss: sparklines in few rows, and otherwise a line chart."""

from collections.abc import Sequence
from dataclasses import replace

from rich.cells import set_cell_size
from rich.style import Style

from rnn_tui.engine.runs.metrics import LossPoint
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.formatting import format_loss
from rnn_tui.tui.run_monitor import LossHistory
from rnn_tui.tui.themes import Palette
from rnn_tui.tui.widgets.chart_axis import Axis, fit_x_axis
from rnn_tui.tui.widgets.chart_data import Chart, Series
from rnn_tui.tui.widgets.line_chart import MIN_CHART_HEIGHT, LineChart
from rnn_tui.tui.widgets.row_widget import StyledRow
from rnn_tui.tui.widgets.sparkline import get_loss_range, render_sparkline, resample_series

_NAME_WIDTH = 9
_LOSS_WIDTH = 5
_SPARKLINE_LABEL_WIDTH = 15


def build_loss_series(points: Sequence[LossPoint], style: Style, label: str) -> Series:
    return Series([point.step for point in points], [point.loss for point in points], style, label)


def build_loss_chart(all_series: Sequence[Series], baseline: float | None) -> Chart:
    """The x values of `all_series` are steps."""
    return Chart(
        series=all_series,
        x_axis=fit_x_axis([series.x_values for series in all_series]),
        x_label=pgettext("axis", "step"),
        is_x_integer=True,
        baseline=baseline,
        baseline_label=_("baseline {loss}").format(loss=format_loss(baseline, 2)),
        clip_initial_drop=True,
        empty_message=_("No loss has been measured yet."),
    )


class LossPlot(LineChart):
    def __init__(self) -> None:
        super().__init__(self._build_loss_chart)
        self._history = LossHistory()
        self._best_val_loss: float | None = None
        self._baseline: float | None = None

    def show_history(
        self, history: LossHistory, best_val_loss: float | None, baseline: float | None
    ) -> None:
        """The validation label shows `best_val_loss`, as the run list does."""
        self._history = history
        self._best_val_loss = best_val_loss
        self._baseline = baseline
        self.update_rows()

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        if height >= MIN_CHART_HEIGHT:
            return super().render_rows(width, height)
        all_series = self._build_series(self.palette)
        last_step = max([1, *(series.x_values[-1] for series in all_series if series.x_values)])
        column_count = max(1, width - _SPARKLINE_LABEL_WIDTH)
        all_losses = [
            resample_series(series, Axis(0, last_step), column_count) for series in all_series
        ]
        low, high = get_loss_range(all_losses)
        rows: list[StyledRow] = []
        for series, losses, loss in zip(all_series, all_losses, self._get_losses(), strict=True):
            label = set_cell_size(series.label, _NAME_WIDTH) + format_loss(loss)[:_LOSS_WIDTH]
            for index, line in enumerate(render_sparkline(losses, low, high, max(1, height // 2))):
                margin = set_cell_size("" if index else label, _SPARKLINE_LABEL_WIDTH)
                rows.append([(margin, self.palette.plain), (line, series.style)])
        return rows

    def _get_losses(self) -> tuple[float | None, float | None]:
        """Return the values of the training and the validation label."""
        train = self._history.train
        return train[-1].loss if train else None, self._best_val_loss

    def _build_series(self, palette: Palette) -> list[Series]:
        train = build_loss_series(self._history.train, palette.primary, pgettext("loss", "train"))
        return [
            replace(train, is_dotted=self.app.no_color),
            build_loss_series(self._history.validation, palette.accent, pgettext("loss", "val")),
        ]

    def _build_loss_chart(self, palette: Palette) -> Chart:
        all_series = [
            replace(series, label=f"{series.label} {format_loss(loss)}")
            for series, loss in zip(self._build_series(palette), self._get_losses(), strict=True)
        ]
        return build_loss_chart(all_series, self._baseline)
