"""Shared by the benchmarks: their options, training in a worker process, and result formatting."""

import lzma
import statistics
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnn_tui.corpora import BUNDLED_CORPORA
from rnn_tui.engine import load, train
from rnn_tui.engine.data.spans import SequenceSpans
from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.inference.scoring import score_sequences

TINY_SHAKESPEARE = "tinyshakespeare.txt"
VALIDATION_FRACTION = 0.1
# Targets per window of the windowed loss. A window has one more character, which is not scored.
WINDOW_TARGET_COUNT = 256


@dataclass
class BenchmarkContext:
    dataset_directory: Path | None
    temporary_directory: Path
    seed_count: int
    requested_cases: list[str]  # empty for the row's default cases
    baseline_directory: Path | None  # a checkout of an earlier release

    def get_dataset_path(self, name):
        if not (self.dataset_directory and (self.dataset_directory / name).exists()):
            raise SystemExit(
                f"This row needs {name}. Pass the directory that has it as --data DIR."
            )
        return self.dataset_directory / name

    def read_corpus(self, name):
        """Return the text of a bundled corpus, a path, or a file in `dataset_directory`."""
        if name in BUNDLED_CORPORA:
            return lzma.decompress(BUNDLED_CORPORA[name].path.read_bytes()).decode()
        path = Path(name) if Path(name).exists() else self.get_dataset_path(name)
        return path.read_text("utf-8")

    def write_corpus(self, text, name="text.txt"):
        path = self.temporary_directory / name
        path.write_text(text, "utf-8")
        return path

    def get_cases(self, *default_cases):
        """Return the requested cases, converted to the type of `default_cases`, or the defaults."""
        case_type = type(default_cases[0])
        return [case_type(case) for case in self.requested_cases] or default_cases


def wait_until_finished(run):
    state = run.wait()
    assert state.status is RunStatus.FINISHED, state.error
    return run


def train_to_completion(corpus, **settings):
    return wait_until_finished(train(corpus, **settings))


def split_train_validation(text):
    split_index = int(len(text) * (1 - VALIDATION_FRACTION))
    return text[:split_index], text[split_index:]


def select_window_starts(text_length, window_length, max_count=None):
    """Return the starts of consecutive windows or, past `max_count`, of an evenly spaced subset."""
    starts = np.arange(0, text_length - window_length, window_length)
    count = min(len(starts), max_count or len(starts))
    return starts[np.arange(count) * len(starts) // count]


def compute_windowed_loss(run_name, text, window_length=WINDOW_TARGET_COUNT, max_count=None):
    """Return the nats per character on `text`, in windows that each start from a zero state."""
    model = load(run_name)
    starts = select_window_starts(len(text), window_length, max_count)
    windows = SequenceSpans.from_bounds(starts, starts + window_length + 1, prefix_length=1)
    log_probs = score_sequences(model.backend, model.encode(text), windows)
    return -float(np.nanmean(log_probs, dtype=np.float64))


def format_median_range(values, format_spec=".4f"):
    """Return "median (minimum-maximum)", or only the value if there is one."""
    median = format(statistics.median(values), format_spec)
    if len(values) == 1:
        return median
    return f"{median} ({min(values):{format_spec}}-{max(values):{format_spec}})"


def print_row(*cells):
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
