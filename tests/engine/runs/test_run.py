import json
import time
from dataclasses import replace

import pytest

from rnn_tui.engine import UserError, list_runs, load, open_run, resume
from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.launcher import create_run
from rnn_tui.engine.settings import RunSettings
from tests.helpers import wait_until, write_file


def test_active_run_can_be_sampled_renamed_and_deleted(corpus_file):
    job = create_run(corpus_file, RunSettings.parse(time="1h", hidden=16))
    # The run directory is the worker's working directory, and must not be on its sys.path.
    write_file(job.run.directory, "raise SystemExit", "random.py")
    run = job.spawn()
    wait_until(lambda: run.state.weights_step or run.state.status != "running")
    assert run.state.status == "running"
    assert len(list(load(run.name).generate(length=5))) == 5
    stale_handle = open_run(run.name)
    run.rename("诗 [b]")
    step_at_rename = run.state.step
    wait_until(lambda: open_run("诗 [b]").state.step > step_at_rename)
    run.delete()
    assert not list(paths.get_runs_directory().glob("*/"))
    with pytest.raises(UserError, match="deleted"):
        stale_handle.wait(timeout=60)


def test_remote_run_accepts_a_pause_request_but_no_second_worker(finished_runs):
    run = open_run("prose")
    replace(run.state, status=RunStatus.RUNNING, host="remote-host", pid=1).save(run.directory)
    assert (run.state.status, run.state.is_remote) == ("running", True)
    with pytest.raises(UserError, match="running on remote-host"):
        resume("prose", time="1s")
    run.pause(timeout=0)
    assert (run.directory / paths.PAUSE_REQUEST_FILE).exists()

    state_file = run.directory / paths.STATE_FILE
    expired_state = json.loads(state_file.read_text()) | {"heartbeat": time.time() - 301}
    state_file.write_text(json.dumps(expired_state))
    assert run.state.status == "interrupted"
    (run.directory / paths.LEASE_TEMPLATE.format(1)).symlink_to("third-host")
    with pytest.raises(UserError, match="another host"):
        resume("prose", time="1s")


def test_run_with_a_later_format_version_is_listed_with_an_error(finished_runs):
    (open_run("list").directory / paths.STATE_FILE).write_text(json.dumps({"version": 99}))
    states_by_name = {state.name: state for state in list_runs()}
    assert "format version 99" in states_by_name["list"].error


def test_command_includes_the_corpus_and_the_explicit_settings(finished_runs):
    assert open_run("list").command.endswith("list.txt --steps 200 --hidden 48 --device cpu")


@pytest.mark.parametrize(
    ("duration", "expected_seconds"), [("90", 90), ("30s", 30), ("1h30m", 5400), ("2 min", 120)]
)
def test_time_setting_parses_durations(duration, expected_seconds):
    assert RunSettings.parse(time=duration).time == expected_seconds
