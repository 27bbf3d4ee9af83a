"""Validation of run settings, and their conversion to a command line."""

import json
import random
import shlex
from dataclasses import asdict

import numpy as np
import pytest

from rnn_tui.engine import UserError
from rnn_tui.engine.setting_spec import validate_number
from rnn_tui.engine.settings import RunSettings


def test_numpy_scalars_are_converted_to_python_numbers():
    settings = RunSettings.parse(hidden=np.int64(64), dropout=np.float32(0.25), time=np.int32(5))
    stored = json.loads(json.dumps(asdict(settings)))
    assert (stored["hidden"], stored["dropout"], stored["time"]) == (64, 0.25, 5)
    validate_number("index", np.arange(4).argmax(), 0, 11, integer=True)


@pytest.mark.parametrize("name", ["hidden", "lr", "time"])
@pytest.mark.parametrize("value", [True, np.True_])
def test_boolean_is_rejected_as_a_number(name, value):
    with pytest.raises(UserError, match=f"--{name} must be .*True"):
        RunSettings.parse(**{name: value})


@pytest.mark.parametrize("integer", [False, True])
@pytest.mark.parametrize("exponent", [19, 400, 5000])
def test_integer_above_64_bits_is_rejected_with_the_maximum(exponent, integer):
    with pytest.raises(UserError, match=r"--count .* to 9,223,372,036,854,775,807, not 1"):
        validate_number("--count", 10**exponent, 1, integer=integer)


def test_ngram_length_of_one_is_rejected():
    with pytest.raises(UserError, match=r"--ngrams must be 0 .* 2 to 8, not 1"):
        RunSettings(ngrams=1)


def test_duration_round_trips_through_the_command_line():
    rng = random.Random(0)
    for seconds in [0.1, 30, 14 * 86400.0, *(10 ** rng.uniform(-1, 7.4) for _ in range(200))]:
        arguments = shlex.split(RunSettings(time=seconds).to_command_line("names"))
        assert RunSettings.parse(time=arguments[-1]).time == seconds
    assert RunSettings.parse(time="14d").to_command_line("names").endswith("--time 1209600s")
