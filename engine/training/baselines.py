"""The validation loss and accuracy of a model that ignores its input."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.data.spans import SequenceSpans
from rnn_tui.engine.data.tokenizer import IntArray

_MAX_TRAINING_ROWS = 20_000  # sampled for the frequencies of whole targets


@dataclass(frozen=True)
class Baselines:
    unigram_loss: float  # in nats per target character, from the character frequencies
    loss: float  # the same, except for pairs: from the frequencies of whole targets
    accuracy: float | None  # of the majority target; None where accuracy is not defined


def compute_baselines(
    corpus: TokenizedCorpus, train: SequenceSpans, validation: SequenceSpans
) -> Baselines:
    """`validation` holds the spans that are scored, and must not be empty."""
    ids = corpus.load_ids()
    counts = np.maximum(corpus.metadata.target_counts, 1e-9)
    log_probs = np.log(counts / counts.sum())
    targets = _slice_targets(ids, validation)
    target_ids = np.concatenate(targets)
    unigram_loss = -float(log_probs[target_ids].mean())
    if corpus.format_handler.has_label_targets:
        majority_fraction = int(np.bincount(target_ids).max()) / len(target_ids)
        return Baselines(unigram_loss, unigram_loss, majority_fraction)
    if not corpus.format_handler.is_seq2seq:
        return Baselines(unigram_loss, unigram_loss, None)

    sample_size = min(len(train), _MAX_TRAINING_ROWS)
    rows = train[np.sort(np.random.default_rng(0).choice(len(train), sample_size, replace=False))]
    train_targets = [target.tobytes() for target in _slice_targets(ids, rows)]
    # Good-Turing: the targets that occur once estimate the probability of an unseen target, which
    # is then scored by the unigram model. So a class label's EOS adds no loss, as for the RNN.
    repeated = {target: count for target, count in Counter(train_targets).items() if count > 1}
    unseen_count = sample_size + 1 - sum(repeated.values())
    total_loss = 0.0
    for target in targets:
        log_count = math.log(unseen_count) + float(log_probs[target].sum())
        if count := repeated.get(target.tobytes()):
            log_count = float(np.logaddexp(log_count, math.log(count)))
        total_loss += math.log(sample_size + 1) - log_count
    accuracy = None
    if _inputs_determine_targets(ids, rows, train_targets):
        accuracy = max(Counter(target.tobytes() for target in targets).values()) / len(targets)
    return Baselines(unigram_loss, total_loss / len(target_ids), accuracy)


def _slice_targets(ids: IntArray, spans: SequenceSpans) -> list[IntArray]:
    starts = spans.target_starts + spans.prefix_lengths
    ends = spans.target_starts + spans.lengths
    return [ids[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def _inputs_determine_targets(ids: IntArray, rows: SequenceSpans, targets: list[bytes]) -> bool:
    """Whether predicting each input's most frequent target is right for over half of `rows`."""
    spans = zip(rows.starts.tolist(), (rows.starts + rows.prefix_lengths).tolist(), strict=True)
    inputs = [ids[start:end].tobytes() for start, end in spans]
    max_counts: dict[bytes, int] = {}
    for (row_input, _), count in Counter(zip(inputs, targets, strict=True)).items():
        max_counts[row_input] = max(count, max_counts.get(row_input, 0))
    return 2 * sum(max_counts.values()) > len(rows)
