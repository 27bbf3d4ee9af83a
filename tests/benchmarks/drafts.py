"""Benchmarks of editing a long draft, in the real app on a pseudo-terminal of 120x36."""

import random
import time

import psutil

from rnn_tui.engine import Draft, load
from rnn_tui.engine.drafts.persistence import save_draft
from tests.benchmarks.bench import format_median_range, print_row, train_to_completion
from tests.helpers import CLI_EXECUTABLE
from tests.terminal import Terminal

DRAFT_LENGTH = 100_000
KEY_COUNT = 20
FIRST_CJK_CODE_POINT = 0x4E00
ESCAPE = "\x1b"
CTRL_T = "\x14"
CTRL_Y = "\x19"
CTRL_Z = "\x1a"
BACKSPACE = "\x7f"
UP_ARROW = "\x1b[A"
CTRL_HOME = "\x1b[1;5H"


def _get_cpu_seconds(terminal):
    cpu_times = psutil.Process(terminal.process.pid).cpu_times()
    return cpu_times.user + cpu_times.system


def _print_key_latency(terminal, label, keys):
    """Time each key to its echo if it is text, and otherwise to the first output."""
    latencies = []
    start_cpu_seconds = _get_cpu_seconds(terminal)
    for key in keys:
        expected = (key if key.isprintable() else ESCAPE).encode()
        offset = len(terminal.received)
        start_time = time.perf_counter()
        terminal.send_keys(key)
        terminal.wait_until(lambda: expected in terminal.received[offset:])  # noqa: B023
        latencies.append(1000 * (time.perf_counter() - start_time))
        terminal.read_for(random.uniform(0.15, 0.25))
    cpu_ms = 1000 * (_get_cpu_seconds(terminal) - start_cpu_seconds) / len(keys)
    print_row(label, format_median_range(latencies, ".0f"), "ms", f"{cpu_ms:.0f} ms of CPU per key")


def measure_long_draft(run_name, text):
    draft = Draft(load(run_name))
    draft.insert(text[:DRAFT_LENGTH])
    save_draft(draft)
    # Each of these characters occurs nowhere else on the screen.
    chars = iter(map(chr, range(FIRST_CJK_CODE_POINT, FIRST_CJK_CODE_POINT + 3 * KEY_COUNT)))
    with Terminal([CLI_EXECUTABLE]) as terminal:

        def print_typing_latency(label):
            _print_key_latency(terminal, label, [next(chars) for _ in range(KEY_COUNT)])

        terminal.wait_for_text("Reading the text")
        start_time = time.perf_counter()
        terminal.send_keys("3")
        terminal.send_keys(CTRL_T)
        terminal.wait_for_text("EDIT")
        print_typing_latency("typing while the model reads")
        terminal.wait_until(lambda: "Reading the text" not in terminal.screen, timeout=600)
        print_row("reading to the end", f"{time.perf_counter() - start_time:.1f} s")
        print_typing_latency("typing at the end")
        _print_key_latency(terminal, "deleting", [BACKSPACE] * KEY_COUNT)
        _print_key_latency(terminal, "undo and redo", [CTRL_Z, CTRL_Y] * (KEY_COUNT // 2))
        _print_key_latency(terminal, "moving up", [UP_ARROW] * KEY_COUNT)
        terminal.send_keys(CTRL_HOME)
        terminal.read_for(1)
        print_typing_latency("typing at the start")
        terminal.read_for(6)  # until the last notification has closed
        print_row("idle", f"{terminal.read_for(3) / 3:,.0f} B/s")


def benchmark_draft(context):
    """Key latency in a reopened draft of 100,000 characters, with autosave on."""
    run = train_to_completion("shakespeare", steps=20, hidden=256)
    measure_long_draft(run.name, context.read_corpus("shakespeare"))
