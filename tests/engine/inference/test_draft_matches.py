"""The match that a draft reports for each prediction."""

import random

import pytest

from rnn_tui.engine import Draft
from rnn_tui.engine.inference.backend import MIN_REPORTED_MATCH_LENGTH, Match
from tests.helpers import make_random_model


def create_draft(text, match_orders=(1, 4)):
    draft = Draft(make_random_model(match_orders=match_orders))
    draft.type(text)
    draft.process_input()
    return draft


def find_match_by_definition(model, text):
    longest = None
    for distance in range(1, len(text)):
        length = 0
        while length < len(text) - distance and text[-1 - length] == text[-1 - length - distance]:
            length += 1
        if length >= MIN_REPORTED_MATCH_LENGTH and (not longest or length > longest.length):
            longest = Match(distance, length, int(model.encode(text[-distance])[0]))
    return longest


@pytest.mark.parametrize("seed", range(3))
def test_positions_and_cursor_report_the_nearest_longest_match(seed):
    text = "".join(random.Random(seed).choices("abc", k=100))
    draft = create_draft(text)
    expected = [find_match_by_definition(draft.model, text[:end]) for end in range(len(text) + 1)]
    assert any(expected)
    assert [draft.get_match(position) for position in range(len(text) + 1)] == expected
    for position, match in enumerate(expected):
        draft.move(position)
        assert draft.get_match() == match


def test_model_without_match_features_reports_no_match():
    draft = create_draft("abcabcabc", match_orders=())
    assert draft.get_match() is None
    assert not any(map(draft.get_match, range(9)))
