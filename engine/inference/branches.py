"""The branches at a draft's nearest fork, with a preview of each."""

import itertools
from dataclasses import dataclass

from rnn_tui.engine.inference.draft import Draft
from rnn_tui.engine.inference.token_tree import TokenNode

_PREVIEW_LENGTH = 200


@dataclass(frozen=True, kw_only=True)
class Branch:
    position: int  # of the fork
    preview: str  # the start of the branch's text
    length: int  # in tokens, from the fork
    is_active: bool
    first_node: TokenNode


def list_branches(draft: Draft) -> list[Branch]:
    """Return the branches at the nearest fork at or before the cursor, oldest first."""
    if (position := draft.tree.find_fork()) is None:
        return []
    parent = draft.tree.get_parent(position)
    branches = []
    for child in parent.children:
        nodes = itertools.islice(child.iter_branch(), _PREVIEW_LENGTH)
        branch = Branch(
            position=position,
            preview="".join([node.text for node in nodes]),
            length=sum(1 for _node in child.iter_branch()),
            is_active=child is parent.active_child,
            first_node=child,
        )
        branches.append(branch)
    return branches


def select_branch(draft: Draft, branch: Branch) -> None:
    draft.tree.select_branch(branch.position, branch.first_node)
