import json

from rnn_tui.engine import list_runs
from rnn_tui.tui.cli.app import dispatch
from tests.engine.data.corpus_helpers import format_csv, generate_sentences
from tests.helpers import generate_prose, write_file

SENTENCES = generate_sentences(30)


def write_tweets(directory):
    rows = [(index, ["pos", "neg"][index % 3 == 0], text) for index, text in enumerate(SENTENCES)]
    return write_file(
        directory, format_csv([("id", "mood", "tweet"), *rows, (30, "pos", "")]), "a.csv"
    )


def test_inspect_json_describes_the_reading_and_trains_nothing(tmp_path, capsys):
    path = write_tweets(tmp_path)
    assert dispatch(["inspect", str(path), "--label-column", "mood", "--json"]) == 0
    expected = {
        "format": "lines",
        "encoding": "ascii",
        "files": [str(path)],
        "columns": ["tweet"],
        "ignored_columns": ["id"],
        "labels": ["pos", "neg"],
        "item_count": 30,
        "skipped_row_count": 1,
        "preview": SENTENCES[:20],
    }
    assert json.loads(capsys.readouterr().out).items() >= expected.items()
    assert list_runs() == []


def test_inspect_prints_the_decisions_and_the_first_items(tmp_path, capsys):
    assert dispatch(["inspect", str(write_tweets(tmp_path))]) == 0
    output = capsys.readouterr().out
    for expected in (
        "a list",
        "column tweet",
        "Ignored columns: id, mood",
        "line 32",
        SENTENCES[19],
    ):
        assert expected in output


def test_inspect_previews_the_opening_of_several_files_and_escapes_it(tmp_path, capsys):
    text = "\x1b[31m" + generate_prose(500)
    paths = [str(write_file(tmp_path, text, name)) for name in ("a.txt", "b.txt")]
    assert dispatch(["inspect", *paths, "--no-header"]) == 0
    output = capsys.readouterr().out
    assert "Read 2 files" in output
    assert "␛[31m" + text[5:20] in output
