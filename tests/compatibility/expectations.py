"""The values recorded from release 1.0.0, and the comparison against them."""

import json

import pytest

from tests.compatibility.observations import FIXTURE_DIRECTORY

EXPECTED_BY_RUN = {
    file.stem: json.loads(file.read_text(encoding="utf-8"))
    for file in sorted((FIXTURE_DIRECTORY / "expected").glob("*.json"))
}
INFERENCE_TOLERANCE = 1e-4  # float32 rounding differs between CPUs and BLAS builds


def list_runs_with(key):
    """Return the names of the runs that have a recorded value for `key`."""
    names = [name for name, expected in EXPECTED_BY_RUN.items() if key in expected]
    assert names, f"No file in {FIXTURE_DIRECTORY / 'expected'} has the key {key!r}."
    return names


def assert_matches(actual, expected, tolerance=INFERENCE_TOLERANCE, path="output"):
    """Compare recursively. Floats may differ by `tolerance`; dictionaries may have extra keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{path} has no key {key!r}"
            assert_matches(actual[key], value, tolerance, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), f"{path}: {actual!r} != {expected!r}"
        for index, value in enumerate(expected):
            assert_matches(actual[index], value, tolerance, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, abs=tolerance), path
    else:
        assert actual == expected, path
