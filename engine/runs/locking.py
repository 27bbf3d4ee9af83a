"""At most one worker per run: `flock` within a host, and numbered leases between hosts."""

import errno
import fcntl
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rnn_tui.engine.errors import UserError, describe_os_error
from rnn_tui.engine.runs import paths
from rnn_tui.engine.translation import _

HEARTBEAT_TIMEOUT_SECONDS = 300  # after this, a worker on another host is considered dead
_HEARTBEAT_INTERVAL_SECONDS = 1
_LOCK_TIMEOUT_SECONDS = 0.5  # `is_locked` holds a shared lock for an instant
_LOCK_POLL_SECONDS = 0.01
_FIRST_NON_STANDARD_DESCRIPTOR = 3
# What flock() and symlink() fail with on a file system that lacks them.
_UNSUPPORTED_ERRNOS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EPERM)


class LeaseLostError(Exception):
    """The run was resumed on another host, so this worker must not write to it again."""


@dataclass(frozen=True)
class DirectoryLock:
    """An `flock`, held until the descriptor and every inherited copy of it are closed."""

    descriptor: int

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception_info: object) -> None:
        self.release()

    def release(self) -> None:
        os.close(self.descriptor)


@dataclass(frozen=True)
class RunLease(DirectoryLock):
    """The right to write to a run: its lock, and the number of this attempt to train it."""

    attempt: int = 0

    def check(self, run_directory: Path) -> None:
        """Raise `LeaseLostError` if a later attempt exists, as after a missed heartbeat."""
        check_attempt(run_directory, self.attempt)

    @contextmanager
    def send_heartbeats(self) -> Iterator[None]:
        """Keep updating the lock file's mtime from a thread, however long a training step takes."""
        is_stopped = threading.Event()

        def touch_lock_file() -> None:
            while not is_stopped.wait(_HEARTBEAT_INTERVAL_SECONDS):
                with suppress(OSError):  # the file server may recover before the next heartbeat
                    os.utime(self.descriptor)

        thread = threading.Thread(target=touch_lock_file, daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_stopped.set()
            thread.join()


def check_attempt(run_directory: Path, attempt: int) -> None:
    """Raise `LeaseLostError` if the run has been leased again since `attempt`."""
    if (run_directory / paths.LEASE_TEMPLATE.format(attempt + 1)).is_symlink():
        raise LeaseLostError


def read_lock_heartbeat(run_directory: Path) -> int | None:
    """Return the time of the last `send_heartbeats` update, on the file server's clock."""
    try:
        # NFS revalidates its cached attributes on open(), and not on stat().
        with (run_directory / paths.LOCK_FILE).open("rb") as file:
            return os.fstat(file.fileno()).st_mtime_ns
    except FileNotFoundError:
        return None


def acquire_lock(
    directory: Path, timeout: float = _LOCK_TIMEOUT_SECONDS, *, shared: bool = False
) -> DirectoryLock | None:
    """Lock `directory`, or return None if it is still locked after `timeout` seconds.

    A `shared` lock excludes writers, and does not make `is_locked` true.
    """
    original_descriptor = os.open(directory / paths.LOCK_FILE, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        # With a standard stream closed, the original is 0 to 2, which a child's redirections replace.
        descriptor = fcntl.fcntl(
            original_descriptor, fcntl.F_DUPFD_CLOEXEC, _FIRST_NON_STANDARD_DESCRIPTOR
        )
    finally:
        os.close(original_descriptor)
    deadline = time.monotonic() + timeout
    while True:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            return DirectoryLock(descriptor)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                os.close(descriptor)
                return None
            time.sleep(_LOCK_POLL_SECONDS)
        except OSError as error:
            os.close(descriptor)
            _check_supported(error, "flock")
            raise


def is_locked(directory: Path) -> bool:
    try:
        with (directory / paths.LOCK_FILE).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def acquire_lease(run_directory: Path, lock: DirectoryLock, last_attempt: int) -> RunLease | None:
    """Turn `lock` into a lease on the next attempt, unless another host has already leased it.

    Hosts that share a directory may not share locks, and may see stale files for a minute, but
    creating a symlink is atomic among them.
    """
    attempt = last_attempt + 1
    while True:
        link = run_directory / paths.LEASE_TEMPLATE.format(attempt)
        try:
            link.symlink_to(socket.gethostname())
            return RunLease(lock.descriptor, attempt)
        except FileExistsError:
            is_remote = str(link.readlink()) != socket.gethostname()
            if is_remote and time.time() - link.lstat().st_mtime < HEARTBEAT_TIMEOUT_SECONDS:
                return None
            attempt += 1  # that lease's holder died before it updated the run's state
        except OSError as error:
            _check_supported(error, "symlink")
            raise


def _check_supported(error: OSError, system_call: str) -> None:
    if error.errno in _UNSUPPORTED_ERRNOS:
        message = _(
            "Cannot lock runs in {directory}: {function}() failed with '{cause}'. Set RNN_TUI_HOME "
            "to a directory on a file system that supports flock and symlinks."
        )
        directory = paths.get_data_directory()
        raise UserError(
            message.format(
                directory=directory, function=system_call, cause=describe_os_error(error)
            )
        ) from None
