"""The marker, the explanatory line and the highlight of a prediction that follows a match."""

import random

import pytest
from rich.cells import cell_len
from textual import events

from rnn_tui.engine import Model
from rnn_tui.engine.drafts.session import GenerationSession
from rnn_tui.engine.inference.options import Sampling
from rnn_tui.engine.inference.request import GenerationRequest
from rnn_tui.tui.panes.draft_editor import DraftEditor
from rnn_tui.tui.widgets.match_line import MatchLine
from tests.helpers import make_random_checkpoint, make_random_model
from tests.tui.app_driver import run_app


def make_copying_model(**options):
    """Return a model whose most probable token is the prediction of its order-4 match."""
    checkpoint = make_random_checkpoint(match_orders=(4,), **options)
    checkpoint.weights["matches.copy_gate.bias"][:] = 20
    return Model(checkpoint, "copying")


async def paste_text(driver, model, text):
    driver.prompt_pane.model = model
    driver.prompt_pane.post_message(events.Paste(text))
    await driver.wait_for_generation()
    driver.prompt_pane.show_surprisal = False  # a paste enables it, and it also underlines
    await driver.pilot.pause()


def get_highlighted_text(driver):
    editor = driver.main_screen.query_one(DraftEditor)
    segments = [segment for y in range(editor.size.height) for segment in editor.render_line(y)]
    return "".join(text for text, style, _ in segments if style.italic and style.underline)


def get_marked_tokens(driver):
    rows = [row.split("│")[-2] for row in driver.screen_text.split("\n") if "%≡" in row]
    return [row.split()[1] for row in rows]


@pytest.mark.parametrize("seed", range(3))
def test_the_source_is_the_earlier_suffix_and_its_next_token(seed):
    session = GenerationSession(make_random_model(tokens="ab", match_orders=(1, 4)))
    prompt = "".join(random.Random(seed).choices("ab", k=20))
    session.start_draft(GenerationRequest(prompt, seed, Sampling(), length=100))
    match_count = 0
    for _ in range(60):
        session.run_time_slice(Sampling(), max_chars=1, timeout=60)
        state = session.get_state()
        if explanation := state.prediction.match_explanation:
            match_count += 1
            text = state.draft.text
            source = "".join(explanation.source_tokens)
            assert source == "".join(text[index] for index in explanation.source_indices)
            assert source[:-1] == text[-1 - explanation.match.length : -1]
            assert explanation.source_indices[-1] == len(text) - 1 - explanation.match.distance
            assert explanation.is_followed == (source[-1] == text[-1])
    assert match_count > 10


@pytest.mark.parametrize("no_color", [False, True])
async def test_the_display_follows_the_cursor(monkeypatch, no_color):
    if no_color:
        monkeypatch.setenv("NO_COLOR", "1")
    async with run_app() as driver:
        await paste_text(driver, make_copying_model(), "abcdef g abcde")
        await driver.wait_for_text("≡ 5-char match, 9 back: abcdef")
        assert (get_highlighted_text(driver), get_marked_tokens(driver)) == ("abcdef", ["f"])
        await driver.press("left")
        await driver.wait_for_text("≡ 4-char match, 9 back: abcde ", "%≡◂")
        assert get_highlighted_text(driver) == "abcde"
        await driver.press("2", "left")  # a token that the match does not predict
        await driver.wait_until(lambda: "-char match" not in driver.screen_text)
        assert (get_highlighted_text(driver), get_marked_tokens(driver)) == ("", ["e"])


async def test_typed_text_highlights_only_a_source_that_is_in_the_draft():
    async with run_app() as driver:
        await paste_text(driver, make_copying_model(), "abcdef g ")
        await driver.press("i", *"abcd")
        await driver.wait_for_text("≡ 4-char match, 9 back: abcde")
        assert get_highlighted_text(driver) == "abcde"
        await driver.press("escape", "enter", "ctrl+u", *"gfedc gfed")
        await driver.wait_for_text("≡ 4-char match, 6 back: gfedc")
        assert (get_highlighted_text(driver), get_marked_tokens(driver)) == ("", ["c"])


async def test_a_long_source_is_escaped_and_truncated_before_the_predicted_token():
    async with run_app() as driver:
        await paste_text(driver, make_copying_model(tokens="ab月\n"), "a月b\n" * 70)
        await driver.wait_for_text("≡ 254+-char match, 4 back: …", "a月b⏎a")
        line = driver.main_screen.query_one(MatchLine)
        [row] = line.render_rows(line.size.width, 1)
        text = "".join(text for text, _ in row)
        assert text.endswith("b⏎a")
        assert cell_len(text) <= line.size.width


async def test_a_model_without_match_features_has_no_match_line_or_marker():
    async with run_app() as driver:
        await paste_text(driver, make_random_model(), "abcdef g abcde")
        assert not driver.main_screen.query_one(MatchLine).display
        assert "≡" not in driver.screen_text
