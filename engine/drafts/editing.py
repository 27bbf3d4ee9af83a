"""A text editor's operations on a draft: selection, word motion, and undo steps of a word."""

import unicodedata

from rnn_tui.engine.inference.draft import Draft


class DraftEditing:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._anchor: int | None = None  # the selection is from here to the cursor
        self._anchor_change_count = 0  # any change of the text ends the selection
        self._last_edit_key: tuple[str, int, int] | None = None
        self._reported_kinds: set[bool] = set()  # True for a substitution, False for an unknown one

    @property
    def selection(self) -> range:
        tree = self.draft.tree
        if self._anchor is None or self._anchor_change_count != tree.change_count:
            return range(tree.cursor, tree.cursor)
        return range(min(self._anchor, tree.cursor), max(self._anchor, tree.cursor))

    def move_to(self, position: int, *, select: bool = False) -> None:
        tree = self.draft.tree
        if not select:
            self._anchor = None
        elif not self.selection:
            self._anchor = tree.cursor
            self._anchor_change_count = tree.change_count
        tree.move(position)

    def find_word_boundary(self, direction: int) -> int:
        """Return the start of the word before the cursor (-1), or the end of the one after it (1)."""
        tokens = self.draft.tree.tokens
        position = self.draft.tree.cursor
        offset = min(0, direction)  # from a position to the token that a move passes over
        for is_word in (False, True):
            while 0 <= position + offset < len(tokens):
                if _is_word_token(tokens[position + offset]) != is_word:
                    break
                position += direction
        return position

    def insert_text(self, text: str) -> list[str]:
        """Replace the selection with `text`. Typed characters get each kind of note only once."""
        selection = self.selection
        previous_token = self.draft.tree.get_parent(selection.start).text
        starts_word = _is_word_token(text) and not _is_word_token(previous_token)
        is_keystroke = len(text) == 1 and not selection
        self._replace(selection, text, "insert", can_merge=is_keystroke and not starts_word)
        normalized = self.draft.model.fit(text, whole=True)
        if len(text) == 1 and normalized.notes:
            is_replaced = bool(normalized.replacements)
            if is_replaced in self._reported_kinds:
                return []
            self._reported_kinds.add(is_replaced)
        return normalized.notes

    def delete_text(self, direction: int, *, by_word: bool = False) -> None:
        """Delete the selection, or else what is before (-1) or after (1) the cursor."""
        tree = self.draft.tree
        if self.selection:
            self._replace(self.selection, "", "delete", can_merge=False)
            return
        target = self.find_word_boundary(direction) if by_word else tree.cursor + direction
        target = max(0, min(target, len(tree.tokens)))
        positions = range(min(target, tree.cursor), max(target, tree.cursor))
        self._replace(positions, "", "delete", can_merge=not by_word)

    def _replace(self, positions: range, text: str, kind: str, *, can_merge: bool) -> None:
        """An edit joins the last undo step if it is of the same kind and nothing came between."""
        tree = self.draft.tree
        merge_undo = can_merge and self._last_edit_key == (kind, tree.change_count, tree.cursor)
        self.draft.replace(positions.start, positions.stop, text, merge_undo=merge_undo)
        if positions or text:
            self._last_edit_key = (kind, tree.change_count, tree.cursor)


def _is_word_token(token: str) -> bool:
    return bool(token) and (token[0].isalnum() or unicodedata.category(token[0]).startswith("M"))
