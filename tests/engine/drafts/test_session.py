"""A session's text editing, autosave failures, text files and item list."""

import errno
import random
from contextlib import suppress
from unittest import mock

import pytest

from rnn_tui.engine import Constraints, Draft, Model, Sampling, UserError, load, open_run
from rnn_tui.engine.drafts import store
from rnn_tui.engine.drafts.autosave import DraftAutosaver
from rnn_tui.engine.drafts.item_list import Item, ItemList, ItemOrder
from rnn_tui.engine.drafts.session import GenerationSession
from rnn_tui.engine.drafts.text_file import FileConflictError, write_text_file
from rnn_tui.engine.inference.completions import Novelty
from rnn_tui.engine.inference.request import GenerationOptions, GenerationRequest
from tests.engine.inference.model_helpers import make_checkpoint
from tests.helpers import make_random_model


def type_keys(text, **options):
    session = GenerationSession(make_random_model(), **options)
    for char in text:
        session.insert_text(char)
    return session


def test_undo_reverts_one_typed_word_or_one_run_of_deletions():
    session = type_keys("a faded cab")
    for _ in range(5):
        session.editing.delete_text(-1)
    texts = []
    for _ in range(4):
        session.undo()
        texts.append(session.draft.text)
    assert texts == ["a faded cab", "a faded ", "a ", ""]


def test_typing_replaces_the_selection():
    session = type_keys("a faded cab")
    editing = session.editing
    editing.move_to(2)
    editing.move_to(editing.find_word_boundary(1), select=True)
    session.insert_text("big")
    editing.delete_text(1, by_word=True)
    assert (session.draft.text, len(editing.selection)) == ("a big", 0)


def test_typed_out_of_vocabulary_characters_are_reported_once_for_each_kind():
    session = type_keys("a")
    note_counts = [len(session.insert_text(text)) for text in ("z", "y", "A", "B", "a paste")]
    assert note_counts == [1, 0, 1, 0, 1]


def test_a_failed_autosave_is_reported_once_and_retried():
    messages = []
    session = type_keys("cab", report=messages.append)
    error = OSError(errno.ENOSPC, "No space left on device")
    with mock.patch.object(store, "write_json", side_effect=error):
        session.save(wait=True)
        session.insert_text("bage")
        session.save(wait=True)
    assert messages == ["The draft could not be saved: No space left on device."]
    session.save(wait=True)
    assert [record.text for record in store.list_drafts()] == ["cabbage"]


@pytest.mark.parametrize("model_name", ["prose", "list", "pairs", "tags", "documents"])
@pytest.mark.parametrize("seed", range(2))
def test_the_stored_text_equals_the_displayed_one_after_random_commands(
    finished_runs, model_name, seed
):
    rng = random.Random(seed)
    is_run = model_name != "documents"
    session = GenerationSession(
        load(model_name) if is_run else Model(make_checkpoint(model_name), "")
    )
    constraints = Constraints(max_length=9) if seed and model_name != "tags" else Constraints()
    options = GenerationOptions(length=20, constraints=constraints)
    commands = [
        lambda text: session.start_draft(
            GenerationRequest(text, seed, Sampling(), 20, constraints)
        ),
        session.score_text,
        session.insert_text,
        lambda text: session.preview_prompt(text, options),
        lambda _: session.continue_generation(options),
        lambda _: session.step_forward(options),
        lambda _: session.undo(),
        lambda _: session.redo(),
        lambda _: session.edit_draft(lambda editing: editing.delete_text(-1, by_word=True)),
        lambda _: session.edit_draft(lambda e: e.move_to(rng.randrange(20), select=bool(seed))),
        lambda _: session.edit_draft(lambda editing: editing.draft.pick(rng.randrange(12))),
        lambda _: session.edit_draft(lambda editing: editing.draft.flip(1)),
    ]
    session.start_draft(GenerationRequest("a", seed, Sampling(), 20))
    for _ in range(80):
        session.scores_whole_text = rng.random() < 0.5
        with suppress(UserError):
            rng.choice(commands)(rng.choice(["", "a", "ka", "a cab\n月"]))
            session.run_time_slice(Sampling(), rng.randrange(20), timeout=60)
        session.save(wait=True)
        state = session.get_state()
        if state.draft.text:
            assert store.find_draft(state.draft_id).text == state.draft.text


def test_saving_again_overwrites_only_what_was_saved(tmp_path):
    file = tmp_path / "story.txt"
    saved_file = write_text_file(str(file), "一")
    saved_file = write_text_file(str(file), "二", saved_file)
    with pytest.raises(FileConflictError, match="exists"):
        write_text_file(str(file), "三")
    assert file.read_text("utf-8") == "二"
    file.write_text("edited elsewhere")
    with pytest.raises(FileConflictError, match="has changed"):
        write_text_file(str(file), "三", saved_file)


def test_items_are_filtered_and_sorted():
    names = ["zoe", "Émile", "bo", "zoe", "ann"]
    items = [Item(name, Novelty.KNOWN if name == "ann" else Novelty.NEW) for name in names]

    def list_texts(**options):
        return [item.text for item in ItemList(items, **options).get_visible_items()]

    assert list_texts(novel_only=True) == ["zoe", "Émile", "bo"]
    assert list_texts(order=ItemOrder.ALPHABETICAL) == ["ann", "bo", "Émile", "zoe", "zoe"]
    assert list_texts(order=ItemOrder.LENGTH) == ["bo", "ann", "zoe", "zoe", "Émile"]


def test_text_is_not_saved_to_a_directory_name_or_inside_a_run(tmp_path, finished_runs):
    state_file = open_run("prose").directory / "state.json"
    for file, expected in ((f"{tmp_path}/out/ ", "file name"), (str(state_file), "run directory")):
        with pytest.raises(UserError, match=expected):
            write_text_file(file, "text", overwrite=True)


def test_change_of_constraints_is_a_modification():
    draft = Draft(make_random_model(), seed=0)
    draft.type("a")
    autosaver = DraftAutosaver(print)
    autosaver.mark_saved(draft)
    draft.set_constraints(Constraints(stop=("b",)))
    assert autosaver.is_modified(draft)


def test_listed_items_may_exceed_the_default_length_under_constraints(finished_runs):
    model = load("list")
    min_length = model.resolve_length(None) + 1
    request = GenerationRequest("", 0, Sampling(), 50, Constraints(min_length=min_length))
    [(item, _)] = request.generate_items(model, 1, lambda: None)
    assert len(item) >= min_length
