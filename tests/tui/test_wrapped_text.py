import random

import pytest

from rnn_tui.tui.widgets.line_wrapping import wrap_lines
from rnn_tui.tui.widgets.wrapped_text import BLANK_LINE_TOKEN, WrappedText


@pytest.mark.parametrize("seed", range(5))
def test_incremental_wrapping_equals_wrapping_from_the_start(seed):
    rng = random.Random(seed)
    wrapped_text = WrappedText().with_width(rng.randint(9, 40))
    for _ in range(100):
        prefix = wrapped_text.tokens[: rng.randint(0, 2 * len(wrapped_text.tokens))]
        suffix = "".join(rng.choices("abcdefgh月（，  \n", k=rng.randint(0, 30)))
        wrapped_text = wrapped_text.with_tokens(prefix + suffix)
        assert wrapped_text == wrapped_text.with_width(wrapped_text.width)


@pytest.mark.parametrize("seed", range(5))
def test_wrapping_after_an_edit_anywhere_equals_wrapping_from_the_start(seed):
    rng = random.Random(seed)
    alphabet = [*"abcdefgh月月（，   \n", BLANK_LINE_TOKEN]
    wrapped_text = WrappedText().with_width(rng.randint(9, 40))
    wrapped_text = wrapped_text.with_tokens(rng.choices(alphabet, k=1200))
    for _ in range(100):
        tokens = list(wrapped_text.tokens)
        start = rng.randint(0, len(tokens))
        tokens[start : start + rng.randint(0, 5)] = rng.choices(alphabet, k=rng.randint(0, 5))
        wrapped_text = wrapped_text.with_tokens(tokens)
        assert wrapped_text == wrapped_text.with_width(wrapped_text.width)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("白日依山盡黃河入海流，欲窮", ["白日依山盡黃河入海", "流，欲窮"]),
        ("白日依山盡黃河入海（流）", ["白日依山盡黃河入海", "（流）"]),
        ("白日依山盡黃河 m 入海流", ["白日依山盡黃河 m 入", "海流"]),
        ("白日依山盡黃河入海Enter", ["白日依山盡黃河入海", "Enter"]),
    ],
)
def test_chinese_fills_its_rows_and_keeps_punctuation_with_its_text(text, expected):
    assert wrap_lines(text, 21) == expected


def test_vertical_movement_passes_the_blank_row_between_documents():
    wrapped_text = WrappedText().with_width(20).with_tokens(["a", BLANK_LINE_TOKEN, "b"])
    assert wrapped_text.row_count == 3
    assert wrapped_text.find_vertical_neighbor(0, 1) == 2
    assert wrapped_text.find_vertical_neighbor(2, -1) == 1


def test_vertical_movement_keeps_the_column_across_wide_characters():
    wrapped_text = WrappedText().with_width(20).with_tokens("月月月\nabcdef")
    assert wrapped_text.find_vertical_neighbor(2, 1) == 8
    assert wrapped_text.find_vertical_neighbor(8, -1) == 2
    assert wrapped_text.find_vertical_neighbor(2, -1) == 0
    assert wrapped_text.find_vertical_neighbor(8, 1) == 10
