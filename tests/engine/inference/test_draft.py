import random
from dataclasses import replace

import numpy as np
import pytest

from rnn_tui.engine import Draft, Model, Sampling, load
from rnn_tui.engine.data.special_tokens import EOS_ID
from rnn_tui.engine.enums import DataFormat
from tests.helpers import make_random_checkpoint, make_random_model


def assert_probabilities_match_score(draft):
    probabilities = [step.p for step in draft.get_steps()]
    draft.scorer.get_prediction(len(draft.text))
    np.testing.assert_allclose(draft.get_probabilities(), probabilities, atol=1e-5)
    np.testing.assert_allclose(probabilities, np.exp(draft.model.score(draft.text)), atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_probabilities_match_the_active_text_after_random_edits(seed):
    model = make_random_model()
    rng = random.Random(seed)
    draft = Draft(model, seed)

    def type_and_process():
        draft.type("bad")
        draft.process_input()

    operations = [
        lambda: draft.write(Sampling(), 5),
        type_and_process,
        lambda: draft.move(rng.randrange(len(draft.tree.active_path) + 1)),
        lambda: draft.pick(rng.randrange(9)),
        lambda: draft.flip(rng.choice([-1, 1])),
        draft.undo,
        draft.redo,
        lambda: draft.insert("a faded cabbage "[: rng.randrange(17)] * rng.randint(1, 3)),
        lambda: draft.delete(rng.randint(0, draft.tree.cursor), draft.tree.cursor),
    ]
    for _ in range(60):
        rng.choice(operations)()
        assert_probabilities_match_score(draft)
        expected = next(model.generate(draft.text[: draft.tree.cursor], length=1)).top
        assert dict(draft.choices().top[:5]) == pytest.approx(dict(expected), abs=1e-5)


def test_flip_switches_branch_and_undo_reverts_it():
    draft = Draft(make_random_model(), 1)
    draft.write(Sampling(temperature=0), 10)
    first_branch = draft.text
    draft.move(4)
    draft.pick(2)
    draft.write(Sampling(), 3)
    second_branch = draft.text
    assert (len(second_branch), second_branch[:4]) == (8, first_branch[:4])
    draft.flip(1)
    assert draft.text == first_branch
    draft.undo()
    assert draft.text == second_branch


def test_list_items_equal_those_of_sample_with_the_same_seed(finished_runs):
    model = load("list")
    draft = Draft(model, 5)
    draft.set_prompt("ka")
    draft.write(Sampling(), 60)
    assert draft.text.split("\n")[:5] == list(model.sample("ka", count=5, seed=5))


@pytest.mark.parametrize("method_name", ["type", "set_prompt"])
def test_input_is_normalized_to_the_vocabulary(method_name):
    draft = Draft(make_random_model(tokens="春眠不覺曉，"))
    getattr(draft, method_name)("春眠不觉晓,")
    draft.process_input()
    assert draft.text == "春眠不覺曉，"
    assert_probabilities_match_score(draft)


def test_pick_distinguishes_eos_from_a_literal_newline():
    checkpoint = make_random_checkpoint(tokens="ab\n")
    config = replace(checkpoint.config, output_id_offset=EOS_ID, output_vocab_size=4)
    rng = np.random.default_rng(0)
    weights = {
        name: rng.normal(0, 0.3, shape).astype(np.float32)
        for name, shape in config.get_parameter_shapes().items()
    }
    checkpoint = replace(checkpoint, config=config, weights=weights, format=DataFormat.LINES)
    draft = Draft(Model(checkpoint, "random"))
    picked_ids = set()
    for rank, (_, expected_probability) in enumerate(draft.choices().top):
        draft.pick(rank)
        node = draft.tree.active_path[0]
        assert draft.get_step(0).p == pytest.approx(expected_probability)
        picked_ids.add(node.token_id)
        draft.undo()
    assert picked_ids == set(range(EOS_ID, EOS_ID + 4))


def test_repetition_is_detected_only_in_greedy_output():
    for temperature in (0, 1):
        draft = Draft(make_random_model(), 1)
        draft.write(Sampling(temperature=temperature), 300)
        assert draft.is_repeating == (temperature == 0)


def test_set_prompt_discards_the_undo_points_of_deleted_branches():
    draft = Draft(make_random_model(), seed=0)
    draft.write(Sampling(), 5)
    draft.pick(0)
    draft.set_prompt("")
    assert not draft.undo()
