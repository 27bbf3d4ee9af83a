import lzma
import random
import textwrap

import pytest

from rnn_tui.corpora import BUNDLED_CORPORA
from tests.engine.data.corpus_helpers import generate_sentences, read_corpus
from tests.helpers import POEMS, generate_names, generate_prose, write_file


@pytest.mark.parametrize("corpus", BUNDLED_CORPORA.values(), ids=list(BUNDLED_CORPORA))
def test_format_of_each_bundled_corpus_is_detected_from_content(tmp_path, corpus):
    text = lzma.decompress(corpus.path.read_bytes()).decode()[:150_000].rpartition("\n")[0]
    assert read_corpus(write_file(tmp_path, text)).metadata.format == corpus.format


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (generate_prose(), "text"),
        ("\n".join(sorted(generate_names())), "lines"),
        (POEMS.replace("，", "，\n").replace("。", "。\n"), "text"),
        ("ACGT" * 1000, "text"),
        ("hello", "text"),
        ("".join(f"X:1\nT:{name}\nM:6/8\nK:G\nGAB cde|\n" for name in generate_names(50)), "text"),
    ],
    ids=["prose", "sorted-list", "verse", "one-line", "one-word", "abc-notation"],
)
def test_plain_text_is_distinguished_from_a_list(tmp_path, text, expected):
    assert read_corpus(write_file(tmp_path, text)).metadata.format == expected


def generate_story(sentence_count=300):
    """Return one sentence per line, where consecutive sentences share a subject."""
    names = generate_names(sentence_count)
    sentences = generate_sentences(sentence_count)
    return [f"{names[index // 3]} saw that {text.lower()}" for index, text in enumerate(sentences)]


SENTENCES = generate_sentences(60)
WRAPPED_LINES = textwrap.wrap(" ".join(SENTENCES), 70)


@pytest.mark.parametrize(
    "lines",
    [
        ["\\section{Keys}", *WRAPPED_LINES, "\\end{document}"],
        [f"<p>{sentence}</p>" for sentence in SENTENCES],
        [f"{['Ana', 'Bo'][len(text) % 2]}: {text}" for text in SENTENCES],
        [f"3/1/21, 9:{minute:02} - Bo: {text}" for minute, text in enumerate(SENTENCES)],
        [" ".join(generate_sentences(4, seed)) for seed in range(40)],
        ["\n".join(generate_sentences(3, seed)) + "\n" for seed in range(40)],
        [f"{name} = {index}" for index, name in enumerate(generate_names(50))],
        generate_story(),
    ],
    ids=["latex", "html", "dialogue", "chat", "paragraphs", "equal-paragraphs", "code", "story"],
)
def test_running_text_keeps_every_character(tmp_path, lines):
    corpus = read_corpus(write_file(tmp_path, "\n".join(lines)))
    assert (corpus.metadata.format, corpus.text) == ("text", "\n".join(lines))


def test_sentences_are_a_list_only_if_their_order_is_uninformative(tmp_path):
    lines = generate_story()
    inspection = read_corpus(write_file(tmp_path, "\n".join(lines))).inspection
    assert "--format lines" in inspection.alternatives[0].description
    random.Random(0).shuffle(lines)
    lines[5] *= 9
    inspection = read_corpus(write_file(tmp_path, "\n".join(lines))).inspection
    assert inspection.format == "lines"
    assert "--format text" in inspection.alternatives[0].description
