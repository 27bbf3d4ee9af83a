import math
import sys

import numpy as np
import pytest

from rnn_tui.engine import Draft, Model, Sampling, UserError, limits, load
from rnn_tui.engine.enums import DataFormat
from tests.engine.inference.model_helpers import generate_text, make_checkpoint
from tests.helpers import generate_names, make_random_model, write_file


def test_oov_characters_are_excluded_from_the_loss(tmp_path):
    model = make_random_model()
    log_probs = model.score("ab☃c")
    assert [math.isnan(log_prob) for log_prob in log_probs] == [False, False, True, False]
    score = model.score_file(write_file(tmp_path, "ab☃c"))
    assert (score.chars, score.unknown) == (4, 1)
    assert score.loss == pytest.approx(-np.nanmean(log_probs))
    assert len(generate_text(model, "☃", length=5)) == 5


def test_prompt_over_the_length_limit_is_rejected():
    with pytest.raises(UserError, match="limit"):
        make_random_model().generate("a" * (limits.MAX_PROMPT_CHARS + 1))


@pytest.mark.parametrize("data_format", DataFormat)
def test_count_above_the_index_range_is_rejected(data_format):
    model = Model(make_checkpoint(data_format), "")
    with pytest.raises(UserError, match="--count"):
        model.sample("a", count=10**20)
    expected = next(model.sample("a", length=3, seed=0))
    assert next(model.sample("a", count=sys.maxsize, length=3, seed=0)) == expected


def test_novel_items_are_distinct_and_absent_from_the_corpus(finished_runs):
    items = list(load("list").sample("ka", count=50, novel=True, seed=1))
    assert len(set(items)) == 50
    assert all(item.startswith("ka") for item in items)
    assert not set(items) & set(generate_names())


def test_predictions_are_in_input_order(finished_runs):
    inputs = generate_names(40, seed=7)
    assert list(load("pairs").predict(inputs)) == [name[-2:].upper() for name in inputs]
    labels = list(load("tags").predict(["thecatsat", "", "greenwood"]))
    assert labels == ["^--^--^--", "", "^----^---"]


@pytest.mark.parametrize("data_format", ["text", "lines", "pairs"])
def test_labels_of_a_base_model_are_never_generated(data_format):
    checkpoint = make_checkpoint(data_format, ["B-X", "I-X", "a", "b"])
    checkpoint.weights["output.bias"][-4:-2] = 10
    model = Model(checkpoint, "")
    allowed_tokens = {"a", "b", "\n"}
    for temperature in (0, 1, 1e300):
        texts = model.sample("a", count=20, length=20, temperature=temperature, seed=0)
        assert set("".join(texts)) <= allowed_tokens
    draft = Draft(model, seed=0)
    draft.write(Sampling(), 20)
    draft_steps = draft.get_steps()
    for step in [*model.generate("a", length=20, seed=0), *draft_steps]:
        assert {step.char, *dict(step.top)} <= allowed_tokens
    probabilities, _ = model.step("a")
    assert set(probabilities) <= allowed_tokens
    assert sum(probabilities.values()) == pytest.approx(1)


def test_tags_model_predicts_multicharacter_labels():
    checkpoint = make_checkpoint("tags", ["B-X", "I-X", "a", "b"])
    checkpoint.weights["output.bias"][0] = 10
    assert list(Model(checkpoint, "").predict(["ab"])) == ["B-X B-X"]


def test_step_sums_the_probabilities_of_eos_and_a_literal_newline():
    probabilities, _ = Model(make_checkpoint("pairs", "ab\n"), "").step("a")
    assert sum(probabilities.values()) == pytest.approx(1)


def test_step_starts_the_next_item_from_a_zero_state():
    model = Model(make_checkpoint("lines"), "")
    expected, _ = model.step("")
    assert model.step("\n", model.step("a")[1])[0] == expected
    assert model.step("\n")[0] == expected


def test_predict_reads_a_string_as_one_input():
    model = Model(make_checkpoint("tags"), "")
    assert list(model.predict("abc")) == list(model.predict(["abc"]))


@pytest.mark.parametrize("options", [{"novel": True}, {"temperature": -1}])
def test_sample_options_are_validated_for_tags(options):
    with pytest.raises(UserError, match=next(iter(options))):
        Model(make_checkpoint("tags"), "").sample("abc", **options)
