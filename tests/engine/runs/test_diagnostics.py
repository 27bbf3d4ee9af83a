import pytest

from rnn_tui.engine.runs.diagnostics import check_logind
from tests.helpers import write_file


# busctl prints KillUserProcesses, KillOnlyUsers and KillExcludeUsers. No lines: it fails.
@pytest.mark.parametrize(
    ("user", "busctl_lines", "expects_kill"),
    [
        ("ada", ["b true", "as 0", "as 0"], True),
        ("ada", ["b false", "as 0", "as 0"], False),
        ("root", ["b true", "as 0", "as 0"], False),
        ("root", ["b true", "as 0", 'as 1 "ada"'], True),
        ("ada", ["b true", "as 0", 'as 2 "bob" "ada"'], False),
        ("ada", ["b false", 'as 1 "ada"', "as 0"], True),
        ("ada", ["b true", 'as 1 "bob"', "as 0"], False),
        ("ada", [], False),
    ],
)
def test_logind_check_reports_whether_logout_kills_runs(
    tmp_path, monkeypatch, user, busctl_lines, expects_kill
):
    (tmp_path / "run/systemd/system").mkdir(parents=True)
    commands = [f"echo '{line}'" for line in busctl_lines] or ["exit 1"]
    write_file(tmp_path, "\n".join(["#!/bin/sh", *commands]), "bin/busctl").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("LOGNAME", user)
    result = check_logind(tmp_path)
    assert ("enable-linger" in (result.error_message or "")) == expects_kill
    assert result.summary.startswith("unknown") == (not busctl_lines)
