"""Loss against budget: beside an earlier release, beside a transformer, and on Penn Treebank."""

import lzma
import math
import os
import subprocess
import sys

import numpy as np

from rnn_tui.engine import load
from tests.benchmarks.bench import (
    TINY_SHAKESPEARE,
    VALIDATION_FRACTION,
    compute_windowed_loss,
    print_row,
    select_window_starts,
    split_train_validation,
    train_to_completion,
)
from tests.benchmarks.classic import ClassicTrainer
from tests.benchmarks.transformer import CPU_TRANSFORMER, TransformerTrainer

WINDOW_LENGTH = 1024
MAX_WINDOW_COUNT = 128
BASELINE_EPOCHS = 4
TRANSFORMER_BUDGET_SECONDS = (4, 16, 64)
REPEAT_LENGTH = 24
SAMPLE_LENGTH = 1500
SAMPLE_COUNT = 100
TEXT_SETTINGS = {"val": VALIDATION_FRACTION, "format": "text"}


def estimate_classic_epoch_seconds(context):
    text = context.read_corpus(TINY_SHAKESPEARE)
    return ClassicTrainer(*split_train_validation(text)).estimate_epoch_seconds()


def compute_loss(run_name, validation_text):
    return compute_windowed_loss(run_name, validation_text, WINDOW_LENGTH, MAX_WINDOW_COUNT)


def train_baseline(context, path, seconds):
    """Train with the checkout in `--baseline`, and return the name of its run."""
    if context.baseline_directory is None:
        raise SystemExit("This row needs a checkout of an earlier release. Pass --baseline DIR.")
    script = (
        "import sys; from rnn_tui.engine import train; "
        f"print(train(sys.argv[1], time={seconds}, **{TEXT_SETTINGS}).wait().name)"
    )
    environment = os.environ | {"PYTHONPATH": str(context.baseline_directory / ".ci/typing")}
    command = [sys.executable, "-P", "-c", script, path]
    return subprocess.check_output(command, env=environment, text=True).strip()


def measure_repetition(texts):
    """Return the fraction of n-grams of `REPEAT_LENGTH` that occur earlier in the same text."""
    fractions = []
    for text in texts:
        ngrams = [text[i : i + REPEAT_LENGTH] for i in range(len(text) - REPEAT_LENGTH + 1)]
        fractions.append(1 - len(set(ngrams)) / len(ngrams))
    return np.mean(fractions)


def benchmark_release(context):
    """Against `--baseline` at 4 classic epochs, in 1/DIVISOR of the time. Cases are CORPUS:DIVISOR."""
    default_cases = ("c-source:4", "latex:4", "wikipedia:4", "war-and-peace.txt:2", "tang-poems:2")
    for case in context.get_cases(*default_cases):
        name, divisor = case.split(":")
        text = context.read_corpus(name)
        path = context.write_corpus(text)
        _, validation_text = split_train_validation(text)
        seconds = BASELINE_EPOCHS * estimate_classic_epoch_seconds(context)
        baseline_name = train_baseline(context, path, seconds)
        run = train_to_completion(path, time=seconds / int(divisor), **TEXT_SETTINGS)
        print_row(
            name,
            f"baseline {seconds:.0f} s: {compute_loss(baseline_name, validation_text):.3f}",
            f"{run.state.seconds:.0f} s: {compute_loss(run.name, validation_text):.3f}",
            run.state.model,
            format_repetition(run.name, text),
        )


def format_repetition(run_name, corpus_text):
    samples = load(run_name).sample(count=SAMPLE_COUNT, length=SAMPLE_LENGTH, seed=0)
    starts = select_window_starts(len(corpus_text), SAMPLE_LENGTH, 10 * SAMPLE_COUNT)
    corpus_fraction = measure_repetition(corpus_text[i : i + SAMPLE_LENGTH] for i in starts)
    return f"repeats {measure_repetition(samples):.3f}, corpus {corpus_fraction:.3f}"


def benchmark_transformer(context):
    """Against a transformer at equal time. Cases are corpora."""
    for name in context.get_cases("wikipedia"):
        text = context.read_corpus(name)
        path = context.write_corpus(text)
        train_text, validation_text = split_train_validation(text)
        starts = select_window_starts(len(validation_text), WINDOW_LENGTH, MAX_WINDOW_COUNT)
        for seconds in TRANSFORMER_BUDGET_SECONDS:
            run = train_to_completion(path, time=seconds, **TEXT_SETTINGS)
            transformer = TransformerTrainer(train_text, validation_text, CPU_TRANSFORMER)
            transformer.train_for(seconds)
            print_row(
                name,
                f"{seconds} s",
                f"{compute_loss(run.name, validation_text):.3f}",
                f"transformer {transformer.compute_windowed_loss(starts, WINDOW_LENGTH):.3f}",
            )


def benchmark_penn_treebank(context):
    """Bits per character of the test set. Cases are budgets: `20 epochs`, or a duration."""
    train_text, validation_text, test_text = (
        lzma.decompress(context.get_dataset_path(f"ptb.{part}.txt.xz").read_bytes()).decode()
        for part in ("train", "valid", "test")
    )
    path = context.write_corpus(train_text + validation_text)
    validation_fraction = len(validation_text) / (len(train_text) + len(validation_text))
    for case in context.get_cases("20 epochs", "1h"):
        budget = case
        if case.endswith("epochs"):
            budget = float(case.split()[0]) * estimate_classic_epoch_seconds(context)
        run = train_to_completion(path, time=budget, val=validation_fraction, format="text")
        bits = -np.mean(load(run.name).score(test_text)) / math.log(2)
        print_row(
            case, f"{run.state.seconds:.0f} s", run.state.model, run.state.device, f"{bits:.3f}"
        )
