"""Prompting the selected model: the pane's interface for the screen, and its keys."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

from textual import events, on
from textual.binding import BindingType
from textual.widgets import TextArea

from rnn_tui.corpora import BUNDLED_CORPORA
from rnn_tui.engine.inference.constraints import Constraints
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.translation import _
from rnn_tui.tui.app_state import MAX_TOP_K_COUNT, AppState
from rnn_tui.tui.notifications import notify_info
from rnn_tui.tui.panes.draft_editor import DraftEditor
from rnn_tui.tui.panes.prompt_base import PromptPaneBase
from rnn_tui.tui.panes.prompt_bindings import PROMPT_BINDINGS
from rnn_tui.tui.panes.prompt_dialogs import PromptDialogs
from rnn_tui.tui.panes.prompt_status import InputMode, has_same_source
from rnn_tui.tui.panes.session_controller import SessionCommand
from rnn_tui.tui.widgets.inputs import PromptInput
from rnn_tui.tui.widgets.top_k_chart import TopKChart
lazy from rnn_tui.engine.drafts.persistence import get_source_name
lazy from rnn_tui.tui.modals.text_files import prompt_to_open_text

_STREAMING_SPEEDS = (5, 10, 20, 40, 80, 160)  # characters per second


class _CorpusRequest(NamedTuple):
    prompt: str
    constraints: Constraints = Constraints()
    label: str | None = None


def _get_default_prompt(corpus: str) -> str:
    return BUNDLED_CORPORA[corpus].default_prompt if corpus in BUNDLED_CORPORA else ""


class PromptPane(PromptPaneBase):
    ALLOW_MAXIMIZE = True
    BINDING_GROUP_TITLE = _("3 Prompt")
    HELP = _(
        "The badge shows what keys do. PROMPT: they type a prompt. EDIT: they type into the text. "
        "STEER: letters are the commands below, which also work with Alt while you type. "
        "Drafts save themselves."
    )
    BINDINGS: ClassVar[list[BindingType]] = PROMPT_BINDINGS

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self._dialogs = PromptDialogs(self)
        self._requests_by_corpus: dict[str, _CorpusRequest] = {}  # by `RunState.corpus`
        self._selected_run_created: float | None = None  # identifies the run across renames
        self._selected_corpus = ""  # of the selected or just started run; empty without one

    # The interface for the screen.

    def get_draft_text(self, states: Sequence[RunState]) -> str:
        """Return "" unless the draft is from the selected model, or another run on its corpus.

        The text is in the model's own script, even while it is displayed as simplified.
        """
        if (draft := self.draft) is None:
            return ""
        run_names = {state.name for state in states if state.corpus == self._selected_corpus}
        if has_same_source(draft.model, self.model) or get_source_name(draft.model) in run_names:
            return "".join([node.text for node in draft.nodes])
        return ""

    def focus_default_widget(self) -> None:
        self.set_input_mode(InputMode.PROMPT)

    def follow_run(self, state: RunState | None, *, by_user: bool) -> None:
        if state is None:
            self._selected_corpus = ""
        elif by_user or state.created != self._selected_run_created:
            self._selected_run_created = state.created
            self._select_corpus(state.corpus)
        self.model_watcher.follow_run(state, by_user=by_user)
        if self.model is None:  # the message depends on the run's status
            self.update_display()

    def prepare_for_new_run(self, corpus: str) -> None:
        """Use the prompt of `corpus`, and generate when the run has its first weights."""
        self._select_corpus(corpus)
        if not self.app_state.prompt:
            self.widgets.prompt_input.replace_prompt(_get_default_prompt(corpus))
        state = self.session_state
        self.generate_on_load = not (state and state.is_edited_in_session)
        self.model_watcher.reset()

    def _select_corpus(self, corpus: str) -> None:
        """Each corpus has its own prompt, constraints and label.

        A prompt that was typed while there was no run has no corpus, and is kept for `corpus`.
        """
        previous_corpus = self.app_state.prompt_corpus
        self._selected_corpus = corpus
        self.app_state.prompt_corpus = corpus
        if previous_corpus in ("", corpus):
            return
        options = self.options
        self._requests_by_corpus[previous_corpus] = _CorpusRequest(
            self.widgets.prompt_input.text, options.constraints, options.label
        )
        request = self._requests_by_corpus.get(corpus, _CorpusRequest(_get_default_prompt(corpus)))
        self.widgets.prompt_input.replace_prompt(request.prompt)
        self.options = replace(options, constraints=request.constraints, label=request.label)

    # Messages from the widgets.

    @on(TextArea.Changed)
    def _record_prompt_corpus(self) -> None:
        if self.model and self.model.corpus_directory is None:  # an exported model has no corpus
            self.app_state.prompt_corpus = self.model.name
        else:
            self.app_state.prompt_corpus = self._selected_corpus

    @on(PromptInput.Submitted)
    def _submit_prompt(self) -> None:
        self.widgets.prompt_input.add_to_history()
        self.start_draft()

    @on(DraftEditor.EditRequested)
    def _edit_draft(self, event: DraftEditor.EditRequested) -> None:
        self._submit_edit(lambda session: session.edit_draft(event.edit))

    @on(DraftEditor.StepRequested)
    def _step_forward(self) -> None:
        options = self.options
        self._submit_edit(lambda session: session.step_forward(options))

    @on(DraftEditor.InsertRequested)
    def _insert_text(self, event: DraftEditor.InsertRequested) -> None:
        if self.require_model(self.displayed_model):
            label = self.options.label
            self.generate_on_load = False
            self.controller.submit(
                lambda session: session.insert_text(event.text, label), will_generate=False
            )

    @on(TopKChart.TokenSelected)
    def _insert_selected_token(self, event: TopKChart.TokenSelected) -> None:
        prompt_input = self.widgets.prompt_input
        if self.session_state and self.session_state.has_preview:
            prompt_input.insert(
                event.token, prompt_input.document.end, maintain_selection_offset=False
            )
        else:
            self.widgets.editor.action_pick_token(event.rank)

    def on_paste(self, event: events.Paste) -> None:
        self._score_text(event.text)

    def _submit_edit(self, command: SessionCommand) -> None:
        if self.controller.has_or_expects_draft:
            self.generate_on_load = False
            self.controller.submit(command, will_generate=False)

    def _score_text(self, text: str) -> None:
        self.show_surprisal = True
        if self.require_model(self.model):
            label = self.options.label
            self.controller.submit(
                lambda session: session.score_text(text, label), will_generate=False
            )
        self.set_input_mode(InputMode.STEER)

    # Modes and generation.

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        mode = self.input_mode
        if action == "steer":
            return mode is not InputMode.STEER
        if action == "sample_items":
            return self.model is not None and self.model.format_handler.generates_items
        if action == "edit_text":
            return mode is not InputMode.EDIT
        if action in ("copy_selection", "cut_selection"):  # in steer mode, ctrl+c quits
            has_selection = bool(self.session_state and self.session_state.selection)
            return mode is InputMode.EDIT or (mode is InputMode.STEER and has_selection)
        return True

    def action_steer(self) -> None:
        self.action_stop_and_steer()

    def action_stop_and_steer(self) -> None:
        self.generate_on_load = False
        if self.controller.is_generating:
            self.controller.submit(lambda session: session.stop_generation(), will_generate=False)
        self.set_input_mode(InputMode.STEER)

    def action_focus_prompt(self) -> None:
        self.set_input_mode(InputMode.PROMPT)

    def action_edit_text(self) -> None:
        if model := self.require_model(self.displayed_model):
            is_editable = not model.format_handler.has_input_target_rows
            self.generate_on_load = False
            self.controller.submit(lambda session: session.stop_generation(), will_generate=False)
            self.set_input_mode(InputMode.EDIT if is_editable else InputMode.PROMPT)

    def action_regenerate(self) -> None:
        self.start_draft()

    def action_switch_draft_model(self) -> None:
        if self.require_model(self.model):
            self._submit_edit(lambda session: session.switch_draft_model())

    def action_toggle_generation(self) -> None:
        options = self.options
        if self.controller.is_generating:
            self.controller.submit(lambda session: session.stop_generation(), will_generate=False)
        elif self.draft or (self.input_mode is InputMode.EDIT and self.displayed_model):
            self.controller.submit(
                lambda session: session.continue_generation(options), will_generate=True
            )
        else:
            self.start_draft()

    def action_undo(self) -> None:
        self._submit_edit(lambda session: session.undo())

    def action_redo(self) -> None:
        self._submit_edit(lambda session: session.redo())

    # Settings.

    def action_adjust_temperature(self, delta: float) -> None:
        temperature = round(max(0.0, self.options.sampling.temperature + delta), 2)
        sampling = replace(self.options.sampling, temperature=temperature)
        self.options = replace(self.options, sampling=sampling)

    def action_adjust_top_k_count(self, delta: int) -> None:
        count = self.app_state.top_k_count + delta
        self.app_state.top_k_count = max(1, min(MAX_TOP_K_COUNT, count))
        self.update_display()

    def action_adjust_speed(self, delta: int) -> None:
        index = bisect_left(_STREAMING_SPEEDS, self.app_state.chars_per_second) + delta
        speed = _STREAMING_SPEEDS[max(0, min(len(_STREAMING_SPEEDS) - 1, index))]
        self.app_state.chars_per_second = speed
        notify_info(self, _("Streaming at {speed} chars/s.").format(speed=speed))

    def action_toggle_surprisal(self) -> None:
        self.show_surprisal = not self.show_surprisal

    def action_toggle_overlap(self) -> None:
        if model := self.require_model(self.displayed_model):
            self.overlap_marker.toggle(model)

    def action_toggle_simplified(self) -> None:
        self.app_state.show_simplified = not self.app_state.show_simplified
        self.apply_display_settings()
        if self.app_state.show_simplified:
            notify_info(self, _("Chinese is shown, copied and saved in simplified characters."))
        else:
            notify_info(self, _("Chinese is shown as the model writes it."))

    # Dialogs.

    def action_edit_options(self) -> None:
        self._dialogs.edit_sampling()

    def action_edit_constraints(self) -> None:
        self._dialogs.edit_constraints()

    def action_show_continuations(self) -> None:
        self._dialogs.show_continuations()

    def action_show_branches(self) -> None:
        self._dialogs.show_branches()

    def action_sample_items(self) -> None:
        self._dialogs.show_items()

    def action_show_drafts(self) -> None:
        self._dialogs.show_drafts()

    def action_save_text(self) -> None:
        self._dialogs.save_text(asks_for_file=False)

    def action_save_text_as(self) -> None:
        self._dialogs.save_text(asks_for_file=True)

    def action_copy_text(self) -> None:
        self._dialogs.copy_text()

    def action_copy_selection(self) -> None:
        self._dialogs.copy_text()

    def action_cut_selection(self) -> None:
        self._dialogs.copy_text(cut=True)

    def action_open_text(self) -> None:
        prompt_to_open_text(self, _("Open a text to score or edit"), self._score_text)

    def action_open_model(self) -> None:
        self._dialogs.open_model()
