"""Open every screen and dialog, and print their text as JSON.

    RNN_TUI_LANGUAGE=zh python -m tests.tui.screen_tour --size 160x45 --screenshots DIRECTORY

It is a program because the language is fixed at import. It trains its own runs in a temporary
directory. Their names, corpora and samples are Chinese, so any English word is the app's.
"""

import argparse
import asyncio
import json
import os
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from rnn_tui.engine.translation import _
from rnn_tui.tui.screens.base import TabScreen
from tests.helpers import POEMS, train_in_process, write_file
from tests.tui.app_driver import run_app
from tests.tui.screenshot import save_screenshot

BUSY_MESSAGES = [
    _("Reading…"),
    _("Working…"),
    _("Generating…"),
    _("Searching…"),
    _("Loading torch…"),
]
# By name: the keys that open a screen. The tour closes a dialog before the next entry.
EMPTY_APP_KEYS = {
    "first-screen": "",
    "placeholder": "f2",
    "lesson": "f8",
    "lesson-step": "space",
    "lesson-two-layers": "l m",
    "lesson-word": "t",
    "lesson-help": "f1",
}
TRAINED_APP_KEYS = {
    "prompt": "",
    "steer": "escape c m",
    "continuations": "a",
    "sampling": "s",
    "constraints": "C",
    "save-text": "W",
    "open-text": "o",
    "branches": "left 2 escape B",
    "drafts": "d",
    "corpus-pane": "alt+1",
    "help": "f1",
    "palette": "ctrl+p",
    "settings": "s",
    "data-settings": "f",
    "comparison": "c",
    "open-corpus": "o",
    "training-pane": "alt+2",
    "details": "enter",
    "delete": "d",
    "rename": "r",
    "export": "e",
    "extend": "p",
    "neurons": "f2",
    "neurons-clamp": "h",
    "neurons-save": "w",
    "neurons-help": "f1",
    "timeline": "f3",
    "timeline-help": "f1",
    "runs": "f4",
    "runs-save": "w",
    "runs-help": "f1",
    "compare": "f5",
    "compare-menu": "right",
    "compare-help": "f1",
}
LIST_MODEL_KEYS = {"sample-list": "escape l"}


class ScreenTour:
    def __init__(self, size, screenshot_directory):
        self.size = size
        self.screenshot_directory = screenshot_directory
        self.screens = {}

    async def run(self):
        corpus = str(write_file(Path.cwd(), POEMS * 40, "唐诗.txt"))
        async with run_app(size=self.size, corpus=corpus) as driver:
            await self.visit_screens(driver, EMPTY_APP_KEYS)
        settings = {"steps": 30, "hidden": 16}
        train_in_process(corpus, name="实验甲", cell="gru", format="lines", **settings)
        train_in_process(corpus, name="实验乙", cell="lstm", format="text", **settings)
        async with run_app("实验乙", self.size, corpus=corpus) as driver:
            await driver.generate("明月", length=20)
            driver.prompt_pane.options = replace(driver.prompt_pane.options, length=40)
            await self.visit_screens(driver, TRAINED_APP_KEYS)
        async with run_app("实验甲", self.size, corpus=corpus) as driver:
            await driver.generate("明月")
            await self.visit_screens(driver, LIST_MODEL_KEYS)
            await driver.pilot.resize_terminal(30, 8)
            await self.record_screen(driver, "too-small")

    async def visit_screens(self, driver, keys_by_name):
        for name, keys in keys_by_name.items():
            await driver.press(*keys.split())
            await self.record_screen(driver, name)
            if not isinstance(driver.app.screen, TabScreen):
                await driver.press("escape")

    async def record_screen(self, driver, name):
        await driver.pilot.pause()
        screen = driver.app.screen
        background = screen.styles.background
        # An opaque dialog hides the covered screen's busy message, and the words that its border cuts.
        screen.styles.background = background.with_alpha(1)
        await driver.wait_until(
            lambda: not any(map(driver.screen_text.__contains__, BUSY_MESSAGES))
        )
        await driver.pilot.pause()
        self.screens[name] = {"class": type(screen).__name__, "text": driver.screen_text}
        if self.screenshot_directory:
            screen.styles.background = background
            await asyncio.sleep(1.5)  # for debounced previews
            save_screenshot(driver.app, self.screenshot_directory / f"{name}.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="80x24")
    parser.add_argument("--screenshots", type=lambda path: Path(path).absolute())
    options = parser.parse_args()
    if options.screenshots:
        options.screenshots.mkdir(parents=True, exist_ok=True)
    tour = ScreenTour(tuple(map(int, options.size.split("x"))), options.screenshots)
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        os.environ["RNN_TUI_HOME"] = str(Path(directory) / "数据")
        asyncio.run(tour.run())
    print(json.dumps({"directory": os.path.realpath(directory), "screens": tour.screens}))


if __name__ == "__main__":
    main()
