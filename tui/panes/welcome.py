"""What the training pane shows while there are no runs."""

from rich.style import Style

from rnn_tui.engine.translation import _
from rnn_tui.tui.language import get_other_language_name
from rnn_tui.tui.navigation import TAB_SPECS, Tab
from rnn_tui.tui.widgets.line_wrapping import wrap_lines
from rnn_tui.tui.widgets.row_widget import RowWidget, StyledRow, center_rows

_KEY_WIDTH = 5
_KEY_GAP = "  "
_BOLD = Style(bold=True)
_KEY_DESCRIPTIONS = {
    TAB_SPECS[Tab.LESSON].key.upper(): _(
        "New to RNNs? The lesson trains a tiny one, a step at a time."
    ),
    "Enter": _("Train on the selected corpus, and prompt the model while it learns."),
    "o": _("Open your own text, table or directory."),
    "F7": get_other_language_name(),
}


class WelcomeView(RowWidget):
    DEFAULT_CSS = "WelcomeView { height: 1fr; }"

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        """Use the tallest layout that fits: with the diagram, with one blank row, or with none."""
        heading = center_rows([[(_("No runs yet."), _BOLD)]], width)
        keys = self._render_keys(width, gap_height=0)
        spaced_keys = self._render_keys(width, gap_height=1)
        layouts: list[list[StyledRow]] = [
            [*center_rows(self._render_diagram(), width), [], *heading, [], *spaced_keys],
            [*heading, [], *keys],
        ]
        rows = next((rows for rows in layouts if len(rows) <= height), [*heading, *keys])
        return [*[()] * ((height - len(rows)) // 2), *rows]

    def _render_diagram(self) -> list[StyledRow]:
        """The lesson's network, as in Karpathy's figure."""
        palette = self.palette
        arrows = [("↑     ↑     ↑     ↑", palette.muted)]
        return [
            [("e     l     l     o", palette.success + _BOLD)],
            arrows,
            [("■ ──→ ■ ──→ ■ ──→ ■", palette.primary)],
            arrows,
            [("h     e     l     l", palette.accent + _BOLD)],
        ]

    def _render_keys(self, width: int, gap_height: int) -> list[StyledRow]:
        palette = self.palette
        rows: list[StyledRow] = []
        for key, description in _KEY_DESCRIPTIONS.items():
            if rows:
                rows += [()] * gap_height
            lines = wrap_lines(description, width - _KEY_WIDTH - len(_KEY_GAP))
            for index, line in enumerate(lines):
                label = ("" if index else key).rjust(_KEY_WIDTH) + _KEY_GAP
                rows.append([(label, palette.accent + _BOLD), (line, palette.plain)])
        return center_rows(rows, width)
