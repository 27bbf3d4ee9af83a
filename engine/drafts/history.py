"""The drafts that a session has replaced, which undo and redo move between."""

from rnn_tui.engine.drafts.store import MAX_UNEDITED_DRAFTS
from rnn_tui.engine.inference.draft import Draft

MAX_EDITED_DRAFTS = 100
MAX_UNEDITED_PARAMETERS = 32_000_000  # summed over those drafts: each may hold its own checkpoint


class DraftHistory:
    def __init__(self) -> None:
        self._previous: list[Draft] = []  # oldest first
        self._undone: list[Draft] = []  # the next one to redo is last

    @property
    def drafts(self) -> list[Draft]:
        return [*self._previous, *self._undone]

    def push(self, draft: Draft) -> None:
        """Edited drafts have a limit of their own, so that regenerating never evicts one."""
        self._undone.clear()
        if not draft.tree.root.children:
            return
        self._previous.append(draft)
        edited = [draft for draft in self._previous if draft.tree.is_edited]
        unedited = [draft for draft in self._previous if not draft.tree.is_edited]
        del unedited[:-MAX_UNEDITED_DRAFTS]
        while len(unedited) > 1 and _count_parameters(unedited) > MAX_UNEDITED_PARAMETERS:
            del unedited[0]
        retained = {*edited[-MAX_EDITED_DRAFTS:], *unedited}
        self._previous = [draft for draft in self._previous if draft in retained]

    def undo(self, current: Draft) -> Draft:
        """Return the draft that `current` replaced, or `current` if there is none."""
        return _exchange(current, self._previous, self._undone)

    def redo(self, current: Draft) -> Draft:
        return _exchange(current, self._undone, self._previous)

    def remove(self, draft: Draft) -> None:
        self._previous = [other for other in self._previous if other is not draft]
        self._undone = [other for other in self._undone if other is not draft]


def _exchange(current: Draft, source: list[Draft], destination: list[Draft]) -> Draft:
    if not source:
        return current
    destination.append(current)
    return source.pop()


def _count_parameters(drafts: list[Draft]) -> int:
    return sum(draft.model.config.parameter_count for draft in drafts)
