"""The deterministic automaton of a set of constraints over a model's output vocabulary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import regex
from numpy.typing import NDArray

from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.inference.constraints import TEMPLATE_WILDCARD, Constraints
from rnn_tui.engine.inference.pattern import SamplePattern, create_complexity_error
from rnn_tui.engine.inference.pattern_nfa import Fragment, Nfa, PatternCompiler

type BoolArray = NDArray[np.bool_]
type _NodeSets = tuple[frozenset[int], ...]  # the active NFA nodes of each fragment

DEAD_STATE = 0  # no continuation is accepted; it is also row 0 of every layer
_LETTER_CLASS = r"\p{L}"
_MAX_OPERATION_COUNT = 4_000_000  # of the subset construction: about a second
_OPERATIONS_PER_TRANSITION = 10
_TABLE_ENTRIES_PER_OPERATION = 4


@dataclass(frozen=True, eq=False)
class Layer:
    """The states that are reachable after some number of characters, one per row."""

    is_accepting: BoolArray
    is_stopped: BoolArray  # whether a stop text has just ended
    next_rows: IntArray  # [rows, token classes], in the next layer


class ConstraintAutomaton:
    """The product of the constraints' NFAs, determinized lazily from the state after the prompt.

    Its alphabet is the token classes: tokens that no constraint distinguishes share one.
    """

    def __init__(self, constraints: Constraints, prompt: str, tokens: Sequence[str]) -> None:
        """An entry of `tokens` is "" for an output that is no character, such as EOS."""
        self.pattern = SamplePattern(constraints.match) if constraints.match else None
        self._nfa = Nfa()
        self._fragments = self._build_required_fragments(constraints)
        self._stop_fragment = self._build_stop_fragment(constraints.stop_texts)
        self._operation_count = 0

        signatures = self._compute_signatures({*tokens, *prompt})
        class_by_signature: dict[int, int] = {}
        classes = [
            class_by_signature.setdefault(signatures[token], len(class_by_signature))
            for token in tokens
        ]
        self.token_classes: IntArray = np.array(classes)  # by output index
        self._class_signatures = list(class_by_signature)

        self._states: list[_NodeSets] = [()]
        self._state_indices: dict[_NodeSets, int] = {(): DEAD_STATE}
        self._transitions: dict[tuple[int, int], int] = {}  # by state and signature
        self._layers: dict[tuple[int, ...], tuple[Layer, tuple[int, ...]]] = {}
        self.initial_state = self._read_prompt([signatures[char] for char in prompt])

    def iter_layers(self) -> Iterator[Layer]:
        """Yield a layer per generated character, from 0. Row 1 of the first is the initial state.

        A set of states that recurs yields the same object. The iteration can be infinite.
        """
        states: tuple[int, ...] = tuple(sorted({DEAD_STATE, self.initial_state}))
        while len(states) > 1:
            if states not in self._layers:
                self._layers[states] = self._build_layer(states)
            layer, next_states = self._layers[states]
            yield layer
            while next_states == states:  # avoids hashing a large fixed point at every position
                yield layer
            self._count_operations(len(states) // _TABLE_ENTRIES_PER_OPERATION)
            states = next_states

    def _build_required_fragments(self, constraints: Constraints) -> list[Fragment]:
        fragments = []
        if self.pattern:
            fragments += PatternCompiler(self.pattern, self._nfa).build_fragments()
        if constraints.template:
            char_classes = [
                _LETTER_CLASS if char == TEMPLATE_WILDCARD else regex.escape(char)
                for char in constraints.template
            ]
            final = self._nfa.add_branch()
            fragments.append(Fragment(self._nfa.add_chars(char_classes, final), final))
        return fragments

    def _build_stop_fragment(self, stop_texts: Sequence[str]) -> Fragment:
        """Accept the texts that end with one of `stop_texts`."""
        final = self._nfa.add_branch()
        starts = [self._nfa.add_chars([*map(regex.escape, text)], final) for text in stop_texts]
        return Fragment(self._nfa.add_any_text(self._nfa.add_branch(*starts)), final)

    def _compute_signatures(self, chars: set[str]) -> dict[str, int]:
        """Return, for each character, a bit mask of the NFA's character classes that contain it."""
        signatures = dict.fromkeys(chars, 0)
        text = "".join(chars)
        for source, class_index in self._nfa.char_classes.items():
            members = regex.findall(source, text)
            self._count_operations(_OPERATIONS_PER_TRANSITION + len(members))
            for char in members:
                signatures[char] |= 1 << class_index
        return signatures

    def _read_prompt(self, signatures: Sequence[int]) -> int:
        """The stop fragment has no active node until the prompt ends, so only new text stops."""
        node_sets = [self._compute_closure([fragment.start]) for fragment in self._fragments]
        state = self._intern_state((*node_sets, frozenset()))
        for signature in signatures:
            state = self._advance_state(state, signature)
        if state == DEAD_STATE:
            return state
        stop_nodes = self._compute_closure([self._stop_fragment.start])
        return self._intern_state((*self._states[state][:-1], stop_nodes))

    def _build_layer(self, states: tuple[int, ...]) -> tuple[Layer, tuple[int, ...]]:
        """Return the layer of `states`, and the states of the next one."""
        self._count_operations(len(states) * len(self._class_signatures))
        targets = np.array(
            [
                [self._advance_state(state, signature) for signature in self._class_signatures]
                for state in states
            ]
        )
        next_states, next_rows = np.unique(targets, return_inverse=True)
        layer = Layer(
            is_accepting=np.array([*map(self._is_accepting, states)]),
            is_stopped=np.array([*map(self._is_stopped, states)]),
            next_rows=next_rows.reshape(targets.shape),
        )
        return layer, tuple(next_states.tolist())

    def _advance_state(self, state: int, signature: int) -> int:
        if (state, signature) not in self._transitions:
            next_state = DEAD_STATE
            if state != DEAD_STATE and signature and not self._is_stopped(state):
                node_sets = [self._advance_nodes(nodes, signature) for nodes in self._states[state]]
                next_state = self._intern_state(tuple(node_sets))
            self._transitions[state, signature] = next_state
        return self._transitions[state, signature]

    def _advance_nodes(self, nodes: frozenset[int], signature: int) -> frozenset[int]:
        self._count_operations(_OPERATIONS_PER_TRANSITION + len(nodes))
        edges = filter(None, map(self._nfa.char_edges.get, nodes))
        return self._compute_closure(
            [node for class_index, node in edges if signature >> class_index & 1]
        )

    def _compute_closure(self, nodes: list[int]) -> frozenset[int]:
        closure = self._nfa.compute_closure(nodes)
        self._count_operations(len(closure))
        return frozenset(closure)

    def _intern_state(self, node_sets: _NodeSets) -> int:
        for fragment, nodes in zip(self._fragments, node_sets, strict=False):
            # The final node of a lookahead stays active, so a negated one has failed permanently.
            if fragment.final in nodes if fragment.is_negated else not nodes:
                return DEAD_STATE
        if node_sets not in self._state_indices:
            self._state_indices[node_sets] = len(self._states)
            self._states.append(node_sets)
        return self._state_indices[node_sets]

    def _is_accepting(self, state: int) -> bool:
        pairs = zip(self._fragments, self._states[state], strict=False)
        return state != DEAD_STATE and all(
            fragment.is_negated or fragment.final in nodes for fragment, nodes in pairs
        )

    def _is_stopped(self, state: int) -> bool:
        return state != DEAD_STATE and self._stop_fragment.final in self._states[state][-1]

    def _count_operations(self, count: int) -> None:
        """The limit counts work and not time, so that a pattern is accepted on every machine or none."""
        self._operation_count += count
        if self._operation_count > _MAX_OPERATION_COUNT:
            raise create_complexity_error()
