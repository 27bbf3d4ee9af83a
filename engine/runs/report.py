"""The HTML report of some runs: their ranking, plots, settings, samples and commands."""

import math
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from rnn_tui.engine.data.formats import FORMAT_HANDLERS
from rnn_tui.engine.enums import DeviceType
from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.engine.export.html_report import (
    ReportPage,
    RunGroup,
    RunSection,
    TableColumn,
    is_report_file,
    render_html,
)
from rnn_tui.engine.export.output_file import OutputFile
from rnn_tui.engine.export.svg_plot import COLORS
from rnn_tui.engine.inference.preview import generate_preview
from rnn_tui.engine.runs.comparison import (
    CORPUS_SETTING,
    RunComparison,
    RunSelection,
    RunSummary,
    compare_runs,
    format_group_label,
    resolve_runs,
)
from rnn_tui.engine.runs.model_loader import load
from rnn_tui.engine.runs.report_plots import render_plots
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.runs.status_labels import STATUS_LABELS, format_budget
from rnn_tui.engine.settings import RUN_SETTING_SPECS
from rnn_tui.engine.translation import _

type ProgressCallback = Callable[[float], None]  # receives the fraction done; may raise to cancel

# Only this many runs are plotted and sampled: each color is used for a solid and a dashed line.
MAX_DETAILED_RUNS = 2 * len(COLORS)
_SAMPLE_SEED = 0
_HTML_SUFFIXES = (".html", ".htm")
_MISSING_VALUE = "–"


def write_report(
    runs: RunSelection,
    output: str | Path,
    *,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
) -> RunComparison:
    """Write a report to `output`. It replaces an earlier report, or with `overwrite` any file."""
    output_file = OutputFile.resolve(output)
    if path := output_file.find_conflicting_path(_HTML_SUFFIXES):
        message = _("Cannot write {path}: a report is .html, not {suffix}.")
        raise UserError(message.format(path=path, suffix=path.suffix))
    if not (overwrite or is_report_file(output_file.path)):
        output_file.check_absent()
    builder = _PageBuilder(resolve_runs(runs))
    output_file.write(render_html(builder.build_page(progress)).encode())
    return builder.comparison


def render_report(runs: RunSelection, *, progress: ProgressCallback | None = None) -> str:
    """Return the HTML that `write_report` would write."""
    return render_html(_PageBuilder(resolve_runs(runs)).build_page(progress))


class _PageBuilder:
    def __init__(self, runs: Sequence[Run]) -> None:
        if not runs:
            raise UserError(_("A report needs at least one run."))
        self.comparison = compare_runs(runs)
        self._runs = {run.name: run for run in runs}
        self._summaries = self.comparison.runs
        self._ranks = self.comparison.ranks
        self._rank_labels = self.comparison.rank_labels
        # The best runs of every validation set come before the worse runs of any.
        by_rank = sorted(self._summaries, key=lambda each: self._ranks.get(each.name, math.inf))
        top_names = {summary.name for summary in by_rank[:MAX_DETAILED_RUNS]}
        self._detailed_names = [each.name for each in self._summaries if each.name in top_names]
        self._best_names = {
            summary.name
            for ranking in self.comparison.rankings
            for summary in ranking
            if len(ranking) > 1 and self._ranks[summary.name] == 1
        }
        self._differing = self.comparison.varied_settings + self.comparison.derived_settings
        self._has_accuracy = any(each.state.accuracy is not None for each in self._summaries)

    def build_page(self, progress: ProgressCallback | None) -> ReportPage:
        comparison = self.comparison
        sections = {}
        for index, summary in enumerate(self._summaries):
            if progress:
                progress(index / len(self._summaries))
            sections[summary.name] = self._build_section(summary)
        timestamp = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %z")
        return ReportPage(
            title=self._format_title(),
            subtitle=_("Written by rnn-tui on {date}.").format(date=timestamp),
            conclusions=comparison.describe_best(),
            columns=list(self._format_row(self._summaries[0])),
            groups=[
                RunGroup(heading, [sections[summary.name] for summary in summaries])
                for heading, summaries in self._list_groups()
            ],
            table_note=_(
                "The validation loss is that of a run's best weights, in nats per character. "
                "Lower is better."
            ),
            plots=render_plots({name: self._runs[name].history for name in self._detailed_names}),
            plot_note=self._describe_plots(),
            shared_settings=self._list_shared_settings(),
        )

    def _format_title(self) -> str:
        first, *others = self._summaries
        if not others:
            return _("Run {name}").format(name=first.name)
        if first.state.sweep and all(each.state.sweep == first.state.sweep for each in others):
            return _("Sweep {name}").format(name=first.state.sweep)
        return _("Comparison of {count:,} runs").format(count=len(self._summaries))

    def _list_groups(self) -> list[tuple[str, list[RunSummary]]]:
        rankings = self.comparison.rankings
        groups = []
        for index, ranking in enumerate(rankings):
            heading = _("Validation set {label}").format(label=format_group_label(index))
            groups.append((heading if len(rankings) > 1 else "", ranking))
        if self.comparison.unranked:
            groups.append((_("No validation loss"), self.comparison.unranked))
        return groups

    def _describe_plots(self) -> str:
        if len(self._summaries) <= MAX_DETAILED_RUNS:
            return _("Point at a line to see its run.")
        message = _("The plots show the best {count} runs. Point at a line to see its run.")
        return message.format(count=MAX_DETAILED_RUNS)

    def _list_shared_settings(self) -> list[tuple[str, str]]:
        names = [
            name for name in (CORPUS_SETTING, *RUN_SETTING_SPECS) if name not in self._differing
        ]
        # A run that has not started lacks the automatic values.
        return _list_settings(max(self._summaries, key=lambda each: len(each.settings)), names)

    def _build_section(self, summary: RunSummary) -> RunSection:
        name = summary.name
        state = summary.state
        is_detailed = name in self._detailed_names
        sample_caption, sample = _generate_sample(state) if is_detailed else _get_preview(state)
        return RunSection(
            name=name,
            rank=self._rank_labels.get(name, ""),
            is_best=name in self._best_names,
            color_index=self._detailed_names.index(name) if is_detailed else None,
            cells=list(self._format_row(summary).values()),
            description=" · ".join(
                filter(
                    None, [state.model, state.device, state.precision, format_budget(state.budget)]
                )
            ),
            settings=_list_settings(summary, self._differing),
            sample_caption=sample_caption,
            sample=sample,
            commands=_format_commands(self._runs[name], state),
            notes=state.notes,
            error=state.error,
        )

    def _format_row(self, summary: RunSummary) -> dict[TableColumn, str]:
        """The scores are first, so that they are visible however many settings differ."""
        state = summary.state
        bits = None if state.val_loss is None else state.val_loss / math.log(2)
        scores = {
            _("Validation loss"): _format_number(state.val_loss, ".4f"),
            _("Bits per character"): _format_number(bits, ".4f"),
        }
        if self._has_accuracy:
            scores[_("Accuracy")] = _format_number(state.accuracy, ".1%")
        settings = {
            _get_option_name(name): summary.format_setting(name) or _MISSING_VALUE
            for name in self.comparison.varied_settings
        }
        costs = {
            _("Parameters"): _format_number(state.parameters or None, ","),
            _("Steps"): f"{state.step:,}",
            _("Time"): str(timedelta(seconds=round(state.seconds))),
        }
        status = {_("Status"): STATUS_LABELS[state.status]}
        return {
            TableColumn(header, is_numeric=cells is scores or cells is costs): text
            for cells in (scores, settings, costs, status)
            for header, text in cells.items()
        }


def _generate_sample(state: RunState) -> tuple[str, str]:
    """Return a caption and a sample. All runs use one seed, so that the samples are comparable."""
    if state.weights_step is None:
        return _get_preview(state)
    try:
        model = load(state.name, device=DeviceType.CPU)
        sample = generate_preview(model, _SAMPLE_SEED)
    except (UserError, OSError) as error:
        return _("No sample"), format_error(error)
    caption = _("Sample of the best weights, from step {step:,}")
    return caption.format(step=model.trained_steps), sample


def _get_preview(state: RunState) -> tuple[str, str]:
    return _("The latest sample from training"), state.sample


def _format_commands(run: Run, state: RunState) -> str:
    commands = []
    with suppress(UserError, OSError):  # the run's request is unreadable
        commands.append(run.command)
    if state.format and state.weights_step is not None:
        has_inputs = FORMAT_HANDLERS[state.format].has_input_target_rows
        commands.append(shlex.join(["rnn-tui", "predict" if has_inputs else "sample", run.name]))
    return "\n".join(commands)


def _list_settings(summary: RunSummary, names: Iterable[str]) -> list[tuple[str, str]]:
    pairs = ((_get_option_name(name), summary.format_setting(name)) for name in names)
    return [(option, value) for option, value in pairs if value]


def _get_option_name(setting: str) -> str:
    spec = RUN_SETTING_SPECS.get(setting)
    return spec.flag.removeprefix("--") if spec else setting


def _format_number(value: float | None, specification: str) -> str:
    return _MISSING_VALUE if value is None else format(value, specification)
