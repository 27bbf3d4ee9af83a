"""The warning that covers the app while the terminal is below the minimum size."""

from textual.app import ComposeResult
from textual.screen import ModalScreen
from textual.widgets import Static

from rnn_tui.engine.translation import _

MIN_COLUMNS = 60
MIN_ROWS = 18


class TerminalTooSmallModal(ModalScreen[None]):
    def compose(self) -> ComposeResult:
        message = _("Terminal too small.\nrnn-tui needs {columns}x{rows}.")
        yield Static(message.format(columns=MIN_COLUMNS, rows=MIN_ROWS), markup=False)
