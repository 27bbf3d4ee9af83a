import numpy as np
import pytest

from rnn_tui.engine import FEATURES, Finder, Model, UserError, activations, load
from rnn_tui.engine.interpretability import unit_search
from rnn_tui.engine.interpretability.features import make_regex_feature
from tests.engine.inference.model_helpers import make_checkpoint
from tests.helpers import generate_names, generate_prose


def test_best_unit_has_the_reported_correlation_on_unseen_text(finished_runs):
    model = load("prose")
    best = Finder(model).find("inside quotes")[0]
    assert best.tracks
    text = generate_prose(3000, seed=9)
    values = activations(model, text, best.unit.layer, best.unit.signal)[:, best.unit.index]
    is_quoted = np.cumsum([char == '"' for char in text]) % 2
    assert np.corrcoef(values, is_quoted)[0, 1] == pytest.approx(best.strength, abs=0.15)


def test_absent_or_unpredictable_feature_has_no_tracking_unit(finished_runs):
    finder = Finder(load("prose"))
    assert finder.find("inside comments") == []
    assert not finder.match(r".(?=.{12}e)")[0].tracks  # depends on random future characters


def test_invalid_pattern_is_rejected(finished_runs):
    with pytest.raises(UserError, match="not a regular expression"):
        Finder(load("prose")).match("(")


@pytest.mark.parametrize("name", ["list", "pairs", "tags"])
def test_text_argument_has_one_sequence_per_line(finished_runs, name):
    inputs = generate_names(200)
    finder = Finder(load(name), "\n".join(f"{row_input}\tXX" for row_input in inputs))
    assert finder.match("[aeio]")
    assert finder.get_example_text(FEATURES["capitals"]).split("\n")[0] == inputs[0]


@pytest.mark.parametrize("data_format", ["text", "lines"])
def test_recording_is_bounded_and_covers_every_layer(monkeypatch, data_format):
    max_value_count = 50_000
    monkeypatch.setattr(unit_search, "_MAX_RECORDED_VALUES", max_value_count)
    model = Model(make_checkpoint(data_format), "")
    finder = Finder(model, "\n".join(generate_names(2000)))
    units = {correlation.unit for correlation in finder.match("[ae]", count=1000)}
    assert len(units) == np.prod(model.config.get_state_shape(1))
    value_count = sum(half.size for half in finder._split_activations)
    assert max_value_count / 2 < value_count <= max_value_count


@pytest.mark.parametrize("pattern", ["((a{999}){999}){999}", "a{999999999}"])
def test_a_pattern_that_would_exhaust_memory_is_refused(pattern):
    with pytest.raises(UserError, match="repetition counts"):
        make_regex_feature(pattern)


def test_text_of_one_item_is_refused(finished_runs):
    with pytest.raises(UserError, match="one item"):
        Finder(load("list"), "kalo" * 100)
