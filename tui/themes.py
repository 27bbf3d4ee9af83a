"""The light and dark themes, and the named styles that widgets render with."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.theme import Theme

from rnn_tui.engine.translation import _

DARK_THEME = Theme(
    "rnn-dark", primary="#5fafff", secondary="#87d7d7", accent="#ffaf5f", success="#87d787",
    warning="#ffd75f", error="#ff5f87", foreground="#dadada", background="#121212",
    surface="#262626", panel="#262626", dark=True,
)  # fmt: skip
LIGHT_THEME = Theme(
    "rnn-light", primary="#005fd7", secondary="#008787", accent="#d75f00", success="#008700",
    warning="#af8700", error="#d7005f", foreground="#1c1c1c", background="#ffffff",
    surface="#eeeeee", panel="#e4e4e4", dark=False,
)  # fmt: skip

_POSITIVE_COLOR = Color(230, 50, 50)
_NEGATIVE_COLOR = Color(40, 110, 255)
_FOCUS_OPACITY = 0.25
_MAX_HEATMAP_LEVEL = 4  # on each side of zero


class SurprisalLevel(NamedTuple):
    min_probability: float
    label: str


SURPRISAL_LEVELS = (
    SurprisalLevel(0.2, _("likely")),
    SurprisalLevel(0.05, "<20%"),
    SurprisalLevel(0.01, "<5%"),
    SurprisalLevel(0, "<1%"),
)


@dataclass(frozen=True)
class Palette:
    plain: Style
    muted: Style
    primary: Style
    accent: Style
    success: Style
    warning: Style
    error: Style
    heading: Style
    label: Style
    field: Style  # the background of a form's field, as `app.tcss` gives it to an input
    focused_field: Style
    placeholder: Style
    typed: Style
    copied: Style
    match_source: Style  # added to a token's style, so it has no foreground color
    # On a terminal without color, these two scales use bold and underline.
    surprisal_styles: tuple[Style, ...]  # one for each of `SURPRISAL_LEVELS`
    heatmap_styles: tuple[Style, ...]  # from -1 to 1

    def get_surprisal_style(self, probability: float) -> Style:
        for level, style in zip(SURPRISAL_LEVELS, self.surprisal_styles, strict=True):
            if probability >= level.min_probability:
                return style
        return self.muted  # NaN, for an out-of-vocabulary character

    def get_heatmap_style(self, value: float) -> Style:
        """`value` is clipped to [-1, 1]."""
        fraction = (max(-1, min(1, value)) + 1) / 2
        return self.heatmap_styles[round(fraction * (len(self.heatmap_styles) - 1))]


def get_palette(app: App[None]) -> Palette:
    return _get_theme_palette(app.current_theme, is_monochrome=app.no_color)


def get_light_palette() -> Palette:
    """For a file that is viewed outside the terminal."""
    return _get_theme_palette(LIGHT_THEME, is_monochrome=False)


def _get_theme_palette(theme: Theme, *, is_monochrome: bool) -> Palette:
    colors = (
        theme.primary,
        theme.secondary,
        theme.accent,
        theme.success,
        theme.warning,
        theme.error,
    )
    resolved_colors = tuple(color or theme.primary for color in colors)
    return _build_palette(resolved_colors, is_dark=theme.dark, is_monochrome=is_monochrome)


@functools.cache
def _build_palette(colors: tuple[str, ...], *, is_dark: bool, is_monochrome: bool) -> Palette:
    primary, secondary, accent, success, warning, error = (
        Style(color=Color.parse(color).rich_color) for color in colors
    )
    muted = Style(color="#8a8a8a" if is_dark else "#6c6c6c")
    base_theme = DARK_THEME if is_dark else LIGHT_THEME
    background = Color.parse(base_theme.background or "")
    return Palette(
        plain=Style(),
        muted=muted,
        primary=primary,
        accent=accent,
        success=success,
        warning=warning,
        error=error,
        heading=primary + Style(bold=True),
        label=Style(color="#9e9e9e" if is_dark else "#606060"),
        field=Style(bgcolor=base_theme.surface),
        focused_field=Style(
            bgcolor=background.blend(Color.parse(colors[0]), _FOCUS_OPACITY).rich_color,
            bold=is_monochrome,
            underline=is_monochrome,
        ),
        placeholder=muted + Style(italic=is_monochrome),
        typed=primary + Style(bold=True),
        copied=secondary + Style(reverse=True),
        match_source=Style(
            bgcolor="#005f00" if is_dark else "#d7ffd7", italic=True, underline=True
        ),
        surprisal_styles=(
            Style(),
            warning + Style(bold=is_monochrome),
            accent + Style(underline=True),
            error + Style(bold=True, underline=True),
        ),
        heatmap_styles=tuple(
            _build_heatmap_style(level, background, is_dark=is_dark, is_monochrome=is_monochrome)
            for level in range(-_MAX_HEATMAP_LEVEL, _MAX_HEATMAP_LEVEL + 1)
        ),
    )


def _build_heatmap_style(
    level: int, background: Color, *, is_dark: bool, is_monochrome: bool
) -> Style:
    if is_monochrome:
        return Style(bold=level > 1, underline=level < -1, reverse=level == _MAX_HEATMAP_LEVEL)
    tint = _POSITIVE_COLOR if level > 0 else _NEGATIVE_COLOR
    blended = background.blend(tint, abs(level) / (_MAX_HEATMAP_LEVEL + 1))
    return Style(color="#ffffff" if is_dark else "#000000", bgcolor=blended.rich_color)
