import json
import random

import numpy as np
import pytest

from rnn_tui.engine.data.corpus import METADATA_FILE, TokenizedCorpus
from rnn_tui.engine.data.formats import FORMAT_HANDLERS
from rnn_tui.engine.data.splits import split_by_file
from tests.engine.data.corpus_helpers import read_corpus, store_corpus
from tests.helpers import generate_names, generate_prose, write_file


def split_texts(corpus, validation_fraction, seed=0):
    """Return the texts of the training sequences and of the validation sequences."""
    handler = FORMAT_HANDLERS[corpus.metadata.format]
    split = handler.split(corpus.ids, corpus.metadata.file_ends, validation_fraction, seed)
    return [
        [
            corpus.text[start : start + length]
            for start, length in zip(spans.starts, spans.lengths, strict=True)
        ]
        for spans in split
    ]


def test_plain_text_uses_its_suffix_for_validation(corpus_file):
    text = generate_prose()
    assert split_texts(read_corpus(corpus_file), 0.1) == [[text[:27_000]], [text[27_000:]]]


def test_directory_uses_the_suffix_of_each_file_for_validation(tmp_path):
    for letter in "ab":
        write_file(tmp_path / "corpus", letter * 99 + "\n", f"{letter}.txt")
    _, validation = split_texts(read_corpus(tmp_path / "corpus"), 0.1)
    assert validation == ["a" * 9 + "\n", "b" * 9 + "\n"]


@pytest.mark.parametrize("seed", range(10))
def test_duplicate_items_are_kept_in_the_same_split(tmp_path, seed):
    names = sorted(generate_names(800, seed))
    validation_fraction = random.Random(seed).uniform(0.05, 0.5)
    data_format = ["lines", "pairs"][seed % 2]
    items = [f"{name}\t{name[0]}\n" if data_format == "pairs" else f"{name}\n" for name in names]
    corpus = read_corpus(write_file(tmp_path, "".join(items)), data_format)
    train, validation = split_texts(corpus, validation_fraction, seed)
    assert sorted(train + validation) == sorted(items)
    assert not set(train) & set(validation)
    assert len(validation) == pytest.approx(validation_fraction * 800, abs=6)
    # The input is sorted, so a contiguous split would have few distinct initials.
    assert len({item[0] for item in validation}) > 5
    assert split_texts(corpus, validation_fraction, seed + 1)[1] != validation


def test_small_files_are_held_out_whole_except_in_stored_runs(tmp_path):
    texts = [generate_prose(399, seed % 50) + "\n" for seed in range(100)]
    for index, text in enumerate(texts):
        write_file(tmp_path / "corpus", text, f"{index}.txt")
    train, validation = split_texts(read_corpus(tmp_path / "corpus", "text"), 0.1)
    assert sorted(train + validation) == sorted(texts)
    assert len(validation) == 10
    assert not set(train) & set(validation)

    corpus = store_corpus(tmp_path / "corpus", "text", tmp_path / "run")
    document = json.loads((corpus.directory / METADATA_FILE).read_text())
    del document["holds_out_small_files"]
    (corpus.directory / METADATA_FILE).write_text(json.dumps(document))
    stored_split = TokenizedCorpus.load(corpus.directory).split(0.1, seed=0)
    assert stored_split.validation.lengths.tolist() == [40] * 100


@pytest.mark.parametrize("seed", range(10))
def test_file_split_partitions_the_corpus_near_the_requested_fraction(seed):
    rng = np.random.default_rng(seed)
    lengths = np.exp(rng.uniform(2, rng.uniform(7, 11), 300)).astype(int)
    ids = rng.integers(3, 99, lengths.sum(), np.uint8)
    fraction = rng.uniform(0.05, 0.3)
    train, validation = split_by_file(ids, np.cumsum(lengths).tolist(), fraction, seed)
    assert train.token_count + validation.token_count == len(ids)
    assert validation.token_count == pytest.approx(fraction * len(ids), rel=0.2)
