"""The app opens with the state that release 1.0.0 saved."""

import json

from tests.compatibility.terminal import COLUMN_COUNT, ROW_COUNT, start_app

UP_ARROW = b"\x1b[A"


def test_app_restores_the_saved_state(stored_data_directory):
    state_file = stored_data_directory / "app/memory.json"
    saved = json.loads(state_file.read_text(encoding="utf-8"))
    with start_app() as session:
        # The saved run is the oldest, so the run list scrolls to it only if it is selected.
        recent_file_name = saved["recent"][0].rpartition("/")[2]
        session.wait_for_text(
            saved["run"], saved["prompt"], str(saved["temperature"]), recent_file_name
        )
        background = session.screen.buffer[ROW_COUNT // 2][COLUMN_COUNT // 2].bg
        assert min(bytes.fromhex(background)) > 128, "the saved theme is light"
        session.send_keys(b"3")
        session.send_keys(UP_ARROW)
        session.wait_for_text(saved["history"][-1])
        session.quit_app()
    # Recalling a prompt changes `prompt` and `history`. The keys may have been renamed.
    current_values = list(json.loads(state_file.read_text(encoding="utf-8")).values())
    for key in ("recent", "run", "theme", "temperature", "bars", "pace"):
        assert saved[key] in current_values, key


def test_app_opens_with_a_corpus_argument(tmp_path):
    (tmp_path / "novel.txt").write_text("It was a dark and stormy night. " * 100)
    with start_app("novel.txt") as session:
        session.wait_for_text("novel.txt", "dark and stormy")
        session.quit_app()
