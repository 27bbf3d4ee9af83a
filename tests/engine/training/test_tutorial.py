import numpy as np
import pytest

from rnn_tui.engine.enums import OptimizerName
from rnn_tui.engine.training.tutorial import LEARNING_RATES, TutorialTrainer

# "hell" and "ello", as indices of the vocabulary "helo".
INPUT_INDICES = [0, 1, 2, 2]
TARGET_INDICES = [1, 2, 2, 3]
FINITE_DIFFERENCE_STEP = 1e-6


def compute_reference_forward(W_xh, W_hh, W_hy):
    """Return the hidden states, logits and mean loss for "hello"."""
    h = np.zeros(3)
    layer_outputs = []
    for x in np.eye(4)[INPUT_INDICES]:
        h = np.tanh(W_hh @ h + W_xh @ x)
        layer_outputs.append(h)
    logits = np.array(layer_outputs) @ W_hy.T
    losses = np.log(np.exp(logits).sum(1)) - logits[range(4), TARGET_INDICES]
    return layer_outputs, logits, losses.mean()


def get_weights(trace):
    return [trace.W_xh[0], trace.W_hh[0], trace.W_hy]


def compute_numerical_gradient(weights):
    """Return the flattened gradient of the reference loss, by forward differences."""
    *_, loss = compute_reference_forward(*weights)
    gradient = []
    for matrix_index, matrix in enumerate(weights):
        for element_index in np.ndindex(matrix.shape):
            perturbed_weights = [weight.astype(float) for weight in weights]
            perturbed_weights[matrix_index][element_index] += FINITE_DIFFERENCE_STEP
            *_, perturbed_loss = compute_reference_forward(*perturbed_weights)
            gradient.append((perturbed_loss - loss) / FINITE_DIFFERENCE_STEP)
    return np.array(gradient)


def test_trace_matches_the_reference_equations():
    trainer = TutorialTrainer()
    for _ in range(5):
        trace = trainer.trace
        layer_outputs, logits, loss = compute_reference_forward(*get_weights(trace))
        np.testing.assert_allclose(trace.h[0], layer_outputs, atol=1e-5)
        np.testing.assert_allclose(trace.y, logits, atol=1e-5)
        pre_activation = sum(trace.get_projections(layer=0, time_step=2))
        np.testing.assert_allclose(np.tanh(pre_activation), layer_outputs[2], atol=1e-5)
        assert trace.loss == pytest.approx(loss, abs=1e-5)
        trainer.run_step()


def test_sgd_update_matches_the_clipped_numerical_gradient():
    trainer = TutorialTrainer(optimizer=OptimizerName.SGD)
    trainer.run_step()
    previous_weights = get_weights(trainer.previous_trace)
    weight_pairs = zip(previous_weights, get_weights(trainer.trace), strict=True)
    update = np.concatenate([(current - previous).ravel() for previous, current in weight_pairs])
    gradient = compute_numerical_gradient(previous_weights)
    clipped_gradient = gradient / max(1, np.linalg.norm(gradient))
    expected_update = -LEARNING_RATES[OptimizerName.SGD] * clipped_gradient
    np.testing.assert_allclose(update, expected_update, atol=1e-4)


@pytest.mark.parametrize("optimizer", LEARNING_RATES)
@pytest.mark.parametrize(("word", "layer_count"), [("hello", 1), ("hello", 2), ("好好学习", 1)])
def test_greedy_output_converges_to_the_word(optimizer, word, layer_count):
    for seed in range(4):
        trainer = TutorialTrainer(word, optimizer=optimizer, layer_count=layer_count, seed=seed)
        while not trainer.has_converged and trainer.step_count < 300:
            trainer.run_step()
        assert trainer.trace.greedy_output == word


def test_without_recurrence_equal_inputs_give_equal_probabilities():
    trainer = TutorialTrainer(use_recurrence=False)
    for _ in range(100):
        trainer.run_step()
        assert not trainer.has_converged
    assert (trainer.trace.p[2] == trainer.trace.p[3]).all()
    assert trainer.find_ambiguity() == ("l", "l", "o")


def test_without_recurrence_the_loss_stays_above_the_bigram_entropy():
    trainer = TutorialTrainer(use_recurrence=False)
    for _ in range(60):
        trainer.run_step()
    assert trainer.bigram_entropy == pytest.approx(np.log(2) / 2)  # two of four targets follow "l"
    assert len(trainer.losses) == 61
    assert trainer.bigram_entropy < min(trainer.losses) < trainer.bigram_entropy + 0.1
