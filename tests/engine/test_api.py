import pytest

from rnn_tui import engine
from tests.test_imports import list_imported_modules


def test_public_name_imports_no_other_feature():
    modules = list_imported_modules("from rnn_tui.engine import list_runs; list_runs()")
    assert not modules & {"numpy", "rnn_tui.engine.runs.report", "rnn_tui.engine.drafts.store"}


def test_dir_lists_the_public_names_for_completion():
    assert {"train", "load", "UserError"} <= set(dir(engine))


def test_load_accepts_a_run(finished_runs):
    assert engine.load(engine.open_run("prose")).name == "prose"


def test_unknown_keyword_suggests_a_setting():
    with pytest.raises(engine.UserError, match="Did you mean hidden"):
        engine.train("names", hidden_size=8)
