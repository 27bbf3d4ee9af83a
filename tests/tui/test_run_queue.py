"""The queue and the snapshots, as the training pane shows and changes them."""

import pytest

from rnn_tui.engine import list_runs, open_run
from rnn_tui.engine.runs.queue_entry import acquire_dispatcher_lock
from rnn_tui.engine.scheduling.queue import list_queue
from rnn_tui.tui.formatting import format_bytes
from tests.tui.app_driver import run_app


@pytest.fixture
def stalled_queue():
    """While this process has the dispatcher's lock, no queued run starts."""
    with acquire_dispatcher_lock():
        yield


def list_queued_names():
    return [state.name for state in list_queue()]


async def wait_for_listed_names(driver, expected):
    monitor = driver.main_screen.run_monitor
    await driver.wait_until(lambda: [state.name for state in monitor.listing.states] == expected)


async def test_runs_are_queued_reordered_cancelled_and_queued_again(stalled_queue, corpus_file):
    async with run_app(corpus=str(corpus_file)) as driver:
        await driver.wait_for_text("plain text")
        await driver.press("Q")
        await driver.wait_for_text("Queued prose-1.")
        await driver.press("s", *"5s", "ctrl+r")
        await wait_for_listed_names(driver, ["prose-1", "prose-2"])
        assert list_queued_names() == ["prose-1", "prose-2"]
        assert open_run("prose-2").settings.time == 5

        await driver.press("2")
        await driver.wait_for_text("prose-2 · queued", "[ earlier")
        await driver.press("[", "[")
        await wait_for_listed_names(driver, ["prose-2", "prose-1"])
        assert list_queued_names() == ["prose-2", "prose-1"]
        await driver.wait_for_text("queued #2")

        await driver.press("p")
        await driver.wait_for_text("prose-2 · paused")
        assert list_queued_names() == ["prose-1"]
        await driver.press("Q")
        await driver.wait_for_text("prose-2 · queued")
        assert list_queued_names() == ["prose-1", "prose-2"]


async def test_comparing_by_two_settings_queues_a_sweep(stalled_queue, corpus_file):
    async with run_app(corpus=str(corpus_file)) as driver:
        await driver.wait_for_text("plain text")
        await driver.press("c", "down")
        driver.app.focused.value = "gru,lstm"
        await driver.press("down", "space", *"seed", "enter", "down", "enter")
        await driver.wait_for_text("Enter the values of Seed")
        await driver.submit_text("1,2")
        await driver.wait_until(lambda: len(list_queue()) == 4)
    all_settings = [open_run(state.name).settings for state in list_runs()]
    assert {(settings.cell, settings.seed) for settings in all_settings} == {
        (cell, seed) for cell in ("gru", "lstm") for seed in (1, 2)
    }


async def test_snapshots_are_deleted_only_after_a_question_with_their_size(finished_runs):
    run = open_run("prose")
    size = format_bytes(run.snapshot_bytes)
    async with run_app("prose", size=(160, 45)) as driver:
        await driver.wait_for_text(f"{size} (x frees it)")
        await driver.press("2", "x")
        await driver.wait_for_text(f"to free {size}?")
        await driver.press("n")
        assert run.snapshots
        await driver.press("x", "y")
        await driver.wait_for_text(f"Freed {size}.")
        assert run.snapshots == []
        assert driver.main_screen.run_monitor.listing.selected.status == "finished"
        await driver.wait_until(
            lambda: driver.main_screen.training_pane.summary.snapshot_bytes == 0
        )
