"""The app's budgets at the smallest and at a large terminal size."""

import time

import psutil

from rnn_tui.engine import train
from tests.benchmarks.bench import format_median_range, print_row
from tests.helpers import CLI_EXECUTABLE
from tests.terminal import Terminal

SIZES = [(80, 24), (160, 45)]
ESCAPE = "\x1b"
# By name: the key, the text that it shows, and the key that undoes it.
KEYS = {
    "next pane": ("\t", "details", "1"),
    "palette": ("\x10", "Commands", ESCAPE),
    "help": ("?", "scroll", ESCAPE),
    "settings form": ("s", "Optimization", ESCAPE),
    "data form": ("f", "Encoding", ESCAPE),
}


def _measure_until_output(terminal, text, keys=""):
    """Return the wall-clock and the app's CPU milliseconds until `text` is in the raw output."""
    process = psutil.Process(terminal.process.pid)
    offset = len(terminal.received)
    start_time = time.perf_counter()
    start_cpu_seconds = sum(process.cpu_times()[:2])
    terminal.send_keys(keys)
    terminal.wait_until(lambda: text.encode() in terminal.received[offset:])
    cpu_seconds = sum(process.cpu_times()[:2]) - start_cpu_seconds
    return 1000 * (time.perf_counter() - start_time), 1000 * cpu_seconds


def _print_times(label, measurements):
    wall_times, cpu_times = zip(*measurements, strict=True)
    cpu_text = f"(CPU {format_median_range(cpu_times, '.0f')})"
    print_row(label, format_median_range(wall_times, ".0f"), "ms", cpu_text)


def _measure_first_paint(size):
    with Terminal([CLI_EXECUTABLE], size) as terminal:
        return _measure_until_output(terminal, "Corpus")


def benchmark_layouts(context):
    """First paint, output rate and the latency of opening each dialog, at two terminal sizes."""
    run = train("shakespeare", time="2m")
    for size in SIZES:
        with Terminal([CLI_EXECUTABLE], size) as terminal:
            terminal.wait_for_text("chars/s")
            terminal.read_for(3)
            print_row(f"{size}: watching", f"{terminal.read_for(10) / 10:,.0f} B/s")
    run.pause()
    for size in SIZES:
        _print_times(f"{size}: first paint", [_measure_first_paint(size) for _ in range(5)])
        with Terminal([CLI_EXECUTABLE], size) as terminal:
            terminal.wait_for_text("paused", "plain text", "CPU")
            terminal.read_for(3)
            print_row(f"{size}: idle", f"{terminal.read_for(3) / 3:,.0f} B/s")
            for name, (key, text, undo_key) in KEYS.items():
                measurements = []
                for _ in range(context.seed_count):
                    measurements.append(_measure_until_output(terminal, text, key))
                    terminal.send_keys(undo_key)
                    terminal.read_for(1)
                _print_times(f"{size}: {name}", measurements)
