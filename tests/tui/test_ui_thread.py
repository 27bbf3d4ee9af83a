"""Slow operations run in the background, and keys do not wait for them."""

import subprocess
import sys
import threading

from rnn_tui.engine import Model, gpus, load
from rnn_tui.engine.inference.numpy_backend import NumpyBackend
from rnn_tui.engine.runs.metrics import MetricsReader
from tests.tui.app_driver import block_forward_passes, run_app


def record_threads(monkeypatch, owner, function_name):
    """Return a list to which each call of the function appends its thread."""
    threads = []
    function = getattr(owner, function_name)

    def record_and_call(*arguments, **options):
        threads.append(threading.current_thread())
        return function(*arguments, **options)

    monkeypatch.setattr(owner, function_name, record_and_call)
    return threads


async def test_keys_are_handled_in_order_during_a_blocked_forward_pass(finished_runs, monkeypatch):
    async with run_app("prose") as driver:
        await driver.generate("a", length=20)
        latch = block_forward_passes(monkeypatch)
        await driver.send_burst("b", "c", "enter", "escape")
        await driver.wait_until(lambda: latch.threads)
        await driver.wait_for_text("abc")
        assert type(driver.app.focused).__name__ == "DraftEditor"
        await driver.send_burst("enter")
        assert type(driver.app.focused).__name__ == "PromptInput"
        await latch.release_and_join(driver)
        await driver.wait_for_generation()
        assert "abc".startswith(driver.draft.text)


async def test_edits_queued_behind_a_blocked_forward_pass_are_all_applied(
    finished_runs, monkeypatch
):
    expected_text = next(load("prose").sample("a", length=8, seed=1))
    async with run_app("prose") as driver:
        await driver.generate("a", length=5)
        await driver.press("escape")
        latch = block_forward_passes(monkeypatch)
        await driver.send_burst("right", "right", "right", "left", "y")
        assert driver.app.clipboard == ""
        latch.release.set()
        await driver.wait_until(lambda: driver.app.clipboard)
        assert driver.app.clipboard == expected_text
        assert driver.draft.tree.cursor == len(expected_text) - 1


async def test_slow_calls_never_run_on_the_ui_thread(finished_runs, monkeypatch, tmp_path):
    threads_by_function = {
        name: record_threads(monkeypatch, owner, name)
        for owner, name in (
            (NumpyBackend, "forward"),
            (MetricsReader, "refresh"),
            (Model, "export"),
            (gpus, "list_gpus"),
        )
    }
    async with run_app("prose") as driver:
        await driver.generate("a", length=3)
        await driver.press("escape", "left", "2", "f4")
        await driver.wait_for_text("lowest val loss")
        await driver.press("escape", "f8")
        await driver.wait_for_text("step 0")
        await driver.press("m", "space")
        await driver.wait_for_text("step 1", "recurrence off")
        await driver.press("escape")
        driver.main_screen.action_focus_pane(1)
        await driver.press("c")
        await driver.wait_for_text("Faint values")
        await driver.press("escape", "e")
        await driver.submit_text(str(tmp_path / "model.safetensors"))
        await driver.wait_for_text("Wrote")
    for name, threads in threads_by_function.items():
        assert threads, name
        assert threading.main_thread() not in threads, name


def test_constructing_the_first_screen_imports_neither_numpy_nor_torch():
    script = (
        "import sys; from rnn_tui.tui.app import RnnApp; "
        "RnnApp().get_default_screen(); import rnn_tui.tui.screens.tutorial; "
        "print(sorted({'numpy', 'torch'} & set(sys.modules)))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60
    )
    assert result.stdout == "[]\n", result.stderr
