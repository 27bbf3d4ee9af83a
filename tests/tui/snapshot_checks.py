"""Comparing the main screens with the files in `snapshots/`, and checking their contrast.

    RNN_TUI_LANGUAGE=zh python -m tests.tui.snapshot_checks

It is also a program because the language is fixed at import. The runs are stored fixtures, so no
snapshot depends on training, the clock or the machine's speed.
"""

import asyncio
import os
import re
import shutil
import tempfile
import time
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from rnn_tui.engine.runs import paths
from rnn_tui.engine.translation import Language, get_language
from rnn_tui.tui.modals import preview_form
from rnn_tui.tui.screens import main
from tests.helpers import REPOSITORY_ROOT
from tests.tui.app_driver import TIMEOUT_SECONDS, run_app
from tests.tui.screenshot import get_colors

SNAPSHOT_DIRECTORY = Path(__file__).parent / "snapshots"
FIXTURE_RUNS_DIRECTORY = REPOSITORY_ROOT / "tests/fixtures/format-1/runs"
RUN_NAMES = ["lstm-text", "gru-text", "gru-pairs", "paused-adam", "chinese"]
UPDATE_SETTLE_SECONDS = 3
SIZES = [(80, 24), (160, 45)]
MIN_TEXT_CONTRAST = 3  # WCAG's minimum for graphics and for large text
MIN_BORDER_CONTRAST = 2
BORDER_PATTERN = re.compile("[─-╿ ]+")


def get_luminance(color):
    """WCAG's relative luminance of an sRGB color."""
    fractions = (channel / 255 for channel in color)
    red, green, blue = (
        value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4
        for value in fractions
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def get_contrast(style):
    low, high = sorted(map(get_luminance, get_colors(style)))
    return (high + 0.05) / (low + 0.05)


def find_low_contrast_text(driver):
    """Return the contrast of each drawn segment that is below its minimum, by text."""
    contrasts = {}
    for strip in driver.app.screen._compositor.render_strips():
        for text, style, _ in strip:
            minimum = MIN_BORDER_CONTRAST if BORDER_PATTERN.fullmatch(text) else MIN_TEXT_CONTRAST
            if text.strip() and (contrast := get_contrast(style)) < minimum:
                contrasts[text] = round(contrast, 2)
    return contrasts


def get_snapshot_text(driver):
    return "".join(f"{line.rstrip()}\n" for line in driver.screen_text.splitlines())


async def assert_snapshot(driver, name):
    """Wait until the screen equals the snapshot: its background jobs finish in any order."""
    width, height = driver.app.size
    suffix = ".zh" if get_language() is Language.CHINESE else ""
    path = SNAPSHOT_DIRECTORY / f"{name}-{width}x{height}{suffix}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        previous_text = None
        while (text := get_snapshot_text(driver)) != previous_text:
            previous_text = text
            await asyncio.sleep(UPDATE_SETTLE_SECONDS)
        path.write_text(text)
    expected = path.read_text()
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while (actual := get_snapshot_text(driver)) != expected and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    assert actual == expected, f"The screen differs from {path.name}:\n{actual}"


async def assert_screen(driver, name):
    """Check the contrast too, in both themes. It does not depend on the size or the language."""
    await assert_snapshot(driver, name)
    if get_language() is Language.ENGLISH and driver.app.size == SIZES[-1]:
        contrasts_by_theme = [find_low_contrast_text(driver)]
        await driver.press("f9")
        await driver.pilot.pause()
        contrasts_by_theme.append(find_low_contrast_text(driver))
        assert contrasts_by_theme == [{}, {}], f"Low contrast on {name}: {contrasts_by_theme}"


@asynccontextmanager
async def run_machine_independent_app(selected_run, size):
    # The automatic hyperparameters depend on the hardware, so the settings form shows none.
    with (
        patch.object(main, "query_usage", lambda _: ["CPU 5%"]),
        patch.object(preview_form, "_PREVIEW_DELAY_SECONDS", 3600),
    ):
        async with run_app(selected_run, size, corpus="latex") as driver:
            yield driver


async def check_empty_app(size):
    async with run_machine_independent_app(None, size) as driver:
        await assert_screen(driver, "first-screen")
        if get_language() is Language.ENGLISH:
            for name, key in [("settings", "s"), ("palette", "ctrl+p")]:
                await driver.press(key)
                await assert_snapshot(driver, name)
                await driver.press("escape")
        await driver.press("f8")
        await driver.wait_for_text("W_hh")
        await assert_screen(driver, "lesson")


async def check_trained_app(size):
    for name in RUN_NAMES:
        shutil.copytree(FIXTURE_RUNS_DIRECTORY / name, paths.get_data_directory() / "runs" / name)
    is_chinese = get_language() is Language.CHINESE
    run_name, prompt = ("chinese", "明月") if is_chinese else ("lstm-text", "the")
    async with run_machine_independent_app(run_name, size) as driver:
        await driver.generate(prompt, length=20)
        await assert_screen(driver, "home")
        driver.prompt_pane.options = replace(driver.prompt_pane.options, length=60)
        for name, key in [("neurons", "f2"), ("timeline", "f3"), ("runs", "f4"), ("compare", "f5")]:
            await driver.press(key)
            await assert_screen(driver, name)


def check_all_screens():
    for size in SIZES:
        for check_app in (check_empty_app, check_trained_app):
            with tempfile.TemporaryDirectory() as directory:
                os.environ["RNN_TUI_HOME"] = directory
                asyncio.run(check_app(size))


if __name__ == "__main__":
    check_all_screens()
