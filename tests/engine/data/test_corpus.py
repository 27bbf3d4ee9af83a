import hashlib
import os

import pytest

from rnn_tui.engine import Finder, UserError, load, open_run
from rnn_tui.engine.data.corpus import IDS_FILE
from rnn_tui.engine.inference.preview import generate_preview
from rnn_tui.engine.runs.preparation import preview_run
from rnn_tui.engine.settings import RunSettings
from tests.helpers import resume_in_process


def test_corrupt_ids_are_detected_by_every_reader(finished_runs):
    Finder(load("list"))  # an earlier verification must not hide later corruption
    with (open_run("list").directory / IDS_FILE).open("r+b") as file:
        file.seek(4000)
        file.write(bytes(100))
        os.utime(file.name, (0, 0))  # independent of the timestamp resolution
    with pytest.raises(UserError, match=r"text\.ids is corrupt"):
        Finder(load("list"))
    with pytest.raises(UserError, match=r"text\.ids is corrupt"):
        load("list").sample(novel=True)
    state = resume_in_process("list", time=0.1).state
    assert state.status == "failed"
    assert "text.ids is corrupt" in state.error


def test_ids_are_hashed_once_and_not_for_previews(finished_runs, corpus_file, monkeypatch):
    hashed_files = []
    file_digest = hashlib.file_digest

    def record_digest(file, algorithm):
        hashed_files.append(file.name)
        return file_digest(file, algorithm)

    monkeypatch.setattr(hashlib, "file_digest", record_digest)
    preview_run(corpus_file, RunSettings.parse(device="cpu"))
    generate_preview(load("pairs"), seed=0)
    assert hashed_files == []
    for _ in range(3):
        load("pairs").corpus.load_ids()
    assert len(hashed_files) == 1
