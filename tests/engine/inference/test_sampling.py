import math

import numpy as np
import pytest

from rnn_tui.engine import Draft, Sampling, UserError
from rnn_tui.engine.inference.sampling import CopyOutputs, sample_output_indices
from tests.engine.inference.model_helpers import generate_text
from tests.helpers import make_random_model


@pytest.mark.parametrize(
    ("sampling", "expected"),
    [
        (Sampling(temperature=1), [0.5, 0.3, 0.15, 0.05]),
        (Sampling(temperature=0), [1, 0, 0, 0]),
        (Sampling(temperature=0.5), np.array([0.25, 0.09, 0.0225, 0.0025]) / 0.365),
        (Sampling(temperature=1, top_k=2), [0.625, 0.375, 0, 0]),
        (Sampling(temperature=1, top_p=0.9), np.array([0.5, 0.3, 0.15, 0]) / 0.95),
        (Sampling(temperature=1, top_p=0), [1, 0, 0, 0]),
    ],
)
def test_token_frequencies_follow_temperature_top_k_and_top_p(sampling, expected):
    log_probs = np.log(np.tile(np.float32([0.5, 0.3, 0.15, 0.05]), (1000, 1)))
    indices = sample_output_indices(log_probs, sampling, np.arange(1000) / 1000)
    np.testing.assert_allclose(np.bincount(indices, minlength=4) / 1000, expected, atol=0.002)


@pytest.mark.parametrize(
    "options", [{"temperature": value} for value in (0, 1e-9, 100, 1e300)] + [{"top_k": 10**6}]
)
def test_extreme_options_generate_tokens_of_the_vocabulary(options):
    text = generate_text(make_random_model(), length=50, **options)
    assert len(text) == 50
    assert set(text) <= set("abcdefg \n")


@pytest.mark.parametrize("name", ["temperature", "top_k", "top_p", "length"])
@pytest.mark.parametrize("value", [-1, math.nan, math.inf])
def test_negative_or_non_finite_option_is_rejected(name, value):
    with pytest.raises(UserError, match=name.replace("_", "-")):
        make_random_model().generate(**{name: value})


def test_seeded_sample_is_independent_of_the_batch_size():
    model = make_random_model()
    samples = list(model.sample("ab", count=600, length=20, seed=3))
    for index in (0, 1, 599):
        completion = generate_text(model, "ab", length=20, seed=3, sample_index=index)
        assert samples[index] == "ab" + completion
    assert len(set(samples)) == 600


@pytest.mark.parametrize(
    ("options", "copy_index", "expected"),
    [
        ({"temperature": 0.8}, 0, 2.56 / 3.56),  # odds of 4 times 0.64
        ({"temperature": 0.5}, 0, 2 / 3),  # half of those odds, where sharpening gives 0.96
        ({"temperature": 0.5}, 1, 0.15**2 / (0.8**2 + 0.15**2 + 0.05**2)),  # never raised
        ({"temperature": 1}, 0, 0.8),
        ({"temperature": 0}, 0, 1),
        ({"temperature": 0.5, "top_k": 1}, 0, 1),
    ],
)
def test_temperature_does_not_raise_the_probability_of_a_long_copy(options, copy_index, expected):
    row_count = 2000
    log_probs = np.log(np.tile(np.float32([0.8, 0.15, 0.05]), (row_count, 1)))
    copy_outputs = CopyOutputs(np.arange(row_count), np.full(row_count, copy_index))
    uniform_samples = np.arange(row_count) / row_count
    indices = sample_output_indices(log_probs, Sampling(**options), uniform_samples, copy_outputs)
    assert (indices == copy_index).mean() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_seed_gives_the_same_text_in_every_interface_inside_long_matches(seed):
    model = make_random_model(tokens="ab", match_orders=(1, 3))
    prompt = "ab" * 20
    expected = next(model.sample(prompt, count=3, length=200, temperature=0.3, seed=seed))
    assert prompt + generate_text(model, prompt, length=200, temperature=0.3, seed=seed) == expected
    draft = Draft(model, seed)
    draft.type(prompt)
    draft.write(Sampling(temperature=0.3), 200)
    assert draft.text == expected
