"""Saving a chart, a report, metrics or a configuration from the Runs screen."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from textual.dom import DOMNode

from rnn_tui.engine.runs.metrics import format_metrics_csv
from rnn_tui.engine.runs.store import open_run
from rnn_tui.engine.translation import _
from rnn_tui.tui.jobs import check_cancelled
from rnn_tui.tui.modals.menu import MenuItem, MenuModal
from rnn_tui.tui.modals.text_files import prompt_to_save_file
from rnn_tui.tui.widgets.chart_grid import ChartPanel
lazy from rnn_tui.engine.runs.report import render_report
lazy from rnn_tui.tui.view_export import render_chart_svg


class SaveOption(NamedTuple):
    description: str
    scope: str  # which runs it covers
    default_stem: str
    suffix: str
    render_content: Callable[[], str]  # called in the background


def list_save_options(
    *,
    metric_name: str,
    panel: ChartPanel,
    plotted_names: Sequence[str],
    listed_names: Sequence[str],
    highlighted_name: str,
) -> list[SaveOption]:
    plotted_scope = _("plotted runs: {count}").format(count=len(plotted_names))
    names_by_scope = {plotted_scope: plotted_names}
    if set(listed_names) != set(plotted_names):
        names_by_scope[_("listed runs: {count}").format(count=len(listed_names))] = listed_names
    description = _("Chart: {title}").format(title=panel.title)
    render_chart = partial(_render_panel, panel)
    options = [SaveOption(description, plotted_scope, metric_name, ".svg", render_chart)]
    for description, stem, suffix, render in (
        (_("Report with plots and samples"), "report", ".html", _render_report),
        (_("Metrics at each logged step"), "metrics", ".csv", _render_metrics),
    ):
        options += [
            SaveOption(description, scope, stem, suffix, partial(render, names))
            for scope, names in names_by_scope.items()
        ]
    render_config = partial(_render_config, highlighted_name)
    description = _("Configuration for train --config")
    return [
        *options,
        SaveOption(description, highlighted_name, highlighted_name, ".toml", render_config),
    ]


def prompt_to_save_option(node: DOMNode, options: Sequence[SaveOption]) -> None:
    """Ask which of `options` to save, and then for the file."""

    def prompt_for_file(option: SaveOption | None) -> None:
        if option:
            renderers = {option.suffix: option.render_content}
            prompt_to_save_file(node, option.description, option.default_stem, renderers)

    items = [
        MenuItem(option.description, option, f"{option.suffix[1:].upper():5} {option.scope}")
        for option in options
    ]
    node.app.push_screen(MenuModal(_("Save to a file"), items), prompt_for_file)


def _render_panel(panel: ChartPanel) -> str:
    return render_chart_svg(panel.chart, panel.title)


def _render_report(names: Sequence[str]) -> str:
    return render_report(names, progress=check_cancelled)


def _render_metrics(names: Sequence[str]) -> str:
    return format_metrics_csv({name: open_run(name).history.rows for name in names})


def _render_config(name: str) -> str:
    return open_run(name).format_config()
