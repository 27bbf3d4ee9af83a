"""Drafts are saved with their branches, and concurrent writers lose nothing."""

import random

import pytest

from rnn_tui.engine import Draft, Model, Sampling, UserError, load, open_run
from rnn_tui.engine.drafts import store
from rnn_tui.engine.drafts.persistence import (
    create_snapshot,
    get_handle,
    open_draft,
    save_draft,
    write_snapshot,
)
from tests.engine.inference.model_helpers import make_checkpoint
from tests.helpers import make_random_model


def describe_tree(node):
    active_index = node.children.index(node.active_child) if node.active_child else None
    children = [describe_tree(child) for child in node.children]
    return node.text, node.token_id, node.is_typed, active_index, children


def save_text(text, name=None):
    draft = Draft(make_random_model())
    draft.insert(text)
    save_draft(draft, name)
    return draft


@pytest.mark.parametrize("data_format", ["text", "lines", "documents"])
@pytest.mark.parametrize("seed", range(3))
def test_a_reopened_draft_has_the_same_branches_and_continues_identically(data_format, seed):
    model = Model(make_checkpoint(data_format, tokens="abc 月"), "random")
    rng = random.Random(seed)
    draft = Draft(model, seed)
    for _ in range(15):
        draft.move(rng.randint(0, len(draft.tree.tokens)))
        draft.pick(rng.randrange(4))
        draft.write(Sampling(), 8)
        draft.insert(rng.choice(["月\n", "x\x1b", ""]))
        if rng.random() < 0.3:
            draft.undo()
    record = save_draft(draft)
    reopened = open_draft(record.id, model)
    assert describe_tree(reopened.tree.root) == describe_tree(draft.tree.root)
    assert store.find_draft(record.id).text == draft.text
    for each_draft in (draft, reopened):
        each_draft.write(Sampling(), 20)
    assert reopened.text == draft.text


@pytest.mark.parametrize(("run_name", "prompt"), [("pairs", "kalo"), ("tags", "thecat")])
def test_a_prediction_reopens_with_its_own_run(finished_runs, run_name, prompt):
    draft = Draft(load(run_name))
    draft.set_prompt(prompt)
    draft.write(Sampling(temperature=0), 50)
    save_draft(draft, "row")
    assert open_draft("row").get_steps()[-1].char == draft.get_steps()[-1].char
    assert open_draft("row").text == draft.text
    with pytest.raises(UserError, match="cannot open with one of text"):
        open_draft("row", load("prose"))


def test_concurrent_writers_keep_both_texts():
    first = save_text("cab", "story")
    second = open_draft("story", first.model)
    for draft, text in ((first, " one"), (second, " two"), (second, "!"), (first, "?")):
        draft.insert(text)
        save_draft(draft)
    texts = {record.name: record.text for record in store.list_drafts()}
    assert texts == {"story": "cab one?", "story (2)": "cab two!"}


def test_a_rename_by_another_process_is_no_conflict():
    draft = save_text("cab", "story")
    store.rename_draft("story", "小说")
    draft.insert("bage")
    save_draft(draft)
    assert [(record.name, record.text) for record in store.list_drafts()] == [("小说", "cabbage")]


@pytest.mark.parametrize("name", ["", " ", "a\nb", "x" * 81, "taken"])
def test_an_invalid_name_is_rejected(name):
    save_text("a", "taken")
    save_text("b", "story")
    with pytest.raises(UserError, match=r"one line|already"):
        store.rename_draft("story", name)


def test_only_old_unedited_unnamed_drafts_are_deleted_automatically():
    model = make_random_model()
    save_text("edited")
    for index in range(store.MAX_UNEDITED_DRAFTS + 3):
        draft = Draft(model)
        draft.type(str(index))
        record = write_snapshot(get_handle(draft), create_snapshot(draft))
        if index == 0:
            store.rename_draft(record.id, "named")
    texts = {record.text for record in store.list_drafts()}
    assert texts == {"edited", "0", *map(str, range(3, store.MAX_UNEDITED_DRAFTS + 3))}


def test_a_corrupt_file_is_reported_and_never_overwritten():
    draft = save_text("cab")
    [file] = store.get_drafts_directory().glob("*.json")
    file.write_text("{")
    save_draft(draft)
    records, errors = store.read_listing()
    assert [record.text for record in records] == ["cab"]
    assert (len(errors), file.read_text()) == (1, "{")
    assert "corrupt" in errors[0]


def test_a_draft_follows_a_renamed_run_and_outlives_a_deleted_one(finished_runs):
    draft = Draft(load("prose"))
    draft.insert("the cat")
    save_draft(draft, "story")
    run = open_run("prose")
    run.rename("novel")
    assert open_draft("story").model.corpus_directory == run.directory
    assert "1 draft is kept" in store.describe_run_deletion(run.state)
    assert store.describe_run_deletion(open_run("list").state) == ""
    run.delete()
    with pytest.raises(UserError, match="no longer exists"):
        open_draft("story")
    assert open_draft("story", load("list")).text == "the cat"
    store.delete_draft("story")
    assert store.list_drafts() == []
