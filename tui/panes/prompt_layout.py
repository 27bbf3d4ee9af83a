"""The widgets of the prompt pane, and how a session's state is drawn on them."""

from dataclasses import dataclass

from rich.style import Style
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.message import Message

from rnn_tui.engine.inference.request import GenerationOptions
from rnn_tui.engine.translation import _
from rnn_tui.tui.app_state import AppState
from rnn_tui.tui.panes import prompt_status
from rnn_tui.tui.panes.draft_editor import DraftEditor
from rnn_tui.tui.panes.prompt_status import MODE_BADGES, InputMode, join_fitting
from rnn_tui.tui.widgets.inputs import PromptInput
from rnn_tui.tui.widgets.match_line import MatchLine
from rnn_tui.tui.widgets.row_widget import (
    RowWidget,
    StyledRow,
    get_row_width,
    set_border_titles,
)
from rnn_tui.tui.widgets.theme_observer import ThemeObserver
from rnn_tui.tui.widgets.top_k_chart import TopKChart
lazy from rnn_tui.engine.drafts.session_state import SessionState
lazy from rnn_tui.engine.inference.model import Model

# A dataclass evaluates its annotations, which would import NumPy at start-up. An alias is lazy.
type _OptionalState = SessionState | None
type _OptionalModel = Model | None

_TITLE_MARGIN = 2  # the spaces around a border title


@dataclass(frozen=True, kw_only=True)
class PromptDisplay:
    state: _OptionalState
    selected_model: _OptionalModel
    options: GenerationOptions
    mode: InputMode | None  # None unless the pane has the focus
    empty_message: str  # shown without a draft
    show_surprisal: bool
    top_k_count: int


class PromptStatusLine(RowWidget):
    """The mode's badge, and those parts of the status that fit."""

    class Resized(Message):
        pass

    row: StyledRow = ()

    def on_resize(self) -> None:
        self.post_message(self.Resized())

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        return [self.row]


class PromptLayout(Horizontal, ThemeObserver):
    DEFAULT_CSS = """
    PromptLayout #draft { width: 1fr; }
    PromptLayout DraftEditor { height: 1fr; }
    PromptLayout MatchLine, PromptLayout PromptStatusLine { height: 1; }
    PromptLayout PromptInput, PromptLayout PromptInput:focus {
        height: auto; max-height: 4; background: $surface; padding: 0 1;
    }
    PromptLayout PromptInput .text-area--placeholder { color: $foreground 60%; }
    PromptLayout TopKChart { width: 25%; min-width: 26; max-width: 50; height: 100%; }
    """

    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self.editor = DraftEditor()
        self.prompt_input = PromptInput(app_state)
        self._frame = Vertical(id="draft", classes="pane")
        self._match_line = MatchLine()
        self._status_line = PromptStatusLine()
        self._top_k_chart = TopKChart(classes="pane")
        self._display: PromptDisplay | None = None

    def compose(self) -> ComposeResult:
        with self._frame:
            yield from (self.editor, self._match_line, self._status_line, self.prompt_input)
        yield self._top_k_chart

    def handle_theme_change(self) -> None:
        self._redraw()

    def on_mount(self) -> None:
        set_border_titles(self._top_k_chart, _("Next character"))

    def show(self, display: PromptDisplay) -> None:
        self._display = display
        state = display.state
        draft = state.draft if state else None
        prediction = state.prediction if state else None
        explanation = prediction.match_explanation if prediction else None
        if state and draft:
            is_followed = explanation is not None and explanation.is_followed
            self.editor.show_draft(
                draft,
                show_cursor=True,
                show_surprisal=display.show_surprisal,
                match_indices=explanation.source_indices
                if explanation and is_followed
                else range(0),
                selection=state.selection,
            )
        else:
            self.editor.show_message(display.empty_message)
        if state and state.has_pending_input and prediction is None:
            self._top_k_chart.show_message(_("Reading the text…"))
        elif prediction is None and display.selected_model is None:
            self._top_k_chart.show_message(_("A model's likeliest next characters appear here."))
        else:
            is_streaming = state is not None and state.is_generating
            self._top_k_chart.show_prediction(
                prediction, display.top_k_count, is_streaming=is_streaming
            )
        # The row is reserved even without a match, so that the text does not move while streaming.
        models = (display.selected_model, draft.model if draft else None)
        self._match_line.display = any(model and model.config.match_orders for model in models)
        self._match_line.show_match(explanation)
        self._show_status(display)

    def on_prompt_status_line_resized(self) -> None:
        self._redraw()

    def _redraw(self) -> None:
        if self._display:
            self.show(self._display)

    def _show_status(self, display: PromptDisplay) -> None:
        state = display.state
        draft = state.draft if state else None
        model = display.selected_model
        width = self._status_line.size.width
        title_parts = prompt_status.iter_title_parts(state, model)
        option_parts = prompt_status.iter_option_parts(draft, model, display.options)
        set_border_titles(
            self._frame,
            join_fitting(title_parts, width - _TITLE_MARGIN),
            join_fitting(option_parts, width - _TITLE_MARGIN),
        )
        palette = self.editor.palette
        row: list[tuple[str, Style]] = []
        if display.mode:
            style = palette.accent if display.mode is InputMode.STEER else palette.success
            badge_style = style + Style(bold=True, reverse=True)
            row += [(f" {MODE_BADGES[display.mode]} ", badge_style), (" ", palette.plain)]
        if display.show_surprisal:
            row += [*self.editor.render_legend(), (" ", palette.plain)]
        status_parts = prompt_status.iter_status_parts(state, model, display.options)
        status_style = palette.warning if draft and draft.is_repeating else palette.muted
        row.append((join_fitting(status_parts, width - get_row_width(row)), status_style))
        self._status_line.row = row
        self._status_line.update_rows()
