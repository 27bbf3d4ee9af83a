import shutil

import pytest

from rnn_tui.engine import open_run
from rnn_tui.engine.runs.launcher import WorkerJob
from tests.helpers import REPOSITORY_ROOT


@pytest.fixture
def mock_spawn(monkeypatch):
    """Make `WorkerJob.spawn` release the lease instead of starting a process."""

    def release_lease(job):
        job.lease.release()
        return job.run

    monkeypatch.setattr(WorkerJob, "spawn", release_lease)


@pytest.fixture
def format_1_run(data_directory):
    """A paused run that release 1.0.0 stored."""
    shutil.copytree(REPOSITORY_ROOT / "tests/fixtures/format-1/run", data_directory / "runs/stored")
    return open_run("stored")
