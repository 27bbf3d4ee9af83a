import csv
import io

import pytest

from rnn_tui.engine.export.csv_table import format_csv


def read_csv(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-x", "@SUM(A1)", "\t=1", " =1", "＝1"])
def test_formula_becomes_text(cell):
    assert read_csv(format_csv([[cell, "x"]])) == [[f"'{cell}", "x"]]


def test_numbers_and_other_text_are_unchanged():
    row = [-1.5, 1e-07, None, "", "lr=0.1", '唐,"诗"\n', "a\r=1"]
    assert read_csv(format_csv([row])) == [["-1.5", "1e-07", "", "", *row[4:]]]
