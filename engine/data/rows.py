"""Converting rows to the layouts that `formats.py` describes, and counting those that are skipped."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rnn_tui.engine import limits
from rnn_tui.engine.data.inspection import format_excerpt
from rnn_tui.engine.data.readers import trim_document
from rnn_tui.engine.data.special_tokens import SEP_SENTINEL
from rnn_tui.engine.data.table import Cell, Row, RowSkipReason, join_cell
from rnn_tui.engine.enums import DataFormat
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _, ngettext

_TAG_SENTINEL_BASE = 0x10F000  # private-use code points, one per multi-character tag
_MAX_TAG_COUNT = 4000
_MAX_SKIPPED_FRACTION = 0.2
_MAX_REQUESTED_EMPTY_FRACTION = 0.9  # a column that the user names may be sparse
_MAX_TOLERATED_ROW_COUNT = 2  # in a small table, whatever their fraction


@dataclass
class RowSerializer:
    """Holds the state that all the files of one corpus share."""

    format: DataFormat
    corpus_name: str
    label_counts: Counter[str] = field(default_factory=Counter)
    tag_sentinels: dict[str, str] = field(default_factory=dict)
    row_count: int = 0
    joined_row_count: int = 0  # multi-line cells that became one line
    skip_counts: Counter[RowSkipReason] = field(default_factory=Counter)
    _first_locations: dict[RowSkipReason, str] = field(default_factory=dict)

    def serialize_rows(
        self, rows: Iterable[Row], location_format: str, file_name: str, *, has_label_cell: bool
    ) -> Iterator[str]:
        """Yield each valid row, without EOS. A label is the last cell of its row."""
        serialize = {
            DataFormat.TEXT: self._serialize_passage,
            DataFormat.LINES: self._serialize_line,
            DataFormat.DOCUMENTS: self._serialize_document,
            DataFormat.PAIRS: self._serialize_pair,
            DataFormat.TAGS: self._serialize_tags,
        }[self.format]
        for number, cells in rows:
            self.row_count += 1
            if isinstance(cells, RowSkipReason):
                result: str | RowSkipReason = cells
            else:
                result = serialize(cells)
                if has_label_cell and isinstance(result, str):
                    label = " ".join(join_cell(cells[-1]).split())
                    result = self.add_label(result, label) if label else RowSkipReason.EMPTY_CELL
            if isinstance(result, str):
                yield result
            else:
                self.skip_counts[result] += 1
                if result not in self._first_locations:
                    self._first_locations[result] = location_format.format(
                        file=file_name, number=number
                    )

    def reset_counts(self) -> None:
        """Start counting for another source. The tags keep their sentinels."""
        self.row_count = 0
        self.joined_row_count = 0
        self.label_counts.clear()
        self.skip_counts.clear()
        self._first_locations.clear()

    def add_label(self, item: str, label: str) -> str:
        if label not in self.label_counts:
            self._check_new_label(label)
        self.label_counts[label] += 1
        return label + SEP_SENTINEL + item

    def format_notes(self) -> list[str]:
        notes = [
            ngettext(
                "Skipped {count:,} row ({reason}): {location}.",
                "Skipped {count:,} rows ({reason}), the first at {location}.",
                count,
            ).format(count=count, reason=reason.description, location=self._first_locations[reason])
            for reason, count in self.skip_counts.most_common()
        ]
        if self.joined_row_count:
            message = _("Joined the lines of {count:,} items; --format documents keeps them apart.")
            notes.append(message.format(count=self.joined_row_count))
        return notes

    def describe_excessive_skipping(self, *, has_requested_columns: bool) -> str | None:
        """Return an error message if so many rows were skipped that the reading must be wrong."""
        counts = self.skip_counts.copy()
        del counts[RowSkipReason.REPEATED_HEADER]
        max_empty_count = _MAX_REQUESTED_EMPTY_FRACTION * self.row_count
        if has_requested_columns and counts[RowSkipReason.EMPTY_CELL] <= max_empty_count:
            del counts[RowSkipReason.EMPTY_CELL]
        tolerated_count = min(_MAX_TOLERATED_ROW_COUNT, (self.row_count - 1) // 2)
        if counts.total() <= max(0, tolerated_count, _MAX_SKIPPED_FRACTION * self.row_count):
            return None
        reason = counts.most_common(1)[0][0]
        if reason is RowSkipReason.EMPTY_CELL and not has_requested_columns:
            remedy = _("Name the columns with --column to skip those rows, or to use others.")
        else:
            remedy = _("Fix those rows, or choose another --column or --format.")
        message = _(
            "{count:,} of {total:,} rows cannot be used ({reason}), the first at {location}."
        )
        return message.format(
            count=counts.total(), total=self.row_count, reason=reason.description,
            location=self._first_locations[reason],
        ) + f" {remedy}"  # fmt: skip

    def _serialize_passage(self, cells: list[Cell]) -> str | RowSkipReason:
        text = join_cell(cells[0]).strip("\n")
        if not text.strip():
            return RowSkipReason.EMPTY_CELL
        return text + ("\n\n" if "\n" in text else "\n")

    def _serialize_line(self, cells: list[Cell]) -> str | RowSkipReason:
        text = join_cell(cells[0]).strip()
        if "\n" in text:
            self.joined_row_count += 1
            text = " ".join(filter(None, map(str.strip, text.split("\n"))))
        return text or RowSkipReason.EMPTY_CELL

    def _serialize_document(self, cells: list[Cell]) -> str | RowSkipReason:
        return trim_document(join_cell(cells[0])) or RowSkipReason.EMPTY_CELL

    def _serialize_pair(self, cells: list[Cell]) -> str | RowSkipReason:
        row_input = _join_input(cells[0]).strip()
        target = join_cell(cells[1]).strip()
        if not (row_input and target):
            return RowSkipReason.EMPTY_CELL
        return row_input + SEP_SENTINEL + target

    def _serialize_tags(self, cells: list[Cell]) -> str | RowSkipReason:
        row_input = cells[0] if isinstance(cells[0], str) else "".join(cells[0])
        if not (row_input and cells[1]):
            return RowSkipReason.EMPTY_CELL
        tags = parse_tags(row_input, cells[1])
        if tags is None:
            return RowSkipReason.LABEL_COUNT
        target = tags if isinstance(tags, str) else "".join(map(self._encode_tag, tags))
        return row_input + SEP_SENTINEL + target

    def _encode_tag(self, tag: str) -> str:
        """Return the single character that represents `tag` until it is tokenized."""
        if len(tag) == 1:
            return tag
        sentinels = self.tag_sentinels
        if tag not in sentinels and len(sentinels) == _MAX_TAG_COUNT:
            message = _("{name} has over {count:,} labels. Try --format pairs.")
            raise UserError(message.format(name=self.corpus_name, count=_MAX_TAG_COUNT))
        return sentinels.setdefault(tag, chr(_TAG_SENTINEL_BASE + len(sentinels)))

    def _check_new_label(self, label: str) -> None:
        if len(self.label_counts) == limits.MAX_ITEM_LABEL_COUNT:
            message = _("{name} is over the limit of {count:,} labels. Label it by a category.")
            raise UserError(
                message.format(name=self.corpus_name, count=limits.MAX_ITEM_LABEL_COUNT)
            )
        if len(label) > limits.MAX_LABEL_CHARS:
            message = _("The label {label!r} is over the limit of {count} characters.")
            raise UserError(
                message.format(label=format_excerpt(label), count=limits.MAX_LABEL_CHARS)
            )


def parse_tags(row_input: str, target: Cell) -> str | list[str] | None:
    """Return one tag per input character, or None. Longer tags are separated by whitespace."""
    candidates: list[Cell] = [target.split(), target] if isinstance(target, str) else [target]
    return next((tags for tags in candidates if len(tags) == len(row_input) and all(tags)), None)


def _join_input(cell: Cell) -> str:
    """An array of single characters is one string."""
    if not isinstance(cell, str) and all(len(element) == 1 for element in cell):
        return "".join(cell)
    return join_cell(cell)
