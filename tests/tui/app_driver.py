"""Running the real app in the test's process, and reading its screen."""

import asyncio
import threading
import time
from contextlib import asynccontextmanager
from dataclasses import replace

from rich.cells import cell_len
from textual import events

from rnn_tui.engine.inference.numpy_backend import NumpyBackend
from rnn_tui.tui.app import RnnApp
from rnn_tui.tui.app_state import AppState

TIMEOUT_SECONDS = 60  # only ends a test that hangs


class AppDriver:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.main_screen = pilot.app.main_screen

    @property
    def screen_text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def prompt_pane(self):
        return self.main_screen.prompt_pane

    @property
    def session(self):
        return self.prompt_pane.controller.session

    @property
    def draft(self):
        return self.session.draft

    @property
    def is_generating(self):
        controller = self.prompt_pane.controller
        return (
            controller.has_pending_commands
            or controller.is_generating
            or controller.has_pending_input
        )

    async def press(self, *keys):
        """Press `keys`, and wait until the generation session has applied them."""
        await self.pilot.press(*keys)
        await self.wait_for_commands()

    async def send_burst(self, *inputs):
        """Post key names and events as one terminal read does, and wait until all are handled."""
        initial_theme = self.app.theme
        for event in (*inputs, "f9"):  # the theme key marks the end of the burst
            if isinstance(event, str):
                event = events.Key(event, event if len(event) == 1 else None)
            self.app.post_message(event)
        await self.wait_until(lambda: self.app.theme != initial_theme or not self.app.is_running)

    async def click_text(self, text):
        """Click the first character of the first occurrence of `text` on the screen."""
        await self.wait_for_text(text)
        lines = self.screen_text.splitlines()
        y = next(index for index, line in enumerate(lines) if text in line)
        await self.pilot.click(offset=(cell_len(lines[y].partition(text)[0]), y))

    async def submit_text(self, text):
        """Replace the text of the focused field, and submit its form."""
        self.app.focused.value = text
        await self.press("enter")

    def set_field(self, key, value):
        self.app.screen.fields.set_value(key, value)

    async def focus_field(self, key):
        self.app.screen.fields.focus_field(key)
        await self.pilot.pause()

    async def generate(self, prompt, length=30, seed=1):
        await self.wait_until(lambda: self.prompt_pane.model)
        self.prompt_pane.options = replace(self.prompt_pane.options, length=length, seed=seed)
        self.prompt_pane.focus_default_widget()
        await self.press("ctrl+u", *prompt, "enter")
        await self.wait_for_generation()

    async def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, (
                f"condition not met within {TIMEOUT_SECONDS} s; the screen shows:\n{self.screen_text}"
            )
            await asyncio.sleep(0.03)

    async def wait_for_text(self, *texts):
        await self.wait_until(lambda: all(text in self.screen_text for text in texts))

    async def wait_for_commands(self):
        """Wait for the commands submitted so far. Streaming may keep adding later ones."""
        if self.prompt_pane.controller.has_pending_commands:
            done = asyncio.Event()
            self.prompt_pane.controller.submit(lambda _: None, on_done=done.set)
            await asyncio.wait_for(done.wait(), TIMEOUT_SECONDS)

    async def wait_for_generation(self):
        await self.wait_until(lambda: self.draft and not self.is_generating)


class ThreadLatch:
    """Blocks background threads until `release` is set, and records each call's thread."""

    def __init__(self):
        self.release = threading.Event()
        self.threads = []

    def wait(self):
        if threading.current_thread() is not threading.main_thread():
            self.threads.append(threading.current_thread())
            assert self.release.wait(TIMEOUT_SECONDS)

    async def release_and_join(self, driver):
        self.release.set()
        await driver.wait_until(lambda: not any(thread.is_alive() for thread in self.threads))


def block_forward_passes(monkeypatch):
    """Return a `ThreadLatch` at which each forward pass on a background thread waits."""
    latch = ThreadLatch()
    forward = NumpyBackend.forward

    def wait_and_forward(*arguments, **options):
        latch.wait()
        return forward(*arguments, **options)

    monkeypatch.setattr(NumpyBackend, "forward", wait_and_forward)
    return latch


@asynccontextmanager
async def run_app(selected_run=None, size=(80, 24), **app_options):
    if selected_run:
        state = AppState.load()
        state.selected_run = selected_run
        state.chars_per_second = 160
        state.save()
    async with RnnApp(**app_options).run_test(size=size, notifications=True) as pilot:
        yield AppDriver(pilot)
