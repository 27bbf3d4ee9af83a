"""The settings and metrics of runs, read once and then only as they change."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rnn_tui.engine.runs.comparison import RunSummary, summarize_run
from rnn_tui.engine.runs.metrics import METRIC_NAMES, MetricsReader
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.runs.store import get_run


class MetricColumns(NamedTuple):
    steps: Sequence[int] = ()
    seconds: Sequence[float] = ()
    values: Sequence[float] = ()


type RunMetrics = Mapping[str, MetricColumns]  # by each of `METRIC_NAMES`


class _MetricsEntry(NamedTuple):
    run: Run  # retained, because it reads metrics incrementally
    revision: int
    metrics: RunMetrics


class RunCache:
    """One thread at a time may use it. A method retains only the runs of its latest call."""

    def __init__(self) -> None:
        self._summaries: dict[object, RunSummary] = {}
        self._metrics: dict[object, _MetricsEntry] = {}

    def read_summaries(self, states: Sequence[RunState]) -> list[RunSummary]:
        summaries: dict[object, RunSummary] = {}
        for state in states:
            key = (state.name, state.created, state.status, state.model, state.val_loss is None)
            if summary := self._summaries.get(key):
                summaries[key] = summary.with_state(state)
            else:
                summaries[key] = summarize_run(get_run(state.name), state)
        self._summaries = summaries
        return list(summaries.values())

    def read_metrics(self, states: Sequence[RunState]) -> list[RunMetrics]:
        """A run whose file has not grown gives the same object as before."""
        entries: dict[object, _MetricsEntry] = {}
        for state in states:
            key = (state.name, state.created)
            entry = self._metrics.get(key)
            run = entry.run if entry else get_run(state.name)
            reader = run.history
            if entry is None or entry.revision != reader.revision:
                entry = _MetricsEntry(run, reader.revision, _copy_metrics(reader))
            entries[key] = entry
        self._metrics = entries
        return [entry.metrics for entry in entries.values()]


def _copy_metrics(reader: MetricsReader) -> RunMetrics:
    return {
        name: MetricColumns(*zip(*reader.get_series(name), strict=True)) for name in METRIC_NAMES
    }
