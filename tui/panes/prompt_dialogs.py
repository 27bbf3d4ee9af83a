"""The prompt pane's dialogs, and the clipboard and files that its text is sent to."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from rnn_tui.engine.inference.request import GenerationOptions
from rnn_tui.engine.translation import _
from rnn_tui.tui.notifications import notify_error, notify_info
from rnn_tui.tui.panes.prompt_base import PromptPaneBase
from rnn_tui.tui.panes.prompt_status import InputMode, has_same_source
lazy from rnn_tui.engine.drafts.records import DraftRecord, SavedFile
lazy from rnn_tui.engine.drafts.session import GenerationSession
lazy from rnn_tui.engine.inference.branches import Branch, list_branches, select_branch
lazy from rnn_tui.engine.inference.continuations import Continuation, insert_continuation
lazy from rnn_tui.engine.inference.model import Model
lazy from rnn_tui.tui.modals.constraints import ConstraintsModal, ConstraintsResult, VerseForm
lazy from rnn_tui.tui.modals.draft_choices import BranchesModal, ContinuationsModal
lazy from rnn_tui.tui.modals.draft_list import DraftChoice, DraftListModal
lazy from rnn_tui.tui.modals.file_picker import FilePickerModal
lazy from rnn_tui.tui.modals.sample_list import SampleListModal, SampleListSettings
lazy from rnn_tui.tui.modals.sampling import SamplingModal
lazy from rnn_tui.tui.modals.save_text import prompt_to_save, save_again


class PromptDialogs:
    def __init__(self, pane: PromptPaneBase) -> None:
        self._pane = pane
        self._controller = pane.controller
        self._verse_form: VerseForm | None = None  # the preset of the current constraints
        self._list_settings: SampleListSettings | None = None

    # Options.

    def edit_sampling(self) -> None:
        def set_options(options: GenerationOptions | None) -> None:
            self._pane.options = options or self._pane.options

        self._pane.app.push_screen(SamplingModal(self._pane.options), set_options)

    def edit_constraints(self) -> None:
        """New constraints regenerate the text, unless it is this run's plain text and is edited."""
        pane = self._pane
        draft = pane.draft

        def regenerate(result: ConstraintsResult | None) -> None:
            if result:
                self._store_constraints(result)
                pane.start_draft()

        def constrain_draft(result: ConstraintsResult | None) -> None:
            if result:
                self._store_constraints(result)
                options = pane.options
                self._controller.submit(lambda session: session.apply_constraints(options))
                notify_info(pane, _("Your text is kept. Space continues it with these settings."))

        is_edited_text = draft and draft.is_edited and draft.model.format_handler.is_continuous
        if draft and is_edited_text and has_same_source(draft.model, pane.model):
            form = ConstraintsModal(draft.model, pane.options, "", self._verse_form)
            pane.app.push_screen(form, constrain_draft)
        elif model := pane.require_model(pane.model):
            pane.app.push_screen(self._create_constraints_form(model), regenerate)

    def _create_constraints_form(self, model: Model) -> ConstraintsModal:
        pane = self._pane
        return ConstraintsModal(model, pane.options, pane.app_state.prompt, self._verse_form)

    def _store_constraints(self, result: ConstraintsResult) -> None:
        pane = self._pane
        self._verse_form = result.verse_form
        pane.options = replace(pane.options, constraints=result.constraints, label=result.label)
        if result.verse_form and result.verse_form.initials:  # they replace the prompt
            pane.widgets.prompt_input.replace_prompt("")

    # Choices at the cursor.

    def show_continuations(self) -> None:
        pane = self._pane

        def insert(continuation: Continuation | None) -> None:
            if continuation:
                self._controller.submit(
                    lambda session: session.edit_draft(
                        lambda editing: insert_continuation(editing.draft, continuation)
                    )
                )

        def open_modal(_result: None) -> None:
            if pane.draft:
                modal = ContinuationsModal(self._controller, pane.draft, pane.options)
                pane.app.push_screen(modal, insert)

        model = pane.require_model(pane.displayed_model)
        if model and model.format_handler.has_input_target_rows:
            notify_error(pane, _("Continuations need a model of text, a list or documents."))
        elif model:
            if pane.input_mode is InputMode.PROMPT:  # continue the prompt, in a new draft
                pane.start_draft()
                pane.set_input_mode(InputMode.EDIT)
            label = pane.options.label
            self._controller.query(lambda session: session.ensure_draft(label), open_modal)

    def show_branches(self) -> None:
        pane = self._pane

        def select(branch: Branch | None) -> None:
            if branch:
                self._controller.submit(
                    lambda session: session.edit_draft(
                        lambda editing: select_branch(editing.draft, branch)
                    )
                )

        def open_modal(branches: list[Branch] | None) -> None:
            if branches and pane.draft:
                simplified = pane.app_state.show_simplified
                modal = BranchesModal(pane.draft, branches, simplified=simplified)
                pane.app.push_screen(modal, select)
            else:
                notify_info(pane, _("There is no fork at or before the cursor."))

        self._controller.query(
            lambda session: session.edit_draft(lambda editing: list_branches(editing.draft)),
            open_modal,
        )

    # Lists.

    def show_items(self) -> None:
        pane = self._pane
        if model := pane.model:
            self._list_settings = self._list_settings or SampleListSettings()
            modal = SampleListModal(
                model,
                pane.build_request,
                self._list_settings,
                create_constraints_form=partial(self._create_constraints_form, model),
                on_prompt=pane.widgets.prompt_input.replace_prompt,
                on_constraints=self._store_constraints,
                simplified=pane.app_state.show_simplified,
            )
            pane.app.push_screen(modal)

    def show_drafts(self) -> None:
        pane = self._pane

        def open_modal(_result: None) -> None:
            state = pane.session_state
            modal = DraftListModal(
                state.draft_id if state else None,
                on_renamed=self._rename_draft,
                on_deleted=lambda draft_id: self._controller.submit(
                    lambda session: session.close_draft(draft_id)
                ),
            )
            pane.app.push_screen(modal, self._open_draft)

        self._controller.query(lambda session: session.save(wait=True), open_modal)

    def _rename_draft(self, record: DraftRecord) -> None:
        self._controller.submit(lambda session: session.set_draft_name(record.id, record.name))

    def _open_draft(self, choice: DraftChoice | None) -> None:
        pane = self._pane
        if choice is None:
            return
        pane.generate_on_load = False
        draft_id, use_selected_model = choice
        if draft_id is not None:
            self._controller.submit(
                lambda session: session.open_draft(draft_id, use_selected_model=use_selected_model),
                on_done=pane.adopt_draft_options,
            )
            pane.set_input_mode(InputMode.STEER)
        elif pane.require_model(pane.model):
            label = pane.options.label
            self._controller.submit(lambda session: session.score_text("", label))
            pane.set_input_mode(InputMode.EDIT)

    # Files and the clipboard.

    def open_model(self) -> None:
        def open_file(path: Path | None) -> None:
            if path:
                self._pane.model_watcher.open_file(path)

        self._pane.app.push_screen(FilePickerModal(_("Open an exported model")), open_file)

    def save_text(self, *, asks_for_file: bool) -> None:
        pane = self._pane

        def store_file(draft_id: str, saved_file: SavedFile) -> None:
            self._controller.submit(lambda session: session.set_saved_file(draft_id, saved_file))

        def save(_result: None) -> None:
            state = pane.session_state
            if not (state and state.draft and state.draft_id):
                return
            on_saved = partial(store_file, state.draft_id)
            if state.saved_file and not asks_for_file:
                save_again(pane, state.draft.text, state.saved_file, on_saved)
                return
            stem = state.draft_name.replace("/", "-") or f"sample-{state.draft.seed}"
            prompt_to_save(pane, state.draft.text, f"{stem}.txt", state.saved_file, on_saved)

        if self._controller.has_or_expects_draft:  # queued, so that the text has the pending edits
            self._controller.query(lambda _session: None, save)

    def copy_text(self, *, cut: bool = False) -> None:
        pane = self._pane

        def copy() -> None:
            state = pane.session_state
            if not (state and state.draft) or (cut and not state.selection):
                return
            selection = state.selection or range(len(state.draft.tokens))
            text = "".join(state.draft.tokens[selection.start : selection.stop])
            if cut:  # pasting it back must not convert its script
                nodes = state.draft.nodes[selection.start : selection.stop]
                text = "".join([node.text for node in nodes])
            pane.app.copy_to_clipboard(text)  # by OSC 52, which works over SSH
            if not state.selection:
                notify_info(pane, _("Sent to the terminal's clipboard. If that fails, w saves it."))

        def delete_selection(session: GenerationSession) -> None:
            if session.editing and session.editing.selection:
                session.editing.delete_text(-1)

        if self._controller.has_or_expects_draft:
            self._controller.submit(lambda _session: None, on_done=copy)
            if cut:
                self._controller.submit(delete_selection)
