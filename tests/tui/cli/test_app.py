import os
from importlib.metadata import version

import pytest

from rnn_tui.engine import UserError, list_runs
from rnn_tui.tui.cli import app
from tests.helpers import run_cli, write_file


def test_version_option_prints_the_version():
    assert run_cli("--version").stdout == f"rnn-tui {version('rnn-tui')}\n"


def test_help_command_prints_the_help_of_another():
    assert run_cli("help", "export").stdout.startswith("Usage: rnn-tui export")


def test_corpora_lists_the_bundled_corpora():
    assert "tang-poems" in run_cli("corpora").stdout


def test_several_paths_open_the_app_as_one_corpus(corpus_file, monkeypatch):
    opened_corpora = []
    monkeypatch.setattr(app, "run_app", lambda corpus: opened_corpora.append(corpus))
    assert app.dispatch([str(corpus_file), "latex"]) == 0
    with pytest.raises(UserError, match=r"no file or bundled corpus called 'missing\.txt'"):
        app.dispatch([str(corpus_file), "missing.txt"])
    with pytest.raises(UserError, match="takes no options"):
        app.dispatch(["latex", "--time", "5s"])
    assert app.dispatch(["bundled:names"]) == 0
    assert opened_corpora == [[str(corpus_file), "latex"], ["bundled:names"]]


def test_doctor_reports_each_check_and_leaves_no_run(tmp_path):
    # A mock busctl keeps the test independent of the host's systemd.
    write_file(tmp_path, "#!/bin/sh\nexit 1", "bin/busctl").chmod(0o700)
    report = run_cli("doctor", env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}).stdout
    for expected in ("torch", "data directory", "logout", "trained 40 steps"):
        assert expected in report
    assert list_runs() == []
