"""`score_file` reads data as the model's run did."""

import pytest

from rnn_tui.engine import load
from tests.helpers import generate_names, train_in_process, write_file

NAMES = generate_names(40)
ROWS = [(name, f"{name} {name}") for name in NAMES]


def train_and_load(path, **settings):
    train_in_process(path, name="model", steps=1, hidden=8, **settings)
    return load("model", device="cpu")


@pytest.mark.parametrize(
    ("settings", "other_column", "plain_text"),
    [
        ({"column": "title"}, "text", "a,b\n"),
        ({"column": "1"}, "2", "a,b\n"),
        ({"column": "title", "format": "text"}, "text", "a,b\n"),
        ({"column": "text,title"}, "title,text", "a\ta,b\n"),
    ],
)
def test_training_columns_are_the_default(tmp_path, settings, other_column, plain_text):
    text = "title,text\n" + "".join(f"{title},{body}\n" for title, body in ROWS)
    path = write_file(tmp_path, text, "a.csv")
    model = train_and_load(path, **settings)
    score = model.score_file(path)
    assert score == model.score_file(path, column=settings["column"])
    assert model.score_file(path, column=other_column).chars > score.chars
    assert model.score_file(write_file(tmp_path, plain_text)).chars == len("a,b\n")


def test_training_separator_is_the_default_if_the_text_has_it(tmp_path):
    path = write_file(tmp_path, "\nEND\n".join(map("\n\n".join, ROWS)), "a.txt")
    model = train_and_load(path, item_separator=r"\nEND\n")
    assert model.score_file(path) == model.score_file(path, item_separator=r"\nEND\n")
    path = write_file(tmp_path, "\n\n".join(map("\n".join, ROWS)), "b.txt")
    assert model.score_file(path) == model.score_file(path, item_separator=r"\n\n")
