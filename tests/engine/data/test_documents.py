import itertools
import random

import pytest

from rnn_tui.engine import UserError, limits
from rnn_tui.engine.data import decoding
from rnn_tui.engine.data.overlap_index import CorpusOverlapIndex
from rnn_tui.engine.data.special_tokens import EOS_SENTINEL
from tests.engine.data.corpus_helpers import (
    format_csv,
    generate_poems,
    generate_sentences,
    read_corpus,
    store_corpus,
)
from tests.helpers import generate_names, generate_prose, write_file

POEMS = generate_poems()
RECIPES = [
    f"{name} pie\n2 cups of {name[::-1]}\n1 pinch of salt\n{sentence}"
    for name, sentence in zip(generate_names(12), generate_sentences(12), strict=True)
]
TUNES = [
    f"X:{i}\nT:{name}\nK:G\n" + "GAB cde|\n" * (i % 4) + "G3|]"
    for i, name in enumerate(generate_names(12))
]
GUTENBERG_BOOK = (
    "A book's header\n\n*** START OF THE PROJECT GUTENBERG EBOOK GOATS ***\n\n{}\n\n"
    "*** END OF THE PROJECT GUTENBERG EBOOK GOATS ***\n\n" + "These terms govern copies.\n" * 50
)


@pytest.mark.parametrize(
    ("items", "template"),
    [
        (POEMS, "{}\n\n"),
        (RECIPES, "{}\n \n\n"),
        (TUNES, "\n{}\n"),
        (POEMS, "{}\n<|endoftext|>\n"),
        (POEMS, "<|startoftext|>{}<|endoftext|>\n"),
        (POEMS, "{}\n%\n"),
        (RECIPES, "{}\n\n---\n\n"),
    ],
    ids=["poems", "recipes", "tunes", "end-marker", "both-markers", "fortunes", "rule"],
)
def test_documents_are_detected_and_split(tmp_path, items, template):
    corpus = read_corpus(write_file(tmp_path, "".join(map(template.format, items))))
    assert (corpus.metadata.format, corpus.items) == ("documents", items)
    assert corpus.metadata.max_output_length == max(map(len, items))


def test_small_files_are_documents(tmp_path):
    items = [f"{first}\n\n  {second}" for first, second in itertools.pairwise(POEMS[:5])]
    for index, item in enumerate(items):
        write_file(tmp_path / "poems", item + "\n", f"{index}.txt")
    assert read_corpus(tmp_path / "poems").items == items


def test_irregular_blocks_are_text_and_documents_are_offered(tmp_path):
    items = ["\n".join(generate_sentences(2 + seed % 5, seed)) for seed in range(20)]
    path = write_file(tmp_path, "\n\n".join(items))
    inspection = read_corpus(path).inspection
    assert inspection.format == "text"
    assert "--format documents" in inspection.alternatives[0].description
    assert read_corpus(path, "documents").items == items


@pytest.mark.parametrize("seed", range(40))
def test_documents_round_trip_for_any_separator_and_chunk_size(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    option, separator = rng.choice(
        [(r"\n\n", "\n\n"), (r"\n%\n", "\n%\n"), ("<end>", "<end>"), (r"\t", "\t"), (".*", ".*")]
    )
    pieces = ["a", "月", "😀", "5% a", "a\nb", "a\n  b", "<e"] + ["a\n\nb"] * (separator != "\n\n")
    items = ["".join(rng.choices(pieces, k=rng.randint(1, 6))) for _ in range(rng.randint(1, 20))]
    text = rng.choice(["", separator.lstrip("\n")]) + items[0]
    for item in items[1:]:
        text += rng.choice([separator, separator * 2]) + item
    text += rng.choice(["", "\n", separator, separator.rstrip("\n")])
    text = text.replace("\n", rng.choice(["\n", "\r\n", "  \n"]))
    monkeypatch.setattr(decoding, "CHUNK_BYTES", rng.randint(1, 30))
    assert read_corpus(write_file(tmp_path, text), item_separator=option).items == items


def test_document_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ITEM_CHARS", 100)
    with pytest.raises(UserError, match=r"over 100 characters.*--format text"):
        read_corpus(write_file(tmp_path, "line\n" * 30), "documents")


@pytest.mark.parametrize("chunk_bytes", [7, 1 << 20])
def test_only_the_text_of_gutenberg_books_is_read(tmp_path, monkeypatch, chunk_bytes):
    monkeypatch.setattr(decoding, "CHUNK_BYTES", chunk_bytes)
    books = [generate_prose(1500, seed).strip() for seed in range(2)]
    corpus = read_corpus(write_file(tmp_path, "".join(map(GUTENBERG_BOOK.format, books))))
    assert corpus.text == f"{books[0]}\n{books[1]}\n"
    assert "Project Gutenberg" in corpus.inspection.notes[0]


def test_other_text_after_a_gutenberg_book_is_kept(tmp_path):
    other_text = generate_prose(50_000)
    corpus = read_corpus(write_file(tmp_path, GUTENBERG_BOOK.format("A book.") + other_text))
    assert corpus.text.endswith(other_text)


def test_file_names_label_the_items(tmp_path):
    names = generate_names(30)
    write_file(tmp_path / "names", "\n".join(names[:10]), "elf.txt")
    write_file(tmp_path / "names", "\n".join(names[10:]), "矮人.txt")
    write_file(tmp_path / "names", "Names, by people.", "README.md")
    corpus = read_corpus(tmp_path / "names", label_from_filename=True)
    labels = ["elf"] * 10 + ["矮人"] * 20
    assert corpus.items == [f"{label}\t{name}" for label, name in zip(labels, names, strict=True)]
    assert corpus.metadata.labels == ["矮人", "elf"]
    assert (corpus.inspection.preview, corpus.inspection.preview_labels) == (
        names[:20],
        labels[:20],
    )


def test_small_labeled_files_hold_many_items(tmp_path):
    for seed in range(5):
        write_file(tmp_path / "jokes", "\n".join(generate_sentences(3, seed)), f"kind{seed}.txt")
    inspection = read_corpus(tmp_path / "jokes", label_from_filename=True).inspection
    assert (inspection.format, inspection.item_count) == ("lines", 15)


def test_labels_are_not_scored_and_do_not_affect_novelty_or_the_split(tmp_path):
    poems = list(dict.fromkeys(generate_poems(60)))
    rows = [(label, poem) for poem in poems for label in ("ZZ", "Q")]
    path = write_file(tmp_path, format_csv([("kind", "poem"), *rows, ("", "x")]), "a.csv")
    corpus = store_corpus(path, None, tmp_path / "run", label_column="kind")
    assert (corpus.metadata.format, corpus.metadata.labels) == ("documents", ["ZZ", "Q"])
    train, validation = corpus.split(0.3, seed=0)
    assert train.target_count + validation.target_count == sum(len(poem) + 1 for _, poem in rows)
    assert sum(corpus.metadata.target_counts) == train.target_count + validation.target_count
    assert validation.prefix_lengths.tolist() == [3, 2] * (len(validation) // 2)
    index = CorpusOverlapIndex(corpus)
    assert index.known([poems[0], poems[0].partition("\n")[0], "ZZ"]) == [True, False, False]
    assert index.marks(f"{poems[0]}{EOS_SENTINEL}zz").tolist()[: len(poems[0])] == [True] * len(
        poems[0]
    )


def test_labels_need_items(tmp_path):
    path = write_file(tmp_path, generate_prose(2000))
    assert read_corpus(path, label_from_filename=True).metadata.format == "documents"
    with pytest.raises(UserError, match="Labels need items"):
        read_corpus(path, "text", label_from_filename=True)
    with pytest.raises(UserError, match="no column 'kind'"):
        read_corpus(path, label_column="kind")
