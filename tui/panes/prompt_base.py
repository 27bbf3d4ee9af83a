"""The prompt pane's state: the selected model, the session, the options and the input mode."""

from dataclasses import replace

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Container
from textual.reactive import var
from textual.widgets import TextArea

from rnn_tui.engine.inference.options import Sampling, generate_seed
from rnn_tui.engine.inference.request import GenerationOptions, GenerationRequest
from rnn_tui.engine.translation import _
from rnn_tui.tui.app_state import AppState
from rnn_tui.tui.notifications import notify_info
from rnn_tui.tui.panes.model_watcher import (
    ModelWatcher,
    format_missing_checkpoint,
    has_stopped_without_checkpoint,
)
from rnn_tui.tui.panes.overlap_marker import OverlapMarker
from rnn_tui.tui.panes.prompt_layout import PromptDisplay, PromptLayout
from rnn_tui.tui.panes.prompt_status import InputMode, has_same_source
from rnn_tui.tui.panes.session_controller import TICK_SECONDS, SessionController
lazy from rnn_tui.engine.drafts.session import GenerationSession
lazy from rnn_tui.engine.drafts.session_state import SessionState
lazy from rnn_tui.engine.inference.frozen_draft import FrozenDraft
lazy from rnn_tui.engine.inference.model import Model

_NO_MODEL_MESSAGE = _("Train a model, or select a run, to prompt it here.")


class PromptPaneBase(Container):
    """Keeps the session and the display in step with the reactives. `PromptPane` adds the keys."""

    model: var[Model | None] = var(None, init=False)  # for new drafts, not the current one
    session_state: var[SessionState | None] = var(None, init=False)
    options = var(GenerationOptions(), init=False)
    show_surprisal = var(False, init=False)
    generate_on_load = var(False, init=False)  # generate as soon as the selection has weights

    def __init__(self, app_state: AppState) -> None:
        super().__init__(id="prompt")
        self.app_state = app_state
        sampling = Sampling(temperature=app_state.temperature)
        self.set_reactive(PromptPaneBase.options, GenerationOptions(sampling=sampling))
        self.controller = SessionController(self, self._set_session_state)
        self.model_watcher = ModelWatcher(self, self._set_model, self._rename_run)
        self.overlap_marker = OverlapMarker(self, self.controller)
        self.widgets = PromptLayout(app_state)
        self._has_loaded_model = False

    def compose(self) -> ComposeResult:
        yield self.widgets

    def on_mount(self) -> None:
        self._tick_timer = self.set_interval(TICK_SECONDS, self._run_tick, pause=True)
        self.call_later(self.update_display)

    def on_unmount(self) -> None:
        self.controller.close()

    @property
    def draft(self) -> FrozenDraft | None:
        return self.session_state.draft if self.session_state else None

    @property
    def displayed_model(self) -> Model | None:
        return self.draft.model if self.draft else self.model

    @property
    def input_mode(self) -> InputMode | None:
        focused = self.screen.focused
        if focused is self.widgets.editor:
            return InputMode.EDIT if self.widgets.editor.is_editing else InputMode.STEER
        return InputMode.PROMPT if focused is self.widgets.prompt_input else None

    def set_input_mode(self, mode: InputMode) -> None:
        widgets = self.widgets
        widgets.editor.is_editing = mode is InputMode.EDIT
        # Unlike `focus`, this takes effect before the next key.
        self.screen.set_focus(widgets.prompt_input if mode is InputMode.PROMPT else widgets.editor)
        self.update_display()

    def build_request(self) -> GenerationRequest:
        """Return the prompt and settings of the current text, to run on other models."""
        return self._create_request(self.draft.seed if self.draft else generate_seed())

    def require_model(self, model: Model | None) -> Model | None:
        """Return `model`, and notify the user if it is None."""
        if model is None and self.model_watcher.run_state:
            notify_info(self, _("The run has no checkpoint yet."))
        elif model is None:
            notify_info(self, _NO_MODEL_MESSAGE)
        return model

    def start_draft(self) -> None:
        self.generate_on_load = self.model is None and self.model_watcher.run_state is not None
        if self.require_model(self.model):
            request = self._create_request(generate_seed())
            self.controller.submit(lambda session: session.start_draft(request), will_generate=True)

    def adopt_draft_options(self) -> None:
        """Use the label and the constraints of a reopened draft of the selected run."""
        state = self.session_state
        if state and state.draft and has_same_source(state.draft.model, self.model):
            self.options = replace(self.options, constraints=state.constraints, label=state.label)

    def apply_display_settings(self) -> None:
        show_surprisal = self.show_surprisal
        show_simplified = self.app_state.show_simplified

        def apply_settings(session: GenerationSession) -> None:
            session.scores_whole_text = show_surprisal
            session.shows_simplified = show_simplified

        self.controller.submit(apply_settings)

    def update_display(self) -> None:
        run_state = self.model_watcher.run_state
        if self.model is None and run_state and has_stopped_without_checkpoint(run_state):
            message = format_missing_checkpoint(run_state)
        elif self.generate_on_load:
            message = _("Waiting for the first checkpoint…")
        elif self.input_mode is InputMode.EDIT:
            message = _("Type your text. Ctrl+G lets the model continue it.")
        elif self.model or run_state:
            message = _("Type a prompt below, and press Enter.")
        else:
            message = _NO_MODEL_MESSAGE
        display = PromptDisplay(
            state=self.session_state,
            selected_model=self.model,
            options=self.options,
            mode=self.input_mode,
            empty_message=message,
            show_surprisal=self.show_surprisal,
            top_k_count=self.app_state.top_k_count,
        )
        self.widgets.show(display)

    def watch_model(self, model: Model | None) -> None:
        self.controller.submit(lambda session: session.set_model(model))
        self.refresh_bindings()
        if model is None:
            return
        if self.options.label not in model.labels:
            self.options = replace(self.options, label=None)
        if not self._has_loaded_model:
            self._has_loaded_model = True
            self.apply_display_settings()
            if not self.generate_on_load:
                self.controller.submit(
                    lambda session: session.open_last_draft(), on_done=self.adopt_draft_options
                )
        if self.generate_on_load:
            self.start_draft()
        elif not (self.draft or self.controller.is_generating):
            self.preview_prompt()

    def watch_session_state(self, session_state: SessionState) -> None:
        if session_state.is_generating or session_state.has_pending_input:
            self._tick_timer.resume()
        else:
            self._tick_timer.pause()
        self.overlap_marker.follow_model(self.displayed_model)
        self.update_display()

    def watch_options(self, options: GenerationOptions) -> None:
        self.app_state.temperature = options.sampling.temperature
        self.update_display()

    def watch_show_surprisal(self) -> None:
        self.apply_display_settings()

    def watch_generate_on_load(self) -> None:
        self.update_display()

    @on(TextArea.Changed)
    def preview_prompt(self) -> None:
        text = self.widgets.prompt_input.text
        self.app_state.prompt = text
        is_typing = self.input_mode is InputMode.PROMPT
        options = self.options

        def preview(session: GenerationSession) -> None:
            if is_typing or session.draft is None:
                session.preview_prompt(text, options)

        if self.model:
            self.controller.submit(preview)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget is self.widgets.editor and self.controller.has_or_expects_draft:
            self.controller.submit(lambda session: session.end_preview())
        self.update_display()

    def on_descendant_blur(self) -> None:
        if self.screen.focused is not self.widgets.editor:  # as opposed to opening a dialog
            self.widgets.editor.is_editing = False
        self.update_display()

    def _create_request(self, default_seed: int) -> GenerationRequest:
        options = self.options
        return GenerationRequest(
            prompt=self.app_state.prompt,
            seed=default_seed if options.seed is None else options.seed,
            sampling=options.sampling,
            length=options.length,
            constraints=options.constraints,
            label=options.label,
        )

    def _set_session_state(self, session_state: SessionState) -> None:
        self.session_state = session_state

    def _set_model(self, model: Model | None) -> None:
        self.model = model
        self.update_display()  # also if the model is unchanged: the message depends on the run

    def _rename_run(self, previous_name: str, name: str) -> None:
        if self.session_state:
            self.controller.submit(lambda session: session.rename_run(previous_name, name))

    def _run_tick(self) -> None:
        self.controller.run_tick(self.options.sampling, self.app_state.chars_per_second)
