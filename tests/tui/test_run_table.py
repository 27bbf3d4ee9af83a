import pytest

from rnn_tui.engine.runs.comparison import RunSummary
from rnn_tui.engine.runs.state import RunState
from rnn_tui.tui.screens.run_filter import filter_runs
from rnn_tui.tui.screens.run_table_data import TableQuery, build_table


def make_summary(name, val_loss, validation_digest="a", status="finished", **settings):
    state = RunState(
        name=name, status=status, val_loss=val_loss, validation_digest=validation_digest
    )
    return RunSummary(state, {"seed": 0} | settings, frozenset(settings))


SUMMARIES = [
    make_summary("small", 1.9, cell="gru", hidden=64, lr=0.001),
    make_summary("Large", 1.5, cell="lstm", hidden=1024, lr=0.01),
    make_summary("诗", 1.7, "b", cell="lstm", hidden=256, lr=0.015),
    make_summary("waiting", None, status="queued", cell="lstm", lr=0.02),
]


def list_names(**options):
    return [row.summary.name for row in build_table(SUMMARIES, TableQuery(**options)).rows]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", ["small", "Large", "诗", "waiting"]),
        ("LARGE", ["Large"]),
        ("诗", ["诗"]),
        ("queued", ["waiting"]),
        ("cell=gru", ["small"]),
        ("ｃｅｌｌ＝ＧＲＵ", ["small"]),
        ("lr=0.01", ["Large"]),
        ("--lr = 1e-2", ["Large"]),
        ("cell!=gru hidden>=256 val-loss<1.6", ["Large"]),
        ("hidden<100", ["small"]),
        ("hidden<", ["small", "Large", "诗", "waiting"]),
        ("hidden<many", []),
        ("[(*", []),
    ],
)
def test_a_filter_finds_text_and_compares_values(query, expected):
    assert [summary.name for summary in filter_runs(SUMMARIES, query)] == expected


@pytest.mark.parametrize("sort_key", ["rank", "val_loss"])
def test_losses_are_ordered_only_within_a_validation_set(sort_key):
    assert list_names(sort_key=sort_key) == ["Large", "small", "诗", "waiting"]
    table = build_table(SUMMARIES, TableQuery(sort_key=sort_key))
    assert [row.cells[1] for row in table.rows] == ["A1", "A2", "B1", ""]


def test_numbers_sort_by_value_and_missing_values_are_last():
    assert list_names(sort_key="hidden") == ["small", "诗", "Large", "waiting"]
    assert list_names(sort_key="hidden", is_descending=True) == ["Large", "诗", "small", "waiting"]


def test_the_columns_are_the_settings_that_differ_among_the_filtered_runs():
    def list_varied_settings(filter_text):
        columns = build_table(SUMMARIES, TableQuery(filter_text=filter_text)).columns
        return [column.key for column in columns if column.is_varied]

    assert list_varied_settings("") == ["cell", "hidden", "lr"]
    assert list_varied_settings("cell=lstm") == ["hidden", "lr"]
