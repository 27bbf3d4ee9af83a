"""SIGKILL at random times: after each, the run must be reported as interrupted, load and resume."""

import os
import random
import signal
import time
from contextlib import suppress
from typing import NamedTuple

from rnn_tui.engine import load, resume, train
from rnn_tui.engine.atomic_write import TEMPORARY_FILE_GLOB
from rnn_tui.engine.enums import RunStatus
from tests.benchmarks.bench import print_row

TIMEOUT_SECONDS = 180  # must exceed the longest interval between checkpoints
MAX_STATE_FILE_BYTES = 10_000  # a larger temporary file is a checkpoint, not state.json
MID_SAVE_INTERVAL = 5  # one kill in this many waits for a checkpoint write


class KillResult(NamedTuple):
    lost_seconds: float  # the training time since the latest checkpoint
    was_mid_save: bool


def wait_while_running(run, condition, description, poll_seconds):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert run.state.status is RunStatus.RUNNING, run.state.error
        if time.monotonic() > deadline:
            raise TimeoutError(f"Run {run.name}: no {description} within {TIMEOUT_SECONDS} s.")
        time.sleep(poll_seconds)


def is_saving_checkpoint(run):
    for temporary_file in run.directory.glob(TEMPORARY_FILE_GLOB):
        with suppress(FileNotFoundError):
            if temporary_file.stat().st_size > MAX_STATE_FILE_BYTES:
                return True
    return False


def kill_and_check(run, rng, *, mid_save):
    start_step = run.state.step
    wait_while_running(
        run,
        lambda: run.state.step != start_step and run.state.weights_step is not None,
        "new step with a checkpoint",
        poll_seconds=0.02,
    )
    pid = run.state.pid
    time.sleep(rng.uniform(0, 1.5))
    if mid_save:  # a checkpoint write takes a few milliseconds
        wait_while_running(
            run, lambda: is_saving_checkpoint(run), "checkpoint write", poll_seconds=0.0002
        )
    os.kill(pid, signal.SIGKILL)
    state = run.wait(TIMEOUT_SECONDS)
    assert state.status is RunStatus.INTERRUPTED, state
    assert len(list(load(run.name).generate(length=3))) == 3
    saved_step = load(f"{run.name}@latest").trained_steps
    saved_seconds = max(point.seconds for point in run.history.train if point.step <= saved_step)
    return KillResult(state.seconds - saved_seconds, is_saving_checkpoint(run))


def benchmark_kills(context):
    """Recovery from SIGKILL. The case is the number of kills."""
    rng = random.Random(0)
    # Two runs alternate, so that one starts up while the other is being killed.
    runs = [train("latex", time="10h", hidden=96, seed=seed) for seed in (0, 1)]
    results = []
    for kill_index in range(context.get_cases(200)[0]):
        run = runs[kill_index % len(runs)]
        results.append(kill_and_check(run, rng, mid_save=(kill_index + 1) % MID_SAVE_INTERVAL == 0))
        resume(run.name)
    for run in runs:
        steps = [point.step for point in run.history.train]
        assert steps == sorted(set(steps))
    print_row(
        f"{len(results)} kills, all resumed",
        f"{sum(result.was_mid_save for result in results)} during a save",
        f"at most {max(result.lost_seconds for result in results):.1f} s lost",
    )
