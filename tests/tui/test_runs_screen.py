import csv
import math
import re
import shutil
import tomllib
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from rnn_tui.engine import open_run
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.store import list_runs
from rnn_tui.tui.screens import run_cache
from tests.tui.app_driver import run_app
from tests.tui.chart_helpers import copy_run, has_curve, write_metrics


@pytest.fixture
def sweep_runs(finished_runs):
    """Three runs of one sweep, `prose` with the same validation set, and `list` with another."""
    for name in ("poems", "pairs", "tags"):
        shutil.rmtree(open_run(name).directory)
    for name, lr, val_loss in (("slow", 0.001, 0.3), ("good", 0.01, 0.1), ("[b]fast", 0.1, 0.2)):
        copy_run("prose", name, lr, val_loss, sweep="grid")


async def open_runs_screen(driver):
    await driver.wait_until(lambda: driver.main_screen.run_monitor.listing.states)
    await driver.press("f4")
    await driver.wait_for_text("Validation loss (nats/char)")


async def wait_for_order(driver, *names):
    pattern = re.compile(".*".join(rf"{re.escape(name)} +[A-Z]?\d " for name in names), re.DOTALL)
    await driver.wait_until(lambda: pattern.search(driver.screen_text))


async def test_the_table_ranks_sorts_and_filters(sweep_runs):
    async with run_app("good", size=(160, 45)) as driver:
        await open_runs_screen(driver)
        await wait_for_order(driver, "good", "[b]fast", "slow", "prose", "list")
        await driver.wait_for_text(" A1 ", " B1 ", "ranked within 2 validation sets")
        await driver.click_text("LR ")
        await wait_for_order(driver, "slow", "good", "[b]fast")
        await driver.press("S")
        await wait_for_order(driver, "[b]fast", "good", "slow")
        await driver.send_burst("slash", *"lr>0.05", "enter")
        await driver.wait_for_text("Runs · 1 of 5")
        assert driver.main_screen.run_monitor.listing.selected.name == "[b]fast"
        await driver.press("slash", "x")
        await driver.wait_for_text("No run matches")
        await driver.press("escape")
        await driver.wait_for_text("Runs · 5 of 5")


async def test_a_sweep_opens_pinned_and_other_validation_sets_are_flagged(sweep_runs):
    async with run_app("good", size=(160, 45)) as driver:
        await open_runs_screen(driver)
        await driver.wait_for_text(
            *(f"lowest val loss {loss:.3f} at step 1,000, 1:40" for loss in (0.1, 0.2, 0.3)),
            "Training loss",
            "Learning rate",
            "Gradient norm",
            "Throughput",
        )
        assert "not comparable" not in driver.screen_text
        await driver.press("space", "end")
        best_loss = min(point.loss for point in open_run("list").history.held_out)
        await driver.wait_for_text(f"lowest val loss {best_loss:.3f}", "not comparable")
        assert "lowest val loss 0.100" not in driver.screen_text


async def test_the_cursor_reads_measured_values_in_each_unit_and_axis(sweep_runs):
    async with run_app("good") as driver:
        await open_runs_screen(driver)
        await driver.press("right", "right")
        await driver.wait_for_text("0.900 at step 200, 0:20", "1.100 at step 200")
        await driver.press("u")
        await driver.wait_for_text("(bits/char)", f"{0.9 / math.log(2):.3f} at step 200")
        await driver.press("u", "y")
        await driver.wait_for_text("(perplexity) · log", f"{math.exp(0.9):.3f} at step 200")
        await driver.press("z", "plus", "plus")
        await driver.wait_for_text("zoomed", "150")
        assert "800" not in driver.screen_text
        await driver.press("right", "right")  # past the end of the zoomed range
        await driver.wait_for_text("at step 400", "450", "▲")
        await driver.press("backspace", "tab", "tab", "left")
        await driver.wait_for_text("▸ Learning rate", "0 at step 1,000")
        await driver.press("x", "X")
        await driver.wait_for_text("Metrics by time · log x")
        assert has_curve(driver.screen_text)


async def test_the_validation_chart_is_empty_before_the_first_validation(finished_runs):
    write_metrics(open_run("prose"), [{"step": step, "loss": 3 / step} for step in range(1, 9)])
    async with run_app("prose") as driver:
        await open_runs_screen(driver)
        await driver.press("z")
        await driver.wait_until(lambda: has_curve(driver.screen_text))
        await driver.wait_for_text("·· train", "prose  not measured")
        await driver.press("t")
        await driver.wait_until(lambda: not has_curve(driver.screen_text))


async def test_progress_and_deletion_are_shown_without_reading_settings_again(
    sweep_runs, monkeypatch
):
    summarized_names = []
    summarize_run = run_cache.summarize_run

    def record_and_summarize(run, state):
        summarized_names.append(run.name)
        return summarize_run(run, state)

    monkeypatch.setattr(run_cache, "summarize_run", record_and_summarize)
    async with run_app("slow", size=(160, 45)) as driver:
        await open_runs_screen(driver)
        run = open_run("slow")
        with (run.directory / paths.METRICS_FILE).open("a") as file:
            file.write('{"step": 2000, "seconds": 200, "val_loss": 0.05}\n')
        replace(run.state, step=2000, val_loss=0.05).save(run.directory)
        await driver.wait_for_text("lowest val loss 0.050 at step 2,000")
        await driver.press("d", "y")
        await driver.wait_for_text("Runs · 4 of 4")
        await driver.wait_until(lambda: "slow" not in driver.screen_text)
    assert sorted(summarized_names) == sorted(["slow", *(state.name for state in list_runs())])


async def test_the_chart_report_metrics_and_config_can_be_saved(finished_runs, tmp_path):
    async def save_file(query, file, expected="Wrote"):
        await driver.press("w")
        await driver.submit_text(query)
        await driver.wait_for_text("File")
        await driver.submit_text(str(file))
        await driver.wait_for_text(expected)
        driver.app.clear_notifications()
        await driver.pilot.pause()

    async with run_app("list", size=(120, 30)) as driver:
        await open_runs_screen(driver)
        await save_file("svg", tmp_path / "chart.svg")
        await save_file("html", tmp_path / "report.html")
        await save_file("csv listed", tmp_path / "metrics.csv")
        await save_file("toml", tmp_path / "list.toml")
        await save_file("toml", tmp_path / "list.toml", "another name")
        await driver.submit_text(str(tmp_path / "list.png"))
        await driver.wait_for_text("must end in .toml")
    assert "list" in ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()
    assert "<svg" in (tmp_path / "report.html").read_text()
    rows = list(csv.DictReader((tmp_path / "metrics.csv").read_text().splitlines()))
    assert {row["run"] for row in rows} == {state.name for state in list_runs()}
    assert tomllib.loads((tmp_path / "list.toml").read_text())["hidden"] == 48
    assert not (tmp_path / "list.png").exists()
