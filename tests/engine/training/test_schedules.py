import random

import pytest

from rnn_tui.engine.training.schedules import LRSchedule, TrainingCounters, ValidationSchedule


def create_step_schedule(budget_steps):
    return LRSchedule(budget_seconds=None, budget_steps=budget_steps)


def list_sync_steps(schedule, sync_interval, end_step):
    steps = [0]
    while steps[-1] < end_step:
        steps.append(steps[-1] + schedule.get_steps_until_sync(steps[-1], sync_interval))
    return steps[1:]


def list_validation_steps(budget_steps, sync_interval, time_fraction):
    lr_schedule = create_step_schedule(budget_steps)
    validation_schedule = ValidationSchedule()
    validation_steps = []
    for step in list_sync_steps(lr_schedule, sync_interval, budget_steps):
        progress = lr_schedule.get_progress(TrainingCounters(step=step))
        if validation_schedule.is_due(lr_schedule, progress, time_fraction):
            validation_schedule.schedule_next(lr_schedule, progress, time_fraction)
            validation_steps.append(step)
    assert validation_schedule.is_exhausted
    return validation_steps


def test_elapsed_time_continues_from_the_restored_seconds():
    counters = TrainingCounters(seconds=30)
    counters.start_clock(iter([1000, 1002, 1005]).__next__)
    assert (counters.read_clock(), counters.seconds) == (32, 30)
    assert (counters.update_elapsed_time(), counters.seconds) == (35, 35)


@pytest.mark.parametrize(
    ("step", "expected"),
    [(0, 1 / 15), (5, 6 / 15 * 0.995), (14, 0.986), (500, 0.5), (750, 0.25), (1000, 0)],
)
@pytest.mark.parametrize("seconds", [0, 10**6])
def test_lr_warms_up_and_decays_linearly_regardless_of_time(step, seconds, expected):
    lr_scale = create_step_schedule(1000).get_lr_scale(TrainingCounters(step, seconds))
    assert lr_scale == pytest.approx(expected)


@pytest.mark.parametrize(
    ("budget_seconds", "validation_seconds", "training_seconds"),
    [(10, 0, 9.7), (100, 0, 99), (100, 20, 80), (100, 90, 50)],
)
def test_time_budget_reserves_time_for_the_final_validation(
    budget_seconds, validation_seconds, training_seconds
):
    schedule = LRSchedule(
        budget_seconds=budget_seconds, budget_steps=None, validation_seconds=validation_seconds
    )
    assert schedule.get_lr_scale(TrainingCounters(100, training_seconds / 2)) == pytest.approx(0.5)
    assert schedule.get_progress(TrainingCounters(100, budget_seconds)) == 1


def test_warm_restart_repeats_the_warmup_and_decay_from_its_peak():
    schedule = create_step_schedule(1000)
    counters = TrainingCounters(step=1000, seconds=40)
    schedule.start_cycle(counters, seconds=101, peak_lr_scale=0.5)  # 1 s of it is reserved
    assert schedule.get_progress(counters) == 0
    assert schedule.get_lr_scale(counters) == pytest.approx(0.5 / 15)
    assert schedule.get_lr_scale(TrainingCounters(step=1500, seconds=90)) == pytest.approx(0.25)
    assert schedule.get_lr_scale(TrainingCounters(step=2000, seconds=140)) == 0


def test_first_cycle_decays_completely_and_restarts():
    schedule = LRSchedule(budget_seconds=3600, budget_steps=None, first_cycle_steps=100)
    sync_steps = list_sync_steps(schedule, sync_interval=32, end_step=200)
    assert 100 in sync_steps
    assert schedule.get_lr_scale(TrainingCounters(step=99)) == pytest.approx(0.01)
    assert schedule.get_lr_scale(TrainingCounters(step=100)) == pytest.approx(1 / 15)
    assert schedule.get_lr_scale(TrainingCounters(step=sync_steps[-1])) == 1


def test_sync_interval_doubles_up_to_its_maximum_and_ends_at_the_budget():
    sync_steps = list_sync_steps(create_step_schedule(30), sync_interval=8, end_step=30)
    assert sync_steps == [1, 2, 4, 8, 16, 24, 30]


@pytest.mark.parametrize("seed", range(20))
def test_validation_cost_is_bounded_and_the_last_step_is_validated(seed):
    rng = random.Random(seed)
    time_fraction = 10 ** rng.uniform(-4, 0)
    budget_steps = rng.randint(1, 3000)
    validation_steps = list_validation_steps(
        budget_steps, sync_interval=8, time_fraction=time_fraction
    )
    assert validation_steps[-1] == budget_steps
    assert (len(validation_steps) - 1) * time_fraction <= 0.025 + time_fraction / 2


def test_validations_are_more_frequent_at_the_start():
    steps = list_validation_steps(3000, sync_interval=1, time_fraction=0)
    assert steps[:3] == [50, 100, 200]
    assert 15 <= len(steps) <= 25


def test_restart_schedules_the_next_validation_at_a_tenth_of_the_cycle():
    lr_schedule = create_step_schedule(1000)
    validation_schedule = ValidationSchedule()
    assert not validation_schedule.has_started
    validation_schedule.schedule_next(lr_schedule, progress=1, time_fraction=0)
    validation_schedule.restart()
    assert (validation_schedule.has_started, validation_schedule.is_exhausted) == (True, False)
    assert not validation_schedule.is_due(lr_schedule, progress=0.09, time_fraction=0)
    assert validation_schedule.is_due(lr_schedule, progress=0.1, time_fraction=0)


@pytest.mark.parametrize("sync_interval", [1, 7])
def test_first_cycle_has_evenly_spaced_validations_that_include_its_end(sync_interval):
    schedule = LRSchedule(budget_seconds=3600, budget_steps=None, first_cycle_steps=120)
    step = 0
    validated_steps = []
    while step < 300:
        previous_step = step
        step += schedule.get_steps_until_sync(step, sync_interval)
        if schedule.has_first_cycle_validation(previous_step, step):
            validated_steps.append(step)
    assert validated_steps == pytest.approx([20, 40, 60, 80, 100, 120], abs=sync_interval - 1)
    assert validated_steps[-1] == 120
