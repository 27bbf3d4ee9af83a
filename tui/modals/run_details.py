"""A run's result, source, hyperparameters and log, and the command that would repeat it."""

from functools import partial
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.translation import _
from rnn_tui.tui.formatting import (
    format_accuracy,
    format_bytes,
    format_duration,
    format_loss,
    format_status,
)
from rnn_tui.tui.jobs import ExclusiveJobRunner
from rnn_tui.tui.modals.base import BaseModal, ScrollArea, create_frame
from rnn_tui.tui.modals.section_view import Section, SectionView
from rnn_tui.tui.model_summary import LabeledValues, describe_network, describe_training
from rnn_tui.tui.notifications import copy_and_notify

_MAX_LOG_CHARS = 20_000


class _RunDetails(NamedTuple):
    command: str
    sections: list[Section]


class RunDetailsModal(BaseModal[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "copy_command"),
        Binding("q,enter", "dismiss"),
    ]

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run
        self._sections = SectionView()
        self._command = ""

    def compose(self) -> ComposeResult:
        key_hints = _("↑↓ scroll · y copy the command · esc close")
        with create_frame(self._run.name, key_hints, tall=True), ScrollArea(classes="sections"):
            yield self._sections

    def on_mount(self) -> None:
        ExclusiveJobRunner(self).start(partial(_read_details, self._run), self._show_details)

    def action_copy_command(self) -> None:
        copy_and_notify(self, self._command)

    def _show_details(self, details: _RunDetails) -> None:
        self._command = details.command
        self._sections.set_columns(details.sections)


def describe_result(state: RunState) -> LabeledValues:
    """The values that the run does not have yet are omitted."""
    values = {
        _("Status"): format_status(state),
        _("Error"): state.error or "",
        _("Steps"): _("{count:,} in {duration}").format(
            count=state.step, duration=format_duration(state.seconds)
        ),
    }
    losses = {_("Validation loss"): state.val_loss, _("Unigram baseline"): state.baseline}
    for label, loss in losses.items():
        if loss is not None:
            values[label] = _("{loss} nats/char").format(loss=format_loss(loss))
    values[_("Accuracy")] = format_accuracy(state, compact=True)
    values[_("Device")] = f"{state.device} {state.precision}".strip()
    return {label: value for label, value in values.items() if value}


def _read_details(run: Run) -> _RunDetails:
    state = run.state
    command = run.command
    source_lines = [*run.request.get_corpus_arguments(run.directory), *state.notes]
    sections = [
        Section(_("Result"), entries=describe_result(state).items()),
        Section(_("Source"), "\n".join(source_lines)),
        Section(_("Command"), command),
    ]
    if config := run.recipe:
        sections.append(Section(_("Network"), entries=describe_network(config.model).items()))
        sections.append(Section(_("Hyperparameters"), entries=describe_training(config).items()))
    else:
        sections.append(Section(_("Hyperparameters"), _("They are chosen when the run starts.")))
    storage = {
        _("Directory"): str(run.directory),
        _("Size"): format_bytes(run.disk_bytes),
        _("Snapshots"): f"{len(run.snapshots)} ({format_bytes(run.snapshot_bytes)})",
    }
    sections.append(Section(_("Storage"), entries=storage.items()))
    sections.append(Section(_("Log"), run.read_log()[-_MAX_LOG_CHARS:]))
    return _RunDetails(command, sections)
