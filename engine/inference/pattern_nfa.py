"""Nondeterministic finite automata (NFAs) over characters, by Thompson's construction."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from rnn_tui.engine.inference.pattern import (
    ANY_OPCODE,
    MAX_EXPANDED_SIZE,
    REPEAT_OPCODES,
    SamplePattern,
    SyntaxTree,
    create_complexity_error,
    is_unbounded,
)

ANY_CHAR = "(?s)."
_CHAR_OPCODES = ("LITERAL", "NOT_LITERAL", "IN", "ANY")
_MAX_NODE_COUNT = 3 * MAX_EXPANDED_SIZE


class Fragment(NamedTuple):
    """One automaton among the nodes of an `Nfa`."""

    start: int
    final: int
    is_negated: bool = False  # whether a text must be rejected by it


class Nfa:
    """Each `add_*` method receives the node that follows, and returns the node that it starts at."""

    def __init__(self) -> None:
        self.char_classes: dict[str, int] = {}  # the index of each, by its source for `regex`
        self.char_edges: dict[int, tuple[int, int]] = {}  # node -> (class index, next node)
        self._epsilon_edges: list[list[int]] = []

    def add_branch(self, *next_nodes: int) -> int:
        """Add a node with an epsilon edge to each of `next_nodes`. With none, it is a final node."""
        if len(self._epsilon_edges) >= _MAX_NODE_COUNT:
            raise create_complexity_error()
        self._epsilon_edges.append(list(next_nodes))
        return len(self._epsilon_edges) - 1

    def add_edge(self, node: int, next_node: int) -> None:
        self._epsilon_edges[node].append(next_node)

    def add_chars(self, char_classes: Sequence[str], next_node: int) -> int:
        for source in reversed(char_classes):
            node = self.add_branch()
            class_index = self.char_classes.setdefault(source, len(self.char_classes))
            self.char_edges[node] = (class_index, next_node)
            next_node = node
        return next_node

    def add_any_text(self, next_node: int) -> int:
        loop = self.add_branch(next_node)
        self.add_edge(loop, self.add_chars([ANY_CHAR], loop))
        return loop

    def compute_closure(self, nodes: Iterable[int]) -> set[int]:
        """Return the nodes that `nodes` reach by epsilon edges."""
        closure = set(nodes)
        stack = list(closure)
        while stack:
            for next_node in self._epsilon_edges[stack.pop()]:
                if next_node not in closure:
                    closure.add(next_node)
                    stack.append(next_node)
        return closure


class PatternCompiler:
    """Builds automata that accept every text which a pattern matches.

    They accept more if the pattern has a backreference, a conditional, an atomic group or an
    assertion other than a leading lookahead, so a result must still be matched against the pattern.
    """

    def __init__(self, pattern: SamplePattern, nfa: Nfa) -> None:
        self._pattern = pattern
        self._nfa = nfa
        self._approximation_count = 0

    def build_fragments(self) -> list[Fragment]:
        """Return a fragment for each leading lookahead, and one for the whole pattern."""
        fragments = []
        for opcode, arguments in self._pattern.tree:
            if opcode.name in ("ASSERT", "ASSERT_NOT"):
                direction, subtree = arguments
                if direction > 0:
                    fragments += self._build_lookahead(subtree, opcode.name)
            elif opcode.name != "AT":
                break
        final = self._nfa.add_branch()
        start = self._add_sequence(self._pattern.tree, self._pattern.flags, final)
        return [*fragments, Fragment(start, final)]

    def _build_lookahead(self, tree: SyntaxTree, opcode_name: str) -> list[Fragment]:
        previous_count = self._approximation_count
        final = self._nfa.add_branch()
        start = self._add_sequence(tree, self._pattern.flags, self._nfa.add_any_text(final))
        is_negated = opcode_name == "ASSERT_NOT"
        if is_negated and self._approximation_count > previous_count:
            return []  # the complement of a superset would reject valid texts
        return [Fragment(start, final, is_negated)]

    def _add_sequence(self, tree: SyntaxTree, flags: int, next_node: int) -> int:
        for opcode, arguments in reversed(tree):
            next_node = self._add_node(opcode, arguments, flags, next_node)
        return next_node

    def _add_node(self, opcode: Any, arguments: Any, flags: int, next_node: int) -> int:
        if opcode.name in _CHAR_OPCODES:
            char_class = self._pattern.format_char_class(opcode, arguments, flags)
            return self._nfa.add_chars([char_class], next_node)
        if opcode.name == "BRANCH":
            return self._add_alternatives(arguments[1], flags, next_node)
        if opcode.name == "SUBPATTERN":
            _, added_flags, removed_flags, subtree = arguments
            return self._add_sequence(subtree, (flags | added_flags) & ~removed_flags, next_node)
        if opcode.name in REPEAT_OPCODES:
            if opcode.name == "POSSESSIVE_REPEAT":
                self._approximation_count += 1
            return self._add_repetition(arguments, flags, next_node)
        self._approximation_count += 1
        if opcode.name == "ATOMIC_GROUP":
            return self._add_sequence(arguments, flags, next_node)
        if opcode.name == "GROUPREF":  # any text of the group's width
            any_char = [(ANY_OPCODE, None)]
            repetition = (*self._pattern.get_group_width(arguments), any_char)
            return self._add_repetition(repetition, re.DOTALL, next_node)
        if opcode.name == "GROUPREF_EXISTS":
            return self._add_alternatives([arguments[1], arguments[2] or []], flags, next_node)
        return next_node  # an assertion, which consumes no character

    def _add_alternatives(self, trees: Iterable[SyntaxTree], flags: int, next_node: int) -> int:
        return self._nfa.add_branch(*[self._add_sequence(tree, flags, next_node) for tree in trees])

    def _add_repetition(
        self, arguments: tuple[int, int, SyntaxTree], flags: int, next_node: int
    ) -> int:
        min_count, max_count, subtree = arguments
        if is_unbounded(max_count):
            node = self._nfa.add_branch(next_node)
            self._nfa.add_edge(node, self._add_sequence(subtree, flags, node))
        else:  # x{0,3} is (x(x(x)?)?)?, whose closures are smaller than those of x?x?x?
            node = next_node
            for _ in range(max_count - min_count):
                node = self._nfa.add_branch(self._add_sequence(subtree, flags, node), next_node)
        for _ in range(min_count):
            node = self._nfa.add_branch(self._add_sequence(subtree, flags, node))
        return node
