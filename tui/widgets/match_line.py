"""The length, distance and source text of the match that the displayed prediction follows."""

from collections.abc import Sequence

from rich.cells import cell_len

from rnn_tui.engine.translation import _
from rnn_tui.tui.escaping import render_visible_token
from rnn_tui.tui.widgets.row_widget import RowWidget, StyledRow
lazy from rnn_tui.engine.inference.match_explanation import MatchExplanation
lazy from rnn_tui.engine.model.config import MAX_MATCH_LENGTH

MATCH_MARKER = "≡"


class MatchLine(RowWidget):
    """It quotes the source, which may be scrolled out of view or be in the prompt input."""

    _explanation: MatchExplanation | None = None

    def show_match(self, explanation: MatchExplanation | None) -> None:
        self._explanation = explanation
        self.update_rows()

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        explanation = self._explanation
        if explanation is None or not explanation.is_followed:
            return []
        match = explanation.match
        length = f"{match.length}+" if match.length == MAX_MATCH_LENGTH else str(match.length)
        label = _("{marker} {length}-char match, {distance:,} back: ").format(
            marker=MATCH_MARKER, length=length, distance=match.distance
        )
        excerpt = format_excerpt(explanation.source_tokens, width - cell_len(label))
        return [[(label, self.palette.success), (excerpt, self.palette.match_source)]]


def format_excerpt(tokens: Sequence[str], width: int) -> str:
    """Truncate to `width` cells from the left, because the predicted token is the last one."""
    texts = [token if token == " " else render_visible_token(token) for token in tokens]
    if sum(map(cell_len, texts)) <= width:
        return "".join(texts)
    excerpt = ""
    for text in reversed(texts):
        if cell_len(text + excerpt) >= width:
            break
        excerpt = text + excerpt
    return f"…{excerpt}"
