import csv
import json
import random

import pytest

from tests.engine.data.corpus_helpers import format_csv, read_corpus
from tests.helpers import generate_names, write_file

ROWS = [(f'{name}, said "{name[:2]}"; ok', name.upper()) for name in generate_names(30)]
EXPECTED_TEXT = "".join(f"{row_input}\t{target}\n" for row_input, target in ROWS)


@pytest.mark.parametrize("seed", range(30))
def test_rows_are_independent_of_dialect_header_and_blank_rows(tmp_path, seed):
    rng = random.Random(seed)
    rows = list(ROWS)
    for _ in range(rng.randrange(3)):
        rows.insert(rng.randrange(len(rows)), rng.choice([(), ("", "")]))
    header_rows = rng.choice([[], [("input", "output")], [("My table", ""), (), ("Text", "Label")]])
    text = format_csv(
        header_rows + rows,
        delimiter=rng.choice(",;\t"),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=rng.choice(["\n", "\r\n"]),
    )
    encoding = rng.choice(["utf-8-sig", "utf-16"])
    corpus = read_corpus(write_file(tmp_path, text, "rows.csv", encoding))
    assert (corpus.metadata.format, corpus.text) == ("pairs", EXPECTED_TEXT)


@pytest.mark.parametrize(
    "build_record",
    [
        lambda row_input, target: [row_input, target],
        lambda row_input, target: {"id": 1, "output": target, "input": row_input},
        lambda row_input, target: {"p": row_input, "q": target},
    ],
    ids=["array", "known-keys", "unknown-keys"],
)
def test_json_lines_are_read_as_pairs(tmp_path, build_record):
    text = "\n\n".join(json.dumps(build_record(*row)) for row in ROWS)
    assert read_corpus(write_file(tmp_path, text, "rows.jsonl")).text == EXPECTED_TEXT


def test_top_level_json_array_is_read_as_rows(tmp_path):
    path = write_file(tmp_path, json.dumps(ROWS, indent=1), "rows.jsonl")
    assert read_corpus(path).text == EXPECTED_TEXT


def test_columns_are_selected_by_header_name(tmp_path):
    rows = [(index, target, row_input) for index, (row_input, target) in enumerate(ROWS)]
    text = format_csv([("", "label", "text"), *rows])
    assert read_corpus(write_file(tmp_path, text, "rows.csv")).text == EXPECTED_TEXT


def test_unquoted_tsv_preserves_literal_quotation_marks(tmp_path):
    text = '"Go," he said\tyes\n"unclosed\tno\n' + EXPECTED_TEXT
    assert read_corpus(write_file(tmp_path, text, "rows.tsv")).text == text


@pytest.mark.parametrize(
    ("file_name", "text", "data_format"),
    [
        ("rows.csv", format_csv([*ROWS[:6], ("alone",), *ROWS]), None),
        ("rows.csv", format_csv([*ROWS[:6], ("a", "b", "c"), *ROWS]), None),
        ("rows.jsonl", '["a", "b"]\n' * 6 + '["a", \n', "pairs"),
        ("rows.tsv", "abc\txyx\n" * 6 + "abc\txy\n", "tags"),
    ],
    ids=["missing-column", "extra-column", "invalid-json", "missing-label"],
)
def test_invalid_row_is_skipped_and_reported_with_its_line_number(
    tmp_path, file_name, text, data_format
):
    inspection = read_corpus(write_file(tmp_path, text, file_name), data_format).inspection
    assert (inspection.item_count, inspection.skipped_row_count) == (text.count("\n") - 1, 1)
    assert f"{file_name}, line 7" in inspection.notes[-1]


def test_csv_field_size_limit_is_not_modified(tmp_path):
    original_limit = csv.field_size_limit(5000)
    try:
        assert read_corpus(write_file(tmp_path, "a,b\n"), "pairs").text == "a\tb\n"
        assert csv.field_size_limit() == 5000
    finally:
        csv.field_size_limit(original_limit)


def test_mostly_empty_last_column_of_a_header_is_accepted(tmp_path):
    rows = [("input", "output", "note"), *((*row, "") for row in ROWS[:-1]), (*ROWS[-1], "checked")]
    assert read_corpus(write_file(tmp_path, format_csv(rows), "table.csv")).text == EXPECTED_TEXT


def test_possible_header_of_a_short_table_is_kept_and_reported(tmp_path):
    path = write_file(tmp_path, "fruit,color\napple,red\nlime,green\nplum,purple\n", "rows.csv")
    corpus = read_corpus(path)
    assert corpus.items[0] == "fruit\tcolor"
    assert "--header skips it" in " ".join(corpus.inspection.notes)
    assert read_corpus(path, header=True).items[0] == "apple\tred"
    assert read_corpus(path, header=False).inspection.notes == []
