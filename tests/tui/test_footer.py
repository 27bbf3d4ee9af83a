import re

import pytest

from tests.tui.app_driver import run_app


@pytest.mark.parametrize("width", [60, 67, 80, 160])
async def test_the_footer_shows_only_whole_hints_and_always_the_help_key(width):
    async with run_app(size=(width, 24)) as driver:
        await driver.wait_for_text("s settings")
        hints = re.split(r"\s{2,}", driver.screen_text.splitlines()[-1].strip())
        expected_hints = {
            f"{driver.app.get_key_display(binding)} {binding.description}"
            for _, binding, _, _ in driver.main_screen.active_bindings.values()
        }
        assert hints[0] == "⏎ train"
        assert hints[-1] == "f1 help"
        assert set(hints) <= expected_hints


async def test_clicking_a_hint_presses_its_key():
    async with run_app() as driver:
        await driver.wait_for_text("s settings")
        await driver.click_text("s settings")
        await driver.wait_for_text("Train on shakespeare")
