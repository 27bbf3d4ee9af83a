"""Text colored by one unit's activation, and a search for the units that track a feature."""

import math
from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple

from rich.cells import cell_len
from textual import events, on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical

from rnn_tui.engine import limits
from rnn_tui.engine.data.tokenizer import NormalizedPrompt
from rnn_tui.engine.inference.backend import ACTIVATION_NAMES, FloatArray, Unit
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.inference.options import generate_seed
from rnn_tui.engine.inference.request import GenerationRequest
from rnn_tui.engine.interpretability.activations import activations
from rnn_tui.engine.interpretability.features import (
    FEATURE_TITLES,
    FEATURES,
    Feature,
    make_regex_feature,
)
from rnn_tui.engine.interpretability.unit_search import MIN_CORRELATION, Finder, UnitCorrelation
from rnn_tui.engine.setting_spec import SettingSpec
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.cycling import get_next_option
from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.jobs import ExclusiveJobRunner, check_cancelled
from rnn_tui.tui.modals.form import prompt_for_text
from rnn_tui.tui.modals.text_files import prompt_to_open_text
from rnn_tui.tui.notifications import notify_info
from rnn_tui.tui.screens.activations_bindings import ACTIVATIONS_BINDINGS
from rnn_tui.tui.screens.activations_saving import prompt_to_save_activations
from rnn_tui.tui.screens.base import BaseScreen
from rnn_tui.tui.widgets.activation_extremes import ActivationExtremes
from rnn_tui.tui.widgets.activation_heatmap import ActivationHeatmap
from rnn_tui.tui.widgets.row_widget import StyledRow, pad_or_truncate, set_border_titles
from rnn_tui.tui.widgets.virtual_list import VirtualList

# Selecting a feature shows its example text, unless the user's text is longer than this.
_MAX_REPLACEABLE_LENGTH = 200
_FEATURE_LABELS = FEATURE_TITLES | {"position in a line of verse": _("position in the verse")}
_SIGNAL_LABELS = {
    "hidden": _("hidden state"),
    "cell": _("cell state"),
    "input gate": _("input gate"),
    "forget gate": _("forget gate"),
    "output gate": _("output gate"),
    "reset gate": _("reset gate"),
    "update gate": _("update gate"),
}
_CLAMP_VALUE_SPEC = SettingSpec("value", float, _("The clamped activation."), minimum=-math.inf)


class _SearchResult(NamedTuple):
    label: str
    feature: Feature
    correlations: list[UnitCorrelation]  # best first; empty if the feature is nearly constant


class ActivationsScreen(BaseScreen):
    BINDING_GROUP_TITLE = pgettext("tab", "Neurons")
    HELP = _(
        "Each character is colored by one unit's activation just after reading it: red is positive "
        "and blue is negative. The list gives each feature's best unit and its Pearson correlation "
        "r, measured on text that was not used to select it. Below {threshold}, no unit "
        "counts as tracking the feature."
    ).format(threshold=MIN_CORRELATION)
    DEFAULT_CSS = """
    ActivationsScreen.-short LineChart { display: none; }
    ActivationsScreen #sidebar { width: 30%; min-width: 35; max-width: 64; }
    ActivationsScreen #features { height: 10; }
    ActivationsScreen VirtualList, ActivationsScreen ActivationExtremes { height: 1fr; }
    """
    AUTO_FOCUS = "VirtualList"
    BINDINGS: ClassVar[list[BindingType]] = ACTIVATIONS_BINDINGS

    def __init__(self, model: Model, draft_text: str, request: GenerationRequest) -> None:
        super().__init__()
        self.unit = Unit(0, 0)
        self.activations: FloatArray | None = None  # of `_text`, for the unit's layer and signal
        self._model = model
        self._clamped_model: Model | None = None  # set while `_text` is its output
        self._request = request
        self._draft_text = draft_text
        self._user_text = draft_text  # the text that the user selected; "" for none
        self._text = draft_text
        self._caption = ""
        self._finder: Finder | None = None
        self._heatmap = ActivationHeatmap()
        self._result_list = VirtualList[_SearchResult](
            self._render_result, _("Searching…"), render_header=self._render_header
        )
        self._extremes = ActivationExtremes(classes="pane")
        self._search_runner = ExclusiveJobRunner(self)
        self._text_runner = ExclusiveJobRunner(self)
        self._clamp_runner = ExclusiveJobRunner(self)
        self._activation_runner = ExclusiveJobRunner(self)

    def compose_content(self) -> ComposeResult:
        with Horizontal():
            yield self._heatmap
            with Vertical(id="sidebar"):
                with Vertical(id="features", classes="pane") as frame:
                    set_border_titles(frame, _("Unit search"))
                    yield self._result_list
                set_border_titles(self._extremes, _("Extreme activations"))
                yield self._extremes

    def on_mount(self) -> None:
        self._load_activations()
        self._search_features()

    # The unit search.

    def _search_features(self) -> None:
        text = None if self._model.corpus_directory else self._text

        def search() -> tuple[Finder, list[_SearchResult]]:
            finder = Finder(self._model, text, check_cancelled=check_cancelled)
            results = [
                _SearchResult(_FEATURE_LABELS[name], feature, finder.find(name))
                for name, feature in FEATURES.items()
            ]
            return finder, sorted(results, key=_get_best_absolute_correlation, reverse=True)

        def show_results(outcome: tuple[Finder, list[_SearchResult]]) -> None:
            self._finder, results = outcome
            self._result_list.set_items(results, 0)
            self._show_result()

        def show_error(message: str) -> None:
            self._result_list.empty_message = _("Press o for a text to search.")
            self._result_list.update_rows()
            if not self._text:
                self._heatmap.show_message(message)

        self._search_runner.start(search, show_results, show_error)

    def _render_header(self, width: int) -> StyledRow:
        correlation = pgettext("column", "BEST r")
        feature = pad_or_truncate(pgettext("column", "FEATURE"), width - cell_len(correlation))
        return [(feature + correlation, self._result_list.palette.muted)]

    def _render_result(self, result: _SearchResult, width: int) -> StyledRow:
        palette = self._result_list.palette
        if not result.correlations:
            summary = (_("absent"), palette.muted)
        elif result.correlations[0].tracks:
            summary = (f"{result.correlations[0].strength:+.2f}", palette.success)
        else:
            summary = (_("no unit"), palette.muted)
        label = pad_or_truncate(escape_single_line(result.label), width - cell_len(summary[0]) - 1)
        return [(f"{label} ", palette.plain), summary]

    @on(VirtualList.Highlighted)
    def _handle_highlight(self) -> None:
        if self._user_text == self._draft_text:  # the user has not opened or pasted a text
            self._user_text = ""
        self._show_result()

    def _show_result(self, rank: int = 0) -> None:
        """Select the unit of this rank for the highlighted feature."""
        result = self._result_list.highlighted_item
        if self._finder is None or result is None:
            return
        if result.correlations:
            correlation = result.correlations[rank % len(result.correlations)]
            self.unit = correlation.unit
            template = (
                "r = {r:+.2f}" if correlation.tracks else _("r = {r:+.2f}, too weak to count")
            )
            self._caption = template.format(r=correlation.strength)
        else:
            self._caption = _("the feature is too rare in this text")
        self._clamp_runner.cancel()
        if len(self._user_text) > _MAX_REPLACEABLE_LENGTH:
            self._set_text(self._text)
        else:
            self._activation_runner.cancel()
            self.activations = None
            self._text_runner.start(
                partial(self._finder.get_example_text, result.feature), self._set_text
            )

    # The displayed text.

    def _set_text(self, text: str, clamped_model: Model | None = None) -> None:
        self._text = text
        self._clamped_model = clamped_model
        self._load_activations()

    def _show_user_text(self, text: str) -> None:
        def show_normalized(normalized: NormalizedPrompt) -> None:
            for note in normalized.notes:
                notify_info(self, note)
            self._set_text(normalized.text)
            if self._model.corpus_directory is None:
                self._search_features()

        self._user_text = text[: limits.MAX_PROMPT_CHARS]
        self._clamp_runner.cancel()
        self._text_runner.start(
            partial(self._model.fit, self._user_text, whole=True), show_normalized
        )

    def _load_activations(self) -> None:
        def show_activations(values: FloatArray) -> None:
            self.activations = values
            self._update_display()

        self.activations = None
        job = partial(
            activations,
            self._clamped_model or self._model,
            self._text,
            self.unit.layer,
            self.unit.signal,
            check_cancelled=check_cancelled,
        )
        self._activation_runner.start(job, show_activations)

    def _format_title(self) -> str:
        return _("Layer {layer} · unit {index} · {signal}").format(
            layer=self.unit.layer, index=self.unit.index, signal=_SIGNAL_LABELS[self.unit.signal]
        )

    def _update_display(self) -> None:
        unit = self.unit
        set_border_titles(self._heatmap, self._format_title(), self._caption)
        if self.activations is not None:
            config = self._model.config
            gate_names = ACTIVATION_NAMES[config.cell][config.state_tensor_count :]
            values = self.activations[:, unit.index].tolist()
            self._heatmap.show_values(self._text, values, is_gate=unit.signal in gate_names)
            self._extremes.show_values(self._text, values)

    def _select_unit(self, unit: Unit) -> None:
        is_same_tensor = (unit.layer, unit.signal) == (self.unit.layer, self.unit.signal)
        self.unit = unit
        self._caption = ""
        if is_same_tensor:
            self._update_display()
        else:
            self._load_activations()

    # Input.

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "show_draft_text" or bool(self._draft_text)

    def on_paste(self, event: events.Paste) -> None:
        self._show_user_text(event.text)

    def action_show_draft_text(self) -> None:
        self._show_user_text(self._draft_text)

    def action_open_text(self) -> None:
        prompt_to_open_text(self, _("Open a text to color"), self._show_user_text)

    def action_save(self) -> None:
        if self.activations is not None and self._text:
            title = " · ".join(
                filter(None, [self._model.name, self._format_title(), self._caption])
            )
            stem = f"layer-{self.unit.layer}-unit-{self.unit.index}"
            prompt_to_save_activations(self._heatmap, stem, title)

    def action_scroll_pages(self, page_count: int) -> None:
        self._heatmap.scroll_pages(page_count)

    def action_move_unit(self, delta: int) -> None:
        index = (self.unit.index + delta) % self._model.config.hidden_size
        self._select_unit(replace(self.unit, index=index))

    def action_go_to_unit(self) -> None:
        def select_index(index: int) -> None:
            self._select_unit(replace(self.unit, index=index))

        spec = SettingSpec("index", int, _("The unit."), maximum=self._model.config.hidden_size - 1)
        prompt_for_text(
            self, _("Go to a unit"), _("Index"), str(self.unit.index), spec.parse, select_index
        )

    def action_next_best_unit(self) -> None:
        if result := self._result_list.highlighted_item:
            units = [correlation.unit for correlation in result.correlations]
            self._show_result(units.index(self.unit) + 1 if self.unit in units else 0)

    def action_cycle_layer(self) -> None:
        layer = (self.unit.layer + 1) % self._model.config.layer_count
        self._select_unit(replace(self.unit, layer=layer))

    def action_cycle_signal(self) -> None:
        names = ACTIVATION_NAMES[self._model.config.cell]
        signal = get_next_option(names, self.unit.signal)
        self._select_unit(replace(self.unit, signal=signal))

    def action_search_regex(self) -> None:
        def compile_pattern(pattern: str) -> tuple[str, Feature]:
            return pattern, make_regex_feature(pattern)

        def search(compiled: tuple[str, Feature]) -> None:
            pattern, feature = compiled
            if finder := self._finder:
                self._search_runner.start(
                    lambda: _SearchResult(f"/{pattern}/", feature, finder.match(pattern)),
                    add_result,
                )

        def add_result(result: _SearchResult) -> None:
            others = [other for other in self._result_list.items if other.label != result.label]
            self._result_list.set_items([result, *others], 0)
            self._handle_highlight()

        title = _("Find units that track a regular expression")
        prompt_for_text(self, title, _("Pattern"), r"\d+", compile_pattern, search)

    def action_clamp_unit(self) -> None:
        unit = self.unit

        def clamp_model(text: str) -> tuple[Model, float]:
            value = _CLAMP_VALUE_SPEC.parse(text)
            return self._model.holding(unit, value), value

        max_value = 1.0
        if self.activations is not None:
            max_value = float(self.activations[:, unit.index].max(initial=0))
        prompt_for_text(
            self,
            _("Clamp unit {index}, and generate").format(index=unit.index),
            _("Value"),
            f"{max_value:.2g}",
            clamp_model,
            lambda clamped: self._generate_clamped(unit, *clamped),
        )

    def _generate_clamped(self, unit: Unit, model: Model, value: float) -> None:
        def show_text(text: str) -> None:
            self._caption = _("unit {index} clamped to {value:g}").format(
                index=unit.index, value=value
            )
            self._set_text(text, model)

        request = replace(self._request, seed=generate_seed())
        self._text_runner.cancel()
        self._clamp_runner.start(
            lambda: request.generate_draft(model, check_cancelled).text, show_text
        )


def _get_best_absolute_correlation(result: _SearchResult) -> float:
    return abs(result.correlations[0].strength) if result.correlations else 0
