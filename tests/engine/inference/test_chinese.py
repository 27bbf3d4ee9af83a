import re
from dataclasses import asdict

import pytest

from rnn_tui.engine import Model, UserError
from rnn_tui.engine.inference.chinese import build_verse_constraints, can_write_verse, to_simplified
from tests.engine.inference.model_helpers import make_checkpoint

HAN_CHARS = "春風得意馬山月"


def make_model(data_format="lines", tokens=HAN_CHARS + "，。"):
    return Model(make_checkpoint(data_format, tokens), "poet")


@pytest.mark.parametrize("line_length", [5, 7])
@pytest.mark.parametrize(
    ("data_format", "other_tokens"), [("lines", "，。"), ("documents", "，。\n"), ("text", ",.\na")]
)
def test_quatrain_has_two_couplets(data_format, other_tokens, line_length):
    model = make_model(data_format, HAN_CHARS + other_tokens)
    poem = next(model.sample(seed=0, **asdict(build_verse_constraints(model, line_length))))
    line = f"[{HAN_CHARS}]{{{line_length}}}"
    assert re.fullmatch(f"({line}[，,]\n?{line}[。.]\n?){{2}}", poem)


@pytest.mark.parametrize(
    ("initials", "expected", "line_count"),
    [("春风", "春風", 4), ("春风 得意，马", "春風得意馬", 6)],
)
def test_acrostic_lines_start_with_the_converted_initials(initials, expected, line_count):
    model = make_model()
    poem = next(model.sample(seed=0, **asdict(build_verse_constraints(model, 5, initials))))
    assert len(poem) == 6 * line_count
    assert poem[::6].startswith(expected)


def test_presets_are_refused_with_the_cause():
    with pytest.raises(UserError, match="not in this model's vocabulary: 猫"):
        build_verse_constraints(make_model(), 5, "春猫")
    english_model = make_model(tokens="abc,.")
    assert not can_write_verse(english_model)
    with pytest.raises(UserError, match="cannot write Chinese verse"):
        build_verse_constraints(english_model, 5)


def test_conversion_is_by_phrase_and_keeps_other_text():
    assert to_simplified("乾坤，乾燥的風\n\tab\ud802") == "乾坤，干燥的风\n\tab\ud802"
