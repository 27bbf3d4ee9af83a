"""Benchmarks of the real app, on a pseudo-terminal of 120x36."""

import os
import random
import shutil
import time
from dataclasses import replace

from rnn_tui.engine import list_runs, open_run, train
from rnn_tui.engine.runs import paths
from tests.benchmarks.bench import format_median_range, print_row, train_to_completion
from tests.helpers import CLI_EXECUTABLE
from tests.terminal import Terminal

ESCAPE = "\x1b"
ENTER = "\r"
CTRL_U = "\x15"
LEFT_ARROW = "\x1b[D"
RIGHT_ARROW = "\x1b[C"
FIRST_CJK_CODE_POINT = 0x4E00
SLOW_CONNECTION_BYTES_PER_SECOND = 32_000
SLOW_CONNECTION_ROUND_TRIP_MS = 200


def _time_until_output(terminal, text, keys=""):
    """Return the seconds until `text` is in the raw output. The emulator is too slow for timing."""
    offset = len(terminal.received)
    start_time = time.perf_counter()
    terminal.send_keys(keys)
    terminal.wait_until(lambda: text.encode() in terminal.received[offset:])
    return time.perf_counter() - start_time


def _time_first_paint():
    start_time = time.perf_counter()
    with Terminal([CLI_EXECUTABLE]) as terminal:
        _time_until_output(terminal, "Next character")
        return time.perf_counter() - start_time


def _format_first_paint_times():
    return format_median_range([_time_first_paint() for _ in range(7)], ".2f")


def _measure_echo_latencies_ms(terminal, key_count=30):
    """Each key is a character that occurs nowhere else on the screen."""
    latencies = []
    for index in range(key_count):
        char = chr(FIRST_CJK_CODE_POINT + index)
        latencies.append(1000 * _time_until_output(terminal, char, char))
        terminal.read_for(random.uniform(0.05, 0.15))
    terminal.send_keys(CTRL_U)
    return latencies


def _measure_steps_per_second(run, wait):
    """`wait` receives a duration in seconds."""
    start = run.state
    wait(3)
    end = run.state
    return (end.step - start.step) / (end.seconds - start.seconds)


def _format_output_rate(terminal, seconds):
    return f"{terminal.read_for(seconds) / seconds:,.0f} B/s"


def benchmark_app(context):
    """First paint, first loss, key latency, output rate, and the app's effect on training speed."""
    print_row("first paint", _format_first_paint_times())
    with Terminal([CLI_EXECUTABLE]) as terminal:
        terminal.wait_for_text("plain text")
        terminal.read_for(1)
        print_row("idle", _format_output_rate(terminal, 3))
        first_loss_seconds = _time_until_output(terminal, "chars/s", ENTER)
        print_row("Enter to the first loss", f"{first_loss_seconds:.1f} s")
        terminal.wait_for_text("◂")
        latencies = _measure_echo_latencies_ms(terminal)
        print_row(
            "key latency while training and streaming", format_median_range(latencies, ".0f"), "ms"
        )
        terminal.send_keys(ESCAPE)
        terminal.read_for(5)
        print_row("watching", _format_output_rate(terminal, 10))
        terminal.send_keys("cr")
        terminal.read_for(1)
        print_row("streaming in color", _format_output_rate(terminal, 10))
    open_run("shakespeare-1").delete()
    run = train("shakespeare", time="1h", hidden=192)
    run.wait(timeout=8)
    speed_ratios = []
    for _ in range(2 * context.seed_count):
        baseline_speed = _measure_steps_per_second(run, time.sleep)
        with Terminal([CLI_EXECUTABLE]) as terminal:
            _time_until_output(terminal, "Prompt · step")
            _time_until_output(terminal, "PROMPT", "3")
            _time_until_output(terminal, "◂", ENTER)
            speed_ratios.append(_measure_steps_per_second(run, terminal.read_for) / baseline_speed)
    print_row("training speed beside a streaming app", format_median_range(speed_ratios, ".0%"))
    run.delete()


def benchmark_slow_connection(context):
    """Key latency at 256 kbit/s and 100 ms each way, while training and streaming in color."""
    run = train("shakespeare", time="1h")
    with Terminal([CLI_EXECUTABLE]) as terminal:
        terminal.wait_for_text("Prompt · step")
        for keys in ("3", ESCAPE, "c", ENTER, ENTER):
            terminal.send_keys(keys)
            terminal.read_for(0.7)
        read_output = terminal.read_output
        transfer_end_time = time.monotonic()

        def read_throttled(timeout=0.05):
            nonlocal transfer_end_time
            initial_byte_count = len(terminal.received)
            read_output(timeout, 256)
            byte_count = len(terminal.received) - initial_byte_count
            transfer_start_time = max(transfer_end_time, time.monotonic() - 0.001)
            transfer_end_time = transfer_start_time + byte_count / SLOW_CONNECTION_BYTES_PER_SECOND
            time.sleep(max(0, transfer_end_time - time.monotonic()))

        terminal.read_output = read_throttled
        latencies = [
            SLOW_CONNECTION_ROUND_TRIP_MS + ms for ms in _measure_echo_latencies_ms(terminal)
        ]
        print_row("key echo", format_median_range(latencies, ".0f"), "ms")
    run.delete()


def benchmark_many_runs(context):
    """First paint with 500 runs, one of which has a million steps."""
    run = train_to_completion("latex", steps=20)
    for index in range(499):
        directory = run.directory.with_name(f"copy-{index}")
        shutil.copytree(run.directory, directory, copy_function=os.link)
    metrics_file = directory / paths.METRICS_FILE
    metrics_file.unlink()  # it is a hard link
    metrics_file.write_text(
        "".join(
            f'{{"step": {index * 100}, "seconds": {index}, "loss": {1 + 9 / (index + 9)}}}\n'
            for index in range(10_000)
        )
    )
    replace(run.state, step=10**6, created=time.time()).save(directory)
    print_row(f"first paint with {len(list_runs())} runs", _format_first_paint_times())
    with Terminal([CLI_EXECUTABLE]) as terminal:
        print_row("the run list", f"{_time_until_output(terminal, '1,000,000 steps'):.2f} s")


def benchmark_long_draft(context):
    """Key latency in a 20,000-character text, with overlap marked against a 100 MB corpus."""
    text = context.read_corpus("shakespeare")
    train_to_completion(context.write_corpus(text * 21), time=3, hidden=256)
    with Terminal([CLI_EXECUTABLE]) as terminal:

        def print_key_latency(label, keys):
            latencies = []
            for key in keys:
                terminal.wait_until(lambda: not terminal.read_for(0.3))
                latencies.append(1000 * _time_until_output(terminal, ESCAPE, key))
            print_row(label, format_median_range(latencies, ".0f"), "ms")

        terminal.wait_for_text("Prompt · step")
        for keys in ("3", ESCAPE):
            terminal.send_keys(keys)
            terminal.read_for(0.5)
        terminal.send_keys(f"\x1b[200~{text[:20_000]}\x1b[201~")  # a bracketed paste
        terminal.wait_until(lambda: not terminal.read_for(3))
        print_row(
            "building the overlap index", f"{_time_until_output(terminal, 'copied', 'm'):.1f} s"
        )
        print_key_latency("moving the cursor", [LEFT_ARROW] * 9)
        print_key_latency("branching", "2u3u4u5u6")
        print_row("the unit search", f"{_time_until_output(terminal, 'r = ', 'n'):.1f} s")
        terminal.read_for(3)
        print_key_latency("changing unit", [RIGHT_ARROW] * 9)
