"""The speed and the naturalness of constrained sampling, and the cost of reading one character."""

import copy
import re
import time
from dataclasses import asdict

import numpy as np

from rnn_tui.engine import Draft, Model, load
from rnn_tui.engine.inference.chinese import build_verse_constraints
from tests.benchmarks.bench import format_median_range, print_row, train_to_completion
from tests.helpers import make_random_checkpoint

TRAINING_SECONDS = 60
RARE_SUFFIX_PATTERN = ".*wyn"
PATTERNS_BY_CORPUS = {
    "names": [RARE_SUFFIX_PATTERN, ".*ith", ".*x", ".*z.*z.*", "[^aeAE]*", ".{3}", ".{11,}"],
    "tang-poems": ["(.{5}，.{5}。){2}", "(.{7}，.{7}。){2}", ".*月。"],
}
UNCONSTRAINED_COUNTS = {"names": 500_000, "tang-poems": 10_000}
CONSTRAINED_COUNTS = {"names": 500, "tang-poems": 100}
MAX_REFERENCE_COUNT = 5000
TOKENS = [chr(code_point) for code_point in range(32, 110)]
MATCH_ORDERS = (1, 2, 3, 4, 6, 10, 20)


def measure_sampling_seconds(model, seed, count=1, **options):
    """Use a copy of `model`, so that the time includes collecting its cached statistics."""
    model = copy.copy(model)
    start_time = time.perf_counter()
    samples = list(model.sample(count=count, seed=seed, **options))
    assert len(samples) == count
    return time.perf_counter() - start_time


def benchmark_constraints(context):
    """Seconds for 100 novel names with a rare suffix (target 2), and for one 七绝 (target 0.5)."""
    names = load(train_to_completion("names", time=TRAINING_SECONDS).name)
    poems = load(train_to_completion("tang-poems", time=TRAINING_SECONDS).name)
    cases = {
        "100 novel names": (names, {"count": 100, "novel": True, "match": RARE_SUFFIX_PATTERN}),
        "七绝": (poems, asdict(build_verse_constraints(poems, 7))),
        "藏头": (poems, asdict(build_verse_constraints(poems, 7, "春风得意"))),
    }
    for name, (model, options) in cases.items():
        seeds = range(context.seed_count)
        seconds = [measure_sampling_seconds(model, seed, **options) for seed in seeds]
        print_row(name, model.config, f"{format_median_range(seconds, '.2f')} s")


def compute_mean_loss(model, items):
    """Return the nats per character, with each item's EOS."""
    return -np.mean(model.score("".join(item + "\n" for item in items)))


def report_naturalness(model, corpus):
    plain_items = list(model.sample(count=UNCONSTRAINED_COUNTS[corpus], seed=0))
    for pattern in PATTERNS_BY_CORPUS[corpus]:
        matching_items = [item for item in plain_items if re.fullmatch(pattern, item)]
        if not matching_items:
            print_row(corpus, pattern, f"none of {len(plain_items):,} match")
            continue
        reference_loss = compute_mean_loss(model, matching_items[:MAX_REFERENCE_COUNT])
        items = model.sample(count=CONSTRAINED_COUNTS[corpus], seed=1, match=pattern)
        loss = compute_mean_loss(model, items)
        print_row(
            corpus,
            pattern,
            f"{len(matching_items):,} of {len(plain_items):,} match",
            f"their loss {reference_loss:.3f}",
            f"constrained {loss:.3f}",
            f"{loss / reference_loss - 1:+.1%}",
        )


def benchmark_naturalness(context):
    """Loss of constrained items against plain samples that match (target 10%). Cases are corpora."""
    for corpus in context.get_cases(*PATTERNS_BY_CORPUS):
        report_naturalness(load(train_to_completion(corpus, time=TRAINING_SECONDS).name), corpus)


def benchmark_match_cost(context):
    """Microseconds per generated character of a 1×192 LSTM, without and with match features."""
    char_count = 2000
    for orders in ((), MATCH_ORDERS):
        checkpoint = make_random_checkpoint("lstm", 1, 6, TOKENS, 192, match_orders=orders)
        model = Model(checkpoint, "random")
        seconds = [measure_sampling_seconds(model, seed, length=char_count) for seed in range(9)]
        microseconds = [1e6 * value / char_count for value in seconds]
        print_row(f"{len(orders)} orders", f"{format_median_range(microseconds, '.0f')} µs")


def benchmark_paste(context):
    """Characters per second at which a draft reads pasted text, and `Model.step` the same text."""
    text = context.read_corpus("shakespeare")[:500]
    for hidden_size in context.get_cases(192, 1024):
        checkpoint = make_random_checkpoint(
            "lstm", 2, 6, TOKENS, hidden_size, match_orders=MATCH_ORDERS, mlp_size=2 * hidden_size
        )
        model = Model(checkpoint, "random")
        start_time = time.perf_counter()
        draft = Draft(model)
        draft.type(text)
        draft.process_input()
        draft_seconds = time.perf_counter() - start_time
        start_time = time.perf_counter()
        state = None
        for char in text:
            _, state = model.step(char, state)
        step_seconds = time.perf_counter() - start_time
        print_row(
            model.config,
            f"pasted {len(text) / draft_seconds:,.0f}/s",
            f"one at a time {len(text) / step_seconds:,.0f}/s",
        )
