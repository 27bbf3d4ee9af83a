"""Selecting a corpus, previewing how it is read, and starting runs on it."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from rich.cells import cell_len
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from rnn_tui.corpora import BUNDLED_CORPORA
from rnn_tui.engine.data.corpus_input import STDIN, get_bundled_argument, resolve_locations
from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.engine.settings import RunSettings
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.app_state import AppState
from rnn_tui.tui.corpus_preview import (
    PreviewResult,
    format_corpus_name,
    get_sequence_type_label,
    load_preview,
    show_preview,
)
from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.formatting import format_count
from rnn_tui.tui.jobs import ExclusiveJobRunner
from rnn_tui.tui.panes.run_launcher import RunLauncher
from rnn_tui.tui.widgets.row_widget import StyledRow, pad_or_truncate, set_border_titles
from rnn_tui.tui.widgets.theme_observer import ThemeObserver
from rnn_tui.tui.widgets.token_text_view import TokenTextView
from rnn_tui.tui.widgets.virtual_list import VirtualList
lazy from rnn_tui.tui.modals.data_settings import DataSettingsModal
lazy from rnn_tui.tui.modals.file_picker import MultiplePathPickerModal

type _Locations = tuple[str, ...]  # absolute paths, or a bundled name

_TITLE = _("1 Corpus")
_FILE_PICKER_ITEM: _Locations = ()  # the list item that opens the file picker; the only falsy one
_MAX_COMPACT_PREVIEW_HEIGHT = 10


class CorpusPane(Vertical, ThemeObserver):
    SCOPED_CSS = False  # some rules depend on the size classes of the screen
    DEFAULT_CSS = """
    CorpusPane VirtualList { max-height: 5; }
    .-tall CorpusPane VirtualList { max-height: 50%; }
    CorpusPane TokenTextView { height: 1fr; }
    .-tall CorpusPane TokenTextView { border-top: solid $foreground 35%; }
    CorpusPane.-maximized { layout: horizontal; }
    Screen CorpusPane.-maximized VirtualList { width: 28; max-height: 100%; }
    Screen CorpusPane.-maximized TokenTextView { width: 1fr; margin-left: 2; border: none; }
    """
    ALLOW_MAXIMIZE = True
    BINDING_GROUP_TITLE = _TITLE
    HELP = _(
        "Select a corpus and press Enter. It trains in the background, even after you quit. Below "
        "the list is what the model will learn from, as it will see it."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "enter", "train", _("train"), tooltip=_("Train on this corpus with default settings")
        ),
        Binding("o", "open_file", _("open"), tooltip=_("Open your own files or a directory")),
        Binding(
            "f",
            "edit_data_settings",
            _("format"),
            tooltip=_("Change the format, encoding, columns or files"),
        ),
        Binding("s", "edit_settings", _("settings"), tooltip=_("Train with other settings")),
        Binding(
            "c,R",
            "compare",
            _("compare"),
            tooltip=_("Compare by cell, layers, optimizer or any setting"),
        ),
        Binding("Q", "train(True)", show=False, tooltip=_("Queue a run on this corpus")),
        Binding("escape", "cancel", show=False, tooltip=_("Cancel reading a large corpus")),
    ]

    def __init__(self, app_state: AppState) -> None:
        super().__init__(id="corpus", classes="pane")
        self.launcher = RunLauncher(self)
        self._app_state = app_state
        self._corpus_list = VirtualList[_Locations](
            self._render_corpus_row, render_header=self._render_header
        )
        self._preview = TokenTextView()
        self._preview_result: PreviewResult | None = None  # of the highlighted corpus
        self._preview_runner = ExclusiveJobRunner(self)

    def compose(self) -> ComposeResult:
        yield self._corpus_list
        yield self._preview

    def handle_theme_change(self) -> None:
        self._update_preview()

    def on_mount(self) -> None:
        set_border_titles(self, _TITLE)
        self._update_list((next(iter(BUNDLED_CORPORA)),))

    def on_resize(self) -> None:
        self.call_after_refresh(self._update_preview)

    @property
    def corpus_arguments(self) -> list[str]:
        """The `CORPUS` arguments of the highlighted corpus."""
        return _get_arguments(self._corpus_list.highlighted_item or ())

    def focus_default_widget(self) -> None:
        self._corpus_list.focus()

    def select_corpus(self, arguments: Sequence[str | Path]) -> None:
        # Standard input is the keyboard, so "-" can only be a file's name.
        paths = [Path(argument) if argument == STDIN else argument for argument in arguments]
        corpus = tuple(resolve_locations(paths))
        if len(corpus) > 1:
            self._app_state.add_recent_corpus(corpus)
        elif corpus[0] not in BUNDLED_CORPORA:
            self._app_state.add_recent_corpus(corpus[0])
        self._update_list(corpus)
        self.load_preview()

    @on(VirtualList.Highlighted)
    def load_preview(self) -> None:
        self._preview_result = None
        if not (corpus := self._corpus_list.highlighted_item):
            self._preview_runner.cancel()
            self._preview.show_message(_("Enter opens files or a directory of your own."))
            return
        self._preview.show_message(_("Reading…"))
        settings = self._app_state.get_data_settings(corpus)
        self._preview_runner.start(
            lambda: load_preview(_get_arguments(corpus), settings),
            self._set_preview_result,
            self._show_error,
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "cancel":
            return self.launcher.is_busy or self.is_maximized
        return True

    @on(VirtualList.Selected)
    def _train_selected_corpus(self) -> None:
        self.action_train()

    def action_train(self, is_queued: bool = False) -> None:  # noqa: FBT001, FBT002
        if not (corpus := self._corpus_list.highlighted_item):
            self.action_open_file()
        elif isinstance(self._preview_result, UserError):
            self.action_edit_data_settings()
        else:
            settings = self._app_state.get_data_settings(corpus)
            self.launcher.start_run(_get_arguments(corpus), settings, is_queued=is_queued)

    def action_edit_settings(self) -> None:
        if corpus := self._corpus_list.highlighted_item:
            self.launcher.configure_run(
                _get_arguments(corpus), self._app_state.get_data_settings(corpus)
            )

    def action_compare(self) -> None:
        if corpus := self._corpus_list.highlighted_item:
            self.launcher.configure_comparison(
                _get_arguments(corpus), self._app_state.get_data_settings(corpus)
            )

    def action_edit_data_settings(self) -> None:
        if not (corpus := self._corpus_list.highlighted_item):
            return

        def set_settings(settings: RunSettings | None) -> None:
            if settings:
                self._app_state.set_data_settings(corpus, settings)
                self.load_preview()

        modal = DataSettingsModal(
            _get_arguments(corpus),
            self._app_state.get_data_settings(corpus),
            focus_columns=isinstance(self._preview_result, UserError),
        )
        self.app.push_screen(modal, set_settings)

    def action_open_file(self) -> None:
        def select_paths(paths: list[Path] | None) -> None:
            if paths:
                self.select_corpus(paths)
                self._corpus_list.focus()

        self.app.push_screen(MultiplePathPickerModal(_("Open files or a directory")), select_paths)

    def action_cancel(self) -> None:
        if self.launcher.is_busy:
            self.launcher.cancel()
        else:
            self.screen.minimize()

    def _update_list(self, selected_corpus: _Locations) -> None:
        recent = [
            (entry,) if isinstance(entry, str) else entry
            for entry in reversed(self._app_state.recent_corpora)
        ]
        texts = [(name,) for name, entry in BUNDLED_CORPORA.items() if not entry.sequence_type]
        tables = [(name,) for name, entry in BUNDLED_CORPORA.items() if entry.sequence_type]
        items = [*filter(None, recent), *texts, _FILE_PICKER_ITEM, *tables]
        self._corpus_list.styles.height = 1 + len(items)  # with the header
        self._corpus_list.set_items(items, items.index(selected_corpus))

    def _render_header(self, width: int) -> StyledRow:
        detail = pgettext("column", "CHARS/TASK")
        name = pad_or_truncate(pgettext("column", "NAME"), width - cell_len(detail))
        return [(name + detail, self._corpus_list.palette.plain)]

    def _render_corpus_row(self, corpus: _Locations, width: int) -> StyledRow:
        palette = self._corpus_list.palette
        if not corpus:
            return [(pad_or_truncate(_("open a file…"), width), palette.accent)]
        name = escape_single_line(format_corpus_name(corpus))
        if len(corpus) > 1 or (bundled := BUNDLED_CORPORA.get(corpus[0])) is None:
            names = [format_corpus_name(item) for item in self._corpus_list.items if item]
            if names.count(format_corpus_name(corpus)) > 1:
                name += escape_single_line(f" ({Path(corpus[0]).parent.name}/)")
            return [(pad_or_truncate(name, width), palette.accent)]
        detail = format_count(bundled.char_count)
        if bundled.sequence_type:
            detail = get_sequence_type_label(bundled.sequence_type)
        if cell_len(name + detail) >= width:
            detail = ""
        name = pad_or_truncate(name, width - cell_len(detail))
        return [(name, palette.plain), (detail, palette.muted)]

    def _set_preview_result(self, result: PreviewResult) -> None:
        self._preview_result = result
        self._update_preview()

    def _update_preview(self) -> None:
        if isinstance(self._preview_result, UserError):
            hint = _("Enter chooses the columns.")
            self._show_error(f"{hint}\n{format_error(self._preview_result)}")
        elif self._preview_result:
            is_compact = self._preview.size.height <= _MAX_COMPACT_PREVIEW_HEIGHT
            show_preview(self._preview, self._preview_result, is_compact=is_compact)

    def _show_error(self, message: str) -> None:
        self._preview.show_message(message, self._preview.palette.error)


def _get_arguments(corpus: _Locations) -> list[str]:
    return [
        get_bundled_argument(location) if location in BUNDLED_CORPORA else location
        for location in corpus
    ]
