"""The step and time counters, and the two schedules that are functions of them."""

from dataclasses import dataclass

from rnn_tui.engine.training.clock import Clock
from rnn_tui.engine.training.stateful import Stateful

_WARMUP_STEPS = 15
_FIRST_CYCLE_VALIDATION_COUNT = 6
# The time reserved for the final validation and save.
_RESERVED_FRACTION = 0.03
_MAX_RESERVED_SECONDS = 1

# The duration of an intermediate validation, over the time since the previous one. The first may
# come sooner, because it also measures the time to reserve for the final one.
_MAX_VALIDATION_TIME_FRACTION = 0.025
_MAX_FIRST_VALIDATION_TIME_FRACTION = 0.05
_NOMINAL_STEPS_PER_SECOND = 50  # converts a step budget to an approximate duration
# Points and intervals below are fractions of a cycle.
_MAX_FIRST_VALIDATION_PROGRESS = 0.03
_RESTART_VALIDATION_PROGRESS = 0.1
_VALIDATION_INTERVAL_RANGE = (0.02, 0.2)
_VALIDATION_INTERVAL_COEFFICIENT = 0.5  # divided by the square root of the cycle's seconds


@dataclass
class TrainingCounters(Stateful):
    step: int = 0
    seconds: float = 0  # of training, summed over all of the run's workers

    def start_clock(self, clock: Clock) -> None:
        self._clock = clock
        self._clock_origin = clock() - self.seconds

    def read_clock(self) -> float:
        """Return the elapsed seconds without updating `seconds`, on which the schedule depends."""
        return self._clock() - self._clock_origin

    def update_elapsed_time(self) -> float:
        self.seconds = self.read_clock()
        return self.seconds


@dataclass(kw_only=True)
class LRSchedule(Stateful):
    """Linear warmup and linear decay to zero over the budget, with warm restarts.

    Each restart begins a cycle with its own budget. With a budget in steps, the learning rate does
    not depend on the clock.
    """

    budget_seconds: float | None  # of the current cycle; exactly one of the two is set
    budget_steps: int | None
    first_cycle_steps: int = 0  # see `TrainConfig`; it also counts against `budget_seconds`
    cycle_start_step: int = 0
    cycle_start_seconds: float = 0
    peak_lr_scale: float = 1  # lowered after loss spikes and at restarts
    validation_seconds: float = 0  # the duration of one validation, measured or estimated

    def get_progress(self, counters: TrainingCounters) -> float:
        """Return the fraction of the current cycle's budget that is used, from 0 to 1."""
        if self.budget_seconds is None:
            return min(1, (counters.step - self.cycle_start_step) / (self.budget_steps or 1))
        reserved_seconds = min(_RESERVED_FRACTION * self.budget_seconds, _MAX_RESERVED_SECONDS)
        reserved_seconds = max(reserved_seconds, self.validation_seconds)
        training_seconds = max(self.budget_seconds - reserved_seconds, self.budget_seconds / 2)
        return min(1, (counters.seconds - self.cycle_start_seconds) / training_seconds)

    def get_lr_scale(self, counters: TrainingCounters) -> float:
        """Return the multiplier of the configured learning rate for the next step."""
        progress = self.get_progress(counters)
        if counters.step < self.first_cycle_steps:
            warmup_start_step = 0
            progress = max(progress, counters.step / self.first_cycle_steps)
        else:
            warmup_start_step = max(self.cycle_start_step, self.first_cycle_steps)
        warmup_scale = min(1, (counters.step - warmup_start_step + 1) / _WARMUP_STEPS)
        return self.peak_lr_scale * warmup_scale * (1 - progress)

    def get_steps_until_sync(self, step: int, sync_interval: int) -> int:
        """Return the steps until the next host sync: doubling at first, and never past a cycle."""
        length = min(sync_interval, step)
        if step < self.first_cycle_steps:
            length = min(length, self.first_cycle_steps - step)
        elif self.budget_steps is not None:
            length = min(length, self.cycle_start_step + self.budget_steps - step)
        return max(1, length)

    def has_first_cycle_validation(self, previous_step: int, step: int) -> bool:
        """Whether one of the first cycle's evenly spaced validations is after `previous_step`.

        They depend only on the step, so every budget with this first cycle finds the same best
        weights in it, and a longer budget cannot end with worse ones.
        """
        if step > self.first_cycle_steps:
            return False
        previous_index, index = (
            value * _FIRST_CYCLE_VALIDATION_COUNT // self.first_cycle_steps
            for value in (previous_step, step)
        )
        return index > previous_index

    def start_cycle(self, counters: TrainingCounters, seconds: float, peak_lr_scale: float) -> None:
        self.budget_seconds = seconds
        self.budget_steps = None
        self.first_cycle_steps = 0
        self.cycle_start_step = counters.step
        self.cycle_start_seconds = counters.seconds
        self.peak_lr_scale = peak_lr_scale


@dataclass
class ValidationSchedule(Stateful):
    """About twenty validations per cycle: more often at its start, and always at its end.

    `time_fraction` is the fraction of the cycle that one validation takes. A high one spaces them out.
    """

    next_progress: float = 0  # the progress at which the next intermediate validation is due

    @property
    def has_started(self) -> bool:
        return self.next_progress > 0

    @property
    def is_exhausted(self) -> bool:
        """Whether no intermediate validation remains. Always true after the final validation."""
        return self.next_progress > 1

    def is_due(self, schedule: LRSchedule, progress: float, time_fraction: float) -> bool:
        if progress >= 1:
            return True
        min_interval = time_fraction / _MAX_FIRST_VALIDATION_TIME_FRACTION
        first_progress = min(_MAX_FIRST_VALIDATION_PROGRESS, 1 / _get_cycle_seconds(schedule))
        is_near_end = progress > 1 - min_interval / 2
        return progress >= max(first_progress, min_interval, self.next_progress) and not is_near_end

    def schedule_next(self, schedule: LRSchedule, progress: float, time_fraction: float) -> None:
        min_interval, max_interval = _VALIDATION_INTERVAL_RANGE
        interval = _VALIDATION_INTERVAL_COEFFICIENT / _get_cycle_seconds(schedule) ** 0.5
        interval = min(max(min_interval, min(max_interval, interval)), progress)
        self.next_progress = progress + max(interval, time_fraction / _MAX_VALIDATION_TIME_FRACTION)

    def restart(self) -> None:
        self.next_progress = _RESTART_VALIDATION_PROGRESS


def _get_cycle_seconds(schedule: LRSchedule) -> float:
    return schedule.budget_seconds or (schedule.budget_steps or 1) / _NOMINAL_STEPS_PER_SECOND
