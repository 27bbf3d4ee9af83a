import pytest

from rnn_tui.tui.app_state import AppState
from tests.helpers import write_file
from tests.tui.app_driver import run_app

NAMES = ("a.txt", "b.md", "c.txt")


async def test_the_picker_lists_home_if_the_working_directory_is_deleted(tmp_path, monkeypatch):
    write_file(tmp_path, "text", "user/diary.txt")
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    working_directory = tmp_path / "deleted"
    working_directory.mkdir()
    async with run_app() as driver:
        await driver.wait_for_text("plain text")
        monkeypatch.chdir(working_directory)
        working_directory.rmdir()
        await driver.press("o")
        await driver.wait_for_text("diary.txt")


@pytest.mark.parametrize(
    "keys",
    [
        [*"*.txt", "enter"],
        ["down", "down", "ctrl+t", "down", "ctrl+t", "ctrl+t", "down", "ctrl+t", "enter"],
    ],
    ids=["glob", "marks"],
)
async def test_several_paths_are_one_corpus_that_the_app_remembers(tmp_path, monkeypatch, keys):
    files = [write_file(tmp_path, f"{name} words " * 200, f"work/{name}") for name in NAMES]
    monkeypatch.chdir(tmp_path / "work")
    async with run_app() as driver:
        await driver.press("o")
        await driver.wait_for_text("c.txt")
        await driver.send_burst(*keys)
        await driver.wait_for_text("▸ a.txt +1", "2 files")
    assert AppState.load().recent_corpora == [(str(files[0]), str(files[2]))]
    async with run_app() as driver:
        await driver.wait_for_text("a.txt +1")
