"""Cancelling a job, or closing its screen, stops the work and releases the memory."""

import threading
import weakref

import pytest

from rnn_tui.engine import list_runs, open_run
from rnn_tui.tui.panes import run_launcher
from tests.tui.app_driver import ThreadLatch, block_forward_passes, run_app


@pytest.mark.parametrize("key", ["f2", "f3", "f5"])
async def test_closing_a_screen_stops_its_computation(finished_runs, monkeypatch, key):
    async with run_app("prose") as driver:
        await driver.generate("the", length=20)
        latch = block_forward_passes(monkeypatch)
        await driver.press(key)
        screen = driver.app.screen
        await driver.wait_until(lambda: latch.threads)
        await driver.press("escape")
        await driver.wait_until(lambda: not screen.is_running)
        await latch.release_and_join(driver)
        assert len(latch.threads) == len(set(latch.threads))  # no job made a second call


@pytest.mark.parametrize("key", ["f2", "f3", "f4", "f5"])
async def test_closed_screens_are_garbage_collected(finished_runs, key):
    async with run_app("prose") as driver:
        await driver.generate("the", length=5)
        references = []
        for _ in range(4):
            await driver.press(key)
            references.append(weakref.ref(driver.app.screen))
            await driver.press("escape")
        await driver.wait_until(lambda: not any(reference() for reference in references[:-1]))


@pytest.mark.parametrize(
    ("keys", "function_name"), [(["enter"], "train"), (["c", "enter"], "compare")]
)
async def test_a_second_launch_does_not_resume_a_cancelled_launch(
    corpus_file, monkeypatch, keys, function_name
):
    latch = ThreadLatch()
    completed_threads = []

    def start_after_latch(*_arguments, progress, **_options):
        latch.wait()
        progress(1.0)
        completed_threads.append(threading.current_thread())
        raise OSError("the mock starts no run")

    monkeypatch.setattr(run_launcher, function_name, start_after_latch)
    async with run_app(corpus=str(corpus_file)) as driver:
        await driver.wait_for_text("plain text")
        await driver.press(*keys)
        await driver.wait_until(lambda: len(latch.threads) == 1)
        await driver.press("escape", *keys)
        await driver.wait_until(lambda: len(latch.threads) == 2)
        await latch.release_and_join(driver)
    assert completed_threads == latch.threads[1:]


async def test_a_cancel_after_the_last_progress_call_removes_the_run(
    finished_runs, corpus_file, monkeypatch
):
    latch = ThreadLatch()

    def compare_after_latch(*_arguments, **_options):
        latch.wait()
        return [open_run("list"), open_run("tags")]

    monkeypatch.setattr(run_launcher, "compare", compare_after_latch)
    async with run_app(corpus=str(corpus_file)) as driver:
        await driver.wait_for_text("plain text")
        await driver.press("c", "enter", "escape")
        await driver.wait_for_text("Cancelled.")
        latch.release.set()
        await driver.wait_until(
            lambda: {run.name for run in list_runs()} == {"prose", "poems", "pairs"}
        )
