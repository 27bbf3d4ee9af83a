"""The drafts directory: one JSON file per draft, replaced atomically. NumPy is not needed.

A process holds the directory's lock only while it writes. A writer whose `revision` is out of date
saves a copy, so two terminals never overwrite each other's text.
"""

import os
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rnn_tui.engine.drafts.records import DraftRecord
from rnn_tui.engine.errors import UserError, format_error, format_suggestions
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.locking import acquire_lock
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.runs.store import list_runs
from rnn_tui.engine.serialization import read_json, write_json
from rnn_tui.engine.translation import _, ngettext

MAX_UNEDITED_DRAFTS = 10  # older drafts that were never edited, continued or named are deleted
MAX_NAME_LENGTH = 80
_LOCK_TIMEOUT_SECONDS = 10
_ID_BYTE_COUNT = 4


class DraftListing(NamedTuple):
    records: list[DraftRecord]  # most recently modified first
    errors: list[str]  # one message per unreadable file, which is left in place


def get_drafts_directory() -> Path:
    return paths.get_data_directory() / "drafts"


def generate_draft_id() -> str:
    return os.urandom(_ID_BYTE_COUNT).hex()


def read_listing() -> DraftListing:
    """Read every draft. `model.name` is the current name of a run that has been renamed."""
    records, errors = _read_records()
    run_names = {state.created: state.name for state in list_runs()} if records else {}
    for index, record in enumerate(records):
        if record.model.run_created in run_names:
            model = replace(record.model, name=run_names[record.model.run_created])
            records[index] = replace(record, model=model)
    return DraftListing(records, errors)


def list_drafts() -> list[DraftRecord]:
    """Return the stored drafts, most recently modified first."""
    return read_listing().records


def find_draft(name: str) -> DraftRecord:
    """Return the draft with this id or name, or raise `UserError`."""
    name = unicodedata.normalize("NFC", name).strip()
    records = list_drafts()
    for record in records:
        if name and name in (record.id, record.name):
            return record
    hint = format_suggestions(name, [record.name for record in records if record.name])
    raise UserError(_("There is no draft called {name!r}.").format(name=name) + hint)


def write_record(record: DraftRecord) -> DraftRecord:
    """Store `record`, whose `revision` is the one last read or written, and return it as stored.

    If another process has saved the draft since, the result is a copy with a new id.
    """
    with lock_directory():
        try:
            stored = _read_record(_get_file(record.id))
        except FileNotFoundError:
            stored = None
        except UserError:  # keep the unreadable file, which may be from a later release
            stored = None
            record = replace(record, id=generate_draft_id(), name="")
        if stored and stored.revision != record.revision:
            record = replace(record, id=generate_draft_id(), name=_make_copy_name(stored.name))
        elif stored:
            record = replace(record, name=stored.name)  # only `rename_draft` changes it
        record = replace(record, revision=record.revision + 1, modified=time.time())
        write_json(_get_file(record.id), record)
        if stored is None:
            _delete_old_unedited_drafts()
    return record


def rename_draft(name: str, new_name: str) -> DraftRecord:
    """Name the draft with the id or name `name`. A named draft is never deleted automatically."""
    new_name = unicodedata.normalize("NFC", new_name).strip()
    if not 0 < len(new_name) <= MAX_NAME_LENGTH or "\n" in new_name:
        message = _("A draft's name must be one line of 1 to {maximum} characters.")
        raise UserError(message.format(maximum=MAX_NAME_LENGTH))
    with lock_directory():
        record = find_draft(name)
        others = [other for other in _read_records().records if other.id != record.id]
        if any(new_name in (other.id, other.name) for other in others):
            raise UserError(_("There is already a draft called {name!r}.").format(name=new_name))
        record = replace(record, name=new_name)
        write_json(_get_file(record.id), record)
    return record


def touch_draft(draft_id: str) -> None:
    """Make a draft the most recent one. Its revision is unchanged, so no other writer conflicts."""
    with lock_directory(), suppress(FileNotFoundError):
        file = _get_file(draft_id)
        write_json(file, replace(_read_record(file), modified=time.time()))


def delete_draft(name: str) -> None:
    """Delete the draft with the id or name `name`."""
    with lock_directory():
        _get_file(find_draft(name).id).unlink()


def describe_run_deletion(state: RunState) -> str:
    """Return what deleting the run does to its drafts, or "" if it has none."""
    count = sum(record.model.run_created == state.created for record in _read_records().records)
    if not count:
        return ""
    return ngettext(
        "The run's {count} draft is kept, and opens with another model.",
        "The run's {count} drafts are kept, and open with another model.",
        count,
    ).format(count=count)


def _get_file(draft_id: str) -> Path:
    return get_drafts_directory() / f"{draft_id}.json"


def _read_record(file: Path) -> DraftRecord:
    return replace(read_json(file, DraftRecord), id=file.stem)


def _read_records() -> DraftListing:
    listing = DraftListing([], [])
    for file in get_drafts_directory().glob("*.json"):
        try:
            with suppress(FileNotFoundError):  # another process has just deleted it
                listing.records.append(_read_record(file))
        except (UserError, OSError) as error:
            listing.errors.append(format_error(error))
    listing.records.sort(key=lambda record: -record.modified)
    return listing


@contextmanager
def lock_directory() -> Iterator[None]:
    directory = paths.create_private_directory(get_drafts_directory())
    if (lock := acquire_lock(directory, _LOCK_TIMEOUT_SECONDS)) is None:
        message = _("Another process has locked {directory} for over {seconds} s.")
        raise UserError(message.format(directory=directory, seconds=_LOCK_TIMEOUT_SECONDS))
    with lock:
        yield


def _make_copy_name(name: str) -> str:
    if not name:
        return ""
    names = {record.name for record in _read_records().records}
    number = 2
    while f"{name} ({number})" in names:
        number += 1
    return f"{name} ({number})"


def _delete_old_unedited_drafts() -> None:
    records = _read_records().records
    unedited = [record for record in records if not (record.is_edited or record.name)]
    for record in unedited[MAX_UNEDITED_DRAFTS:]:
        _get_file(record.id).unlink(missing_ok=True)
