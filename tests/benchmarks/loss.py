"""Loss reached within a time budget.

A budget in classic epochs is converted to seconds just before each run, because the machine's
speed varies.
"""

import itertools
import random

import numpy as np

from rnn_tui.corpora import BUNDLED_CORPORA
from rnn_tui.engine import load
from rnn_tui.engine.enums import DataFormat
from tests.benchmarks.bench import (
    TINY_SHAKESPEARE,
    VALIDATION_FRACTION,
    compute_windowed_loss,
    format_median_range,
    print_row,
    split_train_validation,
    train_to_completion,
)
from tests.benchmarks.classic import ClassicTrainer

MIN_SINGLE_SEED_EPOCHS = 10  # a budget of this many classic epochs or more uses one seed
TEST_NAME_COUNT = 1000
CORPUS_BUDGET_EPOCHS = 0.7
CLASSIC_EPOCH_COUNT = 10
SCALING_BUDGET_SECONDS = (3, 12, 48, 192, 768)
MAX_VALIDATION_CHARS = 500_000
ABLATION_BUDGET_SECONDS = (4, 15)
ABLATION_SETTINGS = {
    "defaults": {},
    "plain LSTM": {"ngrams": 0},
    "no match features": {"matches": "none"},
    "no n-gram weight decay": {"ngram_decay": 0},
    "no chrono initialization": {"chrono": 0},
    "no weight decay": {"weight_decay": 0},
    "one core": {"shards": 1},
    "Muon": {"optimizer": "muon"},
}


def report_loss_at_budget(context, label, epoch_count, measure_loss):
    """Print one row. `measure_loss(budget_seconds, seed)` returns a finished run and its loss."""
    classic = ClassicTrainer(*split_train_validation(context.read_corpus(TINY_SHAKESPEARE)))
    seed_count = context.seed_count if epoch_count < MIN_SINGLE_SEED_EPOCHS else 1
    durations = []
    losses = []
    for seed in range(seed_count):
        run, loss = measure_loss(epoch_count * classic.estimate_epoch_seconds(), seed)
        durations.append(run.state.seconds)
        losses.append(loss)
    print_row(
        label,
        f"{epoch_count:g} epochs",
        f"{format_median_range(durations, '.1f')} s",
        run.state.model,
        run.state.precision,
        format_median_range(losses),
    )


def benchmark_shakespeare(context):
    """Windowed loss on tiny Shakespeare. Cases are budgets in classic epochs."""
    path = context.get_dataset_path(TINY_SHAKESPEARE)
    _, validation_text = split_train_validation(context.read_corpus(path))

    def measure_loss(budget_seconds, seed):
        run = train_to_completion(path, time=budget_seconds, seed=seed, val=VALIDATION_FRACTION)
        return run, compute_windowed_loss(run.name, validation_text)

    for epoch_count in context.get_cases(0.35, 5.0):
        report_loss_at_budget(context, "tiny Shakespeare", epoch_count, measure_loss)


def benchmark_names(context):
    """Loss on a test set of 1,000 random names. Cases are budgets in classic epochs."""

    def measure_loss(budget_seconds, seed):
        names = context.read_corpus("names.txt").split()
        random.Random(seed).shuffle(names)
        path = context.write_corpus("\n".join(names[TEST_NAME_COUNT:]))
        run = train_to_completion(path, time=budget_seconds, seed=seed)
        return run, -np.mean(load(run.name).score("\n".join(names[:TEST_NAME_COUNT]) + "\n"))

    for epoch_count in context.get_cases(1.5):
        report_loss_at_budget(context, "names", epoch_count, measure_loss)


def benchmark_war_and_peace(context):
    """Nats per byte on the test set, the last tenth. Cases are budgets in classic epochs."""
    corpus_bytes = context.get_dataset_path("war-and-peace.txt").read_bytes()
    train_bytes, test_bytes = split_train_validation(corpus_bytes)

    def measure_loss(budget_seconds, seed):
        path = context.write_corpus(train_bytes.decode())
        run = train_to_completion(path, time=budget_seconds, seed=seed, val=1 / 9)  # 80/10/10
        return run, -np.nansum(load(run.name).score(test_bytes.decode())) / len(test_bytes)

    for epoch_count in context.get_cases(100.0):
        report_loss_at_budget(context, "War and Peace", epoch_count, measure_loss)


def benchmark_corpora(context):
    """0.7 classic epochs against the classic baseline's best of 10. Cases are CORPUS[:MAX_CHARS]."""
    default_cases = [name for name, corpus in BUNDLED_CORPORA.items() if not corpus.sequence_type]
    for case in context.get_cases(*default_cases):
        name, _, max_chars = case.partition(":")
        text = context.read_corpus(name)
        if name in BUNDLED_CORPORA and BUNDLED_CORPORA[name].format == DataFormat.LINES:
            # The classic baseline reads in file order, and a list may be sorted.
            lines = text.splitlines(keepends=True)
            text = "".join(random.Random(0).sample(lines, len(lines)))
        if max_chars:
            text = text[: int(max_chars)]
        train_text, validation_text = split_train_validation(text)
        classic = ClassicTrainer(train_text, validation_text)
        budget_seconds = CORPUS_BUDGET_EPOCHS * classic.estimate_epoch_seconds()
        path = context.write_corpus(text)
        losses = []
        for seed in range(context.seed_count):
            run = train_to_completion(
                path, time=budget_seconds, seed=seed, val=VALIDATION_FRACTION, format="text"
            )
            losses.append(compute_windowed_loss(run.name, validation_text))
        classic_losses = []
        for _ in range(CLASSIC_EPOCH_COUNT):
            classic.train_steps(classic.steps_per_epoch)
            classic_losses.append(classic.compute_windowed_loss())
        print_row(
            name,
            f"{len(text):,}",
            f"{budget_seconds:.1f} s",
            format_median_range(losses, ".3f"),
            f"classic {min(classic_losses):.3f}",
        )


def benchmark_budgets(context):
    """Windowed loss as the budget is quadrupled. Cases are CORPUS:MAX_CHARS:MAX_SECONDS."""
    for case in context.get_cases("latex:10000:48", "c-source:100000:48", "speeches:1000000:192"):
        name, max_chars, max_seconds = case.split(":")
        text = context.read_corpus(name)[: int(max_chars)]
        path = context.write_corpus(text)
        _, validation_text = split_train_validation(text)
        cells = []
        for seconds in SCALING_BUDGET_SECONDS:
            if seconds > int(max_seconds):
                break
            losses = []
            for seed in range(context.seed_count):
                run = train_to_completion(
                    path, time=seconds, seed=seed, val=VALIDATION_FRACTION, format="text"
                )
                losses.append(
                    compute_windowed_loss(run.name, validation_text[:MAX_VALIDATION_CHARS])
                )
            cells.append(f"{seconds} s: {format_median_range(losses, '.3f')}, {run.state.model}")
        print_row(name, f"{len(text):,}", *cells)


def benchmark_ablation(context):
    """One change at a time, at 4 s and 15 s on tiny Shakespeare. Cases are the ablations' names."""
    path = context.get_dataset_path(TINY_SHAKESPEARE)
    _, validation_text = split_train_validation(context.read_corpus(path))
    cases = context.get_cases(*ABLATION_SETTINGS)
    losses = {case: {seconds: [] for seconds in ABLATION_BUDGET_SECONDS} for case in cases}
    # The cases are interleaved, so that a change in the machine's speed affects them all.
    for seed, seconds, case in itertools.product(
        range(context.seed_count), ABLATION_BUDGET_SECONDS, losses
    ):
        run = train_to_completion(
            path, time=seconds, seed=seed, val=VALIDATION_FRACTION, **ABLATION_SETTINGS[case]
        )
        losses[case][seconds].append(compute_windowed_loss(run.name, validation_text))
    for case, losses_by_budget in losses.items():
        cells = [format_median_range(values, ".3f") for values in losses_by_budget.values()]
        print_row(case, *cells)


def benchmark_large_vocabulary(context):
    """A large vocabulary's cost: Tang poems, with sampled and full softmax, against Shakespeare."""
    settings = {"time": 10, "hidden": 192}
    for _ in range(context.seed_count):
        english_throughput = train_to_completion("shakespeare", **settings).state.chars_per_second
        cells = []
        for softmax in ("sampled", "full"):
            state = train_to_completion("tang-poems", softmax=softmax, **settings).state
            relative_throughput = state.chars_per_second / english_throughput
            cells.append(
                f"Tang, {softmax} softmax {relative_throughput:.2f}, loss {state.val_loss:.3f}"
            )
        print_row(f"Shakespeare {english_throughput:,} chars/s", *cells)
