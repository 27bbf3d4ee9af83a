import pytest

from rnn_tui.tui.modals.confirm import ConfirmModal
from rnn_tui.tui.textual_compat import render_screen
from tests.tui.app_driver import run_app


@pytest.mark.parametrize(
    ("key", "expected_text"),
    [("ctrl+p", "▸ Train on this corpus"), ("f1", "Open your own files"), ("s", "Optimization")],
)
async def test_the_first_paint_of_a_modal_has_its_rows(monkeypatch, key, expected_text):
    async with run_app() as driver:
        await driver.wait_for_text("plain text")
        frames = []

        def record_frame(screen, update):
            if screen.is_modal and update is not None:
                frames.append(driver.screen_text)

        monkeypatch.setattr(driver.app, "_display", record_frame)
        await driver.press(key)
        await driver.wait_until(lambda: frames)
        assert expected_text in frames[0]


async def test_the_backdrop_is_the_dimmed_screen_at_the_current_size():
    async with run_app() as driver:
        await driver.wait_for_text("plain text")
        modal = ConfirmModal("Question")
        await driver.app.push_screen(modal)
        await driver.wait_for_text("Question", "F2 Neurons")
        await driver.pilot.resize_terminal(100, 30)
        await driver.wait_until(lambda: "f1 help" in driver.screen_text.splitlines()[-1][90:])
        dimmed_rows = render_screen(modal)
        covered_rows = render_screen(driver.main_screen)
        assert dimmed_rows[-1].text == covered_rows[-1].text
        dimmed_colors = {segment.style.bgcolor.triplet for segment in dimmed_rows[-1]}
        assert dimmed_colors == {(26, 26, 26)}  # the footer's #262626 under 60% of #121212
