"""Inference depends only on the `InferenceBackend` and `RecurrentState` protocols."""

import numpy as np
import pytest

from rnn_tui.engine import Draft, Finder, Model, Sampling, Unit
from tests.engine.inference.model_helpers import generate_text, make_checkpoint
from tests.helpers import generate_prose


class OpaqueState:
    """Has no array attribute, and cannot be indexed, unpacked or iterated."""

    def __init__(self, wrapped):
        self._wrapped = wrapped

    def select_rows(self, rows):
        return OpaqueState(self._wrapped.select_rows(rows))

    def assign_rows(self, rows, source):
        self._wrapped.assign_rows(rows, source._wrapped)

    def measure_distance(self, other):
        return self._wrapped.measure_distance(other._wrapped)

    def find_long_matches(self, min_length):
        return self._wrapped.find_long_matches(min_length)

    def find_longest_match(self):
        return self._wrapped.find_longest_match()


class OpaqueBackend:
    def __init__(self, wrapped):
        self.config = wrapped.config
        self.forward_count = 0
        self._wrapped = wrapped

    def create_state(self, batch_size=1, context_ids=None):
        return OpaqueState(self._wrapped.create_state(batch_size, context_ids))

    def forward(self, ids, state, hook=None):
        self.forward_count += 1
        layer_outputs, final_state = self._wrapped.forward(ids, state._wrapped, hook)
        return layer_outputs, OpaqueState(final_state)

    def compute_logits(self, layer_outputs):
        return self._wrapped.compute_logits(layer_outputs)

    def clamp_unit(self, unit, value):
        return OpaqueBackend(self._wrapped.clamp_unit(unit, value))


def step_twice(model):
    _, state = model.step("a")
    probabilities, _ = model.step("b", state)
    return probabilities


def edit_draft(model):
    draft = Draft(model, seed=0)
    draft.set_prompt("ab")
    draft.write(Sampling(), 10)
    draft.move(4)
    draft.pick(2)
    draft.write(Sampling(), 5)
    return draft.text, draft.choices().top


def score_clamped_and_unclamped(model):
    return model.holding(Unit(1, 3), 2).score("abc"), model.score("abc")


OPERATIONS = {
    "step": ("text", step_twice),
    "score-parallel-chunks": ("text", lambda model: model.score(generate_prose(5000))),
    "score-items": ("lines", lambda model: model.score("abc\nde\nf")),
    "generate": ("text", lambda model: generate_text(model, "ab", length=20, seed=0)),
    "sample": ("lines", lambda model: list(model.sample("a", count=20, length=20, seed=0))),
    "predict-pairs": ("pairs", lambda model: list(model.predict(["ab", "c", "de"], length=5))),
    "predict-tags": ("tags", lambda model: list(model.predict(["ab", "c", "de"]))),
    "draft": ("text", edit_draft),
    "clamp": ("text", score_clamped_and_unclamped),
    "unit-search": ("text", lambda model: Finder(model, generate_prose(2000)).match("a")[0]),
}


@pytest.mark.parametrize(("data_format", "operation"), OPERATIONS.values(), ids=list(OPERATIONS))
def test_results_are_identical_with_an_opaque_state(data_format, operation):
    model = Model(make_checkpoint(data_format), "")
    expected = operation(model)
    model.backend = OpaqueBackend(model.backend)
    np.testing.assert_equal(operation(model), expected)
    assert model.backend.forward_count > 0
