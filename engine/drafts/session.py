"""Interactive generation: the current draft, its saving, and a preview of the typed prompt."""

import time
from collections.abc import Callable
from dataclasses import replace

from rnn_tui.engine.data.overlap_index import CorpusOverlapIndex
from rnn_tui.engine.drafts import persistence, store
from rnn_tui.engine.drafts.autosave import DraftAutosaver
from rnn_tui.engine.drafts.editing import DraftEditing
from rnn_tui.engine.drafts.history import DraftHistory
from rnn_tui.engine.drafts.persistence import DraftHandle, get_handle, get_source_name
from rnn_tui.engine.drafts.records import DraftRecord, SavedFile
from rnn_tui.engine.drafts.session_state import DisplayedPrediction, SessionState
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.draft import Draft
from rnn_tui.engine.inference.frozen_draft import FrozenDraft
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.inference.options import Sampling
from rnn_tui.engine.inference.request import GenerationOptions, GenerationRequest, get_sample_limit
from rnn_tui.engine.translation import _

_INPUT_SLICE_SECONDS = 0.008  # pending input is processed in slices of this length
_MAX_IMMEDIATE_INPUT_LENGTH = 200  # more is left to `run_time_slice`, so that no key waits for it
# With at most this many characters remaining, a list stops at the end of an item, not inside one.
_MIN_CHARS_FOR_NEXT_ITEM = 100


class GenerationSession:
    """Not thread-safe. A method that returns a list of strings returns notes for the user."""

    def __init__(
        self, model: Model | None = None, report: Callable[[str], object] = lambda _message: None
    ) -> None:
        """`report` receives the messages of `DraftAutosaver`."""
        self.model = model  # for new drafts; an existing draft keeps its own
        self.editing: DraftEditing | None = None
        self.preview_draft: Draft | None = None  # a prompt that is typed but not yet submitted
        self.remaining_chars = 0
        self.overlap_index: CorpusOverlapIndex | None = None  # with one, a state has a mask
        self.scores_whole_text = False  # as opposed to only the text before the cursor
        self.shows_simplified = False
        self.autosaver = DraftAutosaver(report)
        self._history = DraftHistory()

    @property
    def draft(self) -> Draft | None:
        return self.editing.draft if self.editing else None

    def set_model(self, model: Model | None) -> None:
        self.model = model
        self.preview_draft = None

    def rename_run(self, previous_name: str, name: str) -> None:
        """Point the models of a renamed run at its new directory."""
        for draft in self._list_open_drafts():
            directory = draft.model.corpus_directory
            if directory and directory.name == previous_name:
                draft.model.corpus_directory = directory.with_name(name)

    # Starting and opening drafts.

    def start_draft(self, request: GenerationRequest) -> list[str]:
        """Replace the draft with one that continues `request.prompt`."""
        assert self.model
        self._replace_draft(request.create_draft(self.model))
        self.remaining_chars = request.length
        return self.model.fit(request.prompt).notes

    def score_text(self, text: str, label: str | None = None) -> list[str]:
        """Replace the draft with `text`, so that each of its characters gets a probability."""
        assert self.model
        draft = Draft(self.model, label=label if self.model.labels else None)
        draft.type(text)
        self._replace_draft(draft)
        return self.model.fit(text, whole=True).notes

    def ensure_draft(self, label: str | None = None) -> None:
        """Start an empty draft if there is none."""
        if self.draft is None and self.model:
            self.score_text("", label)

    def open_draft(self, draft_id: str, *, use_selected_model: bool = False) -> list[str]:
        """Open a stored draft. It uses the selected model on request, or if its own is gone."""
        self.save(wait=True)
        record = store.find_draft(draft_id)
        notes = self._restore_draft(record, use_selected_model=use_selected_model)
        store.touch_draft(draft_id)
        return notes

    def open_last_draft(self) -> list[str]:
        """Open the most recent draft, unless there is a current one or its run or file is gone."""
        if self.draft or not (records := store.list_drafts()):
            return []
        if (model := self._find_model(records[0])) is None:
            return []
        self._set_restored_draft(records[0], model)
        if model.trained_steps == records[0].model.step:
            return []
        return [_format_replaced_model_note(records[0], model)]

    def switch_draft_model(self) -> None:
        """Reopen the draft with the selected model. Its branches stay; its undo history does not."""
        self.stop_generation()
        if self.draft is None or self.model is None or self.draft.model is self.model:
            return
        self.save(wait=True)
        handle = get_handle(self.draft)
        snapshot = persistence.create_snapshot(self.draft)  # the store is stale if saving failed
        record = replace(snapshot, id=handle.id, revision=handle.revision, name=handle.name)
        draft = persistence.restore_draft(record, self.model)
        self.close_draft(record.id)
        self._replace_draft(draft)

    def close_draft(self, draft_id: str) -> None:
        """Forget a draft that was deleted from the store, so that it is not saved again."""
        for draft in self._list_open_drafts():
            if get_handle(draft).id == draft_id:
                self._history.remove(draft)
                if draft is self.draft:
                    self.editing = None
                    self.stop_generation()

    def set_draft_name(self, draft_id: str, name: str) -> None:
        """Display a name that `store.rename_draft` has stored."""
        for handle in self._find_handles(draft_id):
            handle.name = name

    def set_saved_file(self, draft_id: str, saved_file: SavedFile) -> None:
        for handle in self._find_handles(draft_id):
            handle.saved_file = saved_file

    def save(self, *, wait: bool = False) -> None:
        if self.draft:
            self.autosaver.save(self.draft)
        if wait:
            self.autosaver.flush()

    # Editing.

    def preview_prompt(self, text: str, options: GenerationOptions) -> None:
        """Predict what follows `text` as a new prompt."""
        if self.model is None:
            return
        label = options.label if self.model.labels else None
        if self.preview_draft is None or self.preview_draft.label != label:
            self.preview_draft = Draft(self.model, label=label)
        preview = self.preview_draft
        preview.move(0)
        preview.set_constraints(options.constraints, get_sample_limit(self.model, options.length))
        preview.set_prompt(self.model.fit(text).text)

    def end_preview(self) -> None:
        """Return to the draft's predictions, if there is a draft."""
        if self.draft:
            self.preview_draft = None

    def edit_draft[T](self, edit: Callable[[DraftEditing], T]) -> T | None:
        """Stop generating, and apply `edit` if there is a draft."""
        self.stop_generation()
        return edit(self.editing) if self.editing else None

    def insert_text(self, text: str, label: str | None = None) -> list[str]:
        """Insert `text` at the cursor, in a new draft if there is none."""
        self.ensure_draft(label)
        return self.edit_draft(lambda editing: editing.insert_text(text)) or []

    def step_forward(self, options: GenerationOptions) -> None:
        """Move the cursor by one token or, at the end of the text, generate one."""
        draft = self.draft
        if draft and draft.tree.cursor == len(draft.tree.tokens) and not draft.has_pending_input:
            self.continue_generation(options)
            self.stop_generation()
            draft.generate_token(options.sampling)
        else:
            self.edit_draft(lambda editing: editing.move_to(editing.draft.tree.cursor + 1))

    def undo(self) -> None:
        """Undo the draft's last edit or, if it has none, restore the draft that it replaced."""
        self.stop_generation()
        if self.draft and not self.draft.undo():
            self._set_draft(self._history.undo(self.draft))

    def redo(self) -> None:
        self.stop_generation()
        if self.draft and not self.draft.redo():
            self._set_draft(self._history.redo(self.draft))

    # Generation.

    def apply_constraints(self, options: GenerationOptions) -> None:
        """`options` are for the selected model, so another run's draft keeps its own."""
        if (draft := self.draft) is None:
            return
        is_selected = self.model and get_source_name(self.model) == get_source_name(draft.model)
        constraints = options.constraints if is_selected else draft.constraints
        draft.set_constraints(constraints, get_sample_limit(draft.model, options.length))

    def continue_generation(self, options: GenerationOptions) -> None:
        self.ensure_draft(options.label)
        if self.editing is None:
            return
        self.save()  # planning a constrained sample can delay the next save by seconds
        self.apply_constraints(options)
        self.editing.move_to(self.editing.draft.tree.cursor)  # ends the selection
        self.editing.draft.tree.push_undo()
        self.remaining_chars = options.length
        self.preview_draft = None

    def stop_generation(self) -> None:
        self.remaining_chars = 0
        self.preview_draft = None

    def run_time_slice(
        self,
        sampling: Sampling,
        max_chars: int,
        timeout: float,
        should_yield: Callable[[], bool] = lambda: False,
    ) -> None:
        """Process pending input, then generate up to `max_chars` characters.

        Return after about `timeout` seconds, or as soon as `should_yield` is true.
        """
        deadline = time.perf_counter() + timeout
        generated_count = 0
        while True:
            draft = self.draft
            if draft and draft.has_pending_input:
                draft.process_input(_INPUT_SLICE_SECONDS)
            elif draft and self.remaining_chars and generated_count < max_chars:
                self._generate_token(draft, sampling)
                generated_count += 1
            elif self.preview_draft and self.preview_draft.has_pending_input:
                self.preview_draft.process_input(_INPUT_SLICE_SECONDS)
            elif draft and self._has_unscored_text():
                draft.scorer.advance_toward(len(draft.tree.tokens))
            else:
                return
            if time.perf_counter() >= deadline or should_yield():
                return

    def get_state(self) -> SessionState:
        """This spends up to `_INPUT_SLICE_SECONDS` on the prediction to display."""
        prediction = self._get_prediction()
        drafts = [draft for draft in (self.draft, self.preview_draft) if draft]
        state = SessionState(
            prediction=prediction,
            has_preview=self.preview_draft is not None,
            is_generating=self.remaining_chars > 0,
            has_pending_input=self._has_unscored_text() or any(d.has_pending_input for d in drafts),
        )
        if self.editing is None:
            return state
        draft = self.editing.draft
        handle = get_handle(draft)
        return replace(
            state,
            draft=FrozenDraft.from_draft(
                draft, self.overlap_index, simplified=self.shows_simplified
            ),
            draft_id=handle.id,
            draft_name=handle.name,
            saved_file=handle.saved_file,
            label=draft.label,
            constraints=draft.constraints,
            is_edited_in_session=draft.tree.can_undo,
            selection=self.editing.selection,
            has_unsaved_changes=self.autosaver.is_modified(draft),
        )

    def _get_prediction(self) -> DisplayedPrediction | None:
        """Return the last sampled token's prediction during generation, otherwise the cursor's."""
        is_preview = self.preview_draft is not None and not self.remaining_chars
        draft = self.preview_draft if is_preview else self.draft
        if draft is None:
            return None
        if draft.tree.cursor - len(draft.scorer.probabilities) <= _MAX_IMMEDIATE_INPUT_LENGTH:
            draft.process_input(_INPUT_SLICE_SECONDS)
        if draft.has_pending_input:
            return None
        position = draft.tree.cursor
        is_at_final_token = draft.is_finished and position == len(draft.tree.tokens)
        if position and not is_preview and (self.remaining_chars or is_at_final_token):
            position -= 1
        prediction = DisplayedPrediction.from_draft(draft, position, is_preview=is_preview)
        return prediction.convert_to_simplified() if self.shows_simplified else prediction

    def _has_unscored_text(self) -> bool:
        if not (self.scores_whole_text and self.draft):
            return False
        return len(self.draft.scorer.probabilities) < len(self.draft.tree.tokens)

    def _generate_token(self, draft: Draft, sampling: Sampling) -> None:
        can_continue = draft.generate_token(sampling)
        self.remaining_chars -= 1
        is_between_items = draft.model.format_handler.generates_items and draft.is_after_eos
        if not can_continue or (
            is_between_items and self.remaining_chars <= _MIN_CHARS_FOR_NEXT_ITEM
        ):
            self.remaining_chars = 0
        elif draft.planner and draft.planner.has_planned_tokens:  # a truncated sample is invalid
            self.remaining_chars = max(1, self.remaining_chars)

    def _list_open_drafts(self) -> list[Draft]:
        return [draft for draft in (*self._history.drafts, self.draft) if draft]

    def _find_handles(self, draft_id: str) -> list[DraftHandle]:
        handles = map(get_handle, self._list_open_drafts())
        return [handle for handle in handles if handle.id == draft_id]

    def _find_model(self, record: DraftRecord) -> Model | None:
        if self.model and persistence.describe_model(self.model) == record.model:
            return self.model
        return persistence.load_source_model(record.model)

    def _restore_draft(self, record: DraftRecord, *, use_selected_model: bool) -> list[str]:
        own_model = None if use_selected_model else self._find_model(record)
        model = own_model or self.model
        if model is None:
            message = _(
                "The draft needs a model in place of {name}. Select a run, and open it again."
            )
            raise UserError(message.format(name=record.model.name))
        self._set_restored_draft(record, model)
        if use_selected_model or (own_model and model.trained_steps == record.model.step):
            return []
        return [_format_replaced_model_note(record, model)]

    def _set_restored_draft(self, record: DraftRecord, model: Model) -> None:
        draft = self.draft
        if draft and draft.model is model:
            handle = get_handle(draft)
            if (handle.id, handle.revision) == (record.id, record.revision):
                return  # it is already open, with its undo history
        draft = persistence.restore_draft(record, model)
        self.close_draft(record.id)
        self.autosaver.mark_saved(draft)
        self._replace_draft(draft)

    def _replace_draft(self, draft: Draft) -> None:
        if self.draft:
            self._history.push(self.draft)
        self._set_draft(draft)

    def _set_draft(self, draft: Draft) -> None:
        self.save()
        self.editing = DraftEditing(draft)
        self.stop_generation()


def _format_replaced_model_note(record: DraftRecord, model: Model) -> str:
    message = _("{name} at step {step:,} no longer exists. The draft continues with {model}.")
    model_name = f"{get_source_name(model)}@{model.trained_steps}"
    return message.format(name=record.model.name, step=record.model.step, model=model_name)
