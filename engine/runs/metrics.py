"""metrics.jsonl: its schema, an incremental reader, and its conversion to a table."""

__lazy_modules__ = ["rnn_tui.engine.export.csv_table"]

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from rnn_tui.engine.export.csv_table import format_csv

METRIC_NAMES = (
    "loss", "val_loss", "learning_rate", "gradient_norm", "chars_per_second", "accuracy",
)  # fmt: skip


class MetricsRecord(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One line: a training loss, a validation, or a resume marker."""

    step: int | None = None
    seconds: float | None = None
    loss: float | None = None
    val_loss: float | None = None
    accuracy: float | None = None
    # With a training loss, from format version 2 on: means over the same steps.
    learning_rate: float | None = None
    gradient_norm: float | None = None  # before clipping
    chars_per_second: float | None = None
    # Training resumed from this step, which invalidates the later records.
    resume: int | None = None

    def get_metrics(self) -> dict[str, float]:
        """Return the values that this record has, by their names in `METRIC_NAMES`."""
        values = {name: getattr(self, name) for name in METRIC_NAMES}
        return {name: value for name, value in values.items() if value is not None}


class MetricsRow(NamedTuple):
    """All that was logged at one step. The field names are public: they are the table's columns."""

    step: int
    seconds: float
    loss: float | None = None
    val_loss: float | None = None
    learning_rate: float | None = None
    gradient_norm: float | None = None
    chars_per_second: float | None = None
    accuracy: float | None = None


class MetricPoint(NamedTuple):
    step: int
    seconds: float
    value: float


@dataclass(frozen=True)
class LossPoint:
    step: int
    seconds: float
    loss: float


class MetricsReader:
    def __init__(self, file: Path) -> None:
        self.rows: list[MetricsRow] = []  # in ascending order of step
        self.train: list[LossPoint] = []
        self.held_out: list[LossPoint] = []  # the validation losses
        self.revision = 0  # increases whenever the contents change
        self._file = file
        self._offset = 0

    def refresh(self) -> "MetricsReader":
        """Read the complete lines that were appended since the last call."""
        try:
            with self._file.open("rb") as file:
                file.seek(self._offset)
                data = file.read()
        except OSError:
            return self
        complete_lines = data[: data.rfind(b"\n") + 1]
        self._offset += len(complete_lines)
        for line in complete_lines.splitlines():
            try:
                record = msgspec.json.decode(line, type=MetricsRecord)
            except (msgspec.DecodeError, UnicodeDecodeError):
                continue  # a killed worker may have written part of a line
            if record.resume is not None:
                self._discard_after(record.resume)
            elif record.step is not None and record.seconds is not None:
                self._append(record.step, record.seconds, record)
            self.revision += 1
        return self

    def get_series(self, name: str) -> list[MetricPoint]:
        """Return the points of one of `METRIC_NAMES`; none if the run has not recorded it."""
        column = MetricsRow._fields.index(name)
        return [
            MetricPoint(row.step, row.seconds, value)
            for row in self.rows
            if (value := row[column]) is not None
        ]

    def to_dicts(self) -> list[dict[str, float | None]]:
        """Return the rows by column name."""
        columns = list_columns(self.rows)
        return [{column: getattr(row, column) for column in columns} for row in self.rows]

    def to_csv(self) -> str:
        columns = list_columns(self.rows)
        return format_csv([columns, *(row[: len(columns)] for row in self.rows)])

    def _discard_after(self, step: int) -> None:
        self.rows[:] = [row for row in self.rows if row.step <= step]
        for points in (self.train, self.held_out):
            points[:] = [point for point in points if point.step <= step]

    def _append(self, step: int, seconds: float, record: MetricsRecord) -> None:
        for points, loss in ((self.train, record.loss), (self.held_out, record.val_loss)):
            if loss is not None:
                points.append(LossPoint(step, seconds, loss))
        metrics = record.get_metrics()
        if self.rows and self.rows[-1].step == step:
            metrics = self.rows.pop()._asdict() | metrics
        self.rows.append(MetricsRow(**metrics | {"step": step, "seconds": seconds}))  # type: ignore[arg-type]


def list_columns(rows: Sequence[MetricsRow]) -> tuple[str, ...]:
    """Return the columns of a table. Only pairs and tags have the last one, the accuracy."""
    has_accuracy = any(row.accuracy is not None for row in rows)
    return MetricsRow._fields if has_accuracy else MetricsRow._fields[:-1]


def format_metrics_csv(rows_by_run: Mapping[str, Sequence[MetricsRow]]) -> str:
    """Return the rows of several runs as one table, whose first column is `run`."""
    columns = list_columns([row for rows in rows_by_run.values() for row in rows])
    table = [(name, *row[: len(columns)]) for name, rows in rows_by_run.items() for row in rows]
    return format_csv([("run", *columns), *table])
