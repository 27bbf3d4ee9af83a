"""The baseline loss and accuracy that a run reports."""

import math
import random
from collections import Counter

import pytest

from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.data.tokenizer import CharTokenizer
from rnn_tui.tui.formatting import format_run_summary, format_validation
from tests.helpers import generate_names, train_in_process, write_file

TINY_MODEL = {"hidden": 16, "ngrams": 0}


def train_on_rows(directory, rows, **settings):
    content = "".join(f"{source}\t{target}\n" for source, target in rows)
    return train_in_process(write_file(directory, content, "rows.tsv"), **TINY_MODEL, **settings)


def read_validation_targets(run):
    corpus = TokenizedCorpus.load(run.directory)
    ids = corpus.load_ids()
    spans = corpus.split(run.settings.val, run.settings.seed).validation
    starts = spans.target_starts + spans.prefix_lengths
    ends = spans.target_starts + spans.lengths
    tokenizer = CharTokenizer(corpus.metadata.tokens)
    return [tokenizer.decode(ids[start:end]) for start, end in zip(starts, ends, strict=True)]


def assert_has_no_accuracy(state):
    assert (state.accuracy, state.accuracy_row_count, state.accuracy_baseline) == (None, None, None)


def test_random_labels_report_row_count_and_baselines(tmp_path):
    rng = random.Random(0)
    rows = [(name, rng.choice(["yes", "no"])) for name in sorted(set(generate_names(300)))]
    run = train_on_rows(tmp_path, rows, format="pairs", steps=40)
    state = run.state
    targets = read_validation_targets(run)
    assert state.accuracy_row_count == len(targets)
    assert state.accuracy_baseline == max(Counter(targets).values()) / len(targets)
    # The entropy is one bit per row, averaged over all target characters.
    expected_baseline = math.log(2) * len(targets) / sum(map(len, targets))
    assert state.baseline == pytest.approx(expected_baseline, rel=0.05)
    percentage = f"{state.accuracy_baseline:.1%}"
    assert f"on {len(targets)} rows (majority baseline {percentage})" in format_run_summary(state)
    assert f"n={len(targets)}, majority {percentage}" in format_validation(state)


def test_tags_baseline_is_the_most_frequent_label(tmp_path):
    rows = [(name, "^".ljust(len(name), "-")) for name in generate_names(400)]
    run = train_on_rows(tmp_path, rows, format="tags", steps=2)
    targets = read_validation_targets(run)
    labels = "".join(targets)
    assert run.state.accuracy_row_count == len(targets)
    assert run.state.accuracy_baseline == labels.count("-") / len(labels)


def test_text_baseline_is_measured_on_the_validation_targets(tmp_path):
    content = "aaab" * 450 + "b" * 200
    state = train_in_process(write_file(tmp_path, content), steps=2, **TINY_MODEL).state
    assert state.baseline == pytest.approx(-math.log(content.count("b") / len(content)))
    assert_has_no_accuracy(state)


def test_inputs_with_many_targets_have_no_accuracy(tmp_path):
    categories = ("elf", "orc", "dwarf")
    rows = [(categories[index % 3], name) for index, name in enumerate(generate_names(400))]
    state = train_on_rows(tmp_path, rows, format="pairs", steps=5).state
    assert state.val_loss is not None
    assert_has_no_accuracy(state)
    assert "%" not in format_run_summary(state)


def test_repeated_inputs_with_noisy_labels_have_an_accuracy(tmp_path):
    rows = [(name, label) for name in generate_names(200) for label in "aaab"]
    state = train_on_rows(tmp_path, rows, format="pairs", steps=2).state
    assert state.accuracy is not None
