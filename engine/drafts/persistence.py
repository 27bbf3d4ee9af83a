"""Saving a `Draft` to the store, and opening it again with its model."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from weakref import WeakKeyDictionary

from rnn_tui.engine.data.formats import get_format_handler
from rnn_tui.engine.drafts import store
from rnn_tui.engine.drafts.conversion import build_segments, load_segments
from rnn_tui.engine.drafts.records import DraftRecord, ModelSource, SavedFile
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.draft import Draft
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.inference.options import GREEDY
from rnn_tui.engine.runs.model_loader import load
from rnn_tui.engine.runs.state import load_state_file
from rnn_tui.engine.runs.store import get_run, list_runs
from rnn_tui.engine.translation import _


@dataclass(eq=False)
class DraftHandle:
    """The association of a `Draft` in memory with its file in the store."""

    id: str = field(default_factory=store.generate_draft_id)
    revision: int = 0  # the last one read or written; 0 if it was never stored
    name: str = ""
    source: ModelSource | None = None  # resolved once: the run may be deleted later
    saved_file: SavedFile | None = None


_handles: WeakKeyDictionary[Draft, DraftHandle] = WeakKeyDictionary()


def save_draft(draft: Draft, name: str | None = None) -> DraftRecord:
    """Store `draft` with its branches, replacing its earlier save. `name` sets or changes its name."""
    handle = get_handle(draft)
    record = write_snapshot(handle, replace(create_snapshot(draft), is_edited=True))
    if name is not None:
        record = store.rename_draft(record.id, name)
        handle.name = record.name
    return record


def open_draft(name: str, model: Model | None = None) -> Draft:
    """Open the stored draft with this name or id, with `model` or else the one that wrote it."""
    record = store.find_draft(name)
    model = model or load_source_model(record.model)
    if model is None:
        message = _("The draft's model, {name}, no longer exists. Pass another as `model`.")
        raise UserError(message.format(name=record.model.name))
    return restore_draft(record, model)


def get_handle(draft: Draft) -> DraftHandle:
    if draft not in _handles:
        _handles[draft] = DraftHandle()
    return _handles[draft]


def get_source_name(model: Model) -> str:
    """Return the name of the run or the exported file that `model` was loaded from."""
    return (model.corpus_directory or Path(model.name)).name


def describe_model(model: Model) -> ModelSource:
    source = ModelSource(name=get_source_name(model), step=model.trained_steps, format=model.format)
    if model.corpus_directory is None:
        return replace(source, file=str(Path(model.name).expanduser().absolute()))
    return replace(source, run_created=load_state_file(model.corpus_directory).created or None)


def create_snapshot(draft: Draft) -> DraftRecord:
    """Return the contents of `draft`, which another thread can pass to `write_snapshot`."""
    handle = get_handle(draft)
    handle.source = handle.source or describe_model(draft.model)
    return DraftRecord(
        is_edited=draft.tree.is_edited or handle.saved_file is not None,
        model=handle.source,
        seed=draft.seed,
        item_index=draft.item_index,
        draw_count=draft.draw_count,
        prompt=draft.prompt,
        label=draft.label,
        constraints=draft.constraints,
        saved_file=handle.saved_file,
        cursor=draft.tree.cursor,
        segments=build_segments(draft.tree),
    )


def write_snapshot(handle: DraftHandle, snapshot: DraftRecord) -> DraftRecord:
    """Store `snapshot`. After a conflicting save by another process, `handle` refers to a copy."""
    record = replace(snapshot, id=handle.id, revision=handle.revision, name=handle.name)
    record = store.write_record(record)
    handle.id = record.id
    handle.revision = record.revision
    handle.name = record.name
    return record


def restore_draft(record: DraftRecord, model: Model) -> Draft:
    """Rebuild the text and branches of `record`. The model reads them only when needed."""
    has_same_format = model.format == record.model.format
    handlers = (model.format_handler, get_format_handler(record.model.format))
    if not has_same_format and any(handler.has_input_target_rows for handler in handlers):
        message = _("A draft from a model of {draft_format} cannot open with one of {format}.")
        raise UserError(message.format(draft_format=record.model.format, format=model.format))
    draft = Draft(model, record.seed, label=record.label if record.label in model.labels else None)
    if model.format_handler.has_label_targets and record.prompt:  # labels follow from the input
        draft.set_prompt(record.prompt)
        draft.write(GREEDY, len(record.prompt))
    else:
        draft.prompt = model.fit(record.prompt, whole=True).text
        load_segments(draft.tree, record.segments, model, keep_special_tokens=has_same_format)
    draft.tree.is_edited = record.is_edited
    draft.move(record.cursor)
    draft.set_constraints(record.constraints)
    draft.seek_rng(record.item_index, record.draw_count)
    _handles[draft] = DraftHandle(record.id, record.revision, record.name, None, record.saved_file)
    return draft


def load_source_model(source: ModelSource) -> Model | None:
    """Load the checkpoint of `source.step` or, if the run has replaced it, the run's best one.

    Return None if the run or the file no longer exists.
    """
    if source.file is not None:
        return load(Path(source.file), device="cpu") if Path(source.file).is_file() else None
    state = next((state for state in list_runs() if state.created == source.run_created), None)
    if state is None:
        return None
    best_model = load(state.name, device="cpu")
    if best_model.trained_steps == source.step:
        return best_model
    if state.weights_step == source.step:
        return load(f"{state.name}@latest", device="cpu")
    if source.step in get_run(state.name).snapshots:
        return load(f"{state.name}@{source.step}", device="cpu")
    return best_model
