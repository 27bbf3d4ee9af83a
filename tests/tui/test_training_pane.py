import re
from dataclasses import replace
from unittest.mock import Mock

import pytest

from rnn_tui.engine import list_runs, load, open_run
from rnn_tui.engine.drafts.store import describe_run_deletion
from rnn_tui.engine.runs.queue_entry import acquire_dispatcher_lock
from rnn_tui.tui.modals.terminal_too_small import MIN_COLUMNS, MIN_ROWS
from tests.tui.app_driver import run_app


async def test_a_default_run_outlives_the_app_and_can_be_paused_resumed_and_deleted():
    async with run_app() as driver:
        await driver.wait_for_text("▸ shakespeare", "No runs yet", "plain text")
        await driver.press("enter")
        await driver.wait_for_text(
            "shakespeare-1 · running", "chars/s", "unigram baseline", "LSTM 1×"
        )
        await driver.wait_until(lambda: driver.draft and len(driver.draft.tree.active_path) > 15)
        assert driver.draft.text.startswith("ROMEO:")
        await driver.wait_for_text("◂", "█", "Prompt · step")
    assert open_run("shakespeare-1").state.status == "running"
    async with run_app() as driver:
        await driver.wait_for_text("shakespeare-1 · running", "█")
        await driver.press("2", "p")
        await driver.wait_for_text("shakespeare-1 · paused")
        await driver.press("p")
        await driver.wait_for_text("shakespeare-1 · running")
        await driver.press("d", "n", "d", "y")
        await driver.wait_for_text("No runs yet")
    assert list_runs() == []


async def test_run_details_show_labeled_hyperparameters(finished_runs, tmp_path):
    async with run_app("prose", size=(120, 40)) as driver:
        await driver.wait_for_text("prose · finished")
        await driver.press("2", "enter")
        await driver.wait_for_text(
            "Source", "--steps", "Hyperparameters", "48 units per layer", "Peak learning rate"
        )


async def test_a_renamed_run_can_be_exported_and_cloned(finished_runs, tmp_path):
    async with run_app("prose", size=(120, 40)) as driver:
        await driver.wait_for_text("prose · finished")
        await driver.press("2", "r")
        await driver.submit_text("[i]novel")
        await driver.wait_for_text("[i]novel · finished")
        await driver.press("e")
        await driver.submit_text(str(tmp_path / "out.safetensors"))
        await driver.wait_for_text("Wrote")
        assert load(tmp_path / "out.safetensors").format == "text"
        await driver.press("c")
        await driver.wait_for_text("Train on prose.txt")
        driver.set_field("hidden", "8")
        await driver.press("enter")
        await driver.wait_for_text("prose-1")
    settings = open_run("prose-1").settings
    assert (settings.hidden, settings.steps) == (8, 200)


@pytest.mark.parametrize(("step_count", "expected"), [(1, " 1 step in"), (2, " 2 steps in")])
async def test_the_step_unit_is_singular_for_one_step(finished_runs, step_count, expected):
    run = open_run("prose")
    replace(run.state, step=step_count).save(run.directory)
    async with run_app("prose") as driver:
        await driver.wait_for_text("prose · finished", expected)


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((80, 24), "accuracy 70.0% (n=12,345, majority 55.0%)"),
        ((140, 40), "accuracy 70.0% on 12,345 rows (majority baseline 55.0%)"),
    ],
)
async def test_the_training_pane_and_the_run_list_show_the_same_metrics(
    finished_runs, size, expected
):
    run = open_run("pairs")
    metrics = {"accuracy": 0.7, "accuracy_row_count": 12_345, "accuracy_baseline": 0.55}
    replace(run.state, status="paused", val_loss=1.234, **metrics).save(run.directory)
    async with run_app("pairs", size=size) as driver:
        await driver.wait_for_text(expected, "1.234", "VAL LOSS")
        assert re.search(r"val +1\.234", driver.screen_text)
        assert re.search(r"▸ pairs .* paused .* 1\.234", driver.screen_text)
        assert driver.screen_text.count("70.0%") == driver.screen_text.count("55.0%")


async def test_the_whole_error_of_a_failed_run_is_visible_at_the_smallest_layout(finished_runs):
    run = open_run("prose")
    error = "Training diverged: " + "many loss spikes, " * 8 + "so lower the rate."
    replace(run.state, status="failed", error=error).save(run.directory)
    async with run_app("prose") as driver:
        await driver.wait_for_text("Training diverged", "rate.", "VAL LOSS")


async def test_the_selected_run_is_visible_at_the_minimum_size(finished_runs):
    async with run_app("prose", size=(MIN_COLUMNS, MIN_ROWS)) as driver:
        await driver.wait_for_text("▸ prose", "STATUS")


async def test_the_question_before_a_deletion_says_that_drafts_are_kept(finished_runs):
    async with run_app("prose") as driver:
        await driver.generate("the", length=5)
        await driver.press("escape", "1")  # an edit, so that the draft is saved
        await driver.wait_until(lambda: describe_run_deletion(open_run("prose").state))
        await driver.press("alt+2", "d")
        await driver.wait_for_text("Delete prose and its checkpoints?", "1 draft is kept")


async def test_pausing_before_the_first_checkpoint_ends_the_waiting_message(corpus_file):
    with acquire_dispatcher_lock():  # the run stays queued
        async with run_app(corpus=str(corpus_file)) as driver:
            await driver.wait_for_text("plain text")
            await driver.press("Q")
            await driver.wait_for_text("prose-1 · queued")
            await driver.press("3", "enter")
            await driver.wait_for_text("Waiting for the first checkpoint")
            await driver.press("alt+2", "p")
            await driver.wait_for_text("prose-1 stopped before its first checkpoint")
            await driver.press("Q")
            await driver.wait_for_text("Waiting for the first checkpoint")


async def test_a_change_of_focus_does_not_repaint_the_whole_screen(monkeypatch):
    async with run_app() as driver:
        await driver.wait_for_text("No runs yet", "plain text")
        await driver.pilot.pause()
        refresh = Mock(wraps=driver.main_screen.refresh)
        monkeypatch.setattr(driver.main_screen, "refresh", refresh)
        await driver.press("3")
        await driver.wait_for_text("PROMPT")
        assert not any(call.kwargs.get("repaint", True) for call in refresh.call_args_list)
