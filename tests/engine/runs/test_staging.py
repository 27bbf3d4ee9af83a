import os
import stat

from rnn_tui.engine.data.corpus import IDS_FILE
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.launcher import create_run
from rnn_tui.engine.runs.locking import acquire_lock
from rnn_tui.engine.settings import RunSettings
from tests.helpers import train_in_process, write_file


def test_run_directories_are_private_and_hard_link_identical_corpora(corpus_file):
    first_run = train_in_process(corpus_file, steps=1, hidden=8)
    second_run = train_in_process(corpus_file, steps=1, hidden=8)
    assert stat.S_IMODE(first_run.directory.stat().st_mode) == 0o700
    assert (first_run.directory / IDS_FILE).samefile(second_run.directory / IDS_FILE)
    first_run.delete()
    assert (second_run.directory / IDS_FILE).stat().st_nlink == 1


def test_only_stale_unlocked_hidden_directories_are_removed(corpus_file, mock_spawn):
    runs_directory = paths.get_runs_directory()
    stale_names = [".new-stale", ".old-stale", ".new-locked", "visible"]
    for name in [*stale_names, ".new-recent"]:
        write_file(runs_directory / name, "", paths.LOCK_FILE)
    for name in stale_names:
        os.utime(runs_directory / name, (0, 0))
    with acquire_lock(runs_directory / ".new-locked"):
        create_run(corpus_file, RunSettings(name="new")).spawn()
    remaining_names = {entry.name for entry in runs_directory.iterdir()}
    assert remaining_names == {".new-locked", ".new-recent", "visible", "new"}
