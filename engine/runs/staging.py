"""Building a run in a hidden directory, so that an error or a cancellation leaves nothing behind."""

import errno
import itertools
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from rnn_tui.engine.data.corpus import IDS_FILE, METADATA_FILE, TokenizedCorpus
from rnn_tui.engine.data.corpus_input import MEMORY_FILES, resolve_location
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.locking import RunLease, acquire_lock, is_locked
from rnn_tui.engine.runs.names import RunExistsError, list_run_names, rename_run_directory
from rnn_tui.engine.runs.preparation import PreparedRun
from rnn_tui.engine.runs.request import RunRequest
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.settings import RunSettings

_STALE_DIRECTORY_SECONDS = 3600
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass
class StagedRun:
    """A locked run directory that is hidden until `publish` renames it."""

    directory: Path
    lease: RunLease

    def write_initial_files(self, prepared: PreparedRun, settings: RunSettings) -> None:
        corpus = prepared.corpus
        if corpus.directory == self.directory:
            _deduplicate_ids_file(corpus)
        else:
            _link_corpus_files(corpus.directory, self.directory)
        if prepared.base:
            prepared.base.save(self.directory / paths.BASE_CHECKPOINT)
        if settings.val_file is not None:
            settings = replace(settings, val_file=resolve_location(settings.val_file))
        origin, *additional_origins = prepared.corpus_locations
        RunRequest(origin, settings, additional_origins=additional_origins).save(self.directory)
        RunState(
            corpus=" + ".join(prepared.corpus_locations),
            format=corpus.metadata.format,
            notes=prepared.inspection.format_summary(),
            created=time.time(),
            host=socket.gethostname(),
            pid=os.getpid(),
        ).save(self.directory)

    def publish(self, name: str | None, default_prefix: str) -> None:
        """Rename the directory to `name` or, if that is None, to the prefix and the next number."""
        if name:
            self.directory = rename_run_directory(self.directory, name)
            return
        parts = (existing_name.rpartition("-") for existing_name in list_run_names())
        numbers = [
            int(suffix)
            for prefix, _, suffix in parts
            if prefix == default_prefix and suffix.isdecimal()
        ]
        for number in itertools.count(1 + max(numbers, default=0)):
            with suppress(RunExistsError):  # another process took that number first
                self.directory = rename_run_directory(self.directory, f"{default_prefix}-{number}")
                return


@contextmanager
def stage_run() -> Iterator[StagedRun]:
    """Yield a new run directory. An exception removes it, even if it has been published."""
    runs_directory = paths.create_private_directory(paths.get_runs_directory())
    _remove_stale_directories(runs_directory)
    try:
        directory = Path(tempfile.mkdtemp(prefix=paths.STAGING_PREFIX, dir=runs_directory))
    except OSError as error:
        raise paths.DataDirectoryError(error) from None
    staged = None
    try:
        lock = acquire_lock(directory)
        assert lock is not None  # no other process knows this directory
        staged = StagedRun(directory, RunLease(lock.descriptor))
        yield staged
    except BaseException as error:
        shutil.rmtree(staged.directory if staged else directory, ignore_errors=True)
        if staged:
            staged.lease.release()
        if isinstance(error, OSError) and error.errno in _DISK_FULL_ERRNOS:
            raise paths.DataDirectoryError(error) from None
        raise


def _deduplicate_ids_file(corpus: TokenizedCorpus) -> None:
    """Replace the ids file with a hard link to an identical one in another run, if there is one."""
    ids_file = corpus.directory / IDS_FILE
    for name in list_run_names():
        with suppress(OSError):
            other_file = corpus.directory.with_name(name) / IDS_FILE
            has_same_size = other_file.stat().st_size == ids_file.stat().st_size
            if has_same_size and corpus.matches_digest(other_file):
                link = ids_file.with_suffix(".link")
                link.hardlink_to(other_file)
                link.replace(ids_file)
                return


def _link_corpus_files(source_directory: Path, target_directory: Path) -> None:
    copied_names = [name for name in MEMORY_FILES.values() if (source_directory / name).exists()]
    for file_name in (IDS_FILE, METADATA_FILE, *copied_names):
        try:
            (target_directory / file_name).hardlink_to(source_directory / file_name)
        except OSError:  # the file system has no hard links
            shutil.copyfile(source_directory / file_name, target_directory / file_name)


def _remove_stale_directories(runs_directory: Path) -> None:
    """Remove the hidden directories of processes that were killed while staging or deleting."""
    for prefix in (paths.STAGING_PREFIX, paths.DELETION_PREFIX):
        for directory in runs_directory.glob(f"{prefix}*"):
            with suppress(OSError):
                age_seconds = time.time() - directory.stat().st_mtime
                if age_seconds > _STALE_DIRECTORY_SECONDS and not is_locked(directory):
                    shutil.rmtree(directory)
