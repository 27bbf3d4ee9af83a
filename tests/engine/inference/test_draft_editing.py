"""Edits anywhere in a draft, undo and redo, branches, continuations and constraints."""

import random
import re

import pytest

from rnn_tui.engine import Draft, Model, Sampling, UserError
from rnn_tui.engine.inference.branches import list_branches, select_branch
from rnn_tui.engine.inference.constraints import Constraints
from rnn_tui.engine.inference.continuations import insert_continuation, sample_continuations
from rnn_tui.engine.inference.request import GenerationRequest
from tests.engine.inference.model_helpers import make_checkpoint
from tests.helpers import make_random_model


def create_forked_draft():
    """Return a draft with the branches "cab fed" and "cab aged", which is the active one."""
    draft = Draft(make_random_model())
    draft.type("cab fed")
    draft.move(4)
    draft.type("aged")
    return draft


def assert_nearest_fork(tree):
    parents = map(tree.get_parent, range(tree.cursor + 1))
    forks = [i for i, node in enumerate(parents) if set(node.children) - {node.active_child}]
    assert tree.find_fork() == max(forks, default=None)


def collect_branch_texts(node, prefix=""):
    text = prefix + node.text
    return sorted(t for child in node.children for t in collect_branch_texts(child, text)) or [text]


@pytest.mark.parametrize("seed", range(20))
def test_edits_equal_string_edits_and_undo_and_redo_retrace_them(seed):
    rng = random.Random(seed)
    draft = Draft(make_random_model(), seed)
    texts = [""]
    for _ in range(40):
        start = rng.randint(0, len(draft.text))
        stop = min(len(draft.text), start + rng.randint(0, 4))
        operation = rng.choice(["replace", "replace", "pick", "flip"])
        change_count = draft.tree.change_count
        if operation == "replace":
            inserted = "".join(rng.choices("abc \n", k=rng.randint(0, 6)))
            draft.replace(start, stop, inserted)
            assert draft.text == texts[-1][:start] + inserted + texts[-1][stop:]
        else:
            draft.move(start)
            getattr(draft, operation)(1)
        if draft.tree.change_count != change_count:
            texts.append(draft.text)
        assert_nearest_fork(draft.tree)
    for expected in texts[-2::-1]:
        assert draft.undo()
        assert_nearest_fork(draft.tree)
        assert draft.text == expected
    assert not draft.undo()
    for expected in texts[1:]:
        assert draft.redo()
        assert_nearest_fork(draft.tree)
        assert draft.text == expected
    assert not draft.redo()


@pytest.mark.parametrize(
    ("start", "stop", "text", "expected"),
    [
        (0, 1, "d", ["dab aged", "dab fed"]),  # before the fork
        (4, 4, "b", ["cab baged", "cab fed"]),  # at the fork
        (4, 5, "e", ["cab eged", "cab fed"]),
        (2, 6, "", ["caed", "cafed"]),  # across the fork
    ],
)
def test_an_edit_keeps_the_other_branches(start, stop, text, expected):
    draft = create_forked_draft()
    draft.replace(start, stop, text)
    assert collect_branch_texts(draft.tree.root) == expected
    draft.undo()
    assert collect_branch_texts(draft.tree.root) == ["cab aged", "cab fed"]


def test_retyping_the_end_of_a_shared_prefix_applies_to_every_branch():
    draft = create_forked_draft()
    draft.delete(2, 4)
    draft.insert("d")
    draft.insert(" ")
    assert collect_branch_texts(draft.tree.root) == ["cad aged", "cad fed"]


def test_undone_generation_remains_as_a_whole_branch():
    draft = Draft(make_random_model(), 1)
    draft.insert("cab")
    draft.tree.push_undo()
    draft.write(Sampling(), 20)
    generated_text = draft.text
    draft.undo()
    assert draft.text == "cab"
    draft.flip(1)
    assert draft.text == generated_text


def test_branches_have_previews_and_can_be_selected():
    draft = create_forked_draft()
    branches = list_branches(draft)
    summaries = [(b.position, b.preview, b.length, b.is_active) for b in branches]
    assert summaries == [(4, "fed", 3, False), (4, "aged", 4, True)]
    select_branch(draft, branches[0])
    assert draft.text == "cab fed"


def test_an_invalid_range_is_rejected():
    draft = create_forked_draft()
    with pytest.raises(UserError, match="range 3 to 99"):
        draft.delete(3, 99)
    assert draft.text == "cab aged"


def test_continuations_are_distinct_reproducible_and_inserted_before_the_following_text():
    draft = create_forked_draft()
    draft.move(3)
    continuations = sample_continuations(draft, count=5, seed=1)
    assert len({continuation.text for continuation in continuations}) == 5
    assert continuations == sample_continuations(draft, count=5, seed=1)
    insert_continuation(draft, continuations[2])
    assert draft.text == f"cab{continuations[2].text} aged"


@pytest.mark.parametrize("data_format", ["text", "lines", "documents", "pairs"])
@pytest.mark.parametrize("seed", range(3))
def test_a_constrained_draft_equals_sample_for_the_same_seed(data_format, seed):
    model = Model(make_checkpoint(data_format), "random")
    pattern = "[a-g]{3,6}ed"
    request = GenerationRequest("ab", seed, Sampling(), 30, Constraints(match=pattern))
    text = request.generate_draft(model, lambda: None).text
    if data_format == "pairs":
        text = text.removeprefix("ab\n")
    samples = text.split(model.format_handler.item_terminator)[:3]
    samples = [sample for sample in samples if sample]
    assert len(samples) == (3 if model.format_handler.generates_items else 1)
    assert samples == list(model.sample("ab", count=len(samples), seed=seed, match=pattern))


def test_a_constrained_item_is_planned_again_after_a_pick():
    draft = Draft(Model(make_checkpoint("lines"), "random"), 1)
    draft.set_constraints(Constraints(template="__g_"))
    draft.write(Sampling(), 5)
    draft.move(2)
    step = draft.choices()
    ruled_out = draft.planner.find_ruled_out("", 2, step)
    assert ruled_out == [char != "g" for char, _ in step.top]
    draft.move(0)
    draft.type("fe")
    draft.write(Sampling(), 3)
    assert re.fullmatch("feg[a-g]\n", draft.text)


def test_each_write_of_constrained_text_is_one_sample():
    draft = Draft(make_random_model(), 1)
    draft.set_constraints(Constraints(stop=("g",)))
    for count in range(1, 4):
        draft.write(Sampling(), 500)
        assert (draft.text.count("g"), draft.text[-1]) == (count, "g")
    draft.insert("a big cab" * 70)  # it has the stop text, and exceeds a sample's length
    length = len(draft.text)
    draft.write(Sampling(), 500)
    assert re.fullmatch("[^g]*g", draft.text[length:])
