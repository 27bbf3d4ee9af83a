"""A yes-or-no question."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.dom import DOMNode
from textual.widgets import Static

from rnn_tui.engine.translation import _
from rnn_tui.tui.escaping import escape_controls
from rnn_tui.tui.modals.base import BaseModal, create_frame


class ConfirmModal(BaseModal[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)"),
        Binding("n", "dismiss(False)"),
    ]

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        with create_frame(_("Are you sure?"), _("y yes · n no")):
            yield Static(Content(f"\n{escape_controls(self._question)}\n"))


def ask_to_confirm(node: DOMNode, question: str, on_confirmed: Callable[[], object]) -> None:
    def handle_answer(is_confirmed: bool | None) -> None:  # noqa: FBT001
        if is_confirmed:
            on_confirmed()

    node.app.push_screen(ConfirmModal(question), handle_answer)
