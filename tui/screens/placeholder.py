"""The screen of a tab that has nothing to show yet."""

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from rnn_tui.tui.escaping import escape_controls
from rnn_tui.tui.navigation import TAB_SPECS
from rnn_tui.tui.screens.base import BaseScreen


class PlaceholderScreen(BaseScreen):
    DEFAULT_CSS = """
    PlaceholderScreen .pane { align-vertical: middle; }
    PlaceholderScreen Static { text-align: center; }
    """

    def __init__(self, reason: str) -> None:
        super().__init__()
        self.reason = reason

    def compose_content(self) -> ComposeResult:
        heading = (TAB_SPECS[self.tab].description, "bold $primary")
        with Vertical(classes="pane"):
            yield Static(Content.assemble(heading, "\n\n", escape_controls(self.reason)))
