"""A training clock that only steps and validations advance, whatever the machine's speed."""

from contextlib import nullcontext
from dataclasses import dataclass

from rnn_tui.engine.runs import worker
from rnn_tui.engine.training.train_step import TrainStep
from rnn_tui.engine.training.validation import Validator


@dataclass
class MockClock:
    seconds: float = 0
    validation_count: int = 0


def install_mock_clock(monkeypatch, step_seconds=0.05, validation_seconds=0.001):
    """Mock the clock of the runs that train in this process, and return it."""
    clock = MockClock()
    run_eager = TrainStep.run_eager
    evaluate = Validator.evaluate

    def run_eager_and_advance(self):
        clock.seconds += step_seconds
        run_eager(self)

    def evaluate_and_advance(self):
        clock.seconds += validation_seconds
        clock.validation_count += 1
        return evaluate(self)

    monkeypatch.setattr(TrainStep, "run_eager", run_eager_and_advance)
    monkeypatch.setattr(Validator, "evaluate", evaluate_and_advance)
    monkeypatch.setattr(worker, "run_active_clock", lambda: nullcontext(lambda: clock.seconds))
    return clock
