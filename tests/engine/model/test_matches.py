"""Both implementations of the match features against their definition."""

import numpy as np
import pytest

from rnn_tui.engine.data.spans import SequenceSpans
from rnn_tui.engine.data.special_tokens import EOS_ID, SPECIAL_TOKEN_COUNT
from rnn_tui.engine.inference.match_state import MatchState, advance_matches
from rnn_tui.engine.model.config import MATCH_WINDOW
from rnn_tui.engine.model.matches import NO_MATCH_ID, SequenceMatches

ORDERS = (1, 2, 3, 6, 20)


def find_matches_by_search(inputs):
    """Return [time, orders] for a list of ids that starts with BOS."""
    text = "".join(map(chr, inputs))
    predictions = np.full((len(text), len(ORDERS)), NO_MATCH_ID)
    for end in range(1, len(text) + 1):
        for column, order in enumerate(ORDERS):
            if order <= end:
                search_start = max(0, end - order - MATCH_WINDOW)
                start = text.rfind(text[end - order : end], search_start, end - 1)
                if start >= 0:
                    predictions[end - 1, column] = inputs[start + order]
    return predictions


def generate_repetitive_ids(rng, length):
    vocab_size = rng.choice([2, 30, 60_000])
    ids = rng.integers(SPECIAL_TOKEN_COUNT, SPECIAL_TOKEN_COUNT + vocab_size, length)
    for distance in (1, 40, MATCH_WINDOW, MATCH_WINDOW + 1):
        start = rng.integers(distance, length - 30)
        ids[start : start + 30] = ids[start - distance :][:30]
    return ids.astype(np.uint16)


@pytest.mark.parametrize("seed", range(8))
def test_sorting_finds_the_latest_match_within_each_sequence(seed):
    rng = np.random.default_rng(seed)
    ids = generate_repetitive_ids(rng, 2500)
    starts = np.array([0, 0, 700, 1300, 2499])
    spans = SequenceSpans.from_bounds(starts, np.array([2500, 0, 1500, 1301, 2500]))
    matches = SequenceMatches(ids, spans, ORDERS)
    for index, (start, length) in enumerate(zip(spans.starts, spans.lengths, strict=True)):
        expected = find_matches_by_search([EOS_ID, *ids[start:].tolist()][:length])
        actual = matches.gather_window(np.array([index]), 0, length)[:, :, 0].T
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("batch_size", [1, 2])
@pytest.mark.parametrize("seed", range(8))
def test_stepping_finds_the_latest_match_with_a_fixed_size_state(seed, batch_size):
    rng = np.random.default_rng(seed)
    rows = [[EOS_ID, *generate_repetitive_ids(rng, 1500).tolist()] for _ in range(batch_size)]
    expected = np.stack([find_matches_by_search(row) for row in rows], 1)
    ids = np.array(rows).T
    orders = np.array(ORDERS, np.uint8)
    state = MatchState.create_empty(batch_size)
    chunks = []
    for chunk in np.split(ids, np.unique(rng.integers(1, len(ids), 20))):
        predictions, state = advance_matches(chunk, state, orders)
        chunks.append(predictions)
        assert state.history.shape == state.lengths.shape == (batch_size, MATCH_WINDOW)
    np.testing.assert_array_equal(np.concatenate(chunks), expected)

    context_length = MATCH_WINDOW + ORDERS[-1]
    state = MatchState.from_context(ids[1200 - context_length : 1200], orders)
    np.testing.assert_array_equal(advance_matches(ids[1200:], state, orders)[0], expected[1200:])


def test_match_length_saturates_without_overflow():
    ids = np.full((600, 1), SPECIAL_TOKEN_COUNT)
    predictions, _ = advance_matches(ids, MatchState.create_empty(1), np.array([254], np.uint8))
    assert (predictions[254:] == SPECIAL_TOKEN_COUNT).all()
    assert (predictions[:254] == NO_MATCH_ID).all()
