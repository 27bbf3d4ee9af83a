"""The short form of the monkey test. `python -m tests.tui.monkey` is the long form."""

import subprocess
import sys

import pytest

from tests.tui.monkey import REPOSITORY_ROOT, check_memory_growth, run_seed

SANDBOX_SCRIPT = """
import os
from pathlib import Path
from tests.tui.monkey import install_sandbox

os.chdir({sandbox_directory!r})
install_sandbox(Path.cwd(), max_workers=0)
Path("inside.txt").write_text("inside")
for operation in (
    lambda: Path("../new.txt").write_text("outside"),
    lambda: Path("inside.txt").replace("../existing.txt"),
    lambda: Path("../existing.txt").read_text(),
    lambda: os.scandir(".."),
):
    try:
        operation()
    except PermissionError:
        print("denied")
"""


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_app_survives_random_input_bursts(seed):
    run_seed(seed, event_count=120)  # raises AssertionError with the seed and the last events


def test_sandbox_denies_access_outside_its_directory(tmp_path):
    sandbox_directory = tmp_path / "sandbox"
    sandbox_directory.mkdir()
    (tmp_path / "existing.txt").write_text("original")
    result = subprocess.run(
        [sys.executable, "-c", SANDBOX_SCRIPT.format(sandbox_directory=str(sandbox_directory))],
        cwd=REPOSITORY_ROOT,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.stdout.split() == ["denied"] * 4, result.stderr
    assert (sandbox_directory / "inside.txt").read_text() == "inside"
    assert (tmp_path / "existing.txt").read_text() == "original"
    assert not (tmp_path / "new.txt").exists()


def test_memory_check_rejects_steady_growth_but_not_warmup_or_spikes():
    check_memory_growth([50, 150, 200, 200, 900, 200, 900, 210])
    with pytest.raises(AssertionError, match="RSS grew by 120 MB"):
        check_memory_growth(list(range(100, 340, 30)))
