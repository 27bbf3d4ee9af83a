import pytest

from rnn_tui.engine import UserError, list_runs, train
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.launcher import create_run
from rnn_tui.engine.settings import RunSettings
from tests.helpers import write_file


@pytest.mark.parametrize("name", ["../up", "a/b", ".hidden", "-x", "a@1", "a\x1b[2J", "", "x" * 99])
def test_invalid_run_name_is_rejected(corpus_file, name):
    with pytest.raises(UserError, match="cannot name a run"):
        train(corpus_file, name=name)


@pytest.mark.parametrize("use_rename", [False, True])
def test_format_1_device_lock_file_does_not_reserve_its_name(corpus_file, mock_spawn, use_rename):
    write_file(paths.get_runs_directory(), "", "lock")
    if use_rename:
        create_run(corpus_file, RunSettings()).spawn().rename("lock")
    else:
        create_run(corpus_file, RunSettings(name="lock")).spawn()
    assert [state.name for state in list_runs()] == ["lock"]
