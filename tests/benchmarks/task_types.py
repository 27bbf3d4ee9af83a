"""Test accuracy on each type of sequence task, with default settings."""

import itertools
import math
import random
import re
import statistics
from collections import Counter, defaultdict

from rnn_tui.engine import load
from rnn_tui.engine.enums import DataFormat
from tests.benchmarks.bench import print_row, train_to_completion

BUDGET_SECONDS = 60
SAMPLES_PER_FORM = 100
# The characters per line and the number of lines of each verse form.
POEM_FORMS = {"五言絕句": (5, 4), "七言絕句": (7, 4), "五言律詩": (5, 8), "七言律詩": (7, 8)}


def matches_form(poem, form_name):
    line_length, line_count = POEM_FORMS[form_name]
    couplet_pattern = rf"\w{{{line_length}}}，\w{{{line_length}}}。"
    return bool(re.fullmatch(couplet_pattern * (line_count // 2), poem))


def extract_features(text):
    """Return the set of words, word bigrams and character 3- to 5-grams."""
    text = text.lower()
    words = re.findall(r"[\w']+", text)
    features = {*words, *itertools.pairwise(words)}
    for length in (3, 4, 5):
        features.update(text[start : start + length] for start in range(len(text) - length + 1))
    return features


def compute_naive_bayes_accuracy(train_rows, test_rows):
    """Naive Bayes with add-one smoothing and a uniform prior."""
    counts_by_label = defaultdict(Counter)
    for text, label in train_rows:
        counts_by_label[label].update(extract_features(text))
    vocabulary = set().union(*counts_by_label.values())
    totals = {label: counts.total() + len(vocabulary) for label, counts in counts_by_label.items()}

    def predict_label(text):
        features = extract_features(text) & vocabulary
        log_likelihoods = {
            label: sum(math.log((counts[feature] + 1) / totals[label]) for feature in features)
            for label, counts in counts_by_label.items()
        }
        return max(log_likelihoods, key=log_likelihoods.get)

    return statistics.mean(predict_label(text) == label for text, label in test_rows)


def measure_form_accuracy(seed):
    """Return the fraction of sampled poems that have the requested form."""
    model = load(train_to_completion("poem-forms", time=BUDGET_SECONDS, seed=seed).name)
    return statistics.mean(
        matches_form(poem, form_name)
        for form_name in POEM_FORMS
        for poem in model.sample(form_name, count=SAMPLES_PER_FORM, seed=seed)
    )


def split_rows(text, seed):
    """Return the distinct (input, target) rows of a TSV: 80% for training and 20% for testing."""
    rows = []
    for line in filter(None, text.split("\n")):
        input_text, target = line.rsplit("\t", 1)
        rows.append((input_text.strip(), target.strip()))
    rows = list(dict.fromkeys(rows))
    random.Random(seed).shuffle(rows)
    test_count = len(rows) // 5
    return rows[test_count:], rows[:test_count]


def measure_accuracy(context, case, seed):
    """Return the accuracy on rows that are not in the run's corpus, and a baseline's or None."""
    if case == "poem-forms":
        return measure_form_accuracy(seed), None
    text = context.read_corpus("sentiment.tsv" if case == "sentiment" else case)
    train_rows, test_rows = split_rows(text, seed)
    path = context.write_corpus("".join("\t".join(row) + "\n" for row in train_rows), "rows.tsv")
    model = load(train_to_completion(path, time=BUDGET_SECONDS, seed=seed).name)
    predictions = list(model.predict(input_text for input_text, _ in test_rows))
    targets = [target for _, target in test_rows]
    if model.format is DataFormat.TAGS:  # accuracy is per label
        predictions = "".join(predictions)
        targets = "".join(targets)
    accuracy = statistics.mean(
        prediction == target for prediction, target in zip(predictions, targets, strict=True)
    )
    if case == "sentiment":
        return accuracy, compute_naive_bayes_accuracy(train_rows, test_rows)
    majority_accuracy = max(Counter(targets).values()) / len(targets)
    return accuracy, majority_accuracy


def benchmark_task_types(context):
    """Mean accuracy and a baseline per task type. Cases are bundled tables, and sentiment."""
    for case in context.get_cases("poem-forms", "digits", "sentiment", "dates", "word-starts"):
        results = [measure_accuracy(context, case, seed) for seed in range(context.seed_count)]
        accuracies, baselines = zip(*results, strict=True)
        print_row(
            case,
            f"{statistics.mean(accuracies):.1%}",
            " ".join(f"{accuracy:.1%}" for accuracy in accuracies),
            "" if None in baselines else f"baseline {statistics.mean(baselines):.1%}",
        )
