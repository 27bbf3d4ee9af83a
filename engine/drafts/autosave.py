"""Saving changed drafts on a thread of their own, so that no edit waits for the disk."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakKeyDictionary

from rnn_tui.engine.drafts.persistence import (
    DraftHandle,
    create_snapshot,
    get_handle,
    write_snapshot,
)
from rnn_tui.engine.drafts.records import DraftRecord
from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.engine.inference.draft import Draft
from rnn_tui.engine.translation import _


class DraftAutosaver:
    def __init__(self, report: Callable[[str], object]) -> None:
        """`report` receives a failure or a conflict, as a message, on the writing thread."""
        self._report = report
        self._executor = ThreadPoolExecutor(1, "autosave")
        self._saved_keys: WeakKeyDictionary[Draft, object] = WeakKeyDictionary()
        self._failed_snapshots: dict[DraftHandle, DraftRecord] = {}  # only the writing thread's

    def is_modified(self, draft: Draft) -> bool:
        """A moved cursor is no modification, so that reading a draft never causes a conflict."""
        is_blank = not draft.tree.root.children and not get_handle(draft).revision
        return not is_blank and self._saved_keys.get(draft) != _get_content_key(draft)

    def mark_saved(self, draft: Draft) -> None:
        self._saved_keys[draft] = _get_content_key(draft)

    def save(self, draft: Draft) -> None:
        """Start writing `draft` if it is modified."""
        if self.is_modified(draft):
            self._executor.submit(self._write, {get_handle(draft): create_snapshot(draft)})
            self.mark_saved(draft)

    def flush(self) -> None:
        """Wait for the pending writes, and retry those that failed."""
        self._executor.submit(self._write, {}).result()

    def _write(self, snapshots: dict[DraftHandle, DraftRecord]) -> None:
        was_failing = bool(self._failed_snapshots)
        snapshots = self._failed_snapshots | snapshots
        self._failed_snapshots = {}
        for handle, snapshot in snapshots.items():
            previous_id = handle.id
            try:
                write_snapshot(handle, snapshot)
            except (UserError, OSError) as error:
                self._failed_snapshots[handle] = snapshot
                if not was_failing:
                    message = _("The draft could not be saved: {error}")
                    self._report(message.format(error=format_error(error)))
            if handle.id != previous_id:
                self._report(_("Another terminal changed this draft, so yours is saved as a copy."))


def _get_content_key(draft: Draft) -> object:
    return (
        draft.tree.change_count,
        draft.tree.is_edited,
        draft.constraints,
        get_handle(draft).saved_file,
    )
