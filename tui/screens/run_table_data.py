"""The contents of the run table: its columns, and its filtered and sorted rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from rich.cells import cell_len

from rnn_tui.engine.runs.comparison import (
    CORPUS_SETTING,
    RunComparison,
    RunSummary,
    compare_summaries,
)
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.formatting import format_count, format_duration, format_status
from rnn_tui.tui.loss_units import LossUnit
from rnn_tui.tui.screens.run_filter import filter_runs
from rnn_tui.tui.widgets.run_cells import format_run_corpus

RANK_COLUMN = "rank"
STATUS_COLUMN = "status"
_NUMERIC_COLUMNS = ("val_loss", "accuracy", "parameters", "step", "seconds")


@dataclass(frozen=True, kw_only=True)
class TableQuery:
    filter_text: str = ""
    sort_key: str = RANK_COLUMN  # a `Column.key`
    is_descending: bool = False
    unit: LossUnit = LossUnit.NATS


class Column(NamedTuple):
    key: str
    header: str
    width: int  # of the widest cell, without the header
    is_varied: bool  # a setting that the user gave different values
    is_numeric: bool


class RunRow(NamedTuple):
    summary: RunSummary
    cells: Sequence[str]  # escaped; one for each column


@dataclass(frozen=True, kw_only=True)
class RunTableData:
    query: TableQuery = TableQuery()
    columns: Sequence[Column] = ()  # the first is the name
    rows: Sequence[RunRow] = ()
    summaries: Sequence[RunSummary] = ()  # of all runs, whatever the filter
    validation_set_count: int = 0  # among the rows


class _ColumnSpec(NamedTuple):
    header: str
    format_cell: Callable[[RunSummary], str]
    get_sort_value: Callable[[RunSummary], Any]  # None is last in both directions


def build_table(summaries: Sequence[RunSummary], query: TableQuery) -> RunTableData:
    """The ranks and the differing settings are those among the runs that pass the filter."""
    comparison = compare_summaries(filter_runs(summaries, query.filter_text))
    specs = _list_column_specs(comparison, query.unit)
    get_sort_value = specs.get(query.sort_key, specs[RANK_COLUMN]).get_sort_value
    runs = comparison.runs
    sortable_runs = [summary for summary in runs if get_sort_value(summary) is not None]
    sortable_runs.sort(key=get_sort_value, reverse=query.is_descending)
    rows = [
        RunRow(summary, [escape_single_line(spec.format_cell(summary)) for spec in specs.values()])
        for summary in sortable_runs + [run for run in runs if get_sort_value(run) is None]
    ]
    columns = [
        Column(
            key,
            spec.header,
            max((cell_len(row.cells[index]) for row in rows), default=0),
            is_varied=key in comparison.varied_settings,
            is_numeric=key in _NUMERIC_COLUMNS,
        )
        for index, (key, spec) in enumerate(specs.items())
    ]
    return RunTableData(
        query=query,
        columns=columns,
        rows=rows,
        summaries=summaries,
        validation_set_count=len(comparison.rankings),
    )


def _list_column_specs(comparison: RunComparison, unit: LossUnit) -> dict[str, _ColumnSpec]:
    rank_labels = comparison.rank_labels
    # Sorting by loss keeps each validation set together, since their losses are not comparable.
    positions = {run.name: index for index, run in enumerate(comparison.runs)}

    def get_position(summary: RunSummary) -> int | None:
        return positions[summary.name] if summary.name in rank_labels else None

    specs = {
        "name": _ColumnSpec(pgettext("column", "RUN"), _get_name, _get_name),
        RANK_COLUMN: _ColumnSpec("#", lambda run: rank_labels.get(run.name, ""), get_position),
        "val_loss": _ColumnSpec(
            pgettext("column", "VAL LOSS"),
            lambda run: unit.format_loss(run.state.val_loss),
            get_position,
        ),
        STATUS_COLUMN: _ColumnSpec(
            pgettext("column", "STATUS"),
            lambda run: format_status(run.state),
            lambda run: run.state.status,
        ),
    }
    if any(run.state.accuracy is not None for run in comparison.runs):
        specs["accuracy"] = _ColumnSpec(
            pgettext("column", "ACCURACY"),
            lambda run: "" if run.state.accuracy is None else f"{run.state.accuracy:.1%}",
            lambda run: run.state.accuracy,
        )
    # The settings that explain a ranking are first: those that differ within a validation set.
    varied_settings = sorted(
        comparison.varied_settings,
        key=lambda name: not any(_is_varied(name, group) for group in comparison.rankings),
    )
    specs |= {name: _create_setting_spec(name) for name in varied_settings}
    specs |= {
        "parameters": _ColumnSpec(
            pgettext("column", "PARAMS"),
            lambda run: format_count(run.state.parameters) if run.state.parameters else "",
            lambda run: run.state.parameters or None,
        ),
        "step": _ColumnSpec(
            pgettext("column", "STEPS"),
            lambda run: f"{run.state.step:,}",
            lambda run: run.state.step,
        ),
        "seconds": _ColumnSpec(
            pgettext("column", "TIME"),
            lambda run: format_duration(run.state.seconds),
            lambda run: run.state.seconds,
        ),
    }
    return specs | {name: _create_setting_spec(name) for name in comparison.derived_settings}


def get_setting_name(name: str) -> str:
    """A setting has the name of its option, which the filter and `sweep --grid` also take."""
    return _("corpus") if name == CORPUS_SETTING else name.replace("_", "-")


def format_setting(name: str, summary: RunSummary) -> str:
    if name == CORPUS_SETTING:
        return format_run_corpus(summary.state)
    return summary.format_setting(name)


def _create_setting_spec(name: str) -> _ColumnSpec:
    def get_sort_value(summary: RunSummary) -> tuple[float, str] | None:
        value = summary.settings.get(name)
        if value is None:
            return None
        return (value, "") if isinstance(value, int | float) else (0, format_setting(name, summary))

    return _ColumnSpec(
        get_setting_name(name).upper(), partial(format_setting, name), get_sort_value
    )


def _is_varied(name: str, summaries: Sequence[RunSummary]) -> bool:
    return any(run.settings.get(name) != summaries[0].settings.get(name) for run in summaries)


def _get_name(summary: RunSummary) -> str:
    return summary.name
