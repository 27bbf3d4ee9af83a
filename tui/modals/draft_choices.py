"""Choosing what follows a position of the draft: a sampled continuation, or an existing branch."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from rich.cells import cell_len
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from rnn_tui.engine.drafts.session import GenerationSession
from rnn_tui.engine.inference.branches import Branch
from rnn_tui.engine.inference.chinese import to_simplified
from rnn_tui.engine.inference.continuations import Continuation, sample_continuations
from rnn_tui.engine.inference.frozen_draft import FrozenDraft
from rnn_tui.engine.inference.request import GenerationOptions
from rnn_tui.engine.translation import _, ngettext
from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.modals.base import BaseModal, create_frame
from rnn_tui.tui.panes.session_controller import SessionController
from rnn_tui.tui.widgets.row_widget import StyledRow, pad_or_truncate
from rnn_tui.tui.widgets.token_text_view import TokenTextView
from rnn_tui.tui.widgets.virtual_list import VirtualList

_DIGIT_COUNT = 9
_CONTEXT_LENGTH = 240
_PREVIEW_LENGTH = 60  # of the highlighted choice, after the context
_PREVIEW_LINE_COUNT = 3


class _Choice[T](NamedTuple):
    number: int
    value: T
    text: str
    detail: str = ""


class DraftChoiceModal[T](BaseModal[T]):
    """The text before the position, continued by the highlighted one of the numbered choices."""

    DEFAULT_CSS = """
    DraftChoiceModal TokenTextView { height: 5; margin-bottom: 1; }
    DraftChoiceModal VirtualList { height: 9; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose_highlighted"),
        *(Binding(str(index + 1), f"choose({index})") for index in range(_DIGIT_COUNT)),
    ]

    def __init__(self, title: str, key_hints: str, draft: FrozenDraft, position: int) -> None:
        super().__init__()
        self._frame = create_frame(title, key_hints)
        self._context_tokens = draft.tokens[max(0, position - _CONTEXT_LENGTH) : position]
        self._preview = TokenTextView()
        self._choice_list = VirtualList[_Choice[T]](self._render_choice, _("Generating…"))

    def compose(self) -> ComposeResult:
        with self._frame:
            yield from (self._preview, self._choice_list)

    def set_choices(self, choices: Sequence[_Choice[T]], highlighted_index: int = 0) -> None:
        self._choice_list.set_items(choices, highlighted_index)
        self._show_preview()

    def action_choose(self, index: int) -> None:
        if index < len(self._choice_list.items):
            self.dismiss(self._choice_list.items[index].value)

    @on(VirtualList.Selected)
    def action_choose_highlighted(self) -> None:
        self.action_choose(self._choice_list.highlighted_index)

    @on(VirtualList.Highlighted)
    def _show_preview(self) -> None:
        choice = self._choice_list.highlighted_item
        context = self._context_tokens
        lines = choice.text[:_PREVIEW_LENGTH].split("\n") if choice else []
        tokens = [*context, *"\n".join(lines[:_PREVIEW_LINE_COUNT])]
        palette = self._preview.palette
        self._preview.show_tail(
            tokens, lambda index: palette.muted if index < len(context) else palette.typed
        )

    def _render_choice(self, choice: _Choice[T], width: int) -> StyledRow:
        palette = self._choice_list.palette
        number = f"{choice.number} " if choice.number <= _DIGIT_COUNT else "  "
        detail = f" {choice.detail}" if choice.detail else ""
        text_width = width - len(number) - cell_len(detail)
        text = pad_or_truncate(escape_single_line(choice.text), text_width)
        return [(number, palette.accent), (text, palette.plain), (detail, palette.muted)]


class ContinuationsModal(DraftChoiceModal[Continuation]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("r,a,ctrl+l,space", "resample")]

    def __init__(
        self, controller: SessionController, draft: FrozenDraft, options: GenerationOptions
    ) -> None:
        key_hints = _("1-9 or enter insert · r resample · esc close")
        super().__init__(_("Continuations"), key_hints, draft, draft.cursor)
        self._controller = controller
        self._options = options

    def on_mount(self) -> None:
        self.set_choices([])
        self.action_resample()

    def action_resample(self) -> None:
        def sample_choices(session: GenerationSession) -> list[_Choice[Continuation]]:
            if session.draft is None:
                return []
            session.apply_constraints(self._options)
            convert = to_simplified if session.shows_simplified else str
            continuations = sample_continuations(session.draft, self._options.sampling)
            return [
                _Choice(number, continuation, convert(continuation.text))
                for number, continuation in enumerate(continuations, 1)
            ]

        self._controller.query(sample_choices, self._show_samples, self._show_error)

    def _show_samples(self, choices: list[_Choice[Continuation]]) -> None:
        if self.is_attached:
            self._choice_list.empty_message = _("The constraints allow no continuation here.")
            self.set_choices(choices)

    def _show_error(self) -> None:
        if self.is_attached:
            self.dismiss()


class BranchesModal(DraftChoiceModal[Branch]):
    def __init__(self, draft: FrozenDraft, branches: Sequence[Branch], *, simplified: bool) -> None:
        key_hints = _("1-9 or enter switch · esc close")
        super().__init__(_("Branches"), key_hints, draft, branches[0].position)
        self._branches = branches
        self._convert = to_simplified if simplified else str

    def on_mount(self) -> None:
        choices = []
        active_index = 0
        for index, branch in enumerate(self._branches):
            count = branch.length
            detail = ngettext("{count:,} char", "{count:,} chars", count).format(count=count)
            if branch.is_active:
                detail = " · ".join([_("shown"), detail])
                active_index = index
            choices.append(_Choice(index + 1, branch, self._convert(branch.preview), detail))
        self.set_choices(choices, active_index)
