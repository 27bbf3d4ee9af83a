"""Writing in the prompt pane: modes, editing, saved drafts, constraints and the item list."""

import re
from dataclasses import replace

from textual import events

from rnn_tui.engine import Model, load, open_run
from rnn_tui.engine.drafts.store import list_drafts, write_record
from rnn_tui.tui.panes.run_launcher import RunLauncher
from rnn_tui.tui.widgets.top_k_chart import TopKChart
from tests.engine.inference.model_helpers import make_checkpoint
from tests.helpers import generate_names
from tests.tui.app_driver import block_forward_passes, run_app


async def start_editing(driver):
    await driver.wait_until(lambda: driver.prompt_pane.model)
    await driver.press("3", "ctrl+t")


def get_footer(driver):
    return driver.screen_text.splitlines()[-1]


async def test_escape_always_stops_and_steers_and_the_badge_and_footer_show_the_mode(finished_runs):
    async with run_app("prose") as driver:
        await driver.generate("a", length=1)
        driver.prompt_pane.options = replace(driver.prompt_pane.options, length=9000)
        for keys in ([], ["enter", "enter"], ["space"], ["i"], ["i", "ctrl+g"], []):
            await driver.press(*keys, "escape")
            await driver.wait_for_text(" STEER ")
            assert not driver.prompt_pane.controller.is_generating
        await driver.wait_until(lambda: "space continue  i edit" in get_footer(driver))
        for key, badge in (("i", " EDIT "), ("enter", " PROMPT ")):
            await driver.press("escape", key)
            await driver.wait_for_text(badge)
            await driver.wait_until(lambda: "^g continue" in get_footer(driver))


async def test_a_steering_key_works_with_alt_while_typing(finished_runs):
    async with run_app("prose") as driver:
        await driver.generate("a", length=3)
        text = driver.draft.text
        await driver.send_burst(events.Key("alt+c", "c"))
        assert driver.prompt_pane.show_surprisal
        await driver.send_burst("ctrl+t", events.Key("alt+c", "c"))
        assert not driver.prompt_pane.show_surprisal
        assert (driver.app.state.prompt, driver.draft.text) == ("a", text)


async def test_an_edited_draft_is_saved_on_quit_and_reopened_with_its_file(finished_runs, tmp_path):
    file = tmp_path / "story.txt"
    async with run_app("prose") as driver:
        await start_editing(driver)
        await driver.send_burst(*"the dog sat", "ctrl+left", "left", "ctrl+shift+left", *"cat")
        await driver.wait_for_text("the cat sat")
        await driver.press("ctrl+z", "ctrl+y", "end", "ctrl+s")
        await driver.wait_for_text("Save the text")
        await driver.submit_text(str(file))
        await driver.wait_for_text("Wrote")
        await driver.send_burst("enter", events.Paste("on a mat"))
    async with run_app("list") as driver:
        await driver.wait_for_text("the cat sat", "on a mat", "Prompt · prose")
        await driver.press("3", "ctrl+t", "backspace", "n", "ctrl+s")
        await driver.wait_until(lambda: file.read_text() == "the cat sat\non a man")
        file.write_text("edited elsewhere")
        await driver.press("ctrl+s")
        await driver.wait_for_text("changed")
        await driver.press("n")
        assert file.read_text() == "edited elsewhere"


async def test_typing_is_saved_without_a_quit_and_keys_queued_at_a_quit_are_kept(
    finished_runs, monkeypatch
):
    async with run_app("prose") as driver:
        await start_editing(driver)
        await driver.press(*"old")
        await driver.wait_until(lambda: [record.text for record in list_drafts()] == ["old"])
        latch = block_forward_passes(monkeypatch)
        await driver.send_burst(*" keys")
        controller = driver.prompt_pane.controller
        close = controller.close
        monkeypatch.setattr(controller, "close", lambda: (latch.release.set(), close()))
    assert [record.text for record in list_drafts()] == ["old keys"]


async def test_drafts_are_named_reopened_with_another_model_and_deleted(finished_runs):
    async with run_app("prose") as driver:
        await start_editing(driver)
        await driver.press(*"keys", "escape", "d")
        await driver.wait_for_text("BRANCHES", "▸ keys")
        await driver.press("r")
        await driver.submit_text("story")
        await driver.wait_for_text("▸ story")
        await driver.press("n", *"dog")
        open_run("prose").delete()
        await driver.wait_until(lambda: (m := driver.prompt_pane.model) and m.name != "prose")
        driver.main_screen.run_monitor.reload("list")
        await driver.wait_until(lambda: (m := driver.prompt_pane.model) and m.name == "list")
        await driver.press("escape", "d")
        await driver.wait_for_text("▸ dog")
        await driver.press("down", "enter")
        await driver.wait_for_text("no longer exists", "“story”")
        assert (driver.draft.text, driver.draft.model.name) == ("keys", "list")
        await driver.press("d")
        await driver.wait_for_text("▸ story")
        await driver.press("d", "y")
        await driver.wait_for_text("▸ dog")
    assert [record.text for record in list_drafts()] == ["dog"]


async def test_a_continuation_is_inserted_and_branches_are_listed(finished_runs):
    async with run_app("prose") as driver:
        await driver.generate("the ", length=8)
        text = driver.draft.text
        await driver.press("escape", "left", "left", "a")
        await driver.wait_for_text("Continuations", "8 ")
        await driver.wait_until(lambda: driver.app.screen.query_one("VirtualList").items)
        expected = driver.app.screen.query_one("VirtualList").items[1].text
        await driver.press("2")
        await driver.wait_until(lambda: driver.draft.text == text[:-2] + expected + text[-2:])
        await driver.press("u", "home", "9", "b")
        await driver.wait_for_text("Branches", "1 the ", "2 ", "shown · 1 char")
        await driver.press("1")
        await driver.wait_until(lambda: driver.draft.text == text)


async def test_constraints_apply_to_the_text_the_bars_and_the_item_list(finished_runs, tmp_path):
    async with run_app("list") as driver:
        await driver.generate("", seed=3)
        await driver.press("escape", "C")
        await driver.submit_text(".*zz")
        await driver.wait_for_text("vocabulary")
        await driver.submit_text("k.*lo")
        await driver.wait_for_text("constrained")
        await driver.wait_for_generation()
        items = driver.draft.text.split()
        assert items == list(load("list").sample(count=len(items), seed=3, match="k.*lo"))
        await driver.press("home")
        for row in re.findall(r"│ \d (\S) .*%(.*)│", driver.screen_text):
            assert ("×" in row[1]) == (row[0] != "k")
        assert "×" in driver.screen_text

        await driver.press("l", "f", "n")
        await driver.submit_text("5")
        await driver.wait_for_text("5 new of 5")
        await driver.press("s", "space", "w")
        await driver.submit_text(str(tmp_path / "names.txt"))
        await driver.wait_for_text("Wrote")
        names = (tmp_path / "names.txt").read_text().split()
        assert names == sorted(load("list").sample(count=5, seed=3, match="k.*lo", novel=True))
        assert not set(names) & set(generate_names())
        await driver.press("escape", "l", "asterisk")
        await driver.wait_for_text("1 starred", f"★ new       {names[0]}")


async def test_an_acrostic_is_generated_and_shown_in_simplified_characters(finished_runs):
    async with run_app("poems") as driver:
        await driver.generate("白", length=40)
        await driver.press("escape", "C")
        await driver.focus_field("initials")
        await driver.pilot.pause()
        await driver.submit_text("鸟语风声")
        await driver.wait_for_text("constrained")
        await driver.wait_for_generation()
        assert re.fullmatch(
            r"鳥\w{4}，語\w{4}。風\w{4}，聲\w{4}。", driver.draft.text.replace("\n", "")
        )
        await driver.press("S", "y")
        await driver.wait_until(lambda: driver.app.clipboard.replace("\n", "")[::6] == "鸟语风声")
        await driver.wait_for_text(driver.app.clipboard[:6])


async def test_the_form_offers_the_labels_of_the_model():
    checkpoint = replace(make_checkpoint("lines"), labels=["dab", "fae"])
    model = Model(checkpoint, "labeled")
    async with run_app() as driver:
        await driver.wait_for_text("No runs yet")
        driver.prompt_pane.model = model
        await driver.generate("", seed=2)
        await driver.wait_for_text("any label")
        await driver.press("escape", "C", "right", "right", "enter")
        await driver.wait_for_text("label fae")
        await driver.wait_for_generation()
        assert driver.draft.text.split("\n")[0] == next(model.sample(seed=2, label="fae"))


async def test_a_new_run_keeps_only_a_prompt_for_its_own_corpus(finished_runs):
    async with run_app("prose") as driver:
        await driver.generate("the dog", length=1)
        for run_name, expected_prompt in (("list", ""), ("prose", "the dog"), ("list", "kalo")):
            previous_draft = driver.draft
            corpus = open_run(run_name).state.corpus
            driver.main_screen.post_message(
                RunLauncher.RunsStarted([run_name], corpus, is_queued=False)
            )
            await driver.wait_until(lambda: driver.draft is not previous_draft)  # noqa: B023
            assert (driver.draft.model.name, driver.draft.prompt) == (run_name, expected_prompt)
            await driver.press("ctrl+u", *"kalo")
        assert "the dog" in driver.app.state.prompt_history


async def test_a_saved_prompt_is_restored_only_for_its_own_corpus(finished_runs):
    async with run_app("prose") as driver:
        await driver.generate("the dog", length=1)
    async with run_app("list") as driver:
        await driver.wait_until(lambda: driver.prompt_pane.model)
        assert driver.app.state.prompt == ""
        for run_name in ("prose", "pairs", "list", "prose"):  # no message is handled in between
            driver.main_screen.run_monitor.select_run(run_name)
        await driver.wait_for_text("Training · prose")
        await driver.wait_until(lambda: driver.app.state.prompt == "the dog")


async def test_a_draft_whose_checkpoint_is_gone_reopens_at_startup_with_a_note(finished_runs):
    async with run_app("prose") as driver:
        await start_editing(driver)
        await driver.press(*"keys")
    [record] = list_drafts()
    write_record(replace(record, model=replace(record.model, step=9999)))
    async with run_app("prose") as driver:
        await driver.wait_for_text("prose at step 9,999 no longer exists")
        assert driver.draft.text == "keys"


async def test_an_edited_draft_switches_to_newer_weights_and_keeps_its_text(finished_runs):
    async with run_app("prose") as driver:
        await driver.wait_until(lambda: driver.prompt_pane.model)
        latest_model = driver.prompt_pane.model
        driver.prompt_pane.model = load(f"prose@{min(open_run('prose').snapshots)}")
        await driver.press("3", "ctrl+t", *"keys")
        driver.prompt_pane.model = latest_model
        await driver.wait_for_text(f"alt+R switches to step {latest_model.trained_steps}")
        await driver.press("alt+shift+r")
        assert (driver.draft.text, driver.draft.model) == ("keys", latest_model)
    stored_drafts = [(record.text, record.model.step) for record in list_drafts()]
    assert stored_drafts == [("keys", latest_model.trained_steps)]


async def test_each_corpus_keeps_its_own_prompt_when_runs_are_selected(finished_runs):
    async with run_app("prose") as driver:
        await driver.generate("the dog", length=1)
        monitor = driver.main_screen.run_monitor
        for select, run_name, expected_prompt in (
            (monitor.select_run, "list", ""),
            (monitor.reload, "prose", "the dog"),
            (monitor.reload, "list", ""),
            (monitor.select_run, "prose", "the dog"),
        ):
            select(run_name)
            await driver.wait_for_text(f"Training · {run_name}")
            await driver.wait_until(lambda: driver.app.state.prompt == expected_prompt)  # noqa: B023


async def test_a_large_terminal_shows_more_bars_below_their_context(finished_runs):
    async with run_app("prose", size=(160, 45)) as driver:
        await driver.generate("a green woo", length=1)
        await driver.press("escape", "left")
        chart = driver.main_screen.query_one(TopKChart)
        rows = ["".join(text for text, _ in row) for row in chart.render_rows(*chart.size)]
        assert rows[0] == "a green woo▁"
        assert sum("%" in row for row in rows) > 12
