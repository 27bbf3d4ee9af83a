"""Two models side by side, on one prompt and seed."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from rnn_tui.engine.inference.request import GenerationRequest
from rnn_tui.engine.runs.comparison import RunSummary, compare_summaries
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.formatting import format_loss, format_status
from rnn_tui.tui.jobs import SerialJobRunner
from rnn_tui.tui.modals.menu import MenuItem, MenuModal
from rnn_tui.tui.model_summary import format_architecture, format_parameter_counts
from rnn_tui.tui.run_monitor import RunListing
from rnn_tui.tui.screens.generation_screen import GENERATION_BINDINGS, GenerationScreen
from rnn_tui.tui.screens.run_cache import RunCache, RunMetrics
from rnn_tui.tui.screens.run_table_data import format_setting, get_setting_name
from rnn_tui.tui.themes import Palette
from rnn_tui.tui.widgets.chart_data import Chart, Series
from rnn_tui.tui.widgets.line_chart import LineChart
from rnn_tui.tui.widgets.line_wrapping import wrap_lines
from rnn_tui.tui.widgets.loss_plot import build_loss_chart
from rnn_tui.tui.widgets.row_widget import StyledRow, StyledRows
from rnn_tui.tui.widgets.run_cells import format_run_corpus
from rnn_tui.tui.widgets.sample_panel import SamplePanel
from rnn_tui.tui.widgets.series_colors import SERIES_MARKERS

_PANE_MARGIN = 4  # the border and padding of a panel
_MAX_SETTING_ROWS = 2


class CompareScreen(GenerationScreen):
    BINDING_GROUP_TITLE = pgettext("tab", "Compare")
    HELP = _("The best checkpoints of two runs generate from the same prompt with the same seed.")
    DEFAULT_CSS = "CompareScreen Horizontal { height: 3fr; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "pick_run(0)", _("left run"), tooltip=_("Select the run on the left")),
        Binding("right,l", "pick_run(1)", _("right run"), tooltip=_("Select the run on the right")),
        *GENERATION_BINDINGS,
    ]

    def __init__(
        self, selected: RunState, states: Sequence[RunState], request: GenerationRequest
    ) -> None:
        super().__init__(request, LineChart(self._build_chart))
        self._states = states
        self._sides = [selected, _sort_candidates(states, selected)[0]]
        self._summaries: Sequence[RunSummary] = ()  # of `_sides`, once loaded
        self._metrics: Sequence[RunMetrics] = ()
        self._panels = (SamplePanel(), SamplePanel())
        self._warning_line = StyledRows()
        self._cache = RunCache()
        self._job_runner = SerialJobRunner(self)

    def compose_content(self) -> ComposeResult:
        yield self.loss_chart
        yield Horizontal(*self._panels)
        yield from (self._warning_line, self.status_line)

    def on_mount(self) -> None:
        self._load_runs()

    def update_listing(self, listing: RunListing) -> None:
        self._states = listing.states or self._states
        state_by_name = {state.name: state for state in listing.states}
        sides = [state_by_name.get(side.name, side) for side in self._sides]
        if sides == self._sides:
            return
        has_new_weights = any(
            side.weights_step != previous.weights_step
            for side, previous in zip(sides, self._sides, strict=True)
        )
        self._sides = sides
        self._load_runs()
        if has_new_weights:  # a side that had no checkpoint can generate now
            self.update_samples()

    def list_visible_panels(self) -> Sequence[SamplePanel]:
        return self._panels

    def list_model_names(self) -> list[str]:
        return [state.name for state in self._sides]

    def update_samples(self) -> None:
        super().update_samples()
        self._update_headers()

    def action_pick_run(self, side_index: int) -> None:
        def set_side(state: RunState | None) -> None:
            if state:
                self._sides[side_index] = state
                self._summaries = ()
                self._load_runs()
                self.update_samples()

        items = [
            MenuItem(state.name, state, _format_candidate(state))
            for state in _sort_candidates(self._states, self._sides[1 - side_index])
        ]
        title = _("Select the run on the right") if side_index else _("Select the run on the left")
        menu = MenuModal(title, items, initial_value=self._sides[side_index])
        self.app.push_screen(menu, set_side)

    def _load_runs(self) -> None:
        states = list({state.name: state for state in self._sides}.values())
        self._job_runner.submit(partial(_read_runs, self._cache, states), self._show_runs)

    def _show_runs(self, runs: tuple[list[RunSummary], list[RunMetrics]]) -> None:
        self._summaries, self._metrics = runs
        self.loss_chart.update_rows()
        self._update_headers()

    def _build_chart(self, palette: Palette) -> Chart:
        all_series = []
        styles = (palette.accent, palette.primary)
        for summary, metrics, style, marker in zip(
            self._summaries, self._metrics, styles, SERIES_MARKERS, strict=False
        ):
            validation = metrics["val_loss"]
            training = metrics["loss"]
            label = _("{marker} {name}: val loss").format(marker=marker, name=summary.name)
            all_series += [
                Series(
                    training.steps,
                    training.values,
                    style,
                    pgettext("loss", "train"),
                    is_dotted=True,
                ),
                Series(
                    validation.steps,
                    validation.values,
                    style,
                    label,
                    marker=marker,
                    is_minimum_marked=True,
                ),
            ]
        return build_loss_chart(all_series, baseline=None)

    @on(SamplePanel.SampleChanged)
    def _update_headers(self) -> None:
        """Above each sample are its model's size and the settings that differ."""
        comparison = compare_summaries(self._summaries)
        palette = self.status_line.palette
        width = self.size.width // 2 - _PANE_MARGIN
        summaries = {summary.name: summary for summary in self._summaries}
        headers: list[list[StyledRow]] = []
        for panel, style in zip(self._panels, (palette.accent, palette.primary), strict=True):
            rows: list[StyledRow] = []
            if panel.draft:
                config = panel.draft.model.config
                for text in (format_architecture(config), format_parameter_counts(config)):
                    rows += [[(line, palette.muted)] for line in wrap_lines(text, width)]
            if summary := summaries.get(panel.model_name):
                text = " · ".join(
                    f"{get_setting_name(name)} {format_setting(name, summary) or '–'}"
                    for name in comparison.varied_settings
                )
                rows += [[(line, style)] for line in wrap_lines(text, width)[:_MAX_SETTING_ROWS]]
            headers.append(rows)
        for panel, rows in zip(self._panels, headers, strict=True):
            panel.header.styles.height = max(map(len, headers)) + 1
            panel.header.set_rows(*rows)
        warning = ""
        if len(self._states) == 1:
            warning = _("This is the only run. Train another on Home to compare them.")
        elif len(comparison.rankings) > 1:
            warning = _("The validation sets differ, so the losses are not comparable.")
        self._warning_line.display = bool(warning)
        self._warning_line.set_rows([(f" {warning}", palette.warning)])


def _sort_candidates(states: Sequence[RunState], other_side: RunState) -> list[RunState]:
    """Runs on the corpus of `other_side` are first, and it and runs without weights are last."""
    return sorted(
        states,
        key=lambda state: (
            state.name == other_side.name,
            state.weights_step is None,
            state.corpus != other_side.corpus,
        ),
    )


def _format_candidate(state: RunState) -> str:
    return _("val loss {loss} · {corpus} · {model}").format(
        loss=format_loss(state.val_loss),
        corpus=format_run_corpus(state),
        model=state.model or format_status(state),
    )


def _read_runs(
    cache: RunCache, states: Sequence[RunState]
) -> tuple[list[RunSummary], list[RunMetrics]]:
    return cache.read_summaries(states), cache.read_metrics(states)
