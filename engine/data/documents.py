"""Finding the separator between multi-line items, and splitting text at it."""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator

from rnn_tui.engine import limits
from rnn_tui.engine.data.readers import ItemTooLongError, trim_document

BLANK_LINE = "\n\n"
_END_MARKER = "<|endoftext|>"  # GPT-2's, which tutorials put around each item
_START_MARKER = "<|startoftext|>"
_MIN_DOCUMENT_COUNT = 4
_MIN_BLOCK_COUNT = 8
_MIN_UNIFORM_FRACTION = 0.95
_MAX_MEAN_DOCUMENT_CHARS = 20_000  # longer ones are better read as one continuous text
_MAX_MEAN_RULED_LINE_COUNT = 40
_MAX_VERSE_LINE_LENGTH = 50
_MAX_SENTENCE_FRACTION = 0.8


def find_marker(text: str) -> str | None:
    """Return a separator whose only purpose is to end items, if `text` uses one."""
    if text.count(_END_MARKER) > 1:
        marker = _END_MARKER
    else:
        lines = [line.rstrip() for line in text.split("\n")]
        counts = Counter(
            line for line in lines if re.fullmatch(r"%%?|<\|\w+\|>|([-=*~#])\1{2,4}", line)
        )
        line, count = max(counts.items(), key=lambda entry: entry[1], default=("", 0))
        if count < _MIN_DOCUMENT_COUNT:
            return None
        # A rule also divides the scenes of a story, whose paragraphs are divided by blank lines.
        if line[0] not in "%<" and not _is_only_divider(lines, line):
            return None
        marker = f"\n{line}\n"
    mean_length = len(text) / (text.count(marker.strip()) + 1)
    return marker if mean_length <= _MAX_MEAN_DOCUMENT_CHARS else None


def split_blocks(lines: list[str]) -> list[list[str]]:
    """Return the groups of consecutive non-blank lines."""
    groups = itertools.groupby(lines, lambda line: bool(line.strip()))
    return [list(group) for has_text, group in groups if has_text]


def are_uniform_blocks(blocks: list[list[str]]) -> bool:
    """Whether the blocks share one form: a first field such as `X:`, or that of a short poem."""
    distinct_count = len(set(map(tuple, blocks)))
    if distinct_count < _MIN_BLOCK_COUNT:
        return False
    min_count = _MIN_UNIFORM_FRACTION * (len(blocks) - 1)  # the last block may be truncated
    multiline_blocks = [block for block in blocks if len(block) > 1]
    fields = Counter(
        match[0] for block in multiline_blocks if (match := re.match(r"[^\W\d]+[:：]", block[0]))
    )
    if max(fields.values(), default=0) >= min_count:
        return True
    closed_blocks = [block for block in multiline_blocks if _is_closed(block)]
    if max(Counter(map(len, closed_blocks)).values(), default=0) < min_count:
        return False
    # Paragraphs may also have equal line counts, but their lines are long, or whole sentences.
    lines = [line.strip() for block in blocks for line in block]
    sentence_count = sum(line.endswith((".", "!", "?")) for line in lines)
    has_short_lines = statistics.median(map(len, lines)) <= _MAX_VERSE_LINE_LENGTH
    return has_short_lines and sentence_count < _MAX_SENTENCE_FRACTION * len(lines)


def could_be_documents(blocks: list[list[str]]) -> bool:
    """Whether the user should be offered blank lines as the separator."""
    multiline_count = sum(len(block) > 1 for block in blocks)
    return len(blocks) >= _MIN_BLOCK_COUNT and multiline_count >= _MIN_UNIFORM_FRACTION * len(
        blocks
    )


def split_documents(chunks: Iterable[str], separator: str | None, file_name: str) -> Iterator[str]:
    """Yield the non-blank documents, trimmed. Without a `separator`, the file is one document."""
    pattern = _compile_separator(separator)
    max_pending_length = limits.MAX_ITEM_CHARS + len(separator or "") + len(_START_MARKER)
    pending_text = "\n"  # so that a separator line matches at the start, and below at the end
    for chunk in itertools.chain(chunks, [None]):
        *texts, pending_text = pattern.split(pending_text + ("\n" if chunk is None else chunk))
        if chunk is None:
            texts.append(pending_text)
        elif len(pending_text) > 2 * max_pending_length:
            raise ItemTooLongError(file_name, limits.MAX_ITEM_CHARS)
        for text in texts:
            document = text
            if separator == _END_MARKER:
                document = document.replace(_START_MARKER, "")
            if separator and "\n" not in separator:  # spaces that follow it are not indentation
                document = document.lstrip(" ")
            document = trim_document(document)
            if len(document) > limits.MAX_ITEM_CHARS:
                raise ItemTooLongError(file_name, limits.MAX_ITEM_CHARS)
            if document:
                yield document


def _compile_separator(separator: str | None) -> re.Pattern[str]:
    """A newline also matches after trailing whitespace. A final one can start the next separator."""
    if separator is None:
        return re.compile("(?!)")
    first_part, *other_parts = map(re.escape, separator.split("\n"))
    pattern = first_part
    for index, part in enumerate(other_parts, 1):
        is_shared = first_part == part == "" and index == len(other_parts) > 1
        pattern += r"[^\S\n]*+" if pattern else ""
        pattern += r"(?=\n)" if is_shared else r"\n" + part
    return re.compile(pattern)


def _is_closed(block: list[str]) -> bool:
    """Whether `block` is not a speaker's turn, and does not continue in the next one."""
    is_turn = block[0].rstrip().endswith((":", "："))
    return not is_turn and not block[-1].rstrip().endswith((",", ";", ":", "，", "；", "："))


def _is_only_divider(lines: list[str], rule: str) -> bool:
    sections = [
        list(group) for is_rule, group in itertools.groupby(lines, rule.__eq__) if not is_rule
    ]
    single_block_count = sum(len(split_blocks(section)) <= 1 for section in sections)
    return (
        len(sections) >= _MIN_BLOCK_COUNT
        and single_block_count >= _MIN_UNIFORM_FRACTION * len(sections)
        and len(lines) <= _MAX_MEAN_RULED_LINE_COUNT * len(sections)
    )
