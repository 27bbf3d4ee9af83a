"""Starting runs in the background, with the progress of reading their corpus in a pane's border."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from textual.message import Message
from textual.widget import Widget

from rnn_tui.engine.settings import RUN_SETTING_SPECS, RunSettings
from rnn_tui.engine.translation import _
from rnn_tui.tui.jobs import ExclusiveJobRunner, check_cancelled
from rnn_tui.tui.notifications import notify_info
from rnn_tui.tui.widgets.row_widget import set_border_titles
lazy from rnn_tui.engine.runs.launcher import train
lazy from rnn_tui.engine.runs.run import Run
lazy from rnn_tui.engine.scheduling.sweeps import compare, sweep
lazy from rnn_tui.tui.modals.comparison import ComparisonModal, ComparisonRequest
lazy from rnn_tui.tui.modals.form import FormValues
lazy from rnn_tui.tui.modals.run_settings import LaunchRequest, RunSettingsModal

_PROGRESS_INTERVAL_SECONDS = 0.25


class RunLauncher:
    """Each `corpus` is a sequence of `CORPUS` arguments."""

    @dataclass
    class RunsStarted(Message):
        run_names: list[str]
        corpus: str  # `RunState.corpus`
        is_queued: bool

    def __init__(self, pane: Widget) -> None:
        self._pane = pane
        self._job_runner = ExclusiveJobRunner(pane)
        self._read_fraction = 0.0  # written by the job
        self._unstarted_settings: dict[Hashable, RunSettings] = {}
        self._unstarted_comparisons: dict[Hashable, FormValues] = {}  # by corpus

    @property
    def is_busy(self) -> bool:
        return self._job_runner.is_busy

    def cancel(self) -> None:
        self._job_runner.cancel()
        notify_info(self._pane, _("Cancelled."))

    def start_run(
        self, corpus: Sequence[str], settings: RunSettings, *, is_queued: bool = False
    ) -> None:
        def launch() -> list[Run]:
            keywords = _get_keywords(settings)
            return [train(corpus, queue=is_queued, progress=self._report_progress, **keywords)]

        self._launch_runs(launch, is_queued=is_queued)

    def configure_run(self, corpus: Sequence[str], initial_settings: RunSettings) -> None:
        """Open the settings form, and start a run if the user submits it.

        If the last submission for `corpus` started no run, the form has its values again.
        """
        form_key = (tuple(corpus), initial_settings)

        def start_if_submitted(request: LaunchRequest | None) -> None:
            if request:
                self._unstarted_settings[form_key] = request.settings
                self.start_run(corpus, request.settings, is_queued=request.is_queued)

        settings = self._unstarted_settings.pop(form_key, initial_settings)
        self._pane.app.push_screen(RunSettingsModal(corpus, settings), start_if_submitted)

    def configure_comparison(self, corpus: Sequence[str], settings: RunSettings) -> None:
        """Open the comparison form, and start its runs if the user submits it.

        If the last submission for `corpus` started no run, the form has its values again.
        """
        form_key = tuple(corpus)

        def launch(request: ComparisonRequest) -> list[Run]:
            keywords = _get_keywords(request.settings)
            if len(request.grid) > 1:
                return sweep(corpus, grid=request.grid, progress=self._report_progress, **keywords)
            [(setting, values)] = request.grid.items()
            return compare(corpus, setting, values, progress=self._report_progress, **keywords)

        def start_if_submitted(request: ComparisonRequest | None) -> None:
            if request:
                self._unstarted_comparisons[form_key] = request.form_values
                self._launch_runs(lambda: launch(request))

        form = ComparisonModal(corpus, settings, self._unstarted_comparisons.pop(form_key, {}))
        self._pane.app.push_screen(form, start_if_submitted)

    def _launch_runs(self, launch: Callable[[], list[Run]], *, is_queued: bool = False) -> None:
        def post_runs_started(runs: list[Run]) -> None:
            self._unstarted_settings.clear()
            self._unstarted_comparisons.clear()
            names = [run.name for run in runs]
            self._pane.post_message(self.RunsStarted(names, runs[0].state.corpus, is_queued))

        if self.is_busy:
            notify_info(
                self._pane, _("The previous run is still reading its corpus. Esc cancels it.")
            )
            return
        self._read_fraction = 0
        self._job_runner.start(launch, post_runs_started, roll_back=_delete_runs)
        self._show_progress()

    def _report_progress(self, fraction: float) -> None:
        check_cancelled()
        self._read_fraction = fraction

    def _show_progress(self) -> None:
        subtitle = ""
        if self.is_busy:
            subtitle = _("reading {fraction:.0%} · esc").format(fraction=self._read_fraction)
            self._pane.set_timer(_PROGRESS_INTERVAL_SECONDS, self._show_progress)
        set_border_titles(self._pane, subtitle=subtitle)


def _get_keywords(settings: RunSettings) -> dict[str, Any]:
    """Omit the defaults: a sweep refuses a setting that is both given and varied."""
    values = asdict(settings).items()
    return {key: value for key, value in values if value != RUN_SETTING_SPECS[key].default}


def _delete_runs(runs: list[Run]) -> None:
    for run in runs:
        run.delete()
