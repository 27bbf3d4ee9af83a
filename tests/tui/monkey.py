"""Seeded random input for the app: python -m tests.tui.monkey --seeds 1 2 3 --events 5000

Input arrives in bursts, as over a slow link: all events of a burst are posted before the app
handles the first. A seed fixes the events but not the timing of the app's threads, so a failure
can take several attempts to reproduce. Each seed runs in a subprocess, in a temporary directory.
"""

import argparse
import asyncio
import errno
import faulthandler
import gc
import os
import random
import shutil
import signal
import string
import subprocess
import sys
import tempfile
import time
import traceback
from collections import deque
from contextlib import suppress
from pathlib import Path

import psutil
from textual import events
from textual.geometry import Size

from rnn_tui.tui.app import RnnApp
from rnn_tui.tui.panes import run_launcher

REPOSITORY_ROOT = Path(__file__).parents[2]
FIXTURE_DIRECTORY = REPOSITORY_ROOT / "tests/fixtures/format-1"
BURST_TIMEOUT_SECONDS = 60
MEMORY_SAMPLE_COUNT = 20
MAX_MEMORY_GROWTH_MB = 80
MIN_EVENTS_FOR_MEMORY_CHECK = 2000  # shorter runs are still importing screens and filling caches
LOGGED_BURST_COUNT = 12

INITIAL_SIZE = (80, 24)
TERMINAL_SIZES = [(80, 24), (80, 24), (100, 30), (120, 36), (81, 25), (200, 50), (40, 10), (1, 1)]
CHARACTERS = string.ascii_lowercase + "ABCHKOQRSUWXZ0112233456789 []+-<>?./*,月"
NAVIGATION_KEYS = "enter enter escape escape tab tab shift+tab up down down left right"
EDITING_KEYS = "home end pageup pagedown backspace delete ctrl+u ctrl+a ctrl+w ctrl+up ctrl+down"
COMMAND_KEYS = (
    "f1 f2 f3 f4 f5 f7 f8 f9 ctrl+p ctrl+p ctrl+o ctrl+g ctrl+r ctrl+n ctrl+s ctrl+t ctrl+l ctrl+y "
    "ctrl+z alt+1 alt+2 alt+3"
)
PASTED_TEXTS = [
    "",
    "the cat sat",
    "first line\r\nsecond line\n",
    "床前明月光，举头望明月",
    "[bold]markup[/] [/unclosed",
    "\x1b[2J\x00\x07\t\u202e",
    "e\u0301 👩‍👩‍👧",
    "-1",
    "nan",
    "1e999",
    "(",
    "corpus.txt",
    "table.csv",
    "*.t*",
    "1,2",
    "model.safetensors",
    "the old dog ran " * 100,
]

# The number of leading path arguments of each audit event that lists or modifies a directory.
PATH_ARGUMENT_COUNTS = {
    "os.chmod": 1,
    "os.link": 2,
    "os.mkdir": 1,
    "os.remove": 1,
    "os.rename": 2,
    "os.rmdir": 1,
    "os.scandir": 1,
    "os.symlink": 2,
    "os.truncate": 1,
}


def generate_bursts(seed, event_count):
    """Yield lists of (kind, *arguments) tuples, `event_count` tuples in total."""
    rng = random.Random(seed)
    size = INITIAL_SIZE
    while event_count > 0:
        burst = []
        for _ in range(rng.choice([1, 2, 3, 5, 8])):
            position = (rng.randrange(size[0]), rng.randrange(size[1]))
            candidates = [
                (30, [("character", rng.choice(CHARACTERS))]),
                (28, [("key", rng.choice(NAVIGATION_KEYS.split()))]),
                (7, [("key", rng.choice(EDITING_KEYS.split()))]),
                (12, [("key", rng.choice(COMMAND_KEYS.split()))]),
                (7, [("click", *position)]),
                (2, [("click", position[0], rng.choice([0, size[1] - 1]))]),  # tab bar or footer
                (6, [("click", *position)] * 2),
                (3, [(rng.choice(["scroll_up", "scroll_down"]), *position)]),
                (5, [("paste", rng.choice(PASTED_TEXTS))]),
                (2, [("resize", *rng.choice(TERMINAL_SIZES))]),
            ]
            weights, actions = zip(*candidates, strict=True)
            burst += rng.choices(actions, weights)[0]
            if burst[-1][0] == "resize":
                size = burst[-1][1:]
        yield burst[:event_count]
        event_count -= len(burst)
        if size[0] < INITIAL_SIZE[0] and event_count > 0:  # the app ignores input at this size
            size = INITIAL_SIZE
            yield [("resize", *size)]
            event_count -= 1


def create_messages(action):
    """Return the Textual events that a terminal driver posts for `action`."""
    match action:
        case ("character", character):
            return [events.Key(get_key_name(character), character)]
        case ("key", key):
            return [events.Key(key, {"enter": "\r", "tab": "\t"}.get(key))]
        case ("paste", text):
            return [events.Paste(text)]
        case ("resize", width, height):
            return [events.Resize(Size(width, height), Size(width, height))]
        case (kind, x, y):
            event_types = {
                "click": [events.MouseDown, events.MouseUp],
                "scroll_up": [events.MouseScrollUp],
                "scroll_down": [events.MouseScrollDown],
            }[kind]
            button = 1 if kind == "click" else 0
            return [
                event_type(None, x, y, 0, 0, button, shift=False, meta=False, ctrl=False)
                for event_type in event_types
            ]


def get_key_name(character):
    return {
        " ": "space",
        "[": "left_square_bracket",
        "]": "right_square_bracket",
        "+": "plus",
        "-": "minus",
        "<": "less_than_sign",
        ">": "greater_than_sign",
        "?": "question_mark",
        ".": "full_stop",
        "/": "slash",
        "*": "asterisk",
        ",": "comma",
    }.get(character, character)


def install_sandbox(sandbox_directory, max_workers):
    """Restrict this process to `sandbox_directory` and to `max_workers` live subprocesses.

    Outside the directory, writes and directory listings raise PermissionError. So do reads,
    except of installed code and system statistics, which the file picker cannot list.
    """
    readable_directories = [
        Path(directory).resolve()
        for directory in (sys.prefix, sys.base_prefix, REPOSITORY_ROOT, "/proc", "/sys", *sys.path)
    ]
    # An editable install or a symlink can put the package outside sys.path.
    readable_directories.append(Path(sys.modules[RnnApp.__module__].__file__).resolve().parents[1])

    def check_path(path, extra_directories=()):
        if isinstance(path, int) or path == os.devnull:
            return
        resolved_path = Path(os.fsdecode(path or ".")).resolve()
        if not any(map(resolved_path.is_relative_to, [sandbox_directory, *extra_directories])):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))

    def check_event(event, arguments):
        if event == "open":
            path, _, flags = arguments
            is_write = flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
            check_path(path, [] if is_write else readable_directories)
        elif event in PATH_ARGUMENT_COUNTS:
            for path in arguments[: PATH_ARGUMENT_COUNTS[event]]:
                check_path(path)
        elif event == "subprocess.Popen" and len(psutil.Process().children()) >= max_workers:
            raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))

    sys.dont_write_bytecode = True
    sys.addaudithook(check_event)


async def post_burst(app, burst):
    """Post `burst` without yielding to the event loop, then wait until the app has consumed it."""
    end_marker = events.Key("f24", None)  # unbound, so the app forwards it to the active screen
    for action in burst:
        for message in create_messages(action):
            app.post_message(message)
    app.post_message(end_marker)
    deadline = time.monotonic() + BURST_TIMEOUT_SECONDS
    while not end_marker.is_forwarded and app.return_code is None:
        if time.monotonic() > deadline:
            raise TimeoutError(f"The app did not consume a burst in {BURST_TIMEOUT_SECONDS} s.")
        await asyncio.sleep(0.005)


async def run_app(seed, event_count):
    """Send the seed's events to the app, print each burst, and return RSS samples in MB."""
    app = RnnApp()
    app.exit = lambda *_, **__: None  # a random "q" must not end the test early
    memory_samples = []
    posted_count = 0
    async with app.run_test(size=INITIAL_SIZE, notifications=True) as pilot:
        await pilot.pause()
        for burst in generate_bursts(seed, event_count):
            # An asyncio timeout cannot interrupt a blocked event loop.
            faulthandler.dump_traceback_later(
                2 * BURST_TIMEOUT_SECONDS, exit=True, file=sys.__stderr__
            )
            line = f"event {posted_count}, {type(app.screen).__name__}: {burst!a:.400}"
            print(line, file=sys.__stdout__, flush=True)
            await post_burst(app, burst)
            if app.return_code is not None:
                break  # run_test raises the app's exception on exit
            posted_count += len(burst)
            is_sample_due = posted_count * MEMORY_SAMPLE_COUNT > len(memory_samples) * event_count
            if event_count >= MIN_EVENTS_FOR_MEMORY_CHECK and is_sample_due:
                gc.collect()
                memory_samples.append(psutil.Process().memory_info().rss // 10**6)
    assert posted_count == event_count, f"The app exited after {posted_count} events."
    return memory_samples


def check_memory_growth(memory_samples):
    """Compare the minimum RSS of the second and last quarters; the first is the warmup."""
    quarter_length = len(memory_samples) // 4
    baseline = min(memory_samples[quarter_length : 2 * quarter_length])
    growth = min(memory_samples[-quarter_length:]) - baseline
    assert growth <= MAX_MEMORY_GROWTH_MB, (
        f"RSS grew by {growth} MB (maximum {MAX_MEMORY_GROWTH_MB}); samples: {memory_samples}"
    )


def run_child(seed, event_count, max_workers, sandbox_directory):
    os.chdir(sandbox_directory / "work")
    install_sandbox(sandbox_directory, max_workers)
    # A worker is outside the sandbox, so it must not receive a random directory to write to.
    train = run_launcher.train
    run_launcher.train = lambda corpus, **options: train(corpus, **options | {"tensorboard": None})
    try:
        if memory_samples := asyncio.run(run_app(seed, event_count)):
            print(f"RSS in MB: {memory_samples}", flush=True)
            check_memory_growth(memory_samples)
    except Exception:
        traceback.print_exc()
        sys.exit(1)


def populate_sandbox(sandbox_directory):
    shutil.copytree(FIXTURE_DIRECTORY / "runs", sandbox_directory / "data/runs")
    work_directory = sandbox_directory / "work"
    work_directory.mkdir()
    shutil.copy(FIXTURE_DIRECTORY / "exported.safetensors", work_directory / "model.safetensors")
    (work_directory / "corpus.txt").write_text("the old dog ran far into the wood. " * 200)
    (work_directory / "table.tsv").write_text("".join(f"{n}\t{n % 3}\n" for n in range(200)))
    rows = [f"{n},the dog ran {n} miles,{('elf', 'orc')[n % 2]}\n" for n in range(200)]
    (work_directory / "table.csv").write_text("".join(["id,text,kind\n", *rows]))
    (work_directory / "empty.txt").touch()


def kill_workers(sandbox_directory):
    """Kill the processes that run in `sandbox_directory`: training workers outlive the app."""
    for process in psutil.process_iter(["cwd"]):
        if process.info["cwd"] and Path(process.info["cwd"]).is_relative_to(sandbox_directory):
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                process.kill()
                process.wait(timeout=5)


def run_seed(seed, event_count, max_workers=0):
    """Return the last line of the seed's log, or raise AssertionError with a failure report."""
    with tempfile.TemporaryDirectory(prefix="rnn-tui-monkey-") as temporary_directory:
        sandbox_directory = Path(temporary_directory).resolve()
        populate_sandbox(sandbox_directory)
        options = f"--seeds {seed} --events {event_count} --max-workers {max_workers}".split()
        environment = {
            "RNN_TUI_HOME": str(sandbox_directory / "data"),
            "HOME": str(sandbox_directory),
            "TMPDIR": str(sandbox_directory),
            "OPENBLAS_NUM_THREADS": "1",
            "TEXTUAL_ANIMATIONS": "none",
        }
        try:
            result = subprocess.run(
                [sys.executable, __file__, *options, "--sandbox", sandbox_directory],
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=4 * BURST_TIMEOUT_SECONDS + event_count,
            )
        finally:
            kill_workers(sandbox_directory)
    log_lines = deque(
        (line for line in result.stdout.splitlines() if line.startswith(("event ", "RSS "))),
        maxlen=LOGGED_BURST_COUNT,
    )
    if result.returncode != 0:
        raise AssertionError(
            "\n".join(
                [
                    f"Seed {seed} failed: python -m tests.tui.monkey {' '.join(options)}",
                    "Last bursts:",
                    *log_lines,
                    # Textual prints its own, much longer, rendering of the exception first.
                    "".join(result.stderr.rpartition("Traceback (most recent call last):")[1:]),
                ]
            )
        )
    return log_lines[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument(
        "--events",
        type=int,
        default=5000,
        help=f"events per seed; {MIN_EVENTS_FOR_MEMORY_CHECK} or more also checks memory growth",
    )
    parser.add_argument("--max-workers", type=int, default=1, help="concurrent training workers")
    parser.add_argument("--sandbox", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.sandbox:
        run_child(options.seeds[0], options.events, options.max_workers, options.sandbox)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # run the cleanup in run_seed
    exit_code = 0
    for seed in options.seeds:
        try:
            last_line = run_seed(seed, options.events, options.max_workers)
        except AssertionError as error:
            print(error, flush=True)
            exit_code = 1
        else:
            print(f"Seed {seed} passed. {last_line}", flush=True)
    sys.exit(exit_code)


if __name__ == "__main__":
    main()
