"""Whether lines are independent items.

A list needs positive evidence, because reading running text as one shuffles its lines:

1. No line structure says that lines continue each other (`_has_continuing_lines`).
2. Then the lines are words or names, or they are sentences whose order carries no information.
"""

import itertools
import math
import re
import statistics
from collections import Counter

_HIGH_LINE_FRACTION = 0.9  # of the non-blank lines
_LOW_LINE_FRACTION = 0.08
_MEDIUM_LINE_FRACTION = 0.3
_MIN_DISTINCT_ITEMS = 8
_MAX_NAME_WORDS = 4
_MAX_NAME_LENGTH = 40
_MAX_HAN_NAME_LENGTH = 10
_MAX_HAN_WORD_LENGTH = 4
_MAX_MEDIAN_ITEM_LENGTH = 250  # longer lines are paragraphs
_MIN_WRAP_WIDTH = 30
_FULL_LINE_FRACTION = 0.8  # of the wrap width
_MIN_LINES_FOR_ORDER_TEST = 20
_MAX_COHESION_RATIO = 1.3  # running text has 1.5 to 10, and shuffled lines have 1
_MAX_RARE_WORD_FRACTION = 0.02  # of the lines
_MIN_CYCLE_COUNT = 8

_HAN = "\u3040-\u9fff"  # with kana: the scripts without spaces
_SENTENCE_END = r"[.!?。！？]$"
_THREE_SENTENCES = r"^(?:(?>.*?(?:\w[.!?] |[。！？]))){2}.*[.!?。！？]$"
_CONTINUATION = r"[,;:{(\\，；：、]$"  # verse and code
_MARKUP = r"^(<[/\w!?]|\\\w|#+ |#include|//|/\*|\.[A-Z]{2}\b)|[}=|]$|\w = "
_QUOTED_SPEECH = r"^([“「『«]|[-—–] )"
_TIMESTAMP = r"^[\[(\u200e]*(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4},? )?\d{1,2}:\d\d"
_SPEAKER = re.compile(r"<[^>]{1,30}>|[^:：]{1,30}(: |：)")


def is_word_list(lines: list[str]) -> bool:
    """Whether the lines are words or names. `lines` may include blank ones."""
    items = _get_items(lines)
    if len(set(items)) < _MIN_DISTINCT_ITEMS or _has_continuing_lines(items):
        return False
    if _get_match_fraction(items, _SENTENCE_END) > _MEDIUM_LINE_FRACTION:
        return False
    if sum(map(_is_name, items)) < _HIGH_LINE_FRACTION * len(items):
        return False
    # Short phrases in stanzas are verse. Single words are a list however they are spaced.
    return 2 * sum(map(_is_word, items)) > len(items) or not _has_layout(lines)


def is_sentence_list(lines: list[str]) -> bool:
    """Whether the lines are independent sentences, titles, posts or one-line poems."""
    items = _get_items(lines)
    if len(set(items)) < _MIN_DISTINCT_ITEMS or not could_be_list(lines):
        return False
    if _is_sorted(items) or _are_chinese_poems(items):
        return True
    has_speech = _get_match_fraction(items, _QUOTED_SPEECH) > _LOW_LINE_FRACTION
    has_paragraphs = 2 * _get_match_fraction(items, _THREE_SENTENCES) > 1
    if has_speech or has_paragraphs or _is_hard_wrapped(items):
        return False
    return _is_order_uninformative(items)


def could_be_list(lines: list[str]) -> bool:
    """Whether the form of the lines allows a list, so that the user should be offered one."""
    items = _get_items(lines)
    return (
        len(items) > 1
        and statistics.median(map(len, items)) <= _MAX_MEDIAN_ITEM_LENGTH
        and not _has_continuing_lines(items)
        and not _has_layout(lines)
    )


def _has_continuing_lines(items: list[str]) -> bool:
    """Whether the lines are those of verse, code, markup, a conversation or multi-line records."""
    return (
        _get_match_fraction(items, _CONTINUATION) > _LOW_LINE_FRACTION
        or _get_match_fraction(items, _MARKUP) > _LOW_LINE_FRACTION
        or _get_match_fraction(items, _TIMESTAMP) > _MEDIUM_LINE_FRACTION
        or _has_speakers(items)
        or _has_cyclic_initials(items)
    )


def _has_layout(lines: list[str]) -> bool:
    """Whether the text is structured by indentation or blank lines."""
    items = [line for line in lines if line.strip()]
    block_count = sum(
        has_text for has_text, _group in itertools.groupby(map(bool, map(str.strip, lines)))
    )
    is_indented = _get_match_fraction(items, "^(\t|  |\u3000)") > _LOW_LINE_FRACTION
    return is_indented or block_count - 1 > _LOW_LINE_FRACTION / 2 * len(items)


def _has_speakers(items: list[str]) -> bool:
    speakers = Counter(match[0] for item in items if (match := _SPEAKER.match(item)))
    turn_count = sum(count for count in speakers.values() if count > 1)
    return len(speakers) > 1 and 2 * turn_count > len(items)


def _has_cyclic_initials(items: list[str]) -> bool:
    """Whether a line's first character predicts the next line's, as in ABC's `X:`, `T:`, `M:`."""
    initials = [item[0] for item in items]
    counts = Counter(initials)
    predictable_count = 0
    for (first, second), count in Counter(itertools.pairwise(initials)).items():
        chance_count = counts[first] * counts[second] / len(initials)
        if first != second and count >= max(_MIN_CYCLE_COUNT, 3 * chance_count):
            predictable_count += count
    return predictable_count > _MEDIUM_LINE_FRACTION * len(initials)


def _is_name(item: str) -> bool:
    if re.search(f"[{_HAN}]", item):
        return len(item) <= _MAX_HAN_NAME_LENGTH
    word_count = len(item.split())
    return word_count == 1 or (word_count <= _MAX_NAME_WORDS and len(item) <= _MAX_NAME_LENGTH)


def _is_word(item: str) -> bool:
    return len(item) <= _MAX_HAN_WORD_LENGTH if re.search(f"[{_HAN}]", item) else " " not in item


def _is_sorted(items: list[str]) -> bool:
    """Whether the lines are in alphabetical order. Numbered lines do not count."""
    keys = [item.casefold() for item in items]
    ordered_count = sum(
        first <= second and first[0].isalpha() for first, second in itertools.pairwise(keys)
    )
    return ordered_count >= _HIGH_LINE_FRACTION * (len(items) - 1)


def _are_chinese_poems(items: list[str]) -> bool:
    """Whether each line is a whole classical poem: at least four clauses of a few characters."""
    pattern = r"^([^\s，。？！、；：“”]{2,9}[，。？！、；]){4,}$"
    return _get_match_fraction(items, pattern) >= _HIGH_LINE_FRACTION


def _is_hard_wrapped(items: list[str]) -> bool:
    """Whether most lines stop at one width, and the next line's first word would not have fit."""
    wrap_width = sorted(map(len, items))[len(items) * 99 // 100]
    full_count = sum(
        len(item) >= _FULL_LINE_FRACTION * wrap_width
        and len(item) + 1 + len(next_item.split()[0]) > wrap_width
        and not re.search(_SENTENCE_END, item)
        for item, next_item in itertools.pairwise(items)
    )
    return wrap_width >= _MIN_WRAP_WIDTH and 2 * full_count > len(items)


def _is_order_uninformative(items: list[str]) -> bool:
    """Whether adjacent lines share rare words no more often than distant lines do."""
    if len(items) < _MIN_LINES_FOR_ORDER_TEST:
        return False
    word_pattern = re.compile(rf"([^\W{_HAN}]+)|(?=([{_HAN}]{{2}}))")
    word_sets = [set(word_pattern.findall(item.lower())) for item in items]
    line_counts = Counter(word for words in word_sets for word in words)
    max_count = max(4, _MAX_RARE_WORD_FRACTION * len(items))
    rare_sets = [{word for word in words if line_counts[word] <= max_count} for words in word_sets]

    def compare_lines(distances: range) -> list[bool]:
        return [
            not first.isdisjoint(second)
            for distance in distances
            for first, second in zip(rare_sets, rare_sets[distance:], strict=False)
        ]

    near_results = compare_lines(range(1, 3))
    far_distance = min(20, len(items) // 3)
    far_fraction = statistics.fmean(compare_lines(range(far_distance, 2 * far_distance)))
    expected_count = far_fraction * len(near_results)
    sampling_error = 2 * math.sqrt(expected_count + 1)
    return sum(near_results) <= _MAX_COHESION_RATIO * expected_count + sampling_error


def _get_items(lines: list[str]) -> list[str]:
    return [line.strip() for line in lines if line.strip()]


def _get_match_fraction(lines: list[str], pattern: str) -> float:
    """Return the fraction of `lines` that contain a match of `pattern`."""
    search = re.compile(pattern).search
    return sum(search(line) is not None for line in lines) / len(lines)
