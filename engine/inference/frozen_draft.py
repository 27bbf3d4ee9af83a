"""A read-only copy of a draft's active branch, for display while another thread edits the draft."""

__lazy_modules__ = ["rnn_tui.engine.data.overlap_index", "rnn_tui.engine.inference.chinese"]

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from rnn_tui.engine.data.overlap_index import CorpusOverlapIndex
from rnn_tui.engine.inference.chinese import to_simplified
from rnn_tui.engine.inference.draft import Draft
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.inference.token_tree import TokenNode

_CACHED_SENTENCE_COUNT = 32_768
_SENTENCE = re.compile(r"[^\n。]+[\n。]*|[\n。]+")


class BranchPosition(NamedTuple):
    number: int  # of the active branch, from 1; 0 if the text ends at the fork
    branch_count: int


@dataclass(frozen=True, eq=False, kw_only=True)
class FrozenDraft:
    model: Model
    seed: int
    nodes: Sequence[TokenNode]
    tokens: Sequence[str]  # the displayed text of each node
    probabilities: Sequence[float]  # of the first nodes, as far as the model has read them
    cursor: int
    is_edited: bool
    is_repeating: bool
    branch: BranchPosition | None  # at the nearest fork
    overlap_mask: Sequence[bool] | None  # whether each token is copied from the corpus

    @classmethod
    def from_draft(
        cls,
        draft: Draft,
        overlap_index: "CorpusOverlapIndex | None" = None,
        *,
        simplified: bool = False,
    ) -> Self:
        """With `simplified`, `tokens` has simplified Chinese characters."""
        tree = draft.tree
        branch = None
        if (position := tree.find_fork()) is not None:
            parent = tree.get_parent(position)
            number = parent.children.index(parent.active_child) + 1 if parent.active_child else 0
            branch = BranchPosition(number, len(parent.children))
        return cls(
            model=draft.model,
            seed=draft.seed,
            nodes=list(tree.active_path),
            tokens=_simplify_tokens(tree.tokens) if simplified else list(tree.tokens),
            probabilities=draft.get_probabilities(),
            cursor=tree.cursor,
            is_edited=tree.is_edited,
            is_repeating=draft.is_repeating,
            branch=branch,
            overlap_mask=draft.get_overlap_mask(overlap_index) if overlap_index else None,
        )

    @property
    def text(self) -> str:
        return "".join(self.tokens)

    def get_probability(self, index: int) -> float:
        """NaN for an out-of-vocabulary token, and for one that the model has not read yet."""
        return self.probabilities[index] if index < len(self.probabilities) else math.nan

    def is_fork(self, index: int) -> bool:
        return index > 0 and len(self.nodes[index - 1].children) > 1


@functools.lru_cache(maxsize=_CACHED_SENTENCE_COUNT)
def _simplify_sentence(sentence: str) -> str:
    return to_simplified(sentence)


def _simplify_tokens(tokens: Sequence[str]) -> list[str]:
    """Convert whole sentences, because a character's conversion can depend on its neighbors."""
    text = "".join(map(_simplify_sentence, _SENTENCE.findall("".join(tokens))))
    if len(text) == len(tokens):
        return list(text)
    simplified = []
    offset = 0
    for token in tokens:
        simplified.append(text[offset : offset + len(token)])
        offset += len(token)
    return simplified
