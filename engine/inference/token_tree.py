"""The tree of a draft's branches, with a cursor, undo and redo. It does not use the model."""

import itertools
from collections import deque
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field

MAX_UNDO_COUNT = 1000


@dataclass(eq=False, slots=True, repr=False)
class TokenNode:
    text: str  # one character, except for a label and the EOS of a multi-line item
    token_id: int
    is_typed: bool  # as opposed to generated
    children: list["TokenNode"] = field(default_factory=list)
    active_child: "TokenNode | None" = None  # one of `children`; None where the branch ends

    def iter_branch(self) -> Iterator["TokenNode"]:
        """Yield this node and its active descendants."""
        node: TokenNode | None = self
        while node:
            yield node
            node = node.active_child


@dataclass
class _UndoEntry:
    """The previous links of the nodes that one edit modified."""

    cursor: int
    active_children: dict[TokenNode, TokenNode | None] = field(default_factory=dict)
    children: dict[TokenNode, list[TokenNode]] = field(default_factory=dict)


class TokenTree:
    """`active_path` is the displayed branch. The cursor is before `active_path[cursor]`.

    A position indexes `active_path`. The branches at a position are the children of the node before it.
    """

    def __init__(self) -> None:
        self.root = TokenNode("", 0, is_typed=True)
        self.active_path: list[TokenNode] = []  # always modified in place
        self.tokens: list[str] = []  # the text of each node of `active_path`
        self.cursor = 0
        self.is_edited = False  # whether an undo point was ever pushed
        self.change_count = 0
        # Receives the first position that has changed, except for an append.
        self.on_path_changed: Callable[[int], None] = lambda _position: None
        self._fork_flags = bytearray(1)  # by position: whether it has several branches
        self._undo_stack: deque[_UndoEntry] = deque(maxlen=MAX_UNDO_COUNT)
        self._redo_stack: list[_UndoEntry] = []
        self._appended_node: TokenNode | None = None  # the last one, if since `push_undo`
        self._deleted_fork_position: int | None = None

    @property
    def can_undo(self) -> bool:
        return bool(self._undo_stack)

    def get_parent(self, position: int) -> TokenNode:
        return self.active_path[position - 1] if position else self.root

    def move(self, position: int) -> None:
        self.cursor = max(0, min(position, len(self.active_path)))

    def truncate(self, length: int) -> None:
        """Delete every branch after the first `length` active nodes, and move the cursor there."""
        parent = self.get_parent(length)
        parent.children = []
        parent.active_child = None
        self._replace_path(length, len(self.active_path), [])
        self.cursor = length
        self._undo_stack.clear()  # its entries may refer to deleted nodes
        self._redo_stack.clear()

    def advance(self, node: TokenNode) -> None:
        """Move the cursor over `node`'s token, on an existing branch or else on a new one."""
        parent = self.get_parent(self.cursor)
        candidates = [parent.active_child, *parent.children]
        key = (node.text, node.token_id)
        existing = next((c for c in candidates if c and (c.text, c.token_id) == key), None)
        if existing is None:
            # Undo leaves this node in `children`, so the undone text remains as a branch.
            parent.children.append(node)
        if existing is None or existing is not parent.active_child:
            self._activate(self.cursor, existing or node)
        self._appended_node = None if existing else node
        self.cursor += 1

    def splice(self, start: int, stop: int, nodes: Sequence[TokenNode]) -> None:
        """Replace the active nodes from `start` to `stop`, and keep what follows them.

        A branch that starts among the deleted nodes, or just after them, moves to their end.
        """
        parent = self.get_parent(start)
        deleted = self.active_path[start:stop]
        follower = self.active_path[stop] if stop < len(self.active_path) else None
        deleted_set = set(deleted)
        moved = [child for node in deleted for child in node.children if child not in deleted_set]
        kept = list(parent.children)
        index = kept.index(parent.active_child) if parent.active_child else len(kept)
        if not deleted and start == self._deleted_fork_position:
            moved = kept  # retyping the end of a shared prefix applies to all of its branches
            kept = []
        elif parent.active_child:
            del kept[index]
            moved = moved if deleted else [parent.active_child]
        has_moved_fork = len(moved) > 1
        children = moved
        active_child = follower
        for node in reversed(nodes):
            node.children = children
            node.active_child = active_child
            children = [node]
            active_child = node
        if self._undo_stack:
            self._undo_stack[-1].children.setdefault(parent, parent.children)
        self._appended_node = None
        self._set_active_child(parent, active_child)
        parent.children = [*kept[:index], *children, *kept[index:]]
        self._replace_path(start, stop, nodes)
        self.cursor = start + len(nodes)
        self._deleted_fork_position = self.cursor if has_moved_fork else None

    def find_fork(self) -> int | None:
        """Return the last position, at or before the cursor, that has an inactive branch."""
        path = self.active_path
        if self.cursor == len(path) and self.get_parent(self.cursor).children:
            return self.cursor
        position = self._fork_flags.rfind(1, 0, self.cursor + 1)
        return position if position >= 0 else None

    def switch_branch(self, delta: int) -> None:
        """Activate the branch `delta` indices away at the nearest fork, and move the cursor there."""
        if (position := self.find_fork()) is None:
            return
        parent = self.get_parent(position)
        if parent.active_child:
            index = parent.children.index(parent.active_child) + delta
        else:
            index = 0 if delta > 0 else -1
        self.select_branch(position, parent.children[index % len(parent.children)])

    def select_branch(self, position: int, node: TokenNode) -> None:
        """Activate the branch that starts with `node`, if it is one of those at `position`."""
        if position <= len(self.active_path) and node in self.get_parent(position).children:
            self.push_undo()
            self._activate(position, node)
            self.cursor = position

    def push_undo(self) -> None:
        """Start an edit: `undo` reverts every change from here on."""
        self.is_edited = True
        self._appended_node = None
        if self._undo_stack and not self._undo_stack[-1].active_children:
            self._undo_stack.pop()  # that edit changed nothing
        self._undo_stack.append(_UndoEntry(self.cursor))

    def undo(self) -> bool:
        """Revert the last edit. Return False if there is none."""
        if self._undo_stack and not self._undo_stack[-1].active_children:
            self._undo_stack.pop()
        if not self._undo_stack:
            return False
        self._redo_stack.append(self._restore(self._undo_stack.pop()))
        return True

    def redo(self) -> bool:
        """Apply the last undone edit again. Return False if there is none."""
        if not self._redo_stack:
            return False
        self._undo_stack.append(self._restore(self._redo_stack.pop()))
        return True

    def rebuild_path(self, start: int = 0) -> None:
        """Update `active_path` from position `start`, after the nodes' links were set directly."""
        nodes = list(self.get_parent(start).iter_branch())[1:]
        self._replace_path(start, len(self.active_path), nodes)

    def _find_first_position(self, parents: Container[TokenNode]) -> int:
        """Return the first position that follows one of `parents`, or else the end."""
        is_parent = map(parents.__contains__, itertools.chain([self.root], self.active_path))
        return next(itertools.compress(itertools.count(), is_parent), len(self.active_path))

    def _restore(self, entry: _UndoEntry) -> _UndoEntry:
        """Apply `entry`, and return its inverse."""
        inverse = _UndoEntry(self.cursor)
        for node, children in entry.children.items():
            inverse.children[node] = node.children
            node.children = children
        for node, active_child in entry.active_children.items():
            inverse.active_children[node] = node.active_child
            node.active_child = active_child
        self._appended_node = None
        self.rebuild_path(self._find_first_position(entry.active_children))
        self.move(entry.cursor)
        return inverse

    def _activate(self, position: int, node: TokenNode) -> None:
        self._set_active_child(self.get_parent(position), node)
        self._replace_path(position, len(self.active_path), list(node.iter_branch()))

    def _set_active_child(self, parent: TokenNode, child: TokenNode | None) -> None:
        # The links within a new branch are not recorded, so that undo leaves that branch whole.
        if self._undo_stack and parent is not self._appended_node:
            self._undo_stack[-1].active_children.setdefault(parent, parent.active_child)
        self._redo_stack.clear()
        parent.active_child = child

    def _replace_path(self, start: int, stop: int, nodes: Sequence[TokenNode]) -> None:
        is_append = start == len(self.active_path)
        self.active_path[start:stop] = nodes
        self.tokens[start:stop] = [node.text for node in nodes]
        parents = [self.get_parent(start), *nodes]
        self._fork_flags[start : stop + 1] = bytes([len(node.children) > 1 for node in parents])
        self.change_count += 1
        self._deleted_fork_position = None
        if not is_append:
            self.on_path_changed(start)
