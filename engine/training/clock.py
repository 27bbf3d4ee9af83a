"""A clock that does not advance while the process is suspended."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

type Clock = Callable[[], float]  # returns seconds since an arbitrary origin

_POLL_SECONDS = 0.05
_MIN_SUSPENSION_SECONDS = 0.5


class ActiveClock:
    """Elapsed seconds without suspensions (SIGSTOP, a cgroup freeze, system sleep).

    It must be read every `_POLL_SECONDS`, so that a longer gap between two reads identifies a
    suspension. Only the CPU time used in such a gap counts: a call that held the GIL uses CPU time,
    and a suspended process uses none.
    """

    def __init__(
        self, wall_clock: Clock = time.perf_counter, cpu_clock: Clock = time.process_time
    ) -> None:
        self._wall_clock = wall_clock
        self._cpu_clock = cpu_clock
        self._last_wall_seconds = wall_clock()
        self._last_cpu_seconds = cpu_clock()
        self._active_seconds = 0.0
        self._lock = threading.Lock()

    def read_seconds(self) -> float:
        with self._lock:
            wall_seconds = self._wall_clock()
            cpu_seconds = self._cpu_clock()
            interval = wall_seconds - self._last_wall_seconds
            if interval >= _MIN_SUSPENSION_SECONDS:
                interval = min(interval, _POLL_SECONDS + cpu_seconds - self._last_cpu_seconds)
            self._active_seconds += interval
            self._last_wall_seconds = wall_seconds
            self._last_cpu_seconds = cpu_seconds
            return self._active_seconds


@contextmanager
def run_active_clock() -> Iterator[Clock]:
    """Poll an `ActiveClock` on a thread, so that a slow step or a wait for a GPU counts in full."""
    clock = ActiveClock()
    stopped = threading.Event()

    def poll_clock() -> None:
        while not stopped.wait(_POLL_SECONDS):
            clock.read_seconds()

    thread = threading.Thread(target=poll_clock, name="active-clock", daemon=True)
    thread.start()
    try:
        yield clock.read_seconds
    finally:
        stopped.set()
        thread.join()
