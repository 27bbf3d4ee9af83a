"""The colors and markers that tell the runs of a chart apart."""

import string

from rich.style import Style

# Colors of the 256-color palette, so that they stay distinct without true color.
_DARK_COLORS = (
    "#ffaf5f #5fafff #87d787 #ff5f87 #d7afff #5fd7d7 #ffd75f #dadada #d75f00 #8787ff #afd700 "
    "#ff87d7 #87afaf"
)
_LIGHT_COLORS = (
    "#d75f00 #005fd7 #008700 #d7005f #8700d7 #008787 #af8700 #1c1c1c #870000 #5f5faf #5f8700 "
    "#d700af #5f8787"
)
_DARK_STYLES = tuple(Style(color=color) for color in _DARK_COLORS.split())
_LIGHT_STYLES = tuple(Style(color=color) for color in _LIGHT_COLORS.split())
# Lowercase, because uppercase letters name the validation sets. They work under NO_COLOR.
SERIES_MARKERS = string.ascii_lowercase[: len(_DARK_STYLES)]


def get_series_style(color_index: int, *, is_dark: bool) -> Style:
    return (_DARK_STYLES if is_dark else _LIGHT_STYLES)[color_index]
