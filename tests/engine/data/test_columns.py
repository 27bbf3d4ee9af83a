import json
import random

import pytest

from rnn_tui.engine import UserError, limits
from rnn_tui.engine.data import decoding
from rnn_tui.engine.data.inspection import ColumnChoiceError
from tests.engine.data.corpus_helpers import (
    format_csv,
    generate_poems,
    generate_sentences,
    read_corpus,
)
from tests.helpers import POEMS, generate_names, generate_prose, write_file

ROW_COUNT = 30
SENTENCES = generate_sentences(ROW_COUNT)
NAMES = generate_names(ROW_COUNT)
VALUES = {
    "sentence": SENTENCES,
    "comma": [
        f"{sentence[:-1]}, twice." if i % 2 else sentence for i, sentence in enumerate(SENTENCES)
    ],
    "poem": generate_poems(ROW_COUNT),
    "name": NAMES,
    "other name": generate_names(ROW_COUNT, seed=1),
    "chinese": [f"{POEMS[i % 5]}{POEMS[6 + i // 6]}明月。" for i in range(ROW_COUNT)],
    "index": list(range(ROW_COUNT)),
    "count": [index * 37 % 101 for index in range(ROW_COUNT)],
    "date": [f"2020-03-{day + 1:02}" for day in range(ROW_COUNT)],
    "url": [f"https://example.org/{name}" for name in NAMES],
    "category": ["elf", "orc", "dwarf"] * 10,
    "class": [0, 1] * 15,
    "molecule": ["C(=O)" + "C" * i + "c1ccccc1" for i in range(ROW_COUNT)],
    "molecule id": [f"MOL{index * 7919 % 90_000 + 10_000}" for index in range(ROW_COUNT)],
    "credit": [f"CC-BY 2.0 Attribution: #{index} ({name})" for index, name in enumerate(NAMES)],
    "remark": ["", "", "checked", *[""] * 27],
    "object": [{"source": "diary"}] * ROW_COUNT,
    "sum": [f"{index}+1" for index in range(-1, ROW_COUNT - 1)],
}


def write_table(directory, file_name, header, kinds):
    """Write one column of `VALUES` for each of `kinds`. `header` is comma-separated, or None."""
    rows = list(zip(*(VALUES[kind] for kind in kinds), strict=True))
    names = [] if header is None else [header.split(",")]
    if file_name.endswith(".jsonl"):
        text = "".join(json.dumps(dict(zip(names[0], row, strict=True))) + "\n" for row in rows)
    else:
        text = format_csv(names + rows, delimiter="," if file_name.endswith(".csv") else "\t")
    return write_file(directory, text, file_name)


@pytest.mark.parametrize(
    ("file_name", "header", "kinds", "text_kind", "ignored_columns"),
    [
        ("a.csv", "text", ["comma"], "comma", []),
        ("a.csv", "Aphorisms", ["sentence"], "sentence", []),
        ("a.csv", "poem", ["poem"], "poem", []),
        ("a.csv", None, ["name"], "name", []),
        ("a.smi", "SMILES", ["molecule"], "molecule", []),
        ("a.smi", None, ["molecule", "molecule id"], "molecule", ["2"]),
        ("a.csv", ",text", ["index", "sentence"], "sentence", ["1"]),
        ("a.csv", "text,Remarks", ["sentence", "remark"], "sentence", ["Remarks"]),
        ("a.txt", None, ["name", "index"], "name", ["2"]),
        (
            "a.csv",
            "id,at,text,likes",
            ["index", "date", "sentence", "count"],
            "sentence",
            ["id", "at", "likes"],
        ),
        (
            "a.txt",
            "id,at,text,likes",
            ["index", "date", "sentence", "count"],
            "sentence",
            ["id", "at", "likes"],
        ),
        ("a.csv", "artist,link,words", ["name", "url", "poem"], "poem", ["artist", "link"]),
        (
            "a.csv",
            "sentiment,name,tweet",
            ["category", "name", "sentence"],
            "sentence",
            ["sentiment", "name"],
        ),
        (
            "a.csv",
            "date,category,joke",
            ["date", "category", "sentence"],
            "sentence",
            ["date", "category"],
        ),
        ("a.jsonl", "text", ["sentence"], "sentence", []),
        ("a.jsonl", "id,text", ["index", "sentence"], "sentence", ["id"]),
        ("a.jsonl", "text,meta", ["sentence", "object"], "sentence", ["meta"]),
        ("a.jsonl", "text,url", ["sentence", "url"], "sentence", ["url"]),
    ],
)
def test_obvious_text_column_is_chosen(
    tmp_path, file_name, header, kinds, text_kind, ignored_columns
):
    corpus = read_corpus(write_table(tmp_path, file_name, header, kinds))
    assert corpus.items == VALUES[text_kind]
    assert corpus.inspection.format == ("documents" if text_kind == "poem" else "lines")
    assert corpus.inspection.ignored_columns == ignored_columns
    for name in ignored_columns:
        assert name in next(line for line in corpus.metadata.notes if line.startswith("Ignored"))


@pytest.mark.parametrize(
    ("file_name", "header", "kinds", "columns", "ignored_columns"),
    [
        ("a.csv", "category,name", ["category", "name"], ["category", "name"], []),
        ("a.csv", "chinese,english", ["chinese", "name"], ["chinese", "english"], []),
        ("a.csv", "output,input", ["name", "other name"], ["input", "output"], []),
        (
            "a.csv",
            "input,output,note",
            ["chinese", "name", "remark"],
            ["input", "output"],
            ["note"],
        ),
        ("a.tsv", None, ["sentence", "class"], ["1", "2"], []),
        ("a.tsv", None, ["sum", "index"], ["1", "2"], []),
        ("a.txt", None, ["sentence", "chinese", "credit"], ["1", "2"], ["3"]),
        (
            "a.jsonl",
            "instruction,input,output",
            ["sentence", "name", "comma"],
            ["input", "output"],
            ["instruction"],
        ),
        (
            "a.jsonl",
            "instruction,input,output",
            ["sentence", "remark", "comma"],
            ["instruction", "output"],
            ["input"],
        ),
        *(
            ("a.csv", header, ["sentence", "chinese", kind], columns, [extra_column])
            for header, kind in [
                ("question,answer,source", "category"),
                ("prompt,response,source", "name"),
                ("english,chinese,source", "category"),
                ("english,chinese,source", "url"),
                ("问题,回答,类别", "category"),
            ]
            for *columns, extra_column in [header.split(",")]
        ),
        *(
            (
                "a.csv",
                ",".join(ignored + used),
                ["category", "count", "sentence", "name"],
                used,
                ignored,
            )
            for ignored, used in [
                (["question_type", "answer_score"], ["question", "answer"]),
                (["source_lang", "target_length"], ["source_text", "target_text"]),
            ]
        ),
        ("a.csv", "id,source,target", ["index", "sum", "name"], ["source", "target"], ["id"]),
    ],
)
def test_pair_columns_are_chosen_and_named(
    tmp_path, file_name, header, kinds, columns, ignored_columns
):
    inspection = read_corpus(write_table(tmp_path, file_name, header, kinds)).inspection
    assert (inspection.format, inspection.item_count) == ("pairs", ROW_COUNT)
    assert (inspection.columns, inspection.ignored_columns) == (columns, ignored_columns)
    expected = f"The input is column {columns[0]} and the target is column {columns[1]}."
    assert expected in inspection.format_summary()


def test_ambiguous_table_lists_its_columns_with_samples(tmp_path):
    path = write_table(tmp_path, "a.csv", "id,given,family", ["index", "name", "other name"])
    with pytest.raises(ColumnChoiceError, match=f'--column.*given \\("{NAMES[0]}"\\)') as caught:
        read_corpus(path)
    assert [column.name for column in caught.value.columns] == ["id", "given", "family"]
    for column in ("given", "GIVEN", "2", 2):
        assert read_corpus(path, column=column).items == NAMES
    for column in ("family,given", ["family", 2]):
        assert read_corpus(path, column=column).items[0] == f"{VALUES['other name'][0]}\t{NAMES[0]}"
    with pytest.raises(ColumnChoiceError, match=r"no column 'givn'\. Did you mean given"):
        read_corpus(path, column="givn")
    with pytest.raises(UserError, match="--format lines reads one column"):
        read_corpus(path, "lines", column="1,2")


def test_every_alternative_can_be_applied(tmp_path):
    path = write_table(tmp_path, "a.csv", "category,name", ["category", "name"])
    labeled, reversed_pairs = (
        read_corpus(path, **alternative.settings).inspection
        for alternative in read_corpus(path).inspection.alternatives
    )
    assert (labeled.preview_labels[0], labeled.preview[0]) == ("elf", NAMES[0])
    assert reversed_pairs.preview[0] == [NAMES[0], "elf"]


def test_items_beside_another_text_column_offer_pairs(tmp_path):
    path = write_table(tmp_path, "a.csv", "text,summary,site", ["sentence", "name", "category"])
    inspection = read_corpus(path).inspection
    assert inspection.columns == ["text"]
    pairs = read_corpus(path, **inspection.alternatives[-1].settings).inspection
    assert pairs.preview[0] == [SENTENCES[0], NAMES[0]]


def test_empty_json_array_is_refused(tmp_path):
    with pytest.raises(UserError, match="it has no data rows"):
        read_corpus(write_file(tmp_path, "[]", "a.json"))


def test_delimited_lines_without_a_table_suffix_or_header_offer_columns(tmp_path):
    path = write_file(tmp_path, "".join(f"{name};{name.upper()}\n" for name in NAMES))
    inspection = read_corpus(path).inspection
    assert inspection.format == "lines"
    pairs = read_corpus(path, **inspection.alternatives[0].settings).items
    assert pairs == [f"{name}\t{name.upper()}" for name in NAMES]


def test_format_text_reads_a_table_raw_or_joins_one_column(tmp_path):
    path = write_table(tmp_path, "a.csv", "id,text", ["index", "sentence"])
    assert read_corpus(path, "text").text == path.read_text()
    assert read_corpus(path, "text", column="text").text == "\n".join(SENTENCES) + "\n"


def test_unquoted_commas_do_not_split_a_one_column_file(tmp_path):
    for header in ("", "text\n"):
        path = write_file(tmp_path, header + "\n".join(VALUES["comma"]), "a.csv")
        assert read_corpus(path).items == VALUES["comma"]


@pytest.mark.parametrize("first_row", ["# sharp,symbol", "Quixy,gnome", "line 0,answer 0"])
def test_first_data_row_is_kept(tmp_path, first_row):
    rows = [
        f"{name.title()},{category}"
        for name, category in zip(NAMES, VALUES["category"], strict=True)
    ]
    if "0" in first_row:
        rows = [f"line {index},answer {index}" for index in range(1, 12)]
    path = write_file(tmp_path, "\n".join([first_row, *rows]), "a.csv")
    assert read_corpus(path).items[0] == first_row.replace(",", "\t")
    assert read_corpus(path, header=True).inspection.columns == first_row.split(",")


def test_detected_header_is_reported_and_can_be_kept(tmp_path):
    path = write_table(tmp_path, "a.csv", "name", ["name"])
    assert "--no-header" in read_corpus(path).inspection.notes[0]
    assert read_corpus(path, header=False).items == ["name", *NAMES]
    assert read_corpus(path.rename(tmp_path / "a.txt"), header=True).items == NAMES


def test_unclosed_quote_does_not_merge_tsv_rows(tmp_path):
    rows = [f"line {index}\tanswer {index}" for index in range(12)]
    rows[2] = 'line 2\t"I will go, he said'
    rows[8] = 'line 8\tand never return."'
    assert read_corpus(write_file(tmp_path, "\n".join(rows), "a.tsv")).items == rows


def test_unclosed_quote_does_not_swallow_csv_rows(tmp_path):
    rows = [f"{name},{name.upper()}" for name in NAMES]
    rows[3] = '"open,OPEN'
    expected = [row.replace(",", "\t") for row in rows]
    assert read_corpus(write_file(tmp_path, "\n".join(rows), "a.csv")).items == expected


def test_many_incomplete_rows_are_an_error_unless_the_sparse_column_is_requested(tmp_path):
    rows = [(name, name.upper() * (index % 3 > 0)) for index, name in enumerate(NAMES)]
    path = write_file(tmp_path, format_csv([("input", "output"), *rows]), "a.csv")
    with pytest.raises(UserError, match=r"10 of 30 rows .*column is empty.*a\.csv, line 2\b"):
        read_corpus(path)
    inspection = read_corpus(path, column="input,output").inspection
    assert (inspection.item_count, inspection.skipped_row_count) == (20, 10)


def test_json_strings_are_decoded_and_arrays_of_strings_are_lines(tmp_path):
    lines = POEMS.splitlines()
    assert (
        read_corpus(write_file(tmp_path, "\n".join(map(json.dumps, lines)), "a.jsonl")).items
        == lines
    )
    poems = [
        {
            "author": "李白",
            "paragraphs": [line[:12], line[12:]],
            "title": line[:2],
            "id": f"{i}f" * 8,
        }
        for i, line in enumerate(lines)
    ]
    expected = [f"{line[:12]}\n{line[12:]}" for line in lines]
    for document in (
        poems,
        {"about": "Poems", "poems": poems},
        [item.split("\n") * 2 for item in expected],
    ):
        corpus = read_corpus(write_file(tmp_path, json.dumps(document, indent=1), "a.json"))
        assert corpus.metadata.format == "documents"
        assert [item[:25] for item in corpus.items] == expected


def test_json_configuration_is_text_and_invalid_json_is_refused(tmp_path):
    text = json.dumps({"name": "demo", "version": "1.0", "main": "a.js"}, indent=1)
    assert read_corpus(write_file(tmp_path, text, "a.json")).text == text
    with pytest.raises(UserError, match=r"a\.json is not valid JSON"):
        read_corpus(write_file(tmp_path, json.dumps(SENTENCES)[:-9], "a.json"))


def test_row_with_an_unpaired_surrogate_is_skipped(tmp_path):
    lines = map(json.dumps, [*SENTENCES, "cut \ud802", "cut \ud801"])
    corpus = read_corpus(write_file(tmp_path, "\n".join(lines), "a.jsonl"))
    assert (corpus.items, corpus.inspection.skipped_row_count) == (SENTENCES, 2)


def test_long_unused_cell_is_ignored_and_long_items_are_text(tmp_path):
    long_text = generate_prose(2 * limits.MAX_ITEM_CHARS).strip()
    path = write_file(
        tmp_path, format_csv([("name", "body"), ("ann", long_text), ("bo", "b")]), "a.csv"
    )
    assert read_corpus(path, column="name").items == ["ann", "bo"]
    assert read_corpus(path, column="body").text == f"{long_text}\n\nb\n"
    with pytest.raises(UserError, match="--format text --column body"):
        read_corpus(path, "documents", column="body")


@pytest.mark.parametrize("line_format", ["{} {}", "{}\t{}", '"{}","{}"'])
def test_character_and_tag_per_line_gives_one_sequence_per_block(tmp_path, line_format):
    tags = ["B-LOC", "I-LOC", "O", "O", "O"]
    verses = [line[:5] for line in POEMS.splitlines()]
    text = "\n\n".join(
        "\n".join(map(line_format.format, verse, tags, strict=True)) for verse in verses
    )
    inspection = read_corpus(write_file(tmp_path, text)).inspection
    assert inspection.format == "tags"
    assert inspection.preview == [[verse, " ".join(tags)] for verse in verses]


def test_tables_of_a_directory_are_matched_by_column_name(tmp_path):
    directory = tmp_path / "tweets"
    write_file(directory, "name,bio\nann,writes\n", "authors.csv")
    write_file(directory, "Tweets, by year.\n", "README.md")
    write_table(directory, "b.csv", "id,text", ["index", "sentence"])
    write_table(directory, "c.jsonl", "text,id", ["comma", "index"])
    corpus = read_corpus(directory)
    assert corpus.items == SENTENCES + VALUES["comma"]
    skipped_paths = {file.path for file in corpus.inspection.skipped_files}
    assert skipped_paths == {str(directory / "authors.csv"), str(directory / "README.md")}


def test_running_text_beside_a_table_is_not_split_into_items(tmp_path):
    table = write_table(tmp_path, "a.csv", "id,text", ["index", "sentence"])
    prose = generate_prose(2000) + "\n"
    corpus = read_corpus([write_file(tmp_path, prose), table])
    assert (corpus.metadata.format, corpus.text) == ("text", prose + "\n".join(SENTENCES) + "\n")


@pytest.mark.parametrize("seed", range(60))
def test_requested_cells_round_trip_through_every_table_format(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    pieces = [
        "a",
        "Bc",
        "月",
        "é",
        "😀",
        " ",
        ",",
        ";",
        "|",
        '"',
        "'",
        "\\",
        "#",
        "[",
        "{",
        "x\nx",
        "=1",
    ]
    names = [f"field_{letter}" for letter in "abcd"[: rng.randint(1, 4)]]
    rows = [
        ["<" + "".join(rng.choices(pieces, k=rng.randrange(8))) + ">" for _ in names]
        for _ in range(rng.randint(2, 40))
    ]
    records = [dict(zip(names, row, strict=True)) for row in rows]
    suffix = rng.choice([".csv", ".csv", ".tsv", ".jsonl", ".json"])
    if suffix == ".jsonl":
        text = "\n".join(json.dumps(record, ensure_ascii=rng.random() < 0.5) for record in records)
    elif suffix == ".json":
        text = json.dumps(records, indent=rng.choice([None, 2]))
    else:
        delimiter = "\t" if suffix == ".tsv" else rng.choice(",;|") if len(names) > 1 else ","
        text = format_csv([names, *rows], delimiter=delimiter, quoting=rng.choice([0, 1]))
    path = write_file(
        tmp_path, text, f"table{suffix}", rng.choice(["utf-8", "utf-8-sig", "utf-16"])
    )
    monkeypatch.setattr(decoding, "CHUNK_BYTES", rng.randint(50, 500))
    indices = rng.sample(range(len(names)), rng.randint(1, min(2, len(names))))
    corpus = read_corpus(path, column=[names[index] for index in indices])
    assert corpus.items == ["\t".join(row[index] for index in indices) for row in rows]


def test_sorted_decimal_scores_are_ignored(tmp_path):
    rows = [(name, 100 / rank) for rank, name in enumerate(NAMES, 1)]
    corpus = read_corpus(write_file(tmp_path, format_csv([("NameB", "TF"), *rows]), "a.csv"))
    assert (corpus.items, corpus.inspection.ignored_columns) == (NAMES, ["TF"])
