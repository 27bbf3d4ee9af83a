import math

from textual import events

from rnn_tui.engine import Model, load, open_run
from rnn_tui.tui.widgets.top_k_chart import TopKChart, format_percent
from tests.helpers import generate_names, generate_prose, write_file
from tests.tui.app_driver import run_app


async def test_the_streamed_text_matches_sample_for_the_same_seed(finished_runs):
    model = load("prose")
    async with run_app("prose") as driver:
        await driver.generate("the", seed=7)
        assert driver.draft.text == next(model.sample("the", length=30, seed=7))


async def test_the_top_k_chart_follows_typing(finished_runs):
    model = load("prose")
    async with run_app("prose") as driver:
        await driver.generate("the", length=1)
        await driver.press("ctrl+u", *"a gree")
        char, probability = next(model.generate("a gree")).top[0]
        await driver.wait_until(
            lambda: any(
                f"1 {char} " in row and format_percent(probability) in row
                for row in driver.screen_text.split("\n")
            )
        )


async def test_newline_and_history_keys_edit_the_prompt(finished_runs):
    async with run_app("prose") as driver:
        await driver.generate("the", length=1)
        await driver.press("ctrl+u", *"a gree", "ctrl+n", "x")
        assert driver.app.state.prompt == "a gree\nx"
        await driver.press("up", "up")
        assert driver.app.state.prompt == "the"


async def test_keys_adjust_the_temperature_the_top_k_count_and_the_speed(finished_runs):
    async with run_app("prose") as driver:
        await driver.generate("a", length=1)
        await driver.press("ctrl+up", "escape", "K", "less_than_sign")
        await driver.wait_for_text("temperature 0.9", "│ 6 ", "80 chars/s")


async def test_stop_continue_and_regenerate(finished_runs):
    async with run_app("prose") as driver:
        await driver.generate("a")
        await driver.press("escape", "s")
        driver.set_field("length", "9000")
        await driver.submit_text("5")
        await driver.press("r")
        await driver.wait_until(
            lambda: driver.draft.seed == 5 and len(driver.draft.tree.active_path) > 5
        )
        await driver.press("escape")
        stopped_text = driver.draft.text
        assert not driver.is_generating
        await driver.press("space")
        await driver.wait_until(lambda: len(driver.draft.text) > len(stopped_text))
        assert next(load("prose").sample("a", length=2000, seed=5)).startswith(driver.draft.text)


async def test_branching_inserting_copying_and_saving(finished_runs, tmp_path):
    async with run_app("prose") as driver:
        await driver.generate("the ", length=20)
        await driver.press("escape", "right")
        first_text = driver.draft.text
        assert len(first_text) == 25
        await driver.press("left", "left", "left")
        top_tokens = driver.draft.choices().top
        other_rank = next(
            rank for rank, (char, _) in enumerate(top_tokens) if char != first_text[22]
        )
        branch_text = first_text[:22] + top_tokens[other_rank][0]
        await driver.press(str(other_rank + 1))
        await driver.wait_for_text("branch 2/2")
        assert driver.draft.text == branch_text
        await driver.press("right_square_bracket")
        assert driver.draft.text == first_text
        await driver.press("u", "end", "i", *"dog", "escape")
        await driver.wait_until(lambda: driver.draft.text == branch_text + "dog")
        third_token = driver.draft.choices().top[2][0]
        await driver.pilot.click(TopKChart, offset=(5, 4))
        await driver.press("y", "w")
        await driver.submit_text(str(tmp_path / "out.txt"))
        await driver.wait_for_text("Wrote")
        assert (
            driver.app.clipboard
            == (tmp_path / "out.txt").read_text()
            == f"{branch_text}dog{third_token}"
        )


async def test_a_pasted_or_opened_text_is_scored_and_its_corpus_overlap_is_marked(
    finished_runs, tmp_path
):
    text = generate_prose()[500:600] + "k" * 100
    async with run_app("prose") as driver:
        await driver.generate("a", length=1)
        await driver.press("escape")
        driver.app.post_message(events.Paste(text))
        await driver.wait_for_text("likely <20% <5% <1%")
        await driver.wait_for_generation()
        probabilities = driver.prompt_pane.draft.probabilities
        for probability, score in zip(probabilities, load("prose").score(text), strict=True):
            assert math.isclose(probability, math.exp(score), abs_tol=1e-4)
        await driver.press("m")
        await driver.wait_for_text("50% copied")
        await driver.press("o")
        await driver.submit_text(str(write_file(tmp_path, "two old keys", encoding="utf-16")))
        await driver.wait_for_text("two old keys")


async def test_repetition_shows_a_temperature_hint(finished_runs):
    async with run_app("list") as driver:
        driver.prompt_pane.action_adjust_temperature(-1)
        await driver.generate("ka", length=300)
        await driver.wait_for_text("raise the temperature")


async def test_items_are_marked_new_or_known(finished_runs):
    async with run_app("list", size=(100, 70)) as driver:
        await driver.generate("ka")
        await driver.press("escape", "l")
        await driver.wait_for_text("new of 50")
        for item in load("list").sample("ka", count=50, seed=1):
            assert (
                f"{'known' if item in generate_names() else 'new':10}{item} " in driver.screen_text
            )


async def test_truncated_items_are_not_counted_as_new(finished_runs, monkeypatch):
    monkeypatch.setattr(Model, "resolve_length", lambda *_: 1)
    async with run_app("list", size=(100, 70)) as driver:
        await driver.generate("")
        await driver.press("escape", "l")
        await driver.wait_for_text("0 new of 50")
        assert "truncated" in driver.screen_text


async def test_simplified_chinese_prompts_a_traditional_model(finished_runs):
    async with run_app("poems") as driver:
        await driver.generate("春眠不觉")
        await driver.wait_for_text("觉 as 覺")
        assert driver.draft.text.startswith("春眠不覺曉")


async def test_pairs_and_tags_stream_their_predictions(finished_runs):
    for run_name, prompt, expected in (("pairs", "kalo", "LO"), ("tags", "thecat", "^--^--")):
        async with run_app(run_name) as driver:
            await driver.generate(prompt)
            await driver.wait_for_text(f"{open_run(run_name).state.accuracy:.1%}", "majority", "◂")
            assert driver.draft.text.split() == [prompt, expected]


async def test_an_exported_model_opens(finished_runs, tmp_path):
    load("list").export(tmp_path / "baby.safetensors")
    async with run_app("prose") as driver:
        await driver.generate("a", length=1)
        await driver.press("escape", "O")
        await driver.submit_text(str(tmp_path / "baby.safetensors"))
        await driver.wait_for_text("Prompt · prose · step", "^r tries baby.safetensors")
        await driver.generate("ka")
        await driver.wait_for_text("baby.safetensors · step")
        await driver.press("escape", "m")
        await driver.wait_for_text("no corpus")
