import random

import pytest

from rnn_tui.engine import UserError, load
from rnn_tui.engine.data import overlap_index
from rnn_tui.engine.data.overlap_index import CorpusOverlapIndex
from tests.helpers import generate_names, generate_prose


@pytest.mark.parametrize("run_name", ["prose", "list"])
def test_incremental_mask_equals_the_recomputed_mask(finished_runs, monkeypatch, run_name):
    monkeypatch.setattr(overlap_index, "_MAX_ENTRY_COUNT", 3000)
    index = CorpusOverlapIndex(load(run_name).corpus)
    rng = random.Random(0)
    corpus_text = generate_prose() if run_name == "prose" else "\n".join(generate_names())
    text = ""
    mask = index.marks(text)
    for _ in range(100):
        offset = rng.randrange(5000)
        prefix_length = len(text) - rng.randrange(min(30, len(text) + 1))
        edited_text = text[:prefix_length] + corpus_text[offset : offset + rng.randrange(70)]
        mask = index.update_mask(edited_text, text, mask)
        text = edited_text
        assert mask.tolist() == index.marks(text).tolist()
    assert 0 < mask.mean() < 1


@pytest.mark.parametrize("max_entry_count", [10**6, 5000])
def test_mask_has_exact_match_boundaries(finished_runs, monkeypatch, max_entry_count):
    monkeypatch.setattr(overlap_index, "_MAX_ENTRY_COUNT", max_entry_count)
    corpus_text = generate_prose()
    index = CorpusOverlapIndex(load("prose").corpus)
    mask = index.marks("@" * 9 + corpus_text[1003:1103] + "@" + corpus_text[:9])
    assert mask.tolist() == [False] * 9 + [True] * 100 + [False] * 10


def test_item_lookup_in_plain_text_is_rejected(finished_runs):
    with pytest.raises(UserError, match="marks"):
        load("prose").copies.known(["the"])
