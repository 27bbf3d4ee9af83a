"""The saved drafts: opening, naming, exporting and deleting them."""

import time
from collections.abc import Callable
from functools import partial
from typing import ClassVar, NamedTuple

from rich.cells import cell_len
from rich.style import Style
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from rnn_tui.engine.drafts import store
from rnn_tui.engine.drafts.records import DraftRecord
from rnn_tui.engine.translation import _
from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.jobs import ExclusiveJobRunner
from rnn_tui.tui.modals.base import BaseModal, create_frame
from rnn_tui.tui.modals.confirm import ask_to_confirm
from rnn_tui.tui.modals.form import prompt_for_text
from rnn_tui.tui.modals.save_text import prompt_to_save
from rnn_tui.tui.notifications import notify_error
from rnn_tui.tui.widgets.row_widget import StyledRow, StyledRows, pad_or_truncate
from rnn_tui.tui.widgets.token_text_view import TokenTextView
from rnn_tui.tui.widgets.virtual_list import VirtualList

_HEADERS = (_("NAME"), _("MODEL"), _("CHARS"), _("BRANCHES"), _("MODIFIED"))
_COLUMN_WIDTHS = (14, 7, 9, 12)  # after the name, which takes the remaining width
_PREVIEW_LENGTH = 4000


class DraftChoice(NamedTuple):
    draft_id: str | None  # None for a new, empty draft
    use_selected_model: bool = False


class _Row(NamedTuple):
    record: DraftRecord
    cells: tuple[str, ...]


class DraftListModal(BaseModal[DraftChoice]):
    DEFAULT_CSS = "DraftListModal TokenTextView { border-top: solid $foreground 35%; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open_draft"),
        Binding("m", "open_with_selected_model"),
        Binding("n", "create_draft"),
        Binding("r", "rename_draft"),
        Binding("w", "save_text"),
        Binding("d,delete", "delete_draft"),
        Binding("q", "dismiss"),
    ]

    def __init__(
        self,
        current_id: str | None,
        *,
        on_renamed: Callable[[DraftRecord], object],
        on_deleted: Callable[[str], object],
    ) -> None:
        super().__init__()
        self._current_id = current_id
        self._on_renamed = on_renamed
        self._on_deleted = on_deleted
        self._draft_list = VirtualList[_Row](self._render_row, render_header=self._render_header)
        self._preview = TokenTextView()
        self._hint_line = StyledRows()
        self._job_runner = ExclusiveJobRunner(self)

    def compose(self) -> ComposeResult:
        key_hints = _("enter open · n new · r name · d delete · esc close")
        with create_frame(_("Drafts"), key_hints, tall=True):
            yield from (self._draft_list, self._preview, self._hint_line)

    def on_mount(self) -> None:
        hint = _("m open with the selected run's model · w save to a file")
        self._hint_line.set_rows([(hint, self._hint_line.palette.muted)])
        self._reload(self._current_id)

    @on(VirtualList.Selected)
    def action_open_draft(self) -> None:
        if record := self._get_highlighted_record():
            self.dismiss(DraftChoice(record.id))

    def action_open_with_selected_model(self) -> None:
        if record := self._get_highlighted_record():
            self.dismiss(DraftChoice(record.id, use_selected_model=True))

    def action_create_draft(self) -> None:
        self.dismiss(DraftChoice(None))

    def action_rename_draft(self) -> None:
        def handle_renamed(renamed: DraftRecord) -> None:
            self._on_renamed(renamed)
            self._reload(renamed.id)

        if record := self._get_highlighted_record():
            rename = partial(store.rename_draft, record.id)
            prompt_for_text(
                self, _("Name the draft"), _("New name"), record.name, rename, handle_renamed,
                in_background=True,
            )  # fmt: skip

    def action_save_text(self) -> None:
        if record := self._get_highlighted_record():
            default_name = f"{record.name.replace('/', '-') or record.id}.txt"
            prompt_to_save(self, record.text, default_name, None, lambda _saved_file: None)

    def action_delete_draft(self) -> None:
        if (record := self._get_highlighted_record()) is None:
            return

        def delete_draft() -> None:
            self._on_deleted(record.id)
            job = partial(store.delete_draft, record.id)
            ExclusiveJobRunner(self).start(job, lambda _result: self._reload(None))

        question = _("Delete the draft “{title}” and its branches? This cannot be undone.")
        ask_to_confirm(self, question.format(title=record.title), delete_draft)

    def _get_highlighted_record(self) -> DraftRecord | None:
        row = self._draft_list.highlighted_item
        return row.record if row else None

    def _reload(self, highlighted_id: str | None) -> None:
        def show_rows(result: tuple[list[_Row], list[str]]) -> None:
            rows, errors = result
            ids = [row.record.id for row in rows]
            index = self._draft_list.highlighted_index
            if highlighted_id in ids:
                index = ids.index(highlighted_id)
            self._draft_list.empty_message = _("There are no drafts yet. Press n to start one.")
            self._draft_list.set_items(rows, index)
            self._show_preview()
            if errors:
                notify_error(self, errors[0])

        self._job_runner.start(_read_rows, show_rows)

    @on(VirtualList.Highlighted)
    def _show_preview(self) -> None:
        record = self._get_highlighted_record()
        text = record.text[:_PREVIEW_LENGTH] if record else ""
        self._preview.show_message(text, self._preview.palette.plain)

    def _render_header(self, width: int) -> StyledRow:
        return [("".join(_format_cells(_HEADERS, width)), Style())]

    def _render_row(self, row: _Row, width: int) -> StyledRow:
        palette = self._draft_list.palette
        title, *details = _format_cells(row.cells, width)
        title_style = palette.plain + Style(bold=bool(row.record.name))
        return [(title, title_style), ("".join(details), palette.muted)]


def _read_rows() -> tuple[list[_Row], list[str]]:
    records, errors = store.read_listing()
    rows = []
    for record in records:
        modified = time.strftime("%m-%d %H:%M", time.localtime(record.modified))
        counts = (f"{len(record.text):,}", f"{record.branch_count:,}")
        rows.append(_Row(record, (record.title, record.model.name, *counts, modified)))
    return rows, errors


def _format_cells(cells: tuple[str, ...], width: int) -> list[str]:
    title, *details = map(escape_single_line, cells)
    columns = []
    for index, (text, column_width) in enumerate(zip(details, _COLUMN_WIDTHS, strict=True)):
        padding = " " * (column_width - cell_len(text)) if index else ""  # numbers align right
        columns.append(" " + pad_or_truncate(padding + text, column_width))
    return [pad_or_truncate(title, width - sum(map(cell_len, columns))), *columns]
