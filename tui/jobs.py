"""Running blocking jobs off the UI thread, and delivering their results on it.

The threads are daemons, unlike those of Textual's workers, so that quitting never waits for one.
A job's `UserError`, `OSError` or `MemoryError` goes to `on_error` as a message, or by default to a
notification. Any other exception is raised again on the UI thread.
"""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial

from textual.dom import DOMNode

from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.tui.notifications import notify_error

type ErrorHandler = Callable[[str], object]
type _Callback = Callable[[], object]


class JobCancelledError(Exception):
    """Unwinds the thread of a cancelled job."""


@dataclass
class _CancellationToken:
    owner: DOMNode
    is_cancelled: bool = False


_job_token: ContextVar[_CancellationToken | None] = ContextVar("job_token", default=None)


def check_cancelled(_progress: float = 0) -> None:
    """Raise `JobCancelledError` if this thread's job was cancelled or its owner has closed.

    Long jobs call it periodically. It can be passed to the engine as a `progress` callback.
    """
    token = _job_token.get()
    if token and (token.is_cancelled or not token.owner.is_running):
        raise JobCancelledError


class ExclusiveJobRunner:
    """Runs one job at a time. Starting another, or closing the owner, cancels the current job."""

    def __init__(self, owner: DOMNode) -> None:
        self._owner = owner
        self._token: _CancellationToken | None = None

    @property
    def is_busy(self) -> bool:
        return self._token is not None

    def cancel(self) -> None:
        if self._token:
            self._token.is_cancelled = True
        self._token = None

    def start[T](
        self,
        job: Callable[[], T],
        on_result: Callable[[T], object],
        on_error: ErrorHandler | None = None,
        *,
        roll_back: Callable[[T], object] | None = None,
    ) -> None:
        """`roll_back` receives the result of a job that was cancelled after its last check."""
        self.cancel()
        owner = self._owner
        token = _CancellationToken(owner)
        self._token = token

        def deliver(callback: _Callback) -> None:
            if self._token is token and _is_on_screen_stack(owner):
                self._token = None
                callback()

        def deliver_result(result: T) -> None:
            if token.is_cancelled and roll_back:
                ExclusiveJobRunner(owner).start(partial(roll_back, result), lambda _: None)
            deliver(partial(on_result, result))

        def deliver_error(error: Exception) -> None:
            deliver(partial(_handle_error, owner, error, on_error))

        arguments = (token, job, deliver_result, deliver_error)
        threading.Thread(target=_run_job, args=arguments, daemon=True).start()


class SerialJobRunner:
    """Runs jobs in order of submission, so they can share an object that is not thread-safe.

    Closing the owner cancels the remaining jobs. The thread exits whenever the queue is empty.
    """

    def __init__(self, owner: DOMNode) -> None:
        self._token = _CancellationToken(owner)
        self._queue: deque[_Callback] = deque()
        self._lock = threading.Lock()  # guards `_queue` and `_has_thread`
        self._has_thread = False
        self._undelivered_count = 0

    @property
    def is_busy(self) -> bool:
        """Whether the result of any job has yet to be delivered."""
        return self._undelivered_count > 0

    def has_queued_jobs(self) -> bool:
        """Whether a job is waiting to start. The running job can use this to return early."""
        return bool(self._queue)

    def submit[T](
        self,
        job: Callable[[], T],
        on_result: Callable[[T], object],
        on_error: ErrorHandler | None = None,
    ) -> None:
        owner = self._token.owner

        def deliver_result(result: T) -> None:
            self._undelivered_count -= 1
            if _is_on_screen_stack(owner):
                on_result(result)

        def deliver_error(error: Exception) -> None:
            self._undelivered_count -= 1
            if _is_on_screen_stack(owner):
                _handle_error(owner, error, on_error)

        self._undelivered_count += 1
        with self._lock:
            self._queue.append(partial(_run_job, self._token, job, deliver_result, deliver_error))
            if not self._has_thread:
                self._has_thread = True
                threading.Thread(target=self._run_queued_jobs, daemon=True).start()

    def _run_queued_jobs(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    self._has_thread = False
                    return
                run_job = self._queue.popleft()
            run_job()


def _run_job[T](
    token: _CancellationToken,
    job: Callable[[], T],
    deliver_result: Callable[[T], None],
    deliver_error: Callable[[Exception], None],
) -> None:
    """Run `job` on this thread, and schedule one of the two callbacks on the UI thread."""
    _job_token.set(token)
    callback: _Callback
    try:
        if not token.owner.is_running:
            return
        callback = partial(deliver_result, job())
    except JobCancelledError:
        return
    except Exception as error:
        callback = partial(deliver_error, error)
    with suppress(RuntimeError):  # the event loop has closed
        token.owner.call_later(callback)


def _handle_error(owner: DOMNode, error: Exception, on_error: ErrorHandler | None) -> None:
    if not isinstance(error, UserError | OSError | MemoryError):
        raise error
    if on_error:
        on_error(format_error(error))
    else:
        notify_error(owner, format_error(error))


def _is_on_screen_stack(node: DOMNode) -> bool:
    """A dismissed screen leaves the stack, but stays attached while its children are removed."""
    return node.is_attached and node.screen in node.app.screen_stack
