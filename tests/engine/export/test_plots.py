import math
import random
from xml.etree import ElementTree

import pytest

from rnn_tui.engine.export.svg_plot import PlotSeries, render_line_plot
from rnn_tui.engine.export.ticks import format_ticks, get_linear_ticks, get_log_ticks


def parse_plot(*series, **options):
    labels = {"title": "title", "x_label": "x", "y_label": "y"}
    return ElementTree.fromstring(render_line_plot(series, **labels | options))


def list_pixels(root):
    points = root.find(".//{*}polyline").get("points").split()
    return [tuple(map(float, point.split(","))) for point in points]


@pytest.mark.parametrize(
    ("get_ticks", "low", "high", "expected"),
    [
        (get_linear_ticks, 0.1, 0.3, "0.1 0.15 0.2 0.25 0.3"),
        (get_linear_ticks, 0, 21_000, "0 5k 10k 15k 20k"),
        (get_linear_ticks, 2, 2, "2"),
        (get_log_ticks, 1e-5, 0.2, "1e-5 1e-4 0.001 0.01 0.1"),
        (get_log_ticks, 1.21, 1.29, "1.22 1.24 1.26 1.28"),
    ],
)
def test_ticks_are_round(get_ticks, low, high, expected):
    assert format_ticks(get_ticks(low, high, 6)) == expected.split()


@pytest.mark.parametrize("get_ticks", [get_linear_ticks, get_log_ticks])
def test_ticks_are_in_range_few_enough_and_distinct(get_ticks):
    rng = random.Random(0)
    for _ in range(500):
        low = 10 ** rng.uniform(-9, 9)
        high = low * (1 + 10 ** rng.uniform(-5, 6))
        max_count = rng.randint(3, 12)
        ticks = get_ticks(low, high, max_count)
        assert 1 <= len(ticks) <= max_count
        assert all(low * (1 - 1e-8) <= tick <= high * (1 + 1e-8) for tick in ticks)
        assert len(set(format_ticks(ticks))) == len(ticks)


def test_point_is_drawn_at_the_tick_of_its_value():
    root = parse_plot(PlotSeries("a", [1, 2, 3], [1, 10, 1000]), log_y=True)
    label = next(text for text in root.iterfind("{*}text") if text.text == "10")
    plot_top = float(root.find("{*}svg").get("y"))
    text_baseline_offset = 4
    expected = float(label.get("y")) - text_baseline_offset - plot_top
    assert list_pixels(root)[1][1] == pytest.approx(expected, abs=0.2)


def test_labels_stay_text():
    label = "</text><script>唐&\x1b\udc80\uffff"
    root = parse_plot(PlotSeries(label, [1], [1]), title=label)
    texts = [text.text for text in root.iterfind("{*}text")]
    assert texts.count("</text><script>唐&␛‹DC80›\ufffd") == 2
    assert root.find(".//{*}script") is None


def test_long_series_is_downsampled_and_keeps_its_spike():
    ys = [1.0] * 20_000
    ys[12_345] = 9
    pixels = list_pixels(parse_plot(PlotSeries("a", range(len(ys)), ys)))
    assert len(pixels) < 500
    assert len({y for _, y in pixels}) == 2


@pytest.mark.parametrize("is_log", [False, True])
@pytest.mark.parametrize(
    ("ys", "linear_count", "log_count"),
    [([], 0, 0), ([0], 1, 0), ([2, 2], 2, 2), ([math.nan, math.inf, -1, 1e30], 2, 1)],
)
def test_only_representable_points_are_drawn(ys, linear_count, log_count, is_log):
    series = PlotSeries("a", range(1, len(ys) + 1), ys)
    pixels = list_pixels(parse_plot(series, log_x=is_log, log_y=is_log))
    assert len(pixels) == (log_count if is_log else linear_count)
    assert all(math.isfinite(x + y) for x, y in pixels)
