import pytest

from rnn_tui.engine.runs import queue_entry, run, worker_job
from rnn_tui.engine.scheduling import sweeps
from tests.engine.scheduling.mock_queue import MockQueue


@pytest.fixture
def mock_queue(monkeypatch):
    """A queue without processes: the test polls the dispatcher, and ends each worker."""
    queue = MockQueue()
    for module in (queue_entry, run, sweeps, worker_job):
        monkeypatch.setattr(module, "start_dispatcher", queue.record_dispatcher_start)
    monkeypatch.setattr(
        worker_job.WorkerJob, "spawn", lambda job, environment=None: queue.spawn(job, environment)
    )
    yield queue
    for name in list(queue.jobs):
        queue.kill_worker(name)
