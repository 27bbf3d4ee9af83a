import numpy as np
import pytest

from rnn_tui.engine import Model, Unit, activations
from rnn_tui.engine.enums import CellType
from tests.engine.inference.model_helpers import SAMPLE_TEXT, run_torch_reference
from tests.helpers import make_random_checkpoint, make_random_model


@pytest.mark.parametrize("cell", CellType)
def test_hidden_and_cell_states_match_torch(cell):
    checkpoint = make_random_checkpoint(cell)
    model = Model(checkpoint, "")
    for length in (1, 9, len(SAMPLE_TEXT)):
        _, state = run_torch_reference(checkpoint, SAMPLE_TEXT[:length])
        for layer_index, layer_state in enumerate(state):
            for signal, expected in zip(("hidden", "cell"), layer_state, strict=False):
                actual = activations(model, SAMPLE_TEXT, layer_index, signal)[length - 1]
                np.testing.assert_allclose(actual, expected[0], atol=1e-5)


def test_recorded_gates_satisfy_the_lstm_equations():
    h, c, input_gate, forget_gate, output_gate = (
        activations(make_random_model(), SAMPLE_TEXT, 1, signal)
        for signal in ("hidden", "cell", "input gate", "forget gate", "output gate")
    )
    np.testing.assert_allclose(h, output_gate * np.tanh(c), atol=1e-6)
    # The candidate is not recorded, but its magnitude is at most 1.
    assert (abs(c[1:] - forget_gate[1:] * c[:-1]) <= input_gate[1:] + 1e-6).all()


def test_text_is_normalized_to_the_vocabulary():
    model = make_random_model(tokens="春眠不覺曉")
    assert np.array_equal(activations(model, "不觉晓"), activations(model, "不覺曉"))


def test_clamped_unit_is_constant_and_changes_only_the_clamped_model():
    model = make_random_model()
    clamped_model = model.holding(Unit(1, 3, "cell"), 2.5)
    assert (activations(clamped_model, "abc", 1, "cell")[:, 3] == 2.5).all()
    assert clamped_model.score("abc") != model.score("abc")
    assert model.score("abc") == make_random_model().score("abc")
