import math
import random

import numpy as np
import pytest
from rich.cells import cell_len
from textual.app import App

from rnn_tui.engine.runs.metrics import LossPoint
from rnn_tui.tui.loss_units import LossUnit
from rnn_tui.tui.run_monitor import LossHistory
from rnn_tui.tui.widgets.braille_canvas import BrailleCanvas
from rnn_tui.tui.widgets.chart_axis import Axis, fit_x_axis, fit_y_axis, format_aligned_ticks
from rnn_tui.tui.widgets.chart_data import Chart, Series
from rnn_tui.tui.widgets.chart_raster import ChartRaster
from rnn_tui.tui.widgets.loss_plot import LossPlot
from rnn_tui.tui.widgets.sparkline import get_loss_range, render_sparkline, resample_series
from tests.tui.chart_helpers import PALETTE, has_curve, is_braille, join_rows


def render_lines(x_values, y_values, width=65, height=11, cursor_x=None, **options):
    series = Series(x_values, y_values, PALETTE.accent)
    chart = Chart(series=[series], **{"x_axis": Axis(0, 60)} | options)
    return join_rows(ChartRaster(chart, width, height, PALETTE).render_rows(cursor_x))


def list_drawn_columns(lines):
    """The default size has 60 columns after a margin of 5, so a column is one x unit."""
    return sorted({index - 5 for line in lines for index, c in enumerate(line) if is_braille(c)})


def test_a_line_spans_only_the_measured_range():
    assert list_drawn_columns(render_lines([20.5, 30, 40.5], [3, 2, 1.5])) == list(range(20, 41))


@pytest.mark.parametrize(
    ("value", "is_y_log"), [(math.nan, False), (math.inf, False), (0, True), (-1, True)]
)
def test_an_unrepresentable_value_breaks_the_line(value, is_y_log):
    lines = render_lines([10.5, 20.5, 30, 40.5, 50.5], [3, 2, value, 2, 1], is_y_log=is_y_log)
    assert list_drawn_columns(lines) == [*range(10, 21), *range(40, 51)]


def test_a_single_point_is_a_dot_without_a_line():
    text = "".join(render_lines([30], [2]))
    assert text.count("•") == 1
    assert not has_curve(text)


def test_an_empty_chart_has_its_message_and_no_baseline():
    text = "".join(render_lines([], [], baseline=3, empty_message="not measured"))
    assert "not measured" in text
    assert not has_curve(text)


@pytest.mark.parametrize("is_y_log", [False, True])
def test_a_value_is_drawn_on_the_row_of_its_tick(is_y_log):
    lines = render_lines([10, 30, 50], [5, 2, 1], cursor_x=30, is_y_log=is_y_log)
    (line,) = (line for line in lines if "●" in line)
    assert float(line.partition("┤")[0]) == 2
    assert line.index("●") == lines[-1].index("▲")


def test_the_baseline_is_a_dashed_line_above_a_lower_loss():
    lines = render_lines([20, 40], [2, 1], baseline=4)
    (line,) = (line for line in lines if line.partition("┤")[0].strip() in ("4", "4.0"))
    assert list_drawn_columns([line]) == list(range(0, 60, 2))


def test_a_clipped_initial_drop_does_not_set_the_scale():
    def get_top_tick(**options):
        lines = render_lines([1, 10, 30, 60], [40, 2, 1.6, 1.5], **options)
        return max(float(line.partition("┤")[0]) for line in lines if "┤" in line)

    assert get_top_tick(clip_initial_drop=True) < 2.5
    assert get_top_tick() >= 30


def test_a_zoomed_chart_draws_a_segment_whose_ends_are_both_outside():
    lines = render_lines([0, 1000], [2, 1], x_axis=Axis(400, 460))
    assert list_drawn_columns(lines) == list(range(60))


def test_a_growing_series_repaints_few_rows():
    steps = list(range(1, 4000))
    losses = [1.5 + 3 / (1 + step / 50) for step in steps]
    changed_counts = []
    previous_lines = None
    for length in range(1000, 4000, 25):
        x_axis = fit_x_axis([steps[:length]])
        lines = render_lines(
            steps[:length], losses[:length], x_axis=x_axis, baseline=3.3, clip_initial_drop=True
        )
        changed_counts.append(sum(map(str.__ne__, lines, previous_lines or lines, strict=True)))
        previous_lines = lines
    assert np.mean(changed_counts) < 1.5


def test_any_series_fills_exactly_the_requested_size():
    rng = random.Random(0)
    special_values = [0, -1, math.nan, math.inf, 1e-320, 1e308, 1e99, 1e-99]
    for _ in range(400):
        scale = 10 ** rng.uniform(-12, 12)
        x_values = sorted(rng.choices(range(10 ** rng.randint(1, 9)), k=rng.randint(0, 30)))
        y_values = [rng.choice([scale, scale * rng.random(), *special_values]) for _ in x_values]
        if rng.random() < 0.5:
            y_values = [scale * (1 + rng.choice([0, 1e-15, 1]) * rng.random()) for _ in x_values]
        width = rng.randint(24, 120)
        height = rng.randint(2, 20)
        lines = render_lines(
            x_values,
            y_values,
            width,
            height,
            cursor_x=rng.choice([None, *x_values]),
            x_axis=fit_x_axis([x_values], is_log=rng.random() < 0.5),
            x_label="步数",
            is_y_log=rng.random() < 0.5,
            convert_y=rng.choice(list(LossUnit)).convert,
            baseline=rng.choice([None, 0, scale]),
            clip_initial_drop=rng.random() < 0.5,
        )
        assert list(map(cell_len, lines)) == [width] * height


def test_a_y_axis_covers_its_values_and_uses_most_of_its_rows():
    rng = random.Random(0)
    for _ in range(300):
        low = rng.uniform(-2, 5)
        high = low + rng.uniform(0.1, 5)
        axis = fit_y_axis(low, high, rng.randint(4, 40))
        assert axis.low <= low < high <= axis.high
        assert (high - low) / (axis.high - axis.low) > 0.5


def test_the_ticks_of_an_axis_have_one_notation():
    assert format_aligned_ticks([0.0008, 0.0016]) == ["0.0008", "0.0016"]
    assert format_aligned_ticks([1.5, 2, 2.5]) == ["1.5", "2.0", "2.5"]
    assert format_aligned_ticks([5000, 10_000]) == ["5k", "10k"]


def test_loss_units_convert_from_nats():
    assert [unit.format_loss(math.log(8)) for unit in LossUnit] == ["2.079", "3.000", "8.000"]


def test_a_sparkline_uses_every_level_despite_a_large_initial_loss():
    values = [40, *np.linspace(2, 1.5, 30)]
    assert len(set(render_sparkline(values, *get_loss_range([values]), 1)[0])) == 8


def test_a_sparkline_is_blank_before_the_first_and_after_the_last_point():
    values = resample_series(Series([4, 7], [2, 1], PALETTE.accent), Axis(0, 10), 10)
    assert render_sparkline(values, 1, 2, 1) == ["    █▆▃▁  "]


@pytest.mark.parametrize(("height", "is_chart"), [(2, False), (5, False), (6, True), (20, True)])
async def test_the_loss_plot_is_sparklines_in_few_rows_and_otherwise_lines(height, is_chart):
    app = App()
    plot = LossPlot()
    train = [LossPoint(step, step, 1 + 2 / step) for step in range(1, 100)]
    async with app.run_test():
        await app.mount(plot)
        plot.show_history(LossHistory(train, train[49::25]), 1.027, 3.3)
        text = "\n".join(join_rows(plot.render_rows(50, height)))
    assert "1.027" in text
    assert has_curve(text) == is_chart
    assert ("baseline 3.30" in text) == is_chart
    assert ("█" in text) != is_chart


def test_a_cell_has_the_pixels_of_only_the_last_path():
    canvas = BrailleCanvas(2, 1)
    canvas.draw_path([(0, 0), (3, 0)], PALETTE.primary)
    canvas.draw_path([(2, 3), (3, 3)], PALETTE.accent)
    assert canvas.cells == {(0, 0): ("⠉", PALETTE.primary), (1, 0): ("⣀", PALETTE.accent)}


@pytest.mark.parametrize(
    ("path", "is_dotted", "expected"),
    [
        ([(0, 0), (1, 7)], False, "⡇⢸"),
        ([(0, 7), (1, 0)], False, "⢸⡇"),
        ([(0, -100), (0, 100)], False, "⡇⡇"),
        ([(0, 0), (0, 7)], True, "⠅⠅"),
    ],
)
def test_a_steep_segment_has_one_pixel_in_each_row(path, is_dotted, expected):
    canvas = BrailleCanvas(1, 2)
    canvas.draw_path(path, PALETTE.primary, is_dotted=is_dotted)
    assert canvas.cells[0, 0][0] + canvas.cells[0, 1][0] == expected
