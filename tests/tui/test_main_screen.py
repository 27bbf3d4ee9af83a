import pytest

from rnn_tui.tui.modals.command_palette import list_commands
from rnn_tui.tui.modals.menu import MenuItem, filter_menu_items
from tests.tui.app_driver import run_app


@pytest.mark.parametrize(
    ("key", "expected_heading"), [("1", "1 Corpus"), ("2", "2 Training"), ("3", "3 Prompt")]
)
async def test_help_opens_at_the_focused_pane_and_ends_with_a_glossary(key, expected_heading):
    async with run_app() as driver:
        await driver.wait_for_text("No runs yet")
        await driver.press(key, "f1")
        await driver.wait_for_text("Help")
        assert expected_heading in driver.screen_text.splitlines()[1]
        await driver.press("end")
        await driver.wait_for_text("a text with its branches", "fix an activation")


async def test_the_first_screen_and_its_palette_lead_to_the_lesson():
    async with run_app() as driver:
        await driver.wait_for_text("No runs yet", "F8  New to RNNs?")
        actions = [entry.binding.action for entry in list_commands(driver.main_screen)]
        assert actions[:3] == ["train", "open_tab('lesson')", "open_file"]
        assert "delete_run" not in actions


async def test_the_palette_leads_with_the_focused_pane_and_runs_its_action(finished_runs):
    async with run_app("prose") as driver:
        await driver.wait_for_text("prose · finished")
        await driver.press("2", "ctrl+p")
        await driver.wait_for_text("▸ Pause or resume the run")
        assert "in the queue" not in driver.screen_text
        await driver.click_text("Rename the run")
        await driver.wait_for_text("Rename prose")


async def test_the_command_palette_switches_the_theme():
    async with run_app() as driver:
        await driver.press("ctrl+p", *"light and")
        await driver.wait_for_text("Switch between light and dark")
        await driver.press("enter")
        await driver.wait_until(lambda: driver.app.theme == "rnn-light")


async def test_a_pane_can_be_maximized_and_restored():
    async with run_app() as driver:
        await driver.wait_for_text("2 Training")
        await driver.press("z")
        await driver.wait_until(lambda: "2 Training" not in driver.screen_text)
        await driver.press("z", "end", "up")
        await driver.wait_for_text("■→■→■→■", "many to many", "2 Training")


async def test_a_small_terminal_shows_a_warning_until_it_is_enlarged():
    async with run_app() as driver:
        await driver.pilot.resize_terminal(40, 10)
        await driver.wait_for_text("too small")
        await driver.pilot.resize_terminal(200, 60)
        await driver.wait_for_text("2 Training")


@pytest.mark.parametrize("word_count", [5, 18, 25, 32])
async def test_a_notification_is_visible_below_a_wrapped_one(word_count):
    async with run_app() as driver:
        await driver.wait_for_text("No runs yet")
        driver.app.notify("word " * word_count)
        driver.app.notify("newest notification")
        await driver.wait_for_text("newest notification")


async def test_no_notification_covers_the_prompt_pane():
    async with run_app() as driver:
        await driver.wait_for_text("No runs yet")
        expected_region = driver.prompt_pane.region
        for _ in range(5):
            driver.app.notify("word " * 40)
        driver.app.notify("newest notification")
        await driver.wait_for_text("newest notification")
        assert driver.prompt_pane.region == expected_region
        assert "word" not in "".join(driver.screen_text.splitlines()[driver.prompt_pane.region.y :])


def test_a_menu_filter_prefers_whole_words_to_fuzzy_matches():
    items = [MenuItem("Delete the run", 1), MenuItem("Deep little tree", 2), MenuItem("删除", 3)]
    assert [item.value for item in filter_menu_items(items, "RUN del")] == [1]
    assert {item.value for item in filter_menu_items(items, "dlte")} == {1, 2}
    assert [item.value for item in filter_menu_items(items, "删")] == [3]
    assert filter_menu_items(items, "[(\\") == []


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_a_notification_keeps_every_wide_character(size):
    messages = [prefix + "床前明月光" * 7 for prefix in ("a", "bb")]  # at odd and even columns
    async with run_app(size=size) as driver:
        await driver.wait_for_text("No runs yet")
        for message in messages:
            driver.app.notify(message)
        await driver.wait_for_text(*messages)
