"""Features of a text with one value per character, to correlate with activations."""

import math
from collections.abc import Callable

import numpy as np
import regex

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.backend import FloatArray
from rnn_tui.engine.translation import _

type Feature = Callable[[str], FloatArray]

_REGEX_TIMEOUT_SECONDS = 0.5
_MAX_DISTANCE = 120  # so that a few very long lines do not dominate the correlation
_TAB_WIDTH = 4
_MAX_REPETITION_COUNT = 100_000


def make_regex_feature(pattern: str) -> Feature:
    """Return a feature that is 1 inside a match of `pattern` and 0 elsewhere."""
    _check_repetition_counts(pattern)
    try:
        compiled = regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError, OverflowError) as error:
        message = _("The pattern is not a regular expression: {error}.")
        raise UserError(message.format(error=error)) from None

    def compute_feature(text: str) -> FloatArray:
        values = np.zeros(len(text), np.float32)
        try:
            for match in compiled.finditer(text, timeout=_REGEX_TIMEOUT_SECONDS, concurrent=True):
                values[match.start() : match.end()] = 1
        except TimeoutError:
            message = _("The regular expression timed out after {seconds} s. Simplify it.")
            raise UserError(message.format(seconds=_REGEX_TIMEOUT_SECONDS)) from None
        return values

    return compute_feature


def _check_repetition_counts(pattern: str) -> None:
    """`regex.compile` writes out each minimum count in memory, and those of nested groups multiply."""
    group_counts = [max(1.0, float(n)) for n in regex.findall(r"\)\s*\{([0-9]+)", pattern)]
    atom_counts = map(float, regex.findall(r"(?<!\)\s*)\{([0-9]+)", pattern))
    if max([1, *atom_counts]) * math.prod(group_counts) > _MAX_REPETITION_COUNT:
        message = _("The pattern's repetition counts multiply to more than {limit:,}. Lower them.")
        raise UserError(message.format(limit=_MAX_REPETITION_COUNT))


def make_distance_feature(delimiters: str) -> Feature:
    """Return a feature that is the number of characters since the last of `delimiters`."""

    def compute_feature(text: str) -> FloatArray:
        positions = np.arange(1, len(text) + 1)
        is_delimiter = np.array([char in delimiters for char in text], bool)
        last_delimiter_positions = np.maximum.accumulate(np.where(is_delimiter, positions, 0))
        distances = np.minimum(positions - last_delimiter_positions, _MAX_DISTANCE)
        return np.asarray(distances, np.float32)

    return compute_feature


def _compute_indentation(text: str) -> FloatArray:
    lines = text.split("\n")
    expanded_lines = [line.expandtabs(_TAB_WIDTH) for line in lines]
    widths = np.array([len(line) - len(line.lstrip()) for line in expanded_lines], np.float32)
    return np.repeat(widths, [len(line) + 1 for line in lines])[:-1]


FEATURES: dict[str, Feature] = {
    "inside quotes": make_regex_feature(
        r'(?<!\w)"[^"]{0,600}"|“[^”]*”|「[^」]*」|『[^』]*』|«[^»]*»'
    ),
    "inside brackets": make_regex_feature(
        r"\((?:[^()]|(?R))*+\)|\[(?:[^\[\]]|(?R))*+\]|（[^）]*）"
    ),
    "inside comments": make_regex_feature(r"/\*(?s:.*?)\*/|<!--(?s:.*?)-->|(?<!\S)(?://|# |%).*"),
    "position in the line": make_distance_feature("\n"),
    "indentation": _compute_indentation,
    "capitals": make_regex_feature(r"\p{Lu}"),
    "position in a line of verse": make_distance_feature("\n，。！？；,.;:!?"),
}
# The keys of `FEATURES` are public names, and these are their translations for display.
FEATURE_TITLES = {
    "inside quotes": _("inside quotes"),
    "inside brackets": _("inside brackets"),
    "inside comments": _("inside comments"),
    "position in the line": _("position in the line"),
    "indentation": _("indentation"),
    "capitals": _("capitals"),
    "position in a line of verse": _("position in a line of verse"),
}
