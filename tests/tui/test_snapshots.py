"""The text of the main screens in both languages, and their contrast in both themes.

After an intended change: UPDATE_SNAPSHOTS=1 pytest tests/tui/test_snapshots.py, and review the diff.
"""

import os
import subprocess
import sys

import pytest

from tests.helpers import REPOSITORY_ROOT

pytest.register_assert_rewrite("tests.tui.snapshot_checks")
from tests.tui.snapshot_checks import SIZES, check_empty_app, check_trained_app  # noqa: E402


@pytest.mark.parametrize("size", SIZES, ids=lambda size: f"{size[0]}x{size[1]}")
@pytest.mark.parametrize("check_app", [check_empty_app, check_trained_app])
async def test_screens_in_english(check_app, size):
    await check_app(size)


def test_screens_in_chinese():
    result = subprocess.run(
        [sys.executable, "-m", "tests.tui.snapshot_checks"],
        cwd=REPOSITORY_ROOT,
        env=os.environ | {"RNN_TUI_LANGUAGE": "zh"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
