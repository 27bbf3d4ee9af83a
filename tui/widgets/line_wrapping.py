"""Wrapping a short message into lines, for a widget that lays out its own rows."""

from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.widgets.wrapped_text import WrappedText


def wrap_lines(text: str, width: int) -> list[str]:
    """The lines are escaped. An empty `text` has none."""
    text = escape_single_line(text)
    wrapped_text = WrappedText(text).with_width(width)
    row_indices = map(wrapped_text.get_row_indices, range(wrapped_text.row_count))
    return list(filter(None, (text[indices.start : indices.stop] for indices in row_indices)))
