"""The footer, which lists the active key bindings that fit its width."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style
from textual import events

from rnn_tui.tui.widgets.row_widget import RowWidget, StyledRow, get_row_width


class _KeyHint(NamedTuple):
    key: str
    key_display: str
    description: str

    @property
    def width(self) -> int:
        return cell_len(f" {self.key_display} {self.description} ")


class KeyFooter(RowWidget):
    """The screen's keys are on the left, the focused widget's first, and the app's on the right.

    A hint is shown whole or not at all. Room goes first to the keys for help and for leaving the
    screen, and then from left to right.
    """

    DEFAULT_CSS = "KeyFooter { dock: bottom; height: 1; background: $surface; pointer: pointer; }"

    def __init__(self) -> None:
        super().__init__()
        self._key_columns: dict[str, range] = {}

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _screen: self.update_rows())

    def on_unmount(self) -> None:
        self.screen.bindings_updated_signal.unsubscribe(self)

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        screen_hints: dict[str, _KeyHint] = {}  # by action, so that each has only its first key
        app_hints: dict[str, _KeyHint] = {}
        for node, binding, is_enabled, _tooltip in self.screen.active_bindings.values():
            if binding.show and is_enabled:
                hints = app_hints if node is self.app else screen_hints
                hint = _KeyHint(binding.key, self.app.get_key_display(binding), binding.description)
                hints.setdefault(binding.action, hint)
        exit_hint = screen_hints.pop("dismiss", None) or app_hints.pop("quit", None)
        pinned_hints = list(filter(None, (exit_hint, app_hints.pop("help", None))))
        free_width = width - _get_total_width(pinned_hints)
        left_hints = _select_fitting_hints(list(screen_hints.values()), free_width)
        free_width -= _get_total_width(left_hints)
        right_hints = _select_fitting_hints(list(app_hints.values()), free_width)
        free_width -= _get_total_width(right_hints)

        row: list[tuple[str, Style]] = []
        self._key_columns = {}
        self._append_hints(row, left_hints)
        row.append((" " * free_width, self.palette.plain))
        self._append_hints(row, [*right_hints, *pinned_hints])
        return [row]

    def on_click(self, event: events.Click) -> None:
        for key, columns in self._key_columns.items():
            if event.x in columns:
                self.app.simulate_key(key)

    def _append_hints(self, row: list[tuple[str, Style]], hints: Sequence[_KeyHint]) -> None:
        palette = self.palette
        for hint in hints:
            start = get_row_width(row)
            self._key_columns[hint.key] = range(start, start + hint.width)
            row.append((f" {hint.key_display}", palette.accent + Style(bold=True)))
            row.append((f" {hint.description} ", palette.plain))


def _get_total_width(hints: Sequence[_KeyHint]) -> int:
    return sum(hint.width for hint in hints)


def _select_fitting_hints(hints: Sequence[_KeyHint], width: int) -> list[_KeyHint]:
    end_columns = accumulate(hint.width for hint in hints)
    return [hint for hint, end in zip(hints, end_columns, strict=True) if end <= width]
