"""Building the inspection of a corpus from the chunks that its reader yields."""

from dataclasses import replace

from rnn_tui.engine.data.corpus_reader import CorpusReader
from rnn_tui.engine.data.documents import BLANK_LINE
from rnn_tui.engine.data.escapes import encode_escapes
from rnn_tui.engine.data.inspection import PREVIEW_ITEM_COUNT, TEXT_PREVIEW_LENGTH, CorpusInspection
from rnn_tui.engine.data.special_tokens import EOS_SENTINEL, SEP_SENTINEL
from rnn_tui.engine.translation import _

_MAX_NOTE_COUNT = 10


class CorpusInspector:
    def __init__(self, reader: CorpusReader) -> None:
        self.char_count = 0
        self._reader = reader
        self._item_count = 0
        self._opening = ""
        self._sequences: list[str] = []

    def observe_chunk(self, chunk: str) -> None:
        self.char_count += len(chunk)
        if self._reader.format_handler.is_continuous:
            self._opening += chunk[: TEXT_PREVIEW_LENGTH - len(self._opening)]
            return
        self._item_count += chunk.count(EOS_SENTINEL)
        if missing_count := PREVIEW_ITEM_COUNT - len(self._sequences):
            self._sequences += chunk.split(EOS_SENTINEL, missing_count)[:-1]

    def build_inspection(self) -> CorpusInspection:
        """Describe what has been read so far."""
        reader = self._reader
        source = reader.source
        plan = reader.plan
        is_continuous = reader.format_handler.is_continuous
        label_counts = dict(reader.rows.label_counts.most_common())
        preview, preview_labels = self._build_preview()
        notes = list(dict.fromkeys([*reader.notes, *source.notes]))
        encodings = dict.fromkeys(file.encoding for file in source.files)
        inspection = CorpusInspection(
            format=plan.format,
            encoding=", ".join(name for name in encodings if name and name != "ascii") or "ascii",
            files=[file.display_name for file in source.files],
            skipped_files=list(source.skipped_files),
            item_separator=plan.separator and encode_escapes(plan.separator),
            labels=list(label_counts),
            label_counts=label_counts,
            char_count=self.char_count,
            item_count=None if is_continuous else self._item_count,
            skipped_row_count=reader.rows.skip_counts.total(),
            preview=preview,
            preview_labels=preview_labels,
            alternatives=plan.alternatives,
            notes=[*self._describe_separator(), *_limit_notes(notes), *reader.rows.format_notes()],
        )
        if plan.table is None or plan.selection is None:
            return inspection
        names = plan.table.names
        label_index = plan.selection.label_index
        used_names = [names[index] for index in plan.selection.indices]
        label_name = None if label_index is None else names[label_index]
        ignored_names = [
            name
            for index, name in enumerate(names)
            if name not in (*used_names, label_name)
            if name != str(index + 1) or plan.table.get_values(index)  # not a trailing delimiter
        ]
        if not plan.table.has_ordered_columns:
            ignored_names = _merge_nested_names(ignored_names, names)
        return replace(
            inspection,
            columns=used_names,
            label_column=label_name,
            ignored_columns=ignored_names,
            available_columns=plan.table.describe_columns(),
            has_header=plan.table.has_header,
        )

    def _build_preview(self) -> tuple[list[str | list[str]], list[str]]:
        handler = self._reader.format_handler
        if handler.is_continuous:
            return [self._opening], []
        if not handler.has_prefixes:
            return list(self._sequences), []
        rows = [sequence.split(SEP_SENTINEL) for sequence in self._sequences]
        if handler.has_item_labels:
            return [item for _label, item in rows], [label for label, _item in rows]
        tags = {sentinel: tag for tag, sentinel in self._reader.rows.tag_sentinels.items()}
        if tags:
            rows = [
                [text, " ".join(tags.get(char, char) for char in chars)] for text, chars in rows
            ]
        return list(rows), []

    def _describe_separator(self) -> list[str]:
        plan = self._reader.plan
        if plan.table or not self._reader.format_handler.has_multiline_items:
            return []
        if plan.separator is None:
            return [_("Each file is one document; --item-separator splits them.")]
        if plan.separator == BLANK_LINE:
            return [_("Blank lines separate the documents; --item-separator overrides that.")]
        message = _("{separator} separates the documents; --item-separator overrides that.")
        return [message.format(separator=encode_escapes(plan.separator))]


def _limit_notes(notes: list[str]) -> list[str]:
    if len(notes) <= _MAX_NOTE_COUNT:
        return notes
    message = _("{count:,} more notes are not shown.")
    return [*notes[:_MAX_NOTE_COUNT], message.format(count=len(notes) - _MAX_NOTE_COUNT)]


def _merge_nested_names(ignored_names: list[str], all_names: list[str]) -> list[str]:
    """Name a JSON object once, if all of its fields are ignored."""
    used_parents = {name.partition(".")[0] for name in set(all_names) - set(ignored_names)}
    parents = (name.partition(".")[0] for name in ignored_names)
    return list(
        dict.fromkeys(
            name if parent in used_parents else parent
            for name, parent in zip(ignored_names, parents, strict=True)
        )
    )
