"""Crash-safe file replacement."""

import errno
import functools
import os
from pathlib import Path

TEMPORARY_FILE_GLOB = ".*.part"  # matches what a killed `write_atomic` leaves behind


def write_atomic(path: Path, data: bytes, *, durable: bool = True, mode: int | None = None) -> None:
    """Replace `path` atomically. `durable` makes the replacement survive a power failure.

    `mode` sets the permission bits, which otherwise follow the umask.
    """
    temporary_path = path.with_name(f".{os.urandom(6).hex()}.part")
    try:
        # Created with `mode`, so that no other user can open a private file before the chmod.
        opener = functools.partial(os.open, mode=0o666 if mode is None else mode)
        with open(temporary_path, "xb", opener=opener) as file:
            if mode is not None:
                temporary_path.chmod(mode)
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary_path.replace(path)
        if durable:
            sync_directory(path.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)


def sync_directory(directory: Path) -> None:
    """Flush the entries of `directory` to disk, so that a rename in it survives a power failure."""
    try:
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Some network file systems cannot sync a directory, and a write-only one cannot be opened.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EACCES):
            raise
