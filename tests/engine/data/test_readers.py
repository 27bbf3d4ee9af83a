from tests.engine.data.corpus_helpers import read_corpus
from tests.helpers import generate_names, write_file


def test_list_ids_are_independent_of_whitespace_and_bom(tmp_path):
    names = generate_names(200)
    expected = read_corpus(write_file(tmp_path, "\n".join(names) + "\n")).metadata
    padded_lines = []
    for index, name in enumerate(names):
        padded_lines.append(" " * (index % 3) + name + "\t " * (index % 2))
        if index % 7 == 0:
            padded_lines.append("")
    actual = read_corpus(write_file(tmp_path, "\ufeff" + "\r\n".join(padded_lines))).metadata
    assert (actual.format, actual.digest) == ("lines", expected.digest)


def test_multicharacter_labels_are_single_tokens(tmp_path):
    path = write_file(tmp_path, "ab月\ten en zh\n明c\tzh en\n" * 9, "rows.tsv")
    corpus = read_corpus(path, "tags")
    assert corpus.metadata.tokens[:2] == ["en", "zh"]
    assert corpus.text.startswith("ab月\tenenzh\n")
