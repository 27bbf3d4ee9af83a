import platform
import re
import subprocess
import sys
from unittest import mock

import pytest

from rnn_tui.tui import allocator

ARENA_SCRIPT = """
import ctypes, threading
from rnn_tui.tui.app import RnnApp

RnnApp()
thread = threading.Thread(target=bytearray, args=[10_000])
thread.start()
thread.join()
ctypes.CDLL(None).malloc_stats()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="requires glibc")
def test_threads_of_the_app_share_one_arena():
    command = [sys.executable, "-c", ARENA_SCRIPT]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert re.findall(r"Arena \d+", result.stderr) == ["Arena 0"], result.stderr


@pytest.mark.parametrize("function_names", [["mallopt", "malloc_trim"], ["mallopt"], []], ids=str)
def test_only_the_functions_that_libc_has_are_called(monkeypatch, function_names):
    libc = mock.Mock(spec=function_names)
    monkeypatch.setattr(allocator, "_LIBC", libc)
    allocator.use_single_arena()
    allocator.release_free_memory()
    assert [name for name, _, _ in libc.mock_calls] == function_names
