"""Converting between a draft's token tree and the segments that are stored."""

import itertools
from collections.abc import Sequence

from rnn_tui.engine.data.special_tokens import EOS_ID, SEP_ID
from rnn_tui.engine.drafts.records import Segment, SpecialToken
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.inference.token_tree import TokenNode, TokenTree


def build_segments(tree: TokenTree) -> list[Segment]:
    """Return every branch of `tree`. A segment follows its parent, and siblings keep their order."""
    segments: list[Segment] = []
    stack = _list_children(tree.root, None)
    while stack:
        node, parent_index, is_active = stack.pop()
        is_typed = node.is_typed
        tokens: list[str] = []
        special_indices = []
        while True:
            if SEP_ID <= node.token_id <= EOS_ID:
                special_indices.append((len(tokens), node.token_id))
            tokens.append(node.text)
            child = node.active_child
            if child is None or child.is_typed != is_typed or len(node.children) > 1:
                break
            node = child
        stack += _list_children(node, len(segments))
        segment = Segment(
            parent=parent_index,
            text="".join(tokens),
            is_typed=is_typed,
            is_active=is_active,
            special_tokens=_locate_special_tokens(tokens, special_indices),
        )
        segments.append(segment)
    return segments


def load_segments(
    tree: TokenTree, segments: Sequence[Segment], model: Model, *, keep_special_tokens: bool
) -> None:
    """Fill the empty `tree`. Without `keep_special_tokens`, EOS and SEP are read as typed newlines."""
    last_nodes: list[TokenNode] = []  # by segment index
    for segment in segments:
        parent = tree.root if segment.parent is None else last_nodes[segment.parent]
        nodes = _create_nodes(segment, model, keep_special_tokens=keep_special_tokens)
        parent.children.append(nodes[0])
        if segment.is_active:
            parent.active_child = nodes[0]
        for node, child in itertools.pairwise(nodes):
            node.children.append(child)
            node.active_child = child
        last_nodes.append(nodes[-1])
    tree.rebuild_path()


def _list_children(
    node: TokenNode, segment_index: int | None
) -> list[tuple[TokenNode, int | None, bool]]:
    return [(child, segment_index, child is node.active_child) for child in node.children[::-1]]


def _locate_special_tokens(
    tokens: list[str], special_indices: list[tuple[int, int]]
) -> list[SpecialToken]:
    special_tokens = []
    extra_length = 0  # of the earlier tokens, beyond one character each
    for index, token_id in special_indices:
        start = index + extra_length
        special_tokens.append(SpecialToken(start, start + len(tokens[index]), token_id))
        extra_length += len(tokens[index]) - 1
    return special_tokens


def _create_nodes(segment: Segment, model: Model, *, keep_special_tokens: bool) -> list[TokenNode]:
    """The text is unchanged, but the model reads the variants that are in its vocabulary."""
    text = segment.text
    normalized = model.tokenizer.normalize_prompt(text).text
    encode = model.tokenizer.encode if keep_special_tokens else model.encode
    pairs = zip(text, encode(normalized).tolist(), strict=True)
    nodes = [TokenNode(char, token_id, segment.is_typed) for char, token_id in pairs]
    for start, stop, token_id in segment.special_tokens[::-1] if keep_special_tokens else ():
        nodes[start:stop] = [TokenNode(text[start:stop], token_id, segment.is_typed)]
    return nodes
