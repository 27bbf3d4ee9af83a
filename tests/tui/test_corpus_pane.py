from dataclasses import replace

import pytest

from rnn_tui.corpora import BUNDLED_CORPORA
from rnn_tui.engine import list_runs, open_run
from rnn_tui.tui.navigation import Tab
from tests.helpers import POEMS, write_file
from tests.tui.app_driver import run_app


async def test_a_file_is_trained_with_an_overridden_format_and_settings(tmp_path):
    file = write_file(tmp_path, POEMS * 9, "[b]诗.txt", "big5")
    async with run_app() as driver:
        await driver.press("o")
        await driver.submit_text(str(file))
        await driver.wait_for_text("▸ [b]诗.txt", "plain text", "床前明月光")
        await driver.press("f", "right", "right")
        await driver.wait_for_text("How [b]诗.txt is read", "a list")
        await driver.press("enter")
        await driver.wait_for_text("1 Corpus", "a list")
        await driver.press("s")
        await driver.wait_for_text("Faint values are automatic", "LSTM 1×")
        await driver.submit_text("soon")
        await driver.wait_for_text("30s, 5m or 2h")
        await driver.submit_text("0.3s")
        await driver.wait_for_text("is finished")
    assert list_runs()[0].format == "lines"
    async with run_app() as driver:
        await driver.wait_for_text("[b]诗.txt")


@pytest.mark.parametrize(
    "name", [name for name, corpus in BUNDLED_CORPORA.items() if corpus.sequence_type]
)
async def test_each_bundled_table_has_a_diagram(name):
    async with run_app(corpus=name) as driver:
        await driver.wait_for_text("●", "■", "○")


async def test_a_comparison_starts_matched_runs_and_opens_their_charts(corpus_file):
    async with run_app(corpus=str(corpus_file)) as driver:
        await driver.wait_for_text("plain text")
        await driver.press("c", "right")
        await driver.wait_for_text("Layers", "1,2,3")
        await driver.press("down")
        await driver.submit_text("1,many")
        await driver.wait_for_text("--layers must be an integer")
        driver.set_field("steps", "2")
        await driver.submit_text("1,2")
        await driver.wait_until(lambda: getattr(driver.app.screen, "tab", None) is Tab.RUNS)
    first, second = (open_run(f"prose-compare1-layers={count}").settings for count in (1, 2))
    assert (first.layers, second.layers) == (1, 2)
    assert replace(first, layers=2, name=None) == replace(second, name=None)


async def test_control_characters_and_markup_are_escaped(tmp_path):
    file = write_file(
        tmp_path, "[/x] [Exit] \x1b[2J \x07\n" * 9 + "and some more words to read " * 90
    )
    async with run_app(corpus=str(file), size=(140, 50)) as driver:
        await driver.wait_for_text("[/x] [Exit] ␛[2J ␇")


async def test_the_preview_follows_the_columns_that_the_user_chooses(tmp_path):
    rows = [
        f"{index},Sentence number {index} is the text of this row.,{('elf', 'orc')[index % 2]},name{index}"
        for index in range(60)
    ]
    content = "\n".join(["id,text,kind,author", *rows, "60,,elf,name60"])
    file = write_file(tmp_path, content, "table.csv")
    async with run_app(corpus=str(file), size=(160, 45)) as driver:
        await driver.wait_for_text(
            "60 items", "1 row skipped", "Sentence number 0", "Ignored columns"
        )
        await driver.press("f")
        await driver.click_text("auto (text)")
        await driver.wait_for_text("name0")  # the menu shows each column's first value
        await driver.press(*"author", "enter")
        await driver.wait_for_text("The items are column author", "name1")
        await driver.press("down", "down", "space", *"kind", "enter")
        await driver.wait_for_text("[orc] name1")
        await driver.press("enter")
        await driver.wait_for_text("1 Corpus", "[orc] name1")
        await driver.press("s")
        values = driver.app.screen.get_values()
        assert (values["column"], values["label_column"]) == ("author", "kind")


async def test_enter_opens_the_column_menu_if_the_columns_are_ambiguous(tmp_path):
    rows = [f"red{index} one,green{index} two,blue{index} six" for index in range(60)]
    file = write_file(tmp_path, "\n".join(["first,second,third", *rows]), "table.csv")
    async with run_app(corpus=str(file)) as driver:
        await driver.wait_for_text("Enter chooses the columns")
        await driver.press("enter")
        await driver.wait_for_text("How table.csv is read", "--column")
        await driver.wait_until(lambda: len(driver.app.focused.focused_field.choices) == 4)
        await driver.press("right", "right")
        await driver.wait_for_text("Ignored columns", "second", "green0 two")
    assert list_runs() == []


async def test_a_bundled_corpus_is_not_hidden_by_a_directory_of_its_name(tmp_path, monkeypatch):
    write_file(tmp_path, "my own words " * 200, "shakespeare/notes.txt")
    monkeypatch.chdir(tmp_path)
    async with run_app() as driver:
        await driver.wait_for_text("A Midsummer")
    async with run_app(corpus="shakespeare") as driver:
        await driver.wait_for_text("my own words", "▸ shakespeare (test_")
