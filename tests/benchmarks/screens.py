"""Benchmarks of the Runs screen, in the real app on a pseudo-terminal."""

import os
import shutil
import time
from dataclasses import replace

import msgspec
import psutil

from rnn_tui.engine import train
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.metrics import MetricsRecord
from rnn_tui.engine.serialization import write_json
from tests.benchmarks.bench import format_median_range, print_row, train_to_completion
from tests.helpers import CLI_EXECUTABLE
from tests.terminal import Terminal

RUN_COUNT = 500
RECORD_COUNT = 2000  # about as many as a day of training logs
F4 = "\x1bOS"
DOWN_ARROW = "\x1b[B"
RIGHT_ARROW = "\x1b[C"
TERMINAL_SIZE = (160, 45)


def _create_runs():
    """Copy one run, with a different learning rate and validation loss each time."""
    run = train_to_completion("latex", steps=20, hidden=16)
    request = run.request
    state = run.state
    config = run.recipe
    for index in range(1, RUN_COUNT):
        directory = run.directory.with_name(f"copy-{index}")
        shutil.copytree(run.directory, directory, copy_function=os.link)
        lr = index / 10**5
        replace(request, settings=replace(request.settings, lr=lr)).save(directory)
        write_json(directory / paths.CONFIG_FILE, replace(config, learning_rate=lr))
        val_loss = 1 + index / RUN_COUNT
        replace(state, step=100 * RECORD_COUNT, val_loss=val_loss).save(directory)
        if index < 40:  # the runs that the benchmark plots
            (directory / paths.METRICS_FILE).unlink()  # it is a hard link
            (directory / paths.METRICS_FILE).write_bytes(_encode_metrics(val_loss))


def _encode_metrics(val_loss):
    records = [
        MetricsRecord(
            step=100 * index,
            seconds=index,
            loss=val_loss + 90 / (index + 30) + index % 7 / 200,
            val_loss=None if index % 20 else val_loss + 90 / (index + 30),
            learning_rate=(1 - index / RECORD_COUNT) / 100,
            gradient_norm=0.5 + index * index % 97 / 200,
            chars_per_second=50_000 + index * index % 89 * 10,
        )
        for index in range(1, RECORD_COUNT + 1)
    ]
    return msgspec.json.Encoder().encode_lines(records)


def _print_key_costs(terminal, label, keys):
    """Print the time until the first output, and the app's CPU time and output until it is idle."""
    process = psutil.Process(terminal.process.pid)
    latencies = []
    cpu_times = []
    byte_counts = []
    for key in keys:
        terminal.wait_until(lambda: not terminal.read_for(0.3))
        offset = len(terminal.received)
        start_cpu_seconds = sum(process.cpu_times()[:2])
        start_time = time.perf_counter()
        terminal.send_keys(key)
        terminal.wait_until(lambda offset=offset: len(terminal.received) > offset)
        latencies.append(1000 * (time.perf_counter() - start_time))
        terminal.wait_until(lambda: not terminal.read_for(0.3))
        cpu_times.append(1000 * (sum(process.cpu_times()[:2]) - start_cpu_seconds))
        byte_counts.append((len(terminal.received) - offset) / 1000)
    print_row(
        label,
        f"{format_median_range(latencies, '.0f')} ms",
        f"{format_median_range(cpu_times, '.0f')} CPU ms",
        f"{format_median_range(byte_counts, '.1f')} kB",
    )


def benchmark_runs_screen(context):
    """The Runs screen at 160x45 with 500 runs: key latency, CPU time per key, and output."""
    _create_runs()
    with Terminal([CLI_EXECUTABLE], TERMINAL_SIZE) as terminal:
        terminal.wait_for_text("copy-")
        terminal.read_for(2)
        start_time = time.perf_counter()
        terminal.send_keys(F4)
        terminal.wait_until(lambda: b"Validation loss" in terminal.received)
        print_row("opening", f"{time.perf_counter() - start_time:.2f} s")
        _print_key_costs(terminal, "pinning 12 runs", "A")
        _print_key_costs(terminal, "next run", [DOWN_ARROW] * 19)
        _print_key_costs(terminal, "cursor", [RIGHT_ARROW] * 9)
        _print_key_costs(terminal, "zoom and unit", "+++---uuu")
        _print_key_costs(terminal, "sort", "sSsSsS")
        _print_key_costs(terminal, "filter", "/lr<0.002")
        print_row("idle", f"{terminal.read_for(5) / 5:,.0f} B/s")


def benchmark_chart_output(context):
    """The output rate at 160x45 while a run trains, on Home and on the Runs screen."""
    train("shakespeare", time="1h", hidden=64).wait(timeout=10)
    with Terminal([CLI_EXECUTABLE], TERMINAL_SIZE) as terminal:
        for label, keys, expected in (("Home", "", "baseline"), ("Runs", F4, "Gradient norm")):
            terminal.send_keys(keys)
            terminal.wait_for_text(expected)
            terminal.read_for(2)
            print_row(label, f"{terminal.read_for(20) / 20:,.0f} B/s")
