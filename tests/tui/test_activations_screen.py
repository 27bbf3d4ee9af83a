import csv
import html
import re
import shutil

import numpy as np
import pytest
from textual import events

from rnn_tui.engine import activations, load, open_run
from rnn_tui.engine.inference.backend import ACTIVATION_NAMES
from rnn_tui.tui.screens.activations import ActivationsScreen
from tests.helpers import make_random_model
from tests.tui.app_driver import run_app


async def test_regex_search_unit_selection_and_clamping(finished_runs):
    async with run_app("prose") as driver:
        await driver.generate("the")
        await driver.press("f2")
        await driver.wait_for_text("inside quotes", "absent", "r = ")
        screen = driver.app.screen
        await driver.press("slash")
        await driver.submit_text("[A-Z]+")
        await driver.wait_for_text("▸ /[A-Z]+/")
        initial_index = screen.unit.index
        await driver.wait_until(lambda: screen.activations is not None)
        await driver.press("right")
        await driver.wait_for_text(f"unit {(initial_index + 1) % 48}")
        await driver.press("h")
        await driver.submit_text("0.5")
        await driver.wait_for_text("clamped to 0.5")
        assert (screen.activations[:, screen.unit.index] == 0.5).all()
        driver.app.post_message(events.Paste("two old keys"))  # this also removes the clamp
        signals = ACTIVATION_NAMES["lstm"]
        signal_offset = signals.index("forget gate") - signals.index(screen.unit.signal)
        for _ in range(signal_offset % len(signals)):
            await driver.press("s")
        await driver.wait_for_text("two old keys", "forget gate")
        await driver.wait_until(lambda: screen.activations is not None)
        assert np.array_equal(
            screen.activations, activations(load("prose"), "two old keys", 0, "forget gate")
        )


async def test_every_layer_of_a_deep_model_with_mlps_can_be_viewed_and_clamped():
    model = make_random_model(layer_count=3, mlp_size=20, match_orders=(1, 4))
    async with run_app() as driver:
        driver.prompt_pane.model = model
        await driver.generate("abc", length=10)
        await driver.press("f2")
        screen = driver.app.screen
        driver.app.post_message(events.Paste("bad cafe bad cafe"))
        await driver.wait_for_text("bad cafe bad cafe")
        viewed_layers = set()
        for _ in range(model.config.layer_count):
            await driver.press("l")
            await driver.wait_for_text(f"Layer {screen.unit.layer} ")
            await driver.wait_until(lambda: screen.activations is not None)
            expected = activations(
                model, "bad cafe bad cafe", screen.unit.layer, screen.unit.signal
            )
            assert np.array_equal(screen.activations, expected)
            viewed_layers.add(screen.unit.layer)
        assert viewed_layers == {0, 1, 2}
        for _ in viewed_layers:
            await driver.press("l", "h")
            await driver.submit_text("0.5")
            await driver.wait_for_text("clamped to 0.5")
            await driver.wait_until(lambda: screen.activations is not None)
            assert (screen.activations[:, screen.unit.index] == 0.5).all()


async def test_the_view_is_saved_as_html_or_csv_in_which_text_stays_text(tmp_path):
    model = make_random_model(tokens="ab<>= \x1b")
    text = "<b>a = \x1bb"
    async with run_app(size=(160, 45)) as driver:
        driver.prompt_pane.model = model
        await driver.generate("ab", length=3)
        await driver.press("f2")
        driver.app.post_message(events.Paste(text))
        await driver.wait_for_text("<b>a = ␛b", "Highest", "activation by character")
        for name in ("unit.html", "unit.csv"):
            await driver.press("w")
            await driver.submit_text(str(tmp_path / name))
            await driver.wait_until(lambda: isinstance(driver.app.screen, ActivationsScreen))
    page = (tmp_path / "unit.html").read_text()
    assert "<b>" not in page
    assert "background-color" in page
    assert "<b>a = ␛b" in html.unescape(re.sub("<[^>]*>", "", page))
    rows = list(csv.DictReader((tmp_path / "unit.csv").read_text().splitlines()))
    assert "".join(row["character"] for row in rows) == "<b>a␣'=␣␛b"
    assert [float(row["activation"]) for row in rows] == activations(model, text)[:, 0].tolist()


@pytest.mark.parametrize(("run_name", "shows_draft"), [("prose-copy", True), ("poems", False)])
async def test_a_draft_is_shown_only_on_its_corpus(finished_runs, run_name, shows_draft):
    directory = open_run("prose").directory
    shutil.copytree(directory, directory.with_name("prose-copy"))
    async with run_app("prose") as driver:
        await driver.generate("the the the")
        driver.main_screen.run_monitor.select_run(run_name)
        await driver.wait_until(lambda: getattr(driver.prompt_pane.model, "name", "") == run_name)
        await driver.press("f2")
        await driver.wait_for_text("r = ")
        await driver.press("p")
        await driver.wait_until(lambda: driver.app.screen.activations is not None)
        await driver.wait_until(lambda: ("the the the" in driver.screen_text) == shows_draft)
        assert bool(driver.main_screen.create_context().draft_text) == shows_draft
