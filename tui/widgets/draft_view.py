"""A draft's text, optionally marked by surprisal, corpus overlap and the source of a match."""

from rich.style import Style

from rnn_tui.tui.themes import SURPRISAL_LEVELS
from rnn_tui.tui.widgets.row_widget import StyledRow
from rnn_tui.tui.widgets.token_text_view import TokenTextView
lazy from rnn_tui.engine.inference.frozen_draft import FrozenDraft

_FORK_STYLE = Style(italic=True)
_SELECTION_STYLE = Style(reverse=True)


class DraftView(TokenTextView):
    def show_draft(
        self,
        draft: FrozenDraft,
        *,
        show_cursor: bool = False,
        show_surprisal: bool = False,
        match_indices: range = range(0),
        selection: range = range(0),
    ) -> None:
        palette = self.palette
        overlap_mask = draft.overlap_mask or ()

        def get_base_style(index: int) -> Style:
            if index < len(overlap_mask) and overlap_mask[index]:
                return palette.copied
            if show_surprisal:
                style = palette.get_surprisal_style(draft.get_probability(index))
            else:
                style = palette.typed if draft.nodes[index].is_typed else palette.plain
            return style + _FORK_STYLE if draft.is_fork(index) else style

        def get_style(index: int) -> Style:
            if index in selection:
                return palette.accent + _SELECTION_STYLE
            style = get_base_style(index)
            return style + palette.match_source if index in match_indices else style

        self.show_tokens(draft.tokens, get_style, draft.cursor if show_cursor else None)

    def render_legend(self) -> StyledRow:
        """Return the legend of the surprisal colors."""
        legend = []
        for level, style in zip(SURPRISAL_LEVELS, self.palette.surprisal_styles, strict=True):
            legend += [(level.label, style), (" ", self.palette.plain)]
        return legend
