"""The draft's text, with the keys that move through it, edit it and branch it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events, on
from textual.binding import BindingType
from textual.message import Message
from textual.reactive import var

from rnn_tui.tui.panes.prompt_bindings import EDITOR_BINDINGS
from rnn_tui.tui.widgets.draft_view import DraftView
from rnn_tui.tui.widgets.inputs import is_alt_key
from rnn_tui.tui.widgets.token_text_view import TokenTextView
from rnn_tui.tui.widgets.wrapped_text import WrappedText
lazy from rnn_tui.engine.drafts.editing import DraftEditing

# A dataclass evaluates its annotations, which would import NumPy at start-up. An alias is lazy.
type DraftEdit = Callable[[DraftEditing], Sequence[str] | None]

_EDIT_MODE_ACTIONS = ("insert_newline", "paste_clipboard")


class DraftEditor(DraftView, can_focus=True):
    """Each key posts a request message. `PromptPane` applies it to the draft."""

    BINDINGS: ClassVar[list[BindingType]] = EDITOR_BINDINGS

    is_editing = var(False, init=False, bindings=True)  # whether a printable key inserts its text

    @dataclass
    class EditRequested(Message):
        edit: DraftEdit  # runs on the session's thread

    @dataclass
    class InsertRequested(Message):
        text: str

    class StepRequested(Message):
        """Move forward or, at the end of the text, generate one token."""

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return self.is_editing and character is not None and character.isprintable()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.is_editing or action not in _EDIT_MODE_ACTIONS

    def on_key(self, event: events.Key) -> None:
        # An ideographic space is not printable by Python's definition.
        is_text = event.is_printable or event.character == "\u3000"
        if self.is_editing and event.character and is_text and not is_alt_key(event):
            event.stop()
            self.post_message(self.InsertRequested(event.character))

    def on_paste(self, event: events.Paste) -> None:
        if self.is_editing:  # otherwise, the pane scores the pasted text
            event.stop()
            self.post_message(self.InsertRequested(event.text))

    @on(TokenTextView.TokenClicked)
    def _move_to_clicked_token(self, event: TokenTextView.TokenClicked) -> None:
        self._move(lambda _editing: event.index, select=False)

    def action_move_cursor(self, delta: int, select: bool = False) -> None:  # noqa: FBT001, FBT002
        if delta == 1 and not (select or self.is_editing):
            self.post_message(self.StepRequested())
        else:
            self._move(lambda editing: editing.draft.tree.cursor + delta, select=select)

    def action_move_word(self, direction: int, select: bool = False) -> None:  # noqa: FBT001, FBT002
        self._move(lambda editing: editing.find_word_boundary(direction), select=select)

    def action_move_row(self, delta: int, select: bool = False) -> None:  # noqa: FBT001, FBT002
        self._move_in_rows(
            lambda text, cursor: text.find_vertical_neighbor(cursor, delta), select=select
        )

    def action_move_page(self, direction: int) -> None:
        self.action_move_row(direction * max(1, self.size.height - 1))

    def action_move_to_edge(self, direction: int, select: bool = False) -> None:  # noqa: FBT001, FBT002
        """Move to an end of the row in edit mode, and otherwise of the text."""
        if not self.is_editing:
            self._move(lambda editing: direction * len(editing.draft.tree.tokens), select=select)
            return
        index = min(0, -direction)
        self._move_in_rows(
            lambda text, cursor: text.get_row_indices(text.find_row(cursor))[index], select=select
        )

    def action_delete_text(self, direction: int, by_word: bool = False) -> None:  # noqa: FBT001, FBT002
        self._request_edit(lambda editing: editing.delete_text(direction, by_word=by_word))

    def action_insert_newline(self) -> None:
        self.post_message(self.InsertRequested("\n"))

    def action_paste_clipboard(self) -> None:
        self.post_message(self.InsertRequested(self.app.clipboard))

    def action_pick_token(self, rank: int) -> None:
        self._request_edit(lambda editing: editing.draft.pick(rank))

    def action_switch_branch(self, delta: int) -> None:
        self._request_edit(lambda editing: editing.draft.flip(delta))

    def _request_edit(self, edit: DraftEdit) -> None:
        self.post_message(self.EditRequested(edit))

    def _move(self, find_position: Callable[[DraftEditing], int], *, select: bool) -> None:
        self._request_edit(lambda editing: editing.move_to(find_position(editing), select=select))

    def _move_in_rows(
        self, find_position: Callable[[WrappedText, int], int], *, select: bool
    ) -> None:
        wrapped_text = self.wrapped_text

        def find_in_current_text(editing: DraftEditing) -> int:
            tree = editing.draft.tree  # it may have edits that are not displayed yet
            return find_position(wrapped_text.with_tokens(tree.tokens), tree.cursor)

        self._move(find_in_current_text, select=select)
