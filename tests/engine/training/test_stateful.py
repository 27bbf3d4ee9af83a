import json
from dataclasses import replace

import pytest

from rnn_tui.engine import UserError
from rnn_tui.engine.training.best_checkpoint import BestMetrics
from rnn_tui.engine.training.dataloader import LoaderState
from rnn_tui.engine.training.guards import EarlyStopping, LossSpikeGuard
from rnn_tui.engine.training.schedules import LRSchedule, TrainingCounters, ValidationSchedule
from rnn_tui.engine.training.stateful import Stateful

# Each component in its initial state, and in a state that differs in every field.
COMPONENT_PAIRS = [
    (TrainingCounters(), TrainingCounters(step=7, seconds=1.5)),
    (
        LRSchedule(budget_seconds=None, budget_steps=100),
        LRSchedule(
            budget_seconds=30.0,
            budget_steps=None,
            first_cycle_steps=50,
            cycle_start_step=100,
            cycle_start_seconds=2.5,
            peak_lr_scale=0.125,
            validation_seconds=0.1,
        ),
    ),
    (ValidationSchedule(), ValidationSchedule(next_progress=0.3)),
    (LossSpikeGuard(loss_ema=4.0), LossSpikeGuard(loss_ema=1.7, spike_count=2)),
    (EarlyStopping(is_enabled=True), EarlyStopping(is_enabled=False, worse_validation_count=2)),
    (BestMetrics(), BestMetrics(step=9, loss=1.1, accuracy=0.7, validation_token_count=514)),
    (LoaderState(batch_size=32), LoaderState(batch_size=8, position=(3, 11))),
]
for_each_component = pytest.mark.parametrize(
    ("initial", "saved"), COMPONENT_PAIRS, ids=[type(pair[0]).__name__ for pair in COMPONENT_PAIRS]
)


def test_component_pairs_cover_every_stateful_class():
    assert {type(initial) for initial, _ in COMPONENT_PAIRS} == set(Stateful.__subclasses__())


@for_each_component
def test_state_round_trips_through_json(initial, saved):
    assert all(value != getattr(initial, name) for name, value in saved.state_dict().items())
    component = replace(initial)
    state = json.loads(json.dumps(saved.state_dict()))
    component.load_state_dict(state | {"field_from_a_later_release": 1})
    assert component == saved


@for_each_component
def test_invalid_state_names_the_field_and_changes_nothing(initial, saved):
    component = replace(initial)
    for field_name in saved.state_dict():
        with pytest.raises(UserError, match=rf"{type(saved).__name__} state .*\.{field_name}`"):
            component.load_state_dict(saved.state_dict() | {field_name: "invalid"})
        assert component == initial


@for_each_component
def test_missing_state_names_the_component(initial, saved):
    with pytest.raises(UserError, match=f"{type(saved).__name__} state is corrupt"):
        replace(initial).load_state_dict(None)
