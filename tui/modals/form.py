"""A form of labeled fields, which stays open until its values are valid."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.dom import DOMNode
from textual.widgets import Input, Static

from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.engine.setting_spec import SettingSpec
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.escaping import escape_controls
from rnn_tui.tui.jobs import ExclusiveJobRunner
from rnn_tui.tui.modals.base import BaseModal, ScrollArea, create_frame
from rnn_tui.tui.modals.field_grid import FieldGrid, FieldSpec

type FormValues = Mapping[str, str]  # by `FieldSpec.key`

_OPTION_LABELS = {
    "--seed": pgettext("option", "seed"),
    "--temperature": pgettext("option", "temperature"),
    "--length": pgettext("option", "length"),
    "--match": pgettext("option", "match"),
    "--template": pgettext("option", "template"),
    "--stop": pgettext("option", "stop"),
    "--min-length": pgettext("option", "min-length"),
    "--max-length": pgettext("option", "max-length"),
}


class FormModal[T](BaseModal[T]):
    DEFAULT_CSS = """
    FormModal .fields { height: auto; max-height: 100%; }
    FormModal .notes { dock: bottom; height: auto; padding-top: 1; }
    FormModal .field-help { height: 2; }
    FormModal .message { height: auto; min-height: 1; }
    FormModal .error { color: $error; }
    """
    AUTO_FOCUS = ""  # the grid sets the focus
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,ctrl+s", "submit")]

    def __init__(
        self,
        title: str,
        fields: Sequence[FieldSpec],
        process: Callable[[FormValues], T],
        *,
        submit_hint: str = _("enter accept"),
        in_background: bool = False,
    ) -> None:
        """`process` converts the values to the result. If it raises, the form shows the error.

        Set `in_background` if `process` is slow. Closing the form then cancels it.
        """
        super().__init__()
        self._form_title = title
        self._field_specs = fields
        self._process = process
        self._submit_hint = submit_hint
        self._submit_runner = ExclusiveJobRunner(self) if in_background else None
        self._help_line = Static(classes="field-help")
        self.fields = FieldGrid(fields)
        self._message = ""
        self._message_line = Static(classes="message")

    def compose(self) -> ComposeResult:
        hints = [self._submit_hint, _("esc cancel")]
        if any(field.choices for field in self._field_specs):
            hints.insert(0, _("←→ or space choose"))
        with create_frame(self._form_title, " · ".join(hints)):
            yield from self.compose_body()

    def compose_body(self) -> ComposeResult:
        with ScrollArea(classes="fields", can_focus=False):
            yield self.fields
        with Vertical(classes="notes"):
            if any(field.help for field in self._field_specs):
                yield self._help_line
            yield self._message_line

    def get_values(self) -> FormValues:
        return self.fields.get_values()

    def show_message(self, message: str) -> None:
        self._set_message(message, is_error=False)

    def show_error(self, message: str) -> None:
        self._set_message(message, is_error=True)

    def _set_message(self, message: str, *, is_error: bool) -> None:
        self._message_line.set_class(is_error, "error")
        if message != self._message:  # an update lays out the whole form
            self._message = message
            self._message_line.update(Content(escape_controls(message)))

    @on(FieldGrid.Focused)
    def _show_field_help(self) -> None:
        help_text = escape_controls(self.fields.focused_field.help)
        self._help_line.update(Content(help_text), layout=False)

    @on(Input.Submitted)
    def action_submit(self) -> None:
        self.submit(self._process)

    def submit(self, process: Callable[[FormValues], T]) -> None:
        process_values = partial(process, self.get_values())
        if self._submit_runner is None:
            try:
                self.dismiss(process_values())
            except (UserError, OSError) as error:
                self.show_error(format_error(error))
        elif not self._submit_runner.is_busy:
            self.show_message(_("Working…"))
            self._submit_runner.start(process_values, self.dismiss, self.show_error)


def prompt_for_text[T](
    node: DOMNode,
    title: str,
    label: str,
    initial_value: str,
    process: Callable[[str], T],
    on_result: Callable[[T], object],
    *,
    help_text: str = "",
    in_background: bool = False,
) -> None:
    """Open a `FormModal` with one field. `on_result` is not called if the user cancels."""

    def handle_result(result: T | None) -> None:
        if result is not None:
            on_result(result)

    form = FormModal(
        title,
        [FieldSpec("value", label, initial_value, help=help_text)],
        lambda values: process(values["value"]),
        in_background=in_background,
    )
    node.app.push_screen(form, handle_result)


def get_setting_label(spec: SettingSpec) -> str:
    return _OPTION_LABELS.get(spec.flag) or spec.flag.removeprefix("--")
