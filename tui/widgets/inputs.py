"""Text inputs that never send a control character to the terminal."""

from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import Input, TextArea

from rnn_tui.engine.translation import _
from rnn_tui.tui.app_state import AppState
from rnn_tui.tui.escaping import UNSAFE_CHAR_CLASS, mask_controls


def is_alt_key(event: events.Key) -> bool:
    """Textual gives Alt with a letter that letter as its `character`, but it is not text."""
    return event.key.startswith("alt+")


class SanitizedInput(Input):
    """`app.tcss` makes it one row high. `compact=True` would compute its styles a second time."""

    def __init__(self, value: str = "", placeholder: str = "", **options: Any) -> None:
        super().__init__(
            mask_controls(value),
            mask_controls(placeholder),
            restrict=f"[^{UNSAFE_CHAR_CLASS}]*",
            **options,
        )
        self.cursor_blink = False  # an idle app must send no output


class PromptInput(TextArea):
    """A multi-line input. Up on its first line and Down on its last navigate the prompt history."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", _("generate"), key_display="⏎", priority=True),
        Binding(
            "ctrl+n,shift+enter,alt+enter",
            "insert_newline",
            show=False,
            tooltip=_("Start a new line in the prompt"),
        ),
    ]

    class Submitted(Message):
        pass

    def __init__(self, app_state: AppState) -> None:
        super().__init__(
            app_state.prompt, compact=True, highlight_cursor_line=False, placeholder=_("prompt")
        )
        self.cursor_blink = False
        self._app_state = app_state
        self._history_index: int | None = None  # None unless the user is navigating the history

    def set_text(self, text: str) -> None:
        self.text = text
        self.move_cursor(self.document.end)

    def replace_prompt(self, text: str) -> None:
        """Set the prompt, and keep the previous one in the history."""
        self.add_to_history()
        self._app_state.prompt = text
        self.set_text(text)

    def add_to_history(self) -> None:
        self._history_index = None
        if self.text:
            self._app_state.add_prompt(self.text)

    def get_line(self, line_index: int) -> Text:
        return Text(mask_controls(self.document.get_line(line_index)), end="", no_wrap=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("select_line", "select_all")  # F6 and F7 belong to the app

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    def on_key(self, event: events.Key) -> None:
        if is_alt_key(event):
            event.character = None  # so that it reaches the pane's bindings

    def on_paste(self, event: events.Paste) -> None:
        event.stop()  # otherwise, the pane would also score the pasted text

    def action_submit(self) -> None:
        self.post_message(self.Submitted())

    def action_insert_newline(self) -> None:
        self.insert("\n")

    def action_cursor_up(self, select: bool = False) -> None:  # noqa: FBT001, FBT002
        if self.cursor_at_first_line and not select:
            self._navigate_history(-1)
        else:
            super().action_cursor_up(select)

    def action_cursor_down(self, select: bool = False) -> None:  # noqa: FBT001, FBT002
        if self.cursor_at_last_line and not select:
            self._navigate_history(1)
        else:
            super().action_cursor_down(select)

    def _navigate_history(self, delta: int) -> None:
        if self._history_index is None or self.text not in self._app_state.prompt_history:
            self.add_to_history()  # so that the current text is not lost
            entry_count = len(self._app_state.prompt_history)
            self._history_index = entry_count - 1 if self.text else entry_count
        history = self._app_state.prompt_history
        index = self._history_index + delta
        if 0 <= index < len(history):
            self._history_index = index
            self.set_text(history[index])
