"""Input that arrives in one read, while screens open and close."""

import pytest
from textual import events
from textual.geometry import Offset, Size
from textual.widgets import Static

from rnn_tui.tui.modals.terminal_too_small import TerminalTooSmallModal
from rnn_tui.tui.navigation import Tab
from tests.tui.app_driver import run_app


def create_click(x, y):
    return [
        event_class(None, x, y, 0, 0, 1, shift=False, meta=False, ctrl=False)
        for event_class in (events.MouseDown, events.MouseUp)
    ]


def create_resize(width, height):
    return events.Resize(Size(width, height), Size(width, height))


async def test_a_click_on_a_removed_widget_is_ignored(monkeypatch):
    async with run_app() as driver:
        await driver.wait_for_text("No runs yet")
        widget = Static("removed")
        await driver.main_screen.mount(widget)
        await widget.remove()
        # The compositor returns a removed widget until the next layout.
        monkeypatch.setattr(
            driver.main_screen, "get_widget_and_offset_at", lambda x, y: (widget, Offset())
        )
        await driver.send_burst(*create_click(5, 5))
        assert driver.app.is_running


async def test_dragging_selects_text_in_an_input_field():
    async with run_app() as driver:
        await driver.wait_for_text("No runs yet")
        await driver.press("o", *"abcdef")
        field = driver.app.focused
        await driver.pilot.mouse_down(field, offset=(1, 0))
        await driver.pilot.hover(field, offset=(4, 0))
        await driver.pilot.mouse_up(field, offset=(4, 0))
        assert field.selected_text == "bcd"


async def test_resizes_are_ordered_between_clicks(monkeypatch):
    async with run_app(size=(120, 36)) as driver:
        await driver.wait_for_text("No runs yet")
        click_sizes = []
        forward_event = driver.main_screen._forward_event

        def record_size(event):
            if isinstance(event, events.MouseDown):
                click_sizes.append((driver.app.size, driver.main_screen.region.size))
            forward_event(event)

        monkeypatch.setattr(driver.main_screen, "_forward_event", record_size)
        await driver.send_burst(
            "tab",
            *create_click(110, 0),
            create_resize(80, 24),
            *create_click(70, 0),
            create_resize(100, 30),
        )
        assert click_sizes == [((120, 36), (120, 36)), ((80, 24), (80, 24))]
        assert driver.app.size == (100, 30)


async def test_two_clicks_close_only_the_palette():
    async with run_app() as driver:
        await driver.wait_for_text("No runs yet")
        await driver.press("ctrl+p")
        await driver.wait_for_text("Search for commands")
        await driver.send_burst(*create_click(0, 0), *create_click(0, 0))
        assert driver.app.screen_stack == [driver.main_screen]


async def test_a_click_is_ordered_between_keys():
    async with run_app() as driver:
        await driver.wait_for_text("No runs yet")
        input_region = driver.main_screen.query_one("PromptInput").region
        await driver.press("f1")
        await driver.send_burst("down", "escape", *create_click(*input_region.offset), "a", "b")
        assert driver.app.state.prompt == "ab"


async def test_input_after_shutdown_is_dropped():
    async with run_app() as driver:
        await driver.wait_for_text("No runs yet")
    key = events.Key("a", "a")
    await driver.app.on_event(key)
    assert not key.is_forwarded


@pytest.mark.parametrize("key", ["ctrl+p", "f1", "o", "f4"])
async def test_a_repeated_dismiss_closes_one_screen(finished_runs, key):
    async with run_app("prose") as driver:
        await driver.wait_for_text("prose · finished")
        await driver.press(key)
        screen = driver.app.screen
        screen.dismiss()
        screen.dismiss()
        assert driver.app.screen_stack == [driver.main_screen]


async def test_no_tab_opens_over_the_size_warning(finished_runs):
    async with run_app("prose") as driver:
        await driver.wait_for_text("prose · finished")
        await driver.pilot.resize_terminal(40, 10)
        await driver.wait_for_text("too small")
        driver.app.open_tab(Tab.RUNS)  # as when a comparison starts
        assert isinstance(driver.app.screen, TerminalTooSmallModal)
        await driver.pilot.resize_terminal(80, 24)
        await driver.wait_until(lambda: driver.app.screen is driver.main_screen)


async def test_a_burst_filters_the_palette_and_runs_the_match():
    async with run_app() as driver:
        await driver.wait_for_text("No runs yet")
        await driver.send_burst("ctrl+p", "pageup", "pagedown", *"maximize", "enter")
        await driver.wait_until(lambda: driver.main_screen.maximized)
