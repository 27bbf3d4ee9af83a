"""Rendering the selected run's progress and description as the rows of the training pane."""

from rich.cells import cell_len

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.translation import _, ngettext, pgettext
from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.formatting import (
    format_accuracy,
    format_bytes,
    format_count,
    format_duration,
    format_loss,
)
from rnn_tui.tui.model_summary import format_architecture, format_parameter_counts
from rnn_tui.tui.run_monitor import RunSummary
from rnn_tui.tui.themes import Palette
from rnn_tui.tui.widgets.row_widget import StyledRow, render_labeled_values, select_fitting_text

_MIN_BAR_WIDTH = 6


def render_progress_rows(
    state: RunState, summary: RunSummary, width: int, palette: Palette
) -> list[StyledRow]:
    """Return the rows for any accuracy, the progress bar and the model."""
    if state.status is RunStatus.QUEUED:
        variants = [
            _("Queued. It starts when a device is free; [ and ] move it, and p cancels it."),
            _("Queued: [ ] move it, p cancels it."),
        ]
        return [[(select_fitting_text(variants, width), palette.warning)]]
    rows: list[StyledRow] = []
    if accuracy := format_accuracy(state):
        compact_accuracy = format_accuracy(state, compact=True)
        variants = [
            accuracy,
            _("accuracy {value}").format(value=compact_accuracy),
            compact_accuracy,
        ]
        rows.append([(select_fitting_text(variants, width), palette.success)])
    rows.append(_render_progress_bar(state, width, palette))
    if state.model:
        variants = list(map(escape_single_line, _list_model_descriptions(state, summary)))
        rows.append([(select_fitting_text(variants, width), palette.muted)])
    return rows


def render_baseline_row(state: RunState, width: int, palette: Palette) -> StyledRow:
    """For the sparklines, which have no legend."""
    templates = (_("loss in nats/char · unigram baseline {loss}"), _("unigram baseline {loss}"))
    variants = [template.format(loss=format_loss(state.baseline, 2)) for template in templates]
    return [(select_fitting_text(variants, width), palette.muted)]


def render_fact_rows(
    state: RunState, summary: RunSummary, width: int, palette: Palette
) -> list[StyledRow]:
    """Return labeled values for the panel beside the chart."""
    facts = {pgettext("run", "Corpus"): state.corpus}
    if state.val_loss is not None:
        facts[pgettext("run", "Best val loss")] = _("{loss} nats/char").format(
            loss=format_loss(state.val_loss)
        )
    if state.device:
        facts[pgettext("run", "Device")] = f"{state.device} {state.precision}"
    if summary.disk_bytes:
        facts[pgettext("run", "On disk")] = format_bytes(summary.disk_bytes)
    if summary.snapshot_bytes:
        facts[pgettext("run", "Snapshots")] = _("{size} (x frees it)").format(
            size=format_bytes(summary.snapshot_bytes)
        )
    return render_labeled_values(facts, width, palette)


def _render_progress_bar(state: RunState, width: int, palette: Palette) -> StyledRow:
    text = f" {state.progress:.0%}  {_format_timing(state)}"
    variants = [text]
    if state.chars_per_second:
        speed = _("{count} chars/s").format(count=format_count(state.chars_per_second))
        variants.insert(0, f"{text}  {speed}")
    text = select_fitting_text(variants, width - _MIN_BAR_WIDTH)
    bar_width = max(0, width - cell_len(text))
    filled_width = round(state.progress * bar_width)
    return [
        ("━" * filled_width, palette.success),
        ("─" * (bar_width - filled_width), palette.muted),
        (text, palette.plain),
    ]


def _format_timing(state: RunState) -> str:
    if not state.status.is_active:
        message = ngettext("{count:,} step in {time}", "{count:,} steps in {time}", state.step)
        return message.format(count=state.step, time=format_duration(state.seconds))
    if state.seconds_left is None:
        return _("starting…")
    return _("{time} left").format(time=format_duration(state.seconds_left))


def _list_model_descriptions(state: RunState, summary: RunSummary) -> list[str]:
    """From the longest to the shortest."""
    if summary.model_config is None:
        return [state.model]
    architecture = format_architecture(summary.model_config)
    parameter_counts = format_parameter_counts(summary.model_config)
    total = _("{count} parameters").format(count=format_count(state.parameters))
    return [
        f"{architecture} · {parameter_counts}",
        f"{architecture} · {total} · {state.device}",
        f"{architecture} · {total}",
        f"{architecture} · {format_count(state.parameters)}",
        architecture,
    ]
