import re
import shutil
from dataclasses import replace

import pytest

from rnn_tui.engine import load, open_run
from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.runs.run import Run
from tests.tui.app_driver import run_app


async def test_the_timeline_goes_from_the_first_snapshot_to_the_best(finished_runs):
    async with run_app("list") as driver:
        await driver.generate("ka", seed=3)
        await driver.press("f3")
        for label in [*open_run("list").snapshots, "best"]:
            await driver.wait_for_text(next(load(f"list@{label}").sample("ka", seed=3, length=30)))
            await driver.press("right")


async def test_a_wide_timeline_shows_several_checkpoints_and_saves_them(finished_runs, tmp_path):
    names = [f"list@{label}" for label in [*open_run("list").snapshots, "best"][-4:]]
    samples = [next(load(name).sample("ka", seed=3, length=30)) for name in names]
    async with run_app("list", size=(160, 45)) as driver:
        await driver.generate("ka", seed=3)
        await driver.press("f3", "end")
        await driver.wait_for_text(*names, *samples, "baseline", "▲")
        await driver.wait_until(lambda: "Generating" not in driver.screen_text)
        await driver.press("w")
        await driver.submit_text(str(tmp_path / "samples.txt"))
        await driver.wait_for_text("Wrote")
    text = (tmp_path / "samples.txt").read_text()
    for name, sample in zip(names, samples, strict=True):
        assert f"## {name}, seed 3\n\n{sample}" in text


async def test_two_models_generate_from_one_prompt_and_seed(finished_runs):
    shutil.copytree(open_run("list").directory, open_run("list").directory.with_name("same-corpus"))
    async with run_app("list", size=(120, 30)) as driver:
        await driver.generate("ka", seed=3)
        await driver.press("f5")
        await driver.wait_for_text("seed 3", next(load("list").sample("ka", seed=3)), "recurrent")
        await driver.wait_for_text("─ same-corpus ")
        assert "not comparable" not in driver.screen_text
        await driver.press("right")
        await driver.wait_for_text("▸ same-corpus")
        assert re.findall(r"(\S+) +val loss \S+ · ", driver.screen_text)[0] == "same-corpus"
        await driver.press(*"prose", "enter")
        await driver.wait_for_text("─ prose ", "corpus prose", "not comparable")
        await driver.wait_for_text(
            next(load("prose").sample("ka", seed=3, length=30)).split("\n")[0]
        )


async def open_timeline(driver, monkeypatch, steps):
    """Each of `steps` loads the best checkpoint."""
    await driver.generate("ka")
    monkeypatch.setattr(Run, "snapshots", steps)
    monkeypatch.setattr("rnn_tui.tui.widgets.sample_panel.load_model", lambda _: load("list"))
    await driver.press("f3")
    await driver.wait_for_text(f"list@{steps[0]} ", f"list@{steps[1]} ")


def get_axis_text(driver):
    return driver.screen_text.split("\n")[1]


async def test_the_timeline_axis_scrolls_to_the_selected_checkpoint(finished_runs, monkeypatch):
    steps = [4**exponent for exponent in range(12)]
    async with run_app("list") as driver:
        await open_timeline(driver, monkeypatch, steps)
        for label in [*steps[1:], "best"]:
            await driver.press("right")
            assert f" {label} " in get_axis_text(driver)
        assert re.search("‹[^›]*$", get_axis_text(driver))
        await driver.pilot.resize_terminal(160, 24)
        await driver.wait_for_text("step  1 ", " best ")
        await driver.pilot.resize_terminal(80, 24)
        await driver.wait_for_text("‹", " best ")
        await driver.press(*["left"] * len(steps))
        assert re.search("step  1 .*›", get_axis_text(driver))


@pytest.mark.parametrize("scroll_count", [0, 8])
async def test_a_click_selects_the_label_under_it(finished_runs, monkeypatch, scroll_count):
    steps = [1_000_000 * 2**exponent for exponent in range(8)]
    async with run_app("list") as driver:
        await open_timeline(driver, monkeypatch, steps)
        await driver.press(*["right"] * scroll_count)
        for label in list(re.finditer(r"\d+|best", get_axis_text(driver)))[-3:]:
            await driver.pilot.click(offset=(label.end() - 1, 1))
            await driver.wait_for_text(f"list@{label[0]} ")
            assert driver.app.screen.query_one(".selected").model_name == f"list@{label[0]}"


@pytest.mark.parametrize("key", ["f3", "f5"])
async def test_a_screen_waits_for_the_first_checkpoint(finished_runs, key):
    run = open_run("list")
    state = run.state
    replace(state, weights_step=None, status=RunStatus.PAUSED).save(run.directory)
    async with run_app("list") as driver:
        await driver.wait_for_text("list · paused", "list stopped before its first checkpoint")
        await driver.press(key)
        await driver.wait_until(lambda: driver.app.screen is not driver.main_screen)
        await driver.wait_for_text("list stopped before its first checkpoint")
        state.save(run.directory)
        await driver.wait_for_text("new seed")
