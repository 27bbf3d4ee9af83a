"""A sweep with real processes, through a closed terminal, a killed worker and a killed dispatcher."""

import json
import os
import signal
import time
from contextlib import suppress

import psutil

from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.store import open_runs
from tests.benchmarks.bench import print_row
from tests.helpers import CLI_EXECUTABLE, run_cli, wait_until

TIMEOUT_SECONDS = 900


def list_processes(module_name):
    """Return the processes of `python -m ...module_name` that use the current data directory."""
    data_directory = str(paths.get_data_directory().resolve())
    processes = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_match = any(argument.endswith(f".{module_name}") for argument in process.cmdline())
            if is_match and process.cwd().startswith(data_directory):
                processes.append(process)
    return processes


def start_sweep_and_close_terminal(arguments):
    from tests.terminal import Terminal  # the GPU test machine has no pyte

    script = '"$@" && echo returned && exec sleep 600'
    with Terminal(["sh", "-c", script, "sh", CLI_EXECUTABLE, "sweep", *arguments]) as terminal:
        terminal.wait_for_text("returned")
        os.killpg(terminal.process.pid, signal.SIGHUP)
        assert terminal.wait_for_exit() == -signal.SIGHUP


def run_sweep_with_faults(corpus, options, job_limit, report_path):
    """Return the ranked states, and the largest number of workers that was seen at one time."""
    start_sweep_and_close_terminal([corpus, *options, "--jobs", job_limit, "--name", "night"])
    runs = open_runs("night")
    worker_counts = []

    def poll_states():
        worker_counts.append(len(list_processes("worker_process")))
        return [run.state for run in runs]  # unlike a command, this starts no dispatcher

    def find_worker():
        worker_pids = [process.pid for process in list_processes("worker_process")]
        return next((state for state in poll_states() if state.pid in worker_pids), None)

    victim = wait_until(find_worker)
    os.kill(victim.pid, signal.SIGKILL)
    wait_until(lambda: (state := find_worker()) and state.attempt > victim.attempt, TIMEOUT_SECONDS)
    for dispatcher in list_processes("dispatcher"):
        dispatcher.kill()
    wait_until(lambda: not list_processes("dispatcher"))
    run_cli("logs", runs[0].name)  # any command restarts the queue

    def is_done():
        time.sleep(0.1)
        return not any(state.status.is_active for state in poll_states())

    wait_until(is_done, TIMEOUT_SECONDS)
    wait_until(lambda: not list_processes("dispatcher"))
    states = json.loads(run_cli("results", "night", "--json").stdout)
    assert {state["status"] for state in states} == {"finished"}
    assert 0 < max(worker_counts) <= job_limit
    assert states[0]["val_loss"] == min(run.state.val_loss for run in runs)
    verdict = f"The best run is {states[0]['name']}"
    assert verdict in run_cli("results", "night").stdout
    run_cli("report", "night", "--output", report_path)
    assert verdict in report_path.read_text()
    return states, max(worker_counts)


def benchmark_sweep(context):
    """A 12-run sweep with two jobs, a closed terminal, a killed worker and a killed dispatcher."""
    options = [
        "--grid", "cell=lstm,gru", "--grid", "lr=0.003,0.01,0.03", "--grid", "hidden=16,32",
        "--steps", "50",
    ]  # fmt: skip
    report_path = paths.get_data_directory() / "report.html"
    states, worker_count = run_sweep_with_faults("names", options, 2, report_path)
    assert len(states) == 12
    print_row(
        f"{len(states)} runs finished",
        f"at most {worker_count} workers",
        f"best: {states[0]['name']}",
    )
