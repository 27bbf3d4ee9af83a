"""What was read from a corpus, and what was left out. Importing this module loads no NumPy."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from rnn_tui.engine.data.formats import get_format_handler
from rnn_tui.engine.enums import DataFormat
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _, ngettext

PREVIEW_ITEM_COUNT = 20
TEXT_PREVIEW_LENGTH = 4000
_MAX_LISTED_NAMES = 8
_MAX_EXCERPT_LENGTH = 40
_SUMMARY_ITEM_COUNT = 3


class SkipReason(StrEnum):
    BINARY = "binary"
    CREDENTIALS = "credentials"
    DUPLICATE = "duplicate"
    EXTERNAL_LINK = "external_link"
    GITIGNORE = "gitignore"
    HIDDEN = "hidden"
    NOT_A_FILE = "not_a_file"
    NOT_INCLUDED = "not_included"
    NOT_DATA = "not_data"
    VALIDATION = "validation"

    @property
    def description(self) -> str:
        return {
            SkipReason.BINARY: _("binary"),
            SkipReason.CREDENTIALS: _("holding credentials"),
            SkipReason.DUPLICATE: _("duplicate or circular symlink"),
            SkipReason.EXTERNAL_LINK: _("linked outside the directory"),
            SkipReason.GITIGNORE: _("ignored by .gitignore"),
            SkipReason.HIDDEN: _("hidden"),
            SkipReason.NOT_A_FILE: _("not a regular file"),
            SkipReason.NOT_INCLUDED: _("outside --include"),
            SkipReason.NOT_DATA: _("not part of the data"),
            SkipReason.VALIDATION: _("used as --val-file"),
        }[self]


@dataclass(frozen=True)
class SkippedFile:
    path: str
    reason: SkipReason


@dataclass(frozen=True)
class ColumnInfo:
    name: str  # a valid value of `column` and `label_column`; its number if there is no header
    sample: str  # its first non-empty value


@dataclass(frozen=True)
class Alternative:
    """Another plausible reading of the corpus."""

    description: str  # a sentence that names the option
    settings: dict[str, Any]  # the fields of `DataSettings` that select it


class ColumnChoiceError(UserError):
    """The columns to read cannot be inferred, or the requested ones do not exist."""

    def __init__(self, message: str, columns: Sequence[ColumnInfo]) -> None:
        super().__init__(message)
        self.columns = list(columns)


@dataclass(frozen=True, kw_only=True)
class CorpusInspection:
    """The counts cover only the part that was read, unless `is_complete`."""

    format: DataFormat
    encoding: str
    files: list[str]
    skipped_files: list[SkippedFile] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)  # used, in order, without `label_column`
    label_column: str | None = None
    ignored_columns: list[str] = field(default_factory=list)
    available_columns: list[ColumnInfo] = field(default_factory=list)  # empty unless a table
    has_header: bool | None = None  # None where a header is not possible
    item_separator: str | None = None  # of documents, as `--item-separator` takes it
    labels: list[str] = field(default_factory=list)  # most frequent first
    label_counts: dict[str, int] = field(default_factory=dict)
    char_count: int = 0
    vocab_size: int = 0
    item_count: int | None = None  # None for plain text
    skipped_row_count: int = 0
    # Strings for items, [input, target] for pairs and tags, and one string for plain text.
    preview: list[str | list[str]] = field(default_factory=list)
    preview_labels: list[str] = field(default_factory=list)  # one per entry of `preview`, or none
    alternatives: list[Alternative] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # decisions that no other field shows
    is_complete: bool = True

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def format_summary(self) -> list[str]:
        """Return every decision as a sentence, with the size first and the first items last."""
        message = _(
            "Read {char_count:,} characters ({vocab_size:,} distinct, {encoding}) as {format}; "
            "--format overrides that."
        )
        size = message.format(
            char_count=self.char_count,
            vocab_size=self.vocab_size,
            encoding=self.encoding,
            format=get_format_handler(self.format, self.labels).description,
        )
        return [size, *self.format_details(), self._format_first_items()]

    def format_details(self) -> list[str]:
        """Return sentences on the files, the columns, the labels, the notes and the alternatives."""
        lines = [*self._format_files(), *self._format_columns()]
        if self.labels:
            message = ngettext(
                "{count:,} label: {names}.", "{count:,} labels: {names}.", len(self.labels)
            )
            lines.append(message.format(count=len(self.labels), names=format_names(self.labels)))
        return [*lines, *self.notes, *(entry.description for entry in self.alternatives)]

    def format_preview(self) -> list[str]:
        """Return each entry of `preview` as one string, with its label or its input first."""
        entries = [entry if isinstance(entry, str) else " → ".join(entry) for entry in self.preview]
        if not self.preview_labels:
            return entries
        return [
            f"[{label}] {entry}" for label, entry in zip(self.preview_labels, entries, strict=True)
        ]

    def _format_first_items(self) -> str:
        entries = self.format_preview()[:_SUMMARY_ITEM_COUNT]
        excerpts = " | ".join(map(format_excerpt, entries))
        if self.item_count is None:
            return _("It starts: {excerpts}").format(excerpts=excerpts)
        message = ngettext(
            "{count:,} item: {excerpts}", "{count:,} items: {excerpts}", self.item_count
        )
        return message.format(count=self.item_count, excerpts=excerpts)

    def _format_files(self) -> list[str]:
        lines = []
        if len(self.files) > 1 or self.skipped_files:
            message = ngettext(
                "Read {count:,} file: {names}.", "Read {count:,} files: {names}.", len(self.files)
            )
            lines.append(message.format(count=len(self.files), names=format_names(self.files, 3)))
        return lines + format_skipped_files(self.skipped_files)

    def _format_columns(self) -> list[str]:
        lines = []
        if len(self.columns) > 1:
            message = _("The input is column {input} and the target is column {target}.")
            lines.append(message.format(input=self.columns[0], target=self.columns[1]))
        elif len(self.available_columns) > 1 or self.has_header:
            lines.append(_("The items are column {name}.").format(name=self.columns[0]))
        if self.label_column:
            lines.append(_("The labels are column {name}.").format(name=self.label_column))
        if self.ignored_columns:
            message = _("Ignored columns: {names}; --column overrides that.")
            lines.append(message.format(names=format_names(self.ignored_columns, 20)))
        return lines


def format_skipped_files(skipped_files: Sequence[SkippedFile]) -> list[str]:
    """Return one sentence per reason."""
    lines = []
    for reason in SkipReason:
        if paths := [file.path for file in skipped_files if file.reason is reason]:
            lines.append(
                _("Skipped {count:,} {reason}: {names}.").format(
                    count=len(paths), reason=reason.description, names=format_names(paths, 3)
                )
            )
    return lines


def format_names(names: Sequence[str], max_count: int = _MAX_LISTED_NAMES) -> str:
    text = ", ".join(names[:max_count])
    if len(names) <= max_count:
        return text
    return _("{names} and {count:,} more").format(names=text, count=len(names) - max_count)


def format_excerpt(text: str) -> str:
    """Return the start of `text` on one line."""
    excerpt = text[:_MAX_EXCERPT_LENGTH].replace("\n", "↵")
    return f"{excerpt}…" if len(text) > _MAX_EXCERPT_LENGTH else excerpt
