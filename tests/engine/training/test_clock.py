import os
import signal
import threading
import time
from functools import partial

import pytest

from rnn_tui.engine import train
from rnn_tui.engine.training import clock
from rnn_tui.engine.training.clock import ActiveClock
from tests.helpers import wait_until


def measure_intervals(intervals):
    """Read the clock after each (wall seconds, CPU seconds) interval, and return its last value."""
    readings = {"wall": 100.0, "cpu": 7.0}
    active_clock = ActiveClock(lambda: readings["wall"], lambda: readings["cpu"])
    for wall_seconds, cpu_seconds in intervals:
        readings["wall"] += wall_seconds
        readings["cpu"] += cpu_seconds
        seconds = active_clock.read_seconds()
    return seconds


@pytest.mark.parametrize(
    ("intervals", "expected"),
    [
        ([(0.05, 0.05)] * 20 + [(3600, 0)] + [(0.05, 0.05)] * 20, 2.05),
        ([(0.05, 0)] * 200, 10),
        ([(10, 10)], 10),
        ([(10, 80)], 10),
    ],
    ids=["suspension", "wait for a GPU", "call that holds the GIL", "eight busy cores"],
)
def test_clock_excludes_only_suspensions(intervals, expected):
    assert measure_intervals(intervals) == pytest.approx(expected)


def test_clock_is_polled_while_the_caller_blocks(monkeypatch):
    reader_threads = []

    def read_wall_clock():
        reader_threads.append(threading.current_thread())
        return 0.05 * len(reader_threads)

    monkeypatch.setattr(clock, "ActiveClock", partial(ActiveClock, read_wall_clock))
    with clock.run_active_clock() as read_seconds:
        wait_until(lambda: len(reader_threads) > 4)
        assert read_seconds() >= 0.2
    assert not reader_threads[1].is_alive()


def test_sigstop_does_not_consume_the_budget(corpus_file):
    run = train(corpus_file, time="1h", hidden=16, device="cpu")
    wait_until(lambda: run.state.step)
    pid = run.state.pid
    os.kill(pid, signal.SIGSTOP)
    seconds_before = run.state.seconds
    start_time = time.monotonic()
    time.sleep(3)
    os.kill(pid, signal.SIGCONT)
    state = run.pause()
    # `seconds_before` lags by state.json's write interval, so only 1 s of the 3 s is asserted.
    assert state.status == "paused"
    assert state.seconds - seconds_before < time.monotonic() - start_time - 1
