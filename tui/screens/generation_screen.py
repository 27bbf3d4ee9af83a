"""The base class of the screens that run one prompt and seed on several checkpoints."""

from collections.abc import Sequence
from dataclasses import replace

from textual.binding import Binding, BindingType
from textual.reactive import var

from rnn_tui.engine.inference.options import generate_seed
from rnn_tui.engine.inference.request import GenerationRequest
from rnn_tui.engine.translation import _
from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.modals.form import prompt_for_text
from rnn_tui.tui.modals.text_files import prompt_to_save_file
from rnn_tui.tui.screens.base import BaseScreen
from rnn_tui.tui.widgets.line_chart import LineChart
from rnn_tui.tui.widgets.row_widget import (
    StyledRows,
    get_row_width,
    pad_or_truncate,
    set_border_titles,
)
from rnn_tui.tui.widgets.sample_panel import SamplePanel
from rnn_tui.tui.widgets.theme_observer import ThemeObserver
lazy from rnn_tui.tui.view_export import render_chart_svg

_CHART_TITLE = _("Loss (nats/char)")
_NEWLINE_SYMBOL = "⏎"  # represents a newline in a single-line input

GENERATION_BINDINGS: list[BindingType] = [
    Binding("p", "edit_prompt", _("prompt"), tooltip=_("Change the prompt")),
    Binding("r", "reseed", _("new seed"), tooltip=_("Use a new seed")),
    Binding("c", "toggle_surprisal", _("color"), tooltip=_("Color the text by surprisal")),
    Binding("w", "save", _("save"), tooltip=_("Save the samples or the loss chart to a file")),
    Binding("pageup", "scroll_pages(-1)", show=False),
    Binding("pagedown", "scroll_pages(1)", show=False, tooltip=_("Scroll the samples")),
]


class GenerationScreen(BaseScreen, ThemeObserver):
    """A subclass lists `GENERATION_BINDINGS` after its own, which then lead the footer."""

    DEFAULT_CSS = """
    GenerationScreen LineChart { height: 2fr; display: none; }
    GenerationScreen.-tall LineChart { display: block; }
    """

    show_surprisal = var(False, init=False)

    def __init__(self, request: GenerationRequest, loss_chart: LineChart) -> None:
        super().__init__()
        self.request = request
        self.loss_chart = loss_chart
        loss_chart.add_class("pane")
        self.status_line = StyledRows()

    def list_visible_panels(self) -> Sequence[SamplePanel]:
        raise NotImplementedError

    def list_model_names(self) -> Sequence[str]:
        """Return one for each visible panel."""
        raise NotImplementedError

    def update_samples(self) -> None:
        panels = self.list_visible_panels()
        for panel, model_name in zip(panels, self.list_model_names(), strict=True):
            panel.show_sample(model_name, self.request, show_surprisal=self.show_surprisal)
        legend = panels[0].view.render_legend() if self.show_surprisal else []
        status = _("seed {seed} · temperature {temperature:g} · prompt “{prompt}”").format(
            seed=self.request.seed,
            temperature=self.request.sampling.temperature,
            prompt=escape_single_line(self.request.prompt),
        )
        status = pad_or_truncate(f" {status}", self.size.width - get_row_width(legend) - 1)
        self.status_line.set_rows([(f"{status} ", self.status_line.palette.muted), *legend])

    def handle_theme_change(self) -> None:
        self.update_samples()

    def on_mount(self) -> None:
        set_border_titles(self.loss_chart, _CHART_TITLE)
        self.update_samples()

    def on_resize(self) -> None:
        self.update_samples()

    def watch_show_surprisal(self) -> None:
        self.update_samples()

    def action_edit_prompt(self) -> None:
        def set_prompt(text: str) -> None:
            self.request = replace(self.request, prompt=text.replace(_NEWLINE_SYMBOL, "\n"))
            self.update_samples()

        initial_value = self.request.prompt.replace("\n", _NEWLINE_SYMBOL)
        prompt_for_text(self, _("Change the prompt"), _("Prompt"), initial_value, str, set_prompt)

    def action_reseed(self) -> None:
        self.request = replace(self.request, seed=generate_seed())
        self.update_samples()

    def action_toggle_surprisal(self) -> None:
        self.show_surprisal = not self.show_surprisal

    def action_scroll_pages(self, page_count: int) -> None:
        for panel in self.list_visible_panels():
            panel.view.action_scroll_pages(page_count)

    def action_save(self) -> None:
        seed = self.request.seed
        samples = "\n".join(
            f"## {panel.model_name}, seed {seed}\n\n{panel.draft.text}\n"
            for panel in self.list_visible_panels()
            if panel.draft
        )
        chart = self.loss_chart.build_chart(self.loss_chart.palette)
        renderers = {".svg": lambda: render_chart_svg(chart, _CHART_TITLE)}
        if samples:
            renderers = {".txt": lambda: samples} | renderers
        title = _("Save the samples (.txt) or the loss chart (.svg)")
        prompt_to_save_file(self, title, f"{self.tab}-{seed}", renderers)
