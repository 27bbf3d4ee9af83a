import asyncio
import shutil

import pytest

from rnn_tui.engine import open_run
from rnn_tui.tui.navigation import TAB_SPECS, Tab
from rnn_tui.tui.screens.placeholder import PlaceholderScreen
from tests.tui.app_driver import TIMEOUT_SECONDS, run_app

RUN_TABS = [Tab.NEURONS, Tab.TIMELINE, Tab.RUNS, Tab.COMPARE]


async def test_a_tab_key_replaces_the_current_tab_even_in_a_burst():
    async with run_app() as driver:
        for tabs in ([*RUN_TABS, Tab.NEURONS], [Tab.RUNS, Tab.RUNS], [Tab.COMPARE, Tab.HOME]):
            await driver.send_burst(*(TAB_SPECS[tab].key for tab in tabs))
            assert driver.app.screen.tab is tabs[-1]
            assert len(driver.app.screen_stack) == (1 if tabs[-1] is Tab.HOME else 2)


async def test_an_empty_tab_says_why_and_fills_when_a_run_appears(
    trained_runs_template, data_directory
):
    async with run_app() as driver:
        await driver.press("f3")
        await driver.wait_for_text("There is no run yet")
        shutil.copytree(trained_runs_template / "prose", data_directory / "prose")
        (data_directory / "runs").mkdir(exist_ok=True)
        (data_directory / "prose").rename(data_directory / "runs/prose")
        await driver.wait_for_text("prose@")


async def test_each_tab_opens_by_mouse_and_shows_the_whole_tab_bar(finished_runs):
    async with run_app("prose") as driver:
        await driver.wait_until(lambda: driver.prompt_pane.model)
        for tab in [*RUN_TABS, Tab.LESSON, Tab.HOME]:
            await driver.click_text(TAB_SPECS[tab].label)
            await driver.wait_until(lambda tab=tab: driver.app.screen.tab is tab)
            await driver.wait_for_text(*(spec.label for spec in TAB_SPECS.values()), "f1 help")
            assert not isinstance(driver.app.screen, PlaceholderScreen)


async def test_a_tab_key_does_not_discard_an_open_form():
    async with run_app() as driver:
        await driver.press("s", "f4")
        await driver.wait_for_text("Train on shakespeare")
        assert len(driver.app.screen_stack) == 2


async def test_alt_and_a_digit_leaves_the_prompt():
    async with run_app() as driver:
        await driver.press("3", "1", "alt+1")
        assert driver.main_screen.corpus_pane.has_focus_within
        assert driver.app.state.prompt == "1"


@pytest.mark.parametrize(
    ("keys", "expected_text"),
    [([], "finished"), (["2", "d"], "Delete prose"), (["f3"], "prose@")],
    ids=["home", "modal", "tab"],
)
async def test_polling_unchanged_runs_paints_nothing(
    finished_runs, monkeypatch, keys, expected_text
):
    async with run_app("prose", corpus="latex") as driver:
        await driver.wait_for_text("prose · finished", "plain text", "Prompt · step")
        await driver.press(*keys)
        await driver.wait_for_text(expected_text)
        updates = []
        monkeypatch.setattr(driver.app, "_display", lambda _, update: updates.append(update))

        async def poll_and_count_updates():
            updates.clear()
            for _ in range(3):
                driver.main_screen.run_monitor.poll()
                await asyncio.sleep(0.1)
            return sum(update is not None for update in updates)

        async with asyncio.timeout(TIMEOUT_SECONDS):  # background jobs paint until they finish
            while update_count := await poll_and_count_updates():
                pass
        assert update_count == 0


async def test_home_is_up_to_date_after_a_resize_and_a_change_under_a_modal(finished_runs):
    async with run_app("prose") as driver:
        await driver.wait_for_text("prose · finished")
        await driver.press("2", "d")
        await driver.pilot.resize_terminal(160, 45)
        open_run("tags").rename("renamed")
        monitor = driver.main_screen.run_monitor
        await driver.wait_until(lambda: "renamed" in {run.name for run in monitor.listing.states})
        await driver.press("n")
        await driver.wait_for_text("renamed", "Latest sample", "word-starts")
