"""The text of the prompt pane's titles and status line."""

from collections.abc import Iterable, Iterator
from enum import Enum

from rich.cells import cell_len

from rnn_tui.engine.inference.request import GenerationOptions
from rnn_tui.engine.translation import _, ngettext, pgettext
from rnn_tui.tui.escaping import escape_single_line
lazy from rnn_tui.engine.drafts.persistence import get_source_name
lazy from rnn_tui.engine.drafts.session_state import SessionState
lazy from rnn_tui.engine.inference.frozen_draft import FrozenDraft
lazy from rnn_tui.engine.inference.model import Model

_SEPARATOR = " · "


class InputMode(Enum):
    """What a printable key does."""

    PROMPT = "prompt"  # types the prompt of the next draft
    EDIT = "edit"  # types into the draft
    STEER = "steer"  # runs a command


MODE_BADGES = {
    InputMode.PROMPT: pgettext("input mode", "PROMPT"),
    InputMode.EDIT: pgettext("input mode", "EDIT"),
    InputMode.STEER: pgettext("input mode", "STEER"),
}


def join_fitting(parts: Iterable[str], width: int) -> str:
    """Join `parts`, which are in order of priority, and omit each one that would not fit whole."""
    text = ""
    for part in map(escape_single_line, parts):
        joined = f"{text}{_SEPARATOR}{part}" if text else part
        if cell_len(joined) <= width:
            text = joined
    return text


def iter_title_parts(state: SessionState | None, selected_model: Model | None) -> Iterator[str]:
    """Name the draft's source, unless it is the selected run, which the training pane names."""
    yield _("3 Prompt")
    draft = state.draft if state else None
    if model := draft.model if draft else selected_model:
        if model.corpus_directory is None or not has_same_source(model, selected_model):
            yield get_source_name(model)
        yield _("step {step:,}").format(step=model.trained_steps)
    if state and state.draft_name:
        yield f"“{state.draft_name}”"


def iter_option_parts(
    draft: FrozenDraft | None, selected_model: Model | None, options: GenerationOptions
) -> Iterator[str]:
    if selected_model and selected_model.labels:
        yield _("label {label}").format(label=options.label) if options.label else _("any label")
    yield _("temperature {temperature:g}").format(temperature=options.sampling.temperature)
    if draft:
        yield _("seed {seed}").format(seed=draft.seed)


def iter_status_parts(
    state: SessionState | None, selected_model: Model | None, options: GenerationOptions
) -> Iterator[str]:
    draft = state.draft if state else None
    if draft and draft.is_repeating:
        yield _("repeating: raise the temperature (^↑)")
    if draft and (mask := draft.overlap_mask) is not None:
        yield _("{fraction:.0%} copied").format(fraction=sum(mask) / max(1, len(mask)))
    if draft and draft.branch and draft.branch.number:
        yield _("branch {number}/{branch_count}").format(**draft.branch._asdict())
    elif draft and draft.branch:
        count = draft.branch.branch_count
        yield ngettext("{count} hidden branch", "{count} hidden branches", count).format(
            count=count
        )
    is_foreign = draft is not None and not has_same_source(draft.model, selected_model)
    if not (state.constraints if state and is_foreign else options.constraints).is_empty:
        yield _("constrained (C)")
    if draft is None:
        return
    if selected_model and not has_same_source(draft.model, selected_model):
        yield _("^r tries {name}").format(name=get_source_name(selected_model))
    elif selected_model and selected_model.trained_steps > draft.model.trained_steps:
        hint = (
            _("alt+R switches to step {step:,}") if draft.is_edited else _("^r tries step {step:,}")
        )
        yield hint.format(step=selected_model.trained_steps)
    if state and not state.is_generating:  # it would repaint this row at each tick
        count = len(draft.tokens)
        yield ngettext("{count:,} char", "{count:,} chars", count).format(count=count)


def has_same_source(model: Model, other: Model | None) -> bool:
    return other is not None and get_source_name(model) == get_source_name(other)
