import json
import os
import signal
from dataclasses import replace

import pytest

from rnn_tui.engine import UserError, list_runs, load, open_run
from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.launcher import WorkerJob, acquire_run, create_run
from rnn_tui.engine.runs.worker_process import WorkerResult
from rnn_tui.engine.settings import RunSettings
from rnn_tui.tui.cli import training_commands
from rnn_tui.tui.cli.app import dispatch
from tests.helpers import CLI_EXECUTABLE, generate_prose, run_cli, wait_until
from tests.terminal import Terminal


def stop_job(job, status):
    """Write `status` and release the lease, as a worker does when it exits."""
    replace(job.run.state, status=RunStatus(status)).save(job.run.directory)
    job.lease.release()
    return job.run


def test_run_lifecycle_from_stdin_training_to_deletion(tmp_path):
    options = ["--steps", 30, "--hidden", 16, "--name", "first", "--json"]
    result = run_cli("train", "-", *options, stdin=generate_prose())
    state = json.loads(result.stdout)
    assert result.returncode == 0
    assert (state["status"], state["step"], state["pid"]) == ("finished", 30, None)
    assert "as plain text" in result.stderr
    assert not set("\x1b\r") & set(result.stderr)

    run_cli("rename", "first", "second")
    assert json.loads(run_cli("runs", "--json").stdout) == [state | {"name": "second"}]
    assert run_cli("runs").stdout.splitlines()[1].split()[:3] == ["second", "finished", "30"]
    assert "Finished at step 30" in run_cli("logs", "second").stdout
    assert "is finished" in run_cli("watch", "second").stderr

    messages = run_cli("resume", "second", "--time", 0.1, env={"RNN_TUI_LANGUAGE": "zh"}).stderr
    assert "预算 0.1 秒" in messages

    export_path = tmp_path / "model.safetensors"
    run_cli("export", "second", export_path)
    result = run_cli("rm", "second", stdin="y\n")  # confirmation requires a terminal
    assert (result.returncode, len(list_runs())) == (1, 1)
    assert "--yes" in result.stderr
    run_cli("rm", "second", "--yes")
    assert list_runs() == []
    assert len(run_cli("sample", export_path, "--length", 7).stdout) == 7


@pytest.mark.parametrize(
    ("flags", "signal_number", "expected_status", "expected_returncode"),
    [
        ([], signal.SIGINT, "paused", 128 + signal.SIGINT),
        ([], signal.SIGHUP, "running", -signal.SIGHUP),
        (["--foreground"], signal.SIGTERM, "paused", 128 + signal.SIGTERM),
    ],
    ids=["sigint", "sighup", "foreground-sigterm"],
)
def test_signal_to_train_pauses_the_run_or_leaves_it_running(
    corpus_file, flags, signal_number, expected_status, expected_returncode
):
    command = [CLI_EXECUTABLE, "train", corpus_file, "--time", "1h", "--hidden", "16", *flags]
    with Terminal(command) as terminal:
        initial_state = wait_until(lambda: [state for state in list_runs() if state.step])[0]
        assert (initial_state.pid == terminal.process.pid) == ("--foreground" in flags)
        os.killpg(terminal.process.pid, signal_number)
        assert terminal.wait_for_exit() == expected_returncode
    run = open_run(initial_state.name)
    assert run.state.status == expected_status
    if expected_status == "paused":
        assert run_cli("resume", run.name, "--detach", "--device", "cpu").stdout == f"{run.name}\n"
    previous_step = run.state.step
    wait_until(lambda: run.state.step > previous_step)
    assert "is paused" in run_cli("pause", run.name).stderr


@pytest.mark.parametrize("command", ["train", "resume"])
@pytest.mark.parametrize(
    ("foreground", "status", "signal_number", "expected"),
    [
        (True, "paused", signal.SIGTERM, 143),
        (True, "paused", signal.SIGHUP, 129),
        (True, "paused", None, 75),
        (True, "finished", None, 0),
        (False, "paused", signal.SIGINT, 130),
        (False, "finished", signal.SIGINT, 0),
        (False, "paused", None, 75),
        (False, "failed", None, 1),
    ],
)
def test_exit_status_is_zero_only_for_a_finished_run(
    corpus_file, monkeypatch, command, foreground, status, signal_number, expected
):
    def mock_run_worker(run_directory, lease, *_):
        stop_job(WorkerJob(open_run(run_directory.name), lease, "cpu"), status)
        return WorkerResult(run_directory, signal_number)

    def mock_watch_run(run, **_):
        if signal_number and not foreground:
            raise KeyboardInterrupt

    monkeypatch.setattr(WorkerJob, "spawn", lambda job: stop_job(job, status))
    monkeypatch.setattr(training_commands, "run_worker", mock_run_worker)
    monkeypatch.setattr(training_commands, "watch_run", mock_watch_run)
    arguments = ["train", str(corpus_file)]
    if command == "resume":
        arguments = ["resume", stop_job(create_run(corpus_file, RunSettings()), "paused").name]
    if foreground:
        arguments.append("--foreground")
    assert dispatch(arguments) == expected


@pytest.mark.parametrize(("response", "expected_run_count"), [("y", 0), ("", 1)])
def test_rm_asks_for_confirmation_on_a_terminal(corpus_file, response, expected_run_count):
    run = stop_job(create_run(corpus_file, RunSettings()), "paused")
    with Terminal([CLI_EXECUTABLE, "rm", run.name]) as terminal:
        terminal.wait_for_text("[y/N]")
        terminal.send_keys(f"{response}\n")
        terminal.wait_for_exit()
    assert len(list_runs()) == expected_run_count


def test_prune_shows_the_snapshots_and_deletes_only_them(finished_runs, capsys):
    run = open_run("prose")
    expected_score = load("prose").score("the cat")
    expected_bytes = run.disk_bytes - run.snapshot_bytes
    assert run.snapshot_bytes > 0
    with pytest.raises(UserError, match="Add --yes"):
        dispatch(["prune", "prose"])
    assert f"@{run.snapshots[-1]}" in capsys.readouterr().out
    assert dispatch(["prune", "prose", "--yes"]) == 0
    assert (run.snapshots, run.disk_bytes) == ([], expected_bytes)
    assert load("prose").score("the cat") == expected_score
    assert open_run("list").snapshots


def test_prune_keeps_snapshots_that_are_in_use_or_the_only_weights(finished_runs):
    for file_name in (paths.BEST_CHECKPOINT, paths.LATEST_CHECKPOINT):
        (open_run("list").directory / file_name).write_bytes(b"corrupt")
    with acquire_run("prose", time="1s").lease:
        assert dispatch(["prune", "--yes"]) == 0
        with pytest.raises(UserError, match="is running"):
            open_run("prose").delete_snapshots()
    assert {state.name for state in list_runs() if open_run(state.name).snapshots} == {
        "list",
        "prose",
    }
