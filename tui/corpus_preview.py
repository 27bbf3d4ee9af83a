"""Naming a corpus, reading its start, and describing what a model would learn from it."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from rich.cells import cell_len

from rnn_tui.corpora import BUNDLED_CORPORA
from rnn_tui.engine.data.corpus_input import BUNDLED_PREFIX
from rnn_tui.engine.settings import RunSettings
from rnn_tui.engine.translation import _, ngettext, pgettext
from rnn_tui.tui.formatting import format_count
from rnn_tui.tui.jobs import check_cancelled
from rnn_tui.tui.widgets.token_text_view import TokenTextView
lazy from rnn_tui.engine.data.inspection import ColumnChoiceError, CorpusInspection
lazy from rnn_tui.engine.runs.preparation import PreparedRun, preview_run

type PreviewResult = PreparedRun | ColumnChoiceError

# By sequence type: its label, and its diagram with outputs above inputs, as in Karpathy's figure.
_SEQUENCE_TYPES = {
    "one to one": (_("one to one"), ("●", "■", "○")),
    "one to many": (_("one to many"), ("● ● ●", "■→■→■", "○")),
    "many to one": (_("many to one"), ("    ●", "■→■→■", "○ ○ ○")),
    "many to many": (_("many to many"), ("    ● ●", "■→■→■→■", "○ ○")),
    "aligned many to many": (pgettext("sequence type", "aligned"), ("● ● ●", "■→■→■", "○ ○ ○")),
}
_DIAGRAM_WIDTH = 9
_ITEM_MARKER = "• "


def format_corpus_name(corpus: Sequence[str]) -> str:
    name = Path(corpus[0]).name.removeprefix(BUNDLED_PREFIX)
    return name if len(corpus) == 1 else f"{name} +{len(corpus) - 1}"


def get_sequence_type_label(sequence_type: str) -> str:
    return _SEQUENCE_TYPES[sequence_type][0]


def load_preview(corpus: Sequence[str], settings: RunSettings) -> PreviewResult:
    """Call this from a background job. A `ColumnChoiceError` is a result: it lists the columns."""
    try:
        return preview_run(corpus, settings, check_cancelled)
    except ColumnChoiceError as error:
        return error


def show_preview(view: TokenTextView, prepared: PreparedRun, *, is_compact: bool = False) -> None:
    """Show how the corpus is read, and below it the first items.

    With `is_compact`, only a few short lines precede the items, and the details follow them.
    """
    inspection = prepared.inspection
    palette = view.palette
    summary = _format_summary(prepared, view.size.width - 1)
    details = inspection.format_details()
    if bundled := BUNDLED_CORPORA.get(prepared.corpus_location):
        details = [
            _("{description}. {attribution}.").format(
                description=_(bundled.description), attribution=_(bundled.attribution)
            )
        ]
    if not is_compact:
        summary += [*details, ""]
    elif not bundled:
        summary += _format_brief_details(inspection)
    segments = [("".join(f"{line}\n" for line in summary), palette.plain)]
    for item in inspection.format_preview():
        if inspection.item_count is not None:
            segments.append((_ITEM_MARKER, palette.primary))
        segments.append((f"{item}\n", palette.muted))
    if is_compact:
        segments.append(("\n".join(["", *details]), palette.plain))
    end_indices = list(accumulate(len(text) for text, _style in segments))
    view.first_visible_row = 0
    view.show_tokens(
        "".join(text for text, _style in segments),
        lambda index: segments[bisect_right(end_indices, index)][1],
    )


def _format_summary(prepared: PreparedRun, width: int) -> list[str]:
    inspection = prepared.inspection
    format_description = prepared.corpus.format_handler.description
    size = _("{count} chars").format(count=format_count(prepared.token_count))
    if not prepared.is_complete:
        size = f"~{size}"
    bundled = BUNDLED_CORPORA.get(prepared.corpus_location)
    if bundled and bundled.sequence_type:
        type_label, diagram = _SEQUENCE_TYPES[bundled.sequence_type]
        labels = (type_label, size, format_description)
        return [
            f"{row:{_DIAGRAM_WIDTH}}{label}" for row, label in zip(diagram, labels, strict=True)
        ]
    vocabulary = _("vocab {count:,}").format(count=len(prepared.corpus.metadata.tokens))
    phrases = [format_description, inspection.encoding, *_format_item_counts(inspection)]
    return _pack_phrases([*phrases, size, vocabulary], width)


def _pack_phrases(phrases: Sequence[str], width: int) -> list[str]:
    """Join `phrases` into lines of at most `width` cells, without breaking one."""
    lines = [phrases[0]]
    for phrase in phrases[1:]:
        if cell_len(joined := f"{lines[-1]} · {phrase}") <= width:
            lines[-1] = joined
        else:
            lines.append(phrase)
    return lines


def _format_item_counts(inspection: CorpusInspection) -> list[str]:
    if (item_count := inspection.item_count) is None:
        return []
    count_text = format_count(item_count) + ("" if inspection.is_complete else "+")
    parts = [ngettext("{count} item", "{count} items", item_count).format(count=count_text)]
    if row_count := inspection.skipped_row_count:
        message = ngettext("{count} row skipped", "{count} rows skipped", row_count)
        parts.append(message.format(count=format_count(row_count)))
    return parts


def _format_brief_details(inspection: CorpusInspection) -> list[str]:
    lines = []
    if inspection.columns:
        lines.append(_("column {names}").format(names=" → ".join(inspection.columns)))
    file_count = len(inspection.files)
    if file_count > 1 or inspection.skipped_files:
        parts = [ngettext("{count:,} file", "{count:,} files", file_count).format(count=file_count)]
        if inspection.skipped_files:
            parts.append(_("{count:,} skipped").format(count=len(inspection.skipped_files)))
        lines.append(" · ".join(parts))
    if inspection.alternatives:
        lines.append(_("f: other readings fit too"))
    return lines
