from unittest import mock

import numpy as np
import pytest

from rnn_tui.engine import Draft, Model, Sampling
from rnn_tui.engine.inference import path_scorer
from rnn_tui.engine.inference.path_scorer import STATE_INTERVAL
from tests.engine.inference.model_helpers import make_checkpoint
from tests.helpers import make_random_model


def test_streaming_recomputes_no_state():
    model = make_random_model(match_orders=(1, 4))
    draft = Draft(model, seed=0)
    length = 10 * STATE_INTERVAL
    with mock.patch.object(model.backend, "forward", wraps=model.backend.forward) as forward:
        draft.write(Sampling(), length)
        draft.process_input()
        assert forward.call_count == length
        draft.move(2 * STATE_INTERVAL - 1)
        draft.pick(0)
        assert forward.call_count <= length + STATE_INTERVAL + 1


def test_an_edit_runs_the_model_only_up_to_the_cursor():
    model = make_random_model()
    draft = Draft(model)
    draft.type("a faded cabbage " * 300)
    draft.move(100)
    draft.process_input()
    with mock.patch.object(model.backend, "forward", wraps=model.backend.forward) as forward:
        for char in "bead":
            draft.insert(char)
            draft.choices()
        assert forward.call_count == 4
        draft.move(len(draft.text))
        draft.process_input()
        assert forward.call_count < len(draft.text) / STATE_INTERVAL + 2 * STATE_INTERVAL
    np.testing.assert_allclose(
        draft.get_probabilities(), np.exp(model.score(draft.text)), atol=1e-5
    )


@pytest.mark.parametrize("data_format", ["text", "lines"])
def test_recomputed_states_give_bit_identical_steps(monkeypatch, data_format):
    def edit_draft():
        draft = Draft(Model(make_checkpoint(data_format), ""), seed=0)
        steps = []
        for position in (0, 95, 3, 64, 33):
            draft.move(position)
            draft.pick(3)
            draft.write(Sampling(), 150)
            steps += draft.get_steps()
        return steps

    steps = edit_draft()
    monkeypatch.setattr(path_scorer, "STATE_INTERVAL", 1)
    assert steps == edit_draft()
