"""Saving the Neurons screen's view as colored HTML, a table of values or a chart."""

from functools import partial

from rnn_tui.engine.export.csv_table import format_csv
from rnn_tui.engine.translation import _
from rnn_tui.tui.escaping import render_visible_token
from rnn_tui.tui.modals.text_files import prompt_to_save_file
from rnn_tui.tui.themes import get_light_palette
from rnn_tui.tui.widgets.activation_heatmap import ActivationHeatmap
lazy from rnn_tui.tui.view_export import render_chart_svg, render_styled_html


def prompt_to_save_activations(heatmap: ActivationHeatmap, default_stem: str, title: str) -> None:
    palette = get_light_palette()
    segments = [(f"{title}\n\n", palette.plain), *heatmap.list_segments(palette)]
    renderers = {
        ".html": partial(render_styled_html, segments),
        ".csv": partial(_format_values, heatmap.text, heatmap.values),
        ".svg": partial(render_chart_svg, heatmap.build_chart(palette), title),
    }
    form_title = _("Save the colored text (.html), its values (.csv) or their chart (.svg)")
    prompt_to_save_file(heatmap, form_title, default_stem, renderers)


def _format_values(text: str, values: list[float]) -> str:
    rows = zip(range(len(text)), map(render_visible_token, text), values, strict=True)
    return format_csv([("position", "character", "activation"), *rows])
