"""The user's text disappears only on request, and undo restores it with its branches."""

import random

import pytest
from textual import events

from rnn_tui.engine import Sampling, load, open_run
from rnn_tui.engine.drafts.session import GenerationSession
from rnn_tui.engine.drafts.store import MAX_UNEDITED_DRAFTS
from rnn_tui.engine.inference.request import GenerationRequest
from rnn_tui.tui.panes.run_launcher import RunLauncher
from tests.helpers import make_random_model
from tests.tui.app_driver import run_app


async def create_branch(driver):
    """Return the text of the visible branch and of the other one."""
    await driver.generate("the ", length=8)
    other_text = driver.draft.text
    await driver.press("escape", "left", "left")
    step = driver.draft.choices()
    rank = next(rank for rank, (char, _) in enumerate(step.top, 1) if char != step.char)
    await driver.press(str(rank))
    await driver.wait_for_text("branch 2/2")
    return driver.draft.text, other_text


async def assert_branches(driver, expected_text, expected_other_text):
    await driver.wait_for_text("branch 2/2")
    assert driver.draft.text == expected_text
    driver.main_screen.query_one("DraftEditor").focus()
    await driver.press("right_square_bracket")
    assert driver.draft.text == expected_other_text


async def test_selecting_another_run_keeps_the_draft_and_names_its_run(finished_runs):
    async with run_app("prose") as driver:
        branches = await create_branch(driver)
        driver.main_screen.run_monitor.reload("list")
        await driver.wait_for_text("Training · list")
        assert driver.draft
        await driver.wait_for_text("Prompt · prose · step", "^r tries list")
        await assert_branches(driver, *branches)
        await driver.press("r")
        assert driver.draft.model.format == "lines"


@pytest.mark.parametrize("action", ["enter", "paste", "long paste"])
async def test_undo_restores_a_replaced_draft(finished_runs, action):
    async with run_app("prose") as driver:
        branches = await create_branch(driver)
        draft = driver.draft
        if action == "enter":
            await driver.press("enter", "enter")
        else:
            driver.app.post_message(events.Paste("old keys " * (1 if action == "paste" else 9000)))
        await driver.wait_until(lambda: driver.draft is not draft)
        driver.main_screen.query_one("DraftEditor").focus()
        await driver.press("u")
        assert driver.draft is draft
        await assert_branches(driver, *branches)


async def test_renaming_the_run_keeps_the_draft_and_its_corpus(finished_runs):
    async with run_app("prose") as driver:
        branches = await create_branch(driver)
        driver.main_screen.action_focus_pane(1)
        await driver.press("r")
        await driver.submit_text("novel")
        await driver.wait_for_text("novel · finished", "Prompt · step")
        assert driver.draft
        await assert_branches(driver, *branches)
        await driver.press("m")
        await driver.wait_for_text("% copied")


async def test_deleting_every_run_keeps_the_draft(finished_runs):
    async with run_app("prose") as driver:
        branches = await create_branch(driver)
        for state in driver.main_screen.run_monitor.listing.states:
            open_run(state.name).delete()
        await driver.wait_for_text("No runs yet")
        await driver.press("r")
        await driver.wait_for_text("Train a model")
        assert driver.draft
        await assert_branches(driver, *branches)


async def test_the_weights_of_a_new_run_do_not_replace_an_edited_draft(finished_runs):
    async with run_app("prose") as driver:
        branches = await create_branch(driver)
        driver.main_screen.post_message(
            RunLauncher.RunsStarted(["list"], "list.txt", is_queued=False)
        )
        await driver.wait_for_text("Training · list")
        await driver.wait_until(lambda: (model := driver.session.model) and model.name == "list")
        await driver.wait_for_commands()
        assert driver.draft.text == branches[0]
        await assert_branches(driver, *branches)


async def test_unsubmitted_input_stays_in_the_history(finished_runs):
    async with run_app("prose") as driver:
        await driver.generate("a", length=1)
        await driver.press("ctrl+u", *"dog", "up")
        assert driver.app.state.prompt_history == ["a", "dog"]
        await driver.press("down", "s", "up")
        assert "dogs" in driver.app.state.prompt_history


@pytest.mark.parametrize("seed", range(3))
def test_undo_reaches_every_edited_draft_and_the_stack_is_bounded(seed):
    rng = random.Random(seed)
    session = GenerationSession(make_random_model())
    edited_drafts = set()
    for _ in range(60):
        session.start_draft(GenerationRequest("a", seed, Sampling(), 3))
        session.draft.write(Sampling(), 3)
        if rng.random() < 0.2:
            session.insert_text("bad")
            edited_drafts.add(session.draft)
        if rng.random() < 0.3:
            session.set_model(make_random_model())
    restored_drafts = {session.draft}
    for _ in range(200):
        session.undo()
        restored_drafts.add(session.draft)
    session.save(wait=True)
    assert edited_drafts <= restored_drafts
    assert len(restored_drafts - edited_drafts) <= MAX_UNEDITED_DRAFTS + 1


async def test_pasted_simplified_chinese_is_converted_like_a_prompt(finished_runs):
    async with run_app("poems") as driver:
        await driver.generate("春", length=1)
        await driver.press("escape")
        draft = driver.draft
        driver.app.post_message(events.Paste("春眠不觉晓"))
        await driver.wait_until(lambda: driver.draft is not draft)
        await driver.wait_for_generation()
        assert driver.draft.text == load("poems").fit("春眠不觉晓").text == "春眠不覺曉"
        await driver.press("f2")
        driver.app.post_message(events.Paste("处处闻啼鸟" * 50))
        await driver.wait_for_text("處處聞啼鳥處處聞啼鳥")
