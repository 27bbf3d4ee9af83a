from dataclasses import replace

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.runs.state import load_state_file
from rnn_tui.engine.scheduling.dispatcher import Dispatcher
from tests.helpers import run_worker_in_process


class MockQueue:
    """A real `Dispatcher`. A worker is a lease that is held until the test ends it."""

    def __init__(self):
        self.dispatcher = Dispatcher()
        self.jobs = {}  # the live workers, by run name
        self.started_names = []
        self.environments = {}
        self.dispatcher_start_count = 0

    def record_dispatcher_start(self):
        self.dispatcher_start_count += 1

    def spawn(self, job, environment):
        self.jobs[job.run.name] = job
        self.environments[job.run.name] = environment
        self.started_names.append(job.run.name)
        return job.run

    def dispatch(self):
        """Return the names of the running runs. A freed slot is reused at the second poll."""
        self.dispatcher.poll()
        self.dispatcher.poll()
        return list(self.jobs)

    def run_worker(self, name):
        return run_worker_in_process(self.jobs.pop(name))

    def stop_worker(self, name, status="finished"):
        directory = self.jobs[name].run.directory
        replace(load_state_file(directory), status=RunStatus(status)).save(directory)
        self.kill_worker(name)

    def kill_worker(self, name):
        self.jobs.pop(name).lease.release()
