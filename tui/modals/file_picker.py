"""Selecting files, by typing a path or by navigating to them."""

import fnmatch
import os
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from rnn_tui.engine.data.corpus_input import expand_user_path
from rnn_tui.engine.translation import _, ngettext
from rnn_tui.tui.escaping import escape_single_line, mask_controls
from rnn_tui.tui.jobs import ExclusiveJobRunner
from rnn_tui.tui.modals.base import BaseModal, create_frame
from rnn_tui.tui.widgets.inputs import SanitizedInput
from rnn_tui.tui.widgets.row_widget import StyledRow, pad_or_truncate, set_border_titles
from rnn_tui.tui.widgets.virtual_list import LIST_FORWARDING_BINDINGS, VirtualList


class _PathEntry(NamedTuple):
    path: Path
    label: str
    is_navigable: bool  # opening it lists its content, instead of returning it
    members: tuple[Path, ...] = ()  # of an entry that stands for several paths


class _PathPickerModal[T](BaseModal[T]):
    BINDINGS: ClassVar[list[BindingType]] = [
        *LIST_FORWARDING_BINDINGS,
        Binding("tab", "complete_path"),
    ]
    KEY_HINTS = _("↑↓ move · tab complete · enter open · esc cancel")

    def __init__(self, title: str) -> None:
        super().__init__()
        self._frame = create_frame(title, self.KEY_HINTS, tall=True)
        self._directory = _get_initial_directory()  # the base of a relative path
        self._path_input = SanitizedInput()
        self._entry_list = VirtualList[_PathEntry](self._render_entry, _("No matching files."))
        self._entry_list.can_focus = False
        self._list_runner = ExclusiveJobRunner(self)
        self._listed_query: str | None = None

    def compose(self) -> ComposeResult:
        with self._frame:
            yield from (self._path_input, self._entry_list)

    def _choose_entry(self, entry: _PathEntry) -> None:
        raise NotImplementedError

    def _list_group_entries(
        self, directory: Path, name_filter: str, matches: list[_PathEntry]
    ) -> list[_PathEntry]:
        """Return the entries that precede `matches` and stand for several files."""
        return []

    def on_mount(self) -> None:
        self._load_entries()

    def action_move_highlight(self, delta: int) -> None:
        self._entry_list.action_move_highlight(delta)

    def action_complete_path(self) -> None:
        entry = self._get_highlighted_entry()
        if entry and entry.is_navigable:
            self._navigate_to(entry.path)
        elif entry and entry.path.is_file():
            self._path_input.value = mask_controls(str(entry.path))
            self._path_input.action_end()

    @on(Input.Changed)
    def _load_entries(self) -> None:
        query = self._path_input.value
        placeholder = _("{directory}: type a name or a path").format(directory=self._directory)
        self._path_input.placeholder = escape_single_line(placeholder)
        self._list_runner.start(
            partial(self._list_entries, query), partial(self._show_entries, query)
        )

    @on(Input.Submitted)
    @on(VirtualList.Selected)
    def _handle_submit(self) -> None:
        if entry := self._get_highlighted_entry():
            self._open_entry(entry)

    def _get_highlighted_entry(self) -> _PathEntry | None:
        query = self._path_input.value
        if self._listed_query != query:  # list it now: the keys that follow depend on the result
            self._list_runner.cancel()
            self._show_entries(query, self._list_entries(query))
        return self._entry_list.highlighted_item

    def _open_entry(self, entry: _PathEntry) -> None:
        if entry.is_navigable:
            self._navigate_to(entry.path)
        else:
            self._choose_entry(entry)

    def _navigate_to(self, directory: Path) -> None:
        self._directory = directory.resolve()
        self._listed_query = None
        self._path_input.value = ""
        self._load_entries()

    def _show_entries(self, query: str, entries: list[_PathEntry]) -> None:
        self._listed_query = query
        self._entry_list.set_items(entries, 0)

    def _list_entries(self, query: str) -> list[_PathEntry]:
        if not (self._directory / expand_user_path(query)).exists(follow_symlinks=False):
            query = query.strip().strip("'\"")  # a pasted or dragged path may be quoted
        if query in ("~", ".."):
            query += "/"
        parent, name_filter = os.path.split(query)
        directory = self._directory / expand_user_path(parent)
        try:
            matches = _find_matching_entries(directory, name_filter)
        except OSError:
            return []
        entries = self._list_group_entries(directory, name_filter, matches)
        if not name_filter:
            entries.append(_PathEntry(directory.resolve().parent, "../", is_navigable=True))
        return [*entries, *matches]

    def _render_entry(self, entry: _PathEntry, width: int) -> StyledRow:
        palette = self._entry_list.palette
        label = pad_or_truncate(escape_single_line(entry.label), width)
        return [(label, palette.primary if entry.is_navigable else palette.plain)]


class FilePickerModal(_PathPickerModal[Path]):
    def _choose_entry(self, entry: _PathEntry) -> None:
        self.dismiss(entry.path)


class MultiplePathPickerModal(_PathPickerModal[list[Path]]):
    """Returns a file, a directory, the matches of a glob, or the paths that the user marked."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+t,insert", "toggle_mark")]
    KEY_HINTS = _("tab complete · ^t mark several · enter open · esc cancel")

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self._picker_title = title
        self._marked_paths: list[Path] = []

    def action_toggle_mark(self) -> None:
        if (entry := self._get_highlighted_entry()) is None:
            return
        paths = _get_paths(entry)
        other_paths = [path for path in self._marked_paths if path not in paths]
        self._marked_paths = other_paths if self._is_marked(entry) else [*other_paths, *paths]
        title = self._picker_title
        if count := len(self._marked_paths):
            title = ngettext(
                "Enter opens the marked path", "Enter opens the {count} marked paths", count
            ).format(count=count)
        set_border_titles(self._frame, title)
        self._entry_list.update_rows()

    def _is_marked(self, entry: _PathEntry) -> bool:
        return set(_get_paths(entry)) <= set(self._marked_paths)

    def _open_entry(self, entry: _PathEntry) -> None:
        if self._is_marked(entry):
            self._choose_entry(entry)
        else:
            super()._open_entry(entry)

    def _choose_entry(self, entry: _PathEntry) -> None:
        self.dismiss(self._marked_paths or _get_paths(entry))

    def _list_group_entries(
        self, directory: Path, name_filter: str, matches: list[_PathEntry]
    ) -> list[_PathEntry]:
        if not name_filter:
            return [_PathEntry(directory, _("this whole directory"), is_navigable=False)]
        if "*" in name_filter and len(matches) > 1:
            label = _("all {count:,} matches").format(count=len(matches))
            members = tuple(match.path for match in matches)
            return [_PathEntry(directory, label, is_navigable=False, members=members)]
        return []

    def _render_entry(self, entry: _PathEntry, width: int) -> StyledRow:
        mark = "✓ " if self._is_marked(entry) else "  "
        row = super()._render_entry(entry, width - len(mark))
        return [(mark, self._entry_list.palette.success), *row]


def _get_paths(entry: _PathEntry) -> list[Path]:
    return list(entry.members or [entry.path])


def _get_initial_directory() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:  # the working directory has been deleted
        return Path.home()


def _find_matching_entries(directory: Path, name_filter: str) -> list[_PathEntry]:
    """Sort an exact match first, then prefix matches, then directories before files."""
    pattern = name_filter.lower()
    matches = []
    with os.scandir(directory) as entries:
        for entry in entries:
            is_hidden = entry.name.startswith(".") and not name_filter.startswith(".")
            name = entry.name.lower()
            is_match = pattern in name or ("*" in pattern and fnmatch.fnmatchcase(name, pattern))
            if is_match and not is_hidden:
                label = f"{entry.name}/" if entry.is_dir() else entry.name
                matches.append(_PathEntry(Path(entry.path), label, entry.is_dir()))
    return sorted(
        matches,
        key=lambda match: (
            match.path.name != name_filter,
            not match.label.startswith(name_filter),
            not match.is_navigable,
            match.label.lower(),
        ),
    )
