"""What kind of values a column holds."""

import itertools
import re
from collections import Counter
from enum import Enum, auto

_MIN_MATCH_FRACTION = 0.9
_MAX_PATTERN_LENGTH = 2000
_MIN_CATEGORY_FREQUENCY = 3  # on average, among the distinct values
_MAX_CATEGORY_COUNT = 30
_MAX_CATEGORY_BYTES = 24
_MIN_TEMPLATE_PREFIX_LENGTH = 12
_MIN_TEMPLATE_ROW_COUNT = 3
_MONTH = r"(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"


class ValueKind(Enum):
    NUMBER = auto()
    DATE = auto()
    URL = auto()
    IDENTIFIER = auto()
    BOOLEAN = auto()


_PATTERNS = {  # in order of precedence: 1.2.2024 also matches NUMBER
    ValueKind.DATE: (
        r"(\d{1,4}[-/.年]\d{1,2}[-/.月]\d{1,4}日?|\d{1,2}:\d\d"
        rf"|([A-Z][a-z]+,? )?(\d{{1,2}}[ -])?{_MONTH}[ ,.-]+\d+)[-+\d\s:.,/TZUCGAPMapm]*"
    ),
    ValueKind.NUMBER: r"[-+−(]?[$€£¥]? ?\.?\d[\d.,' \xa0]*([eE][-+]?\d+)? ?[%$€)-]?",
    ValueKind.URL: r"(https?://|www\.|/\w)\S*|[\w.+-]+@[\w-]+\.\S+|\S+\.(jpe?g|png|wav|mp3|html|txt)",
    ValueKind.IDENTIFIER: r"[A-Za-z_#-]{1,12}\d{3,}[\w-]?|(?=.*\d)([\da-f-]{8,}|[\dA-F-]{12,})",
    ValueKind.BOOLEAN: r"(?i:true|false)",
}


def get_value_kind(value: str) -> ValueKind | None:
    """Return None for text."""
    if len(value) > _MAX_PATTERN_LENGTH:
        return None
    return next((kind for kind, pattern in _PATTERNS.items() if re.fullmatch(pattern, value)), None)


def get_column_kind(values: list[str]) -> ValueKind | None:
    """Return the most frequent kind, or None unless nearly all of `values` have a kind."""
    kinds = [kind for value in values if (kind := get_value_kind(value))]
    if not kinds or len(kinds) < _MIN_MATCH_FRACTION * len(values):
        return None
    return max(ValueKind, key=kinds.count)


def get_mean_size(values: list[str]) -> float:
    """Return the mean length in UTF-8, which is comparable between scripts."""
    return len("".join(values).encode(errors="replace")) / max(1, len(values))


def is_categorical(values: list[str]) -> bool:
    has_repeats = len(set(values)) <= min(
        _MAX_CATEGORY_COUNT, len(values) / _MIN_CATEGORY_FREQUENCY
    )
    return has_repeats and get_mean_size(values) <= _MAX_CATEGORY_BYTES


def is_boilerplate(values: list[str]) -> bool:
    """Whether nearly all of `values` are equal, or start with one long text, as credits do."""
    if len(values) < _MIN_TEMPLATE_ROW_COUNT:
        return False
    prefix_counts = Counter(value[:_MIN_TEMPLATE_PREFIX_LENGTH] for value in values)
    return max(prefix_counts.values()) >= _MIN_MATCH_FRACTION * len(values)


def is_monotonic(values: list[str]) -> bool:
    """Whether `values` are numbers in order, as are row numbers and the scores of a ranking."""
    numbers = [float(value) for value in values if re.fullmatch(r"[0-9]{1,20}(\.[0-9]+)?", value)]
    steps = list(itertools.pairwise(numbers))
    ordered_count = max(sum(a <= b for a, b in steps), sum(a >= b for a, b in steps))
    return ordered_count >= _MIN_MATCH_FRACTION * (len(values) - 1)
