"""A user's regular expression: its syntax tree, and matching with a timeout.

The `regex` library decides whether a sample matches. The syntax tree, from the standard library's
parser, only guides generation towards samples that do.
"""

__lazy_modules__ = ["regex"]

import importlib
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import regex

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _

# Each node is an opcode and its arguments, as `re._parser` defines them.
type SyntaxTree = Sequence[tuple[Any, Any]]

REPEAT_OPCODES = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
MAX_EXPANDED_SIZE = 100_000  # nodes, with every counted repetition written out
_MAX_NESTING_DEPTH = 50
_MATCH_TIMEOUT_SECONDS = 2
_PARSER = importlib.import_module("re._parser")  # it has no type stubs
ANY_OPCODE = _PARSER.ANY
# The standard parser lacks Unicode properties and POSIX classes, so it receives a private-use
# character for each. The last alternative skips other escapes.
_NAMED_CLASS = re.compile(r"(\\[pP](?:\{[^{}]*\}|\w)|\[:\^?\w+:\](?=.*\]))|\\.", re.DOTALL)
_FIRST_PLACEHOLDER = 0x10_0000


class SamplePattern:
    def __init__(self, source: str) -> None:
        self._named_classes: dict[int, str] = {}  # by the code point of their placeholders
        used_code_points = set(map(ord, source))
        placeholders = (n for n in itertools.count(_FIRST_PLACEHOLDER) if n not in used_code_points)

        def replace_named_class(match: re.Match[str]) -> str:
            if not match[1]:
                return match[0]
            placeholder = next(placeholders)
            self._named_classes[placeholder] = match[1]
            return chr(placeholder)

        try:
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                tree = _PARSER.parse(_NAMED_CLASS.sub(replace_named_class, source))
            _count_expanded_nodes(tree)  # before `regex` expands the repetitions in memory
            self._compiled = regex.compile(source)
        except (re.error, regex.error) as error:
            message = _("--match is not a valid regular expression: {reason}.")
            raise UserError(message.format(reason=getattr(error, "msg", error))) from None
        except (OverflowError, RecursionError, ValueError):
            raise create_complexity_error() from None
        self.tree: SyntaxTree = tree
        self.flags: int = tree.state.flags
        self._group_widths: list[tuple[int, int]] = tree.state.groupwidths
        self._has_backreference = any(node[0].name == "GROUPREF" for node in _iter_nodes(tree))

    def is_full_match(self, text: str) -> bool:
        return self._match(text, is_partial=False)

    def is_viable_prefix(self, prompt: str, continuation: str) -> bool:
        """Return False if the text violates a backreference, which no finite automaton can check."""
        return not self._has_backreference or self._match(prompt + continuation, is_partial=True)

    def get_group_width(self, group_number: int) -> tuple[int, int]:
        """Return the bounds of a group's length, as those of a repetition."""
        min_width, max_width = self._group_widths[group_number]
        return min_width, min(max_width, _PARSER.MAXREPEAT)

    def format_char_class(self, opcode: Any, arguments: Any, flags: int) -> str:
        """Return the source, for `regex`, of a node that matches one character."""
        if opcode.name == "ANY":
            return "(?s)." if flags & re.DOTALL else "."
        members = arguments
        if opcode.name == "LITERAL":
            members = [(opcode, arguments)]
        elif opcode.name == "NOT_LITERAL":
            members = [(_PARSER.NEGATE, None), (_PARSER.LITERAL, arguments)]
        prefix = "(?i)" if flags & re.IGNORECASE else ""
        if flags & re.ASCII:
            prefix += "(?a)"
        return f"{prefix}[{''.join(itertools.starmap(self._format_class_member, members))}]"

    def list_literals(self) -> list[str]:
        """Return the characters that the pattern names outside character classes, in order."""
        nodes = _iter_nodes(self.tree)
        code_points = [arguments for opcode, arguments in nodes if opcode.name == "LITERAL"]
        return [chr(n) for n in dict.fromkeys(code_points) if n not in self._named_classes]

    def _match(self, text: str, *, is_partial: bool) -> bool:
        try:
            match = self._compiled.fullmatch(
                text, partial=is_partial, timeout=_MATCH_TIMEOUT_SECONDS
            )
        except TimeoutError:
            message = _(
                "--match timed out after {seconds} s on a text of {length:,} characters. Remove "
                "its nested or overlapping repetitions."
            )
            raise UserError(
                message.format(seconds=_MATCH_TIMEOUT_SECONDS, length=len(text))
            ) from None
        return match is not None

    def _format_class_member(self, opcode: Any, arguments: Any) -> str:
        if opcode.name == "NEGATE":
            return "^"
        if opcode.name == "RANGE":
            return "\\U{:08x}-\\U{:08x}".format(*arguments)
        if opcode.name == "CATEGORY":  # such as CATEGORY_NOT_DIGIT for \D
            letter: str = arguments.name.rpartition("_")[2][0]
            return "\\" + (letter if "_NOT_" in arguments.name else letter.lower())
        return self._named_classes.get(arguments, f"\\U{arguments:08x}")


def is_unbounded(max_count: int) -> bool:
    """Return whether `max_count` is the upper bound of `*`, `+` or `{n,}`."""
    return bool(max_count == _PARSER.MAXREPEAT)


def create_complexity_error() -> UserError:
    return UserError(
        _(
            "The constraints are too complex to search. Simplify --match, for example with smaller "
            "repetition counts, or lower --length."
        )
    )


def _iter_subtrees(arguments: Any) -> Iterator[SyntaxTree]:
    if isinstance(arguments, _PARSER.SubPattern):
        yield arguments
    elif isinstance(arguments, (tuple, list)):
        for argument in arguments:
            yield from _iter_subtrees(argument)


def _count_expanded_nodes(tree: SyntaxTree, depth: int = 0) -> int:
    """Raise `UserError` above `MAX_EXPANDED_SIZE` or `_MAX_NESTING_DEPTH`."""
    total_count = 0
    for opcode, arguments in tree:
        count = sum(_count_expanded_nodes(child, depth + 1) for child in _iter_subtrees(arguments))
        if opcode.name in REPEAT_OPCODES:
            min_count, max_count = arguments[:2]
            count = max(1, count) * (min_count + 1 if is_unbounded(max_count) else max_count)
        total_count += 1 + count
    if total_count > MAX_EXPANDED_SIZE or depth > _MAX_NESTING_DEPTH:
        raise create_complexity_error()
    return total_count


def _iter_nodes(tree: SyntaxTree) -> Iterator[tuple[Any, Any]]:
    """Skip the contents of negative assertions, which a matching text need not contain."""
    for opcode, arguments in tree:
        yield opcode, arguments
        if opcode.name != "ASSERT_NOT":
            for child in _iter_subtrees(arguments):
                yield from _iter_nodes(child)
