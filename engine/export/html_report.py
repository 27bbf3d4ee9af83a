"""The contents of a report, and their rendering as one HTML file that loads and runs nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rnn_tui.engine.control_chars import escape_controls
from rnn_tui.engine.export.svg_plot import COLORS
from rnn_tui.engine.translation import _, pgettext

_TEMPLATE_PATH = Path(__file__).with_name("report.html")
_GENERATOR_TAG = b'<meta name="generator" content="rnn-tui report">'  # in the template's head
_MAX_GENERATOR_TAG_OFFSET = 1024


@dataclass(frozen=True)
class TableColumn:
    header: str
    is_numeric: bool


@dataclass(frozen=True, kw_only=True)
class RunSection:
    name: str
    rank: str
    is_best: bool
    color_index: int | None  # None if the run is not plotted
    cells: Sequence[str]  # under `ReportPage.columns`
    description: str
    settings: Sequence[tuple[str, str]]  # those that are not in `ReportPage.shared_settings`
    sample_caption: str
    sample: str
    commands: str
    notes: Sequence[str]
    error: str | None


@dataclass(frozen=True)
class RunGroup:
    heading: str  # "" if there is only one group
    runs: Sequence[RunSection]


@dataclass(frozen=True, kw_only=True)
class ReportPage:
    """Every string is plain text, except for the SVG markup in `plots`."""

    title: str
    subtitle: str
    conclusions: Sequence[str]
    columns: Sequence[TableColumn]  # after the rank and the name
    groups: Sequence[RunGroup]
    table_note: str
    plots: Sequence[str]
    plot_note: str
    shared_settings: Sequence[tuple[str, str]]


def render_html(page: ReportPage) -> str:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    labels = {
        "language": pgettext("the language tag of this translation", "en"),
        "results": _("Results"),
        "rank": _("Rank"),
        "run": _("Run"),
        "metrics": _("Metrics"),
        "runs": _("Runs"),
        "commands": _("Commands"),
        "notes": _("Notes"),
        "shared_settings": _("Shared settings"),
    }
    template = environment.from_string(_TEMPLATE_PATH.read_text("utf-8"))
    return escape_controls(template.render(page=page, labels=labels, colors=COLORS)) + "\n"


def is_report_file(path: Path) -> bool:
    """Whether `render_html` produced the file at `path`."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _GENERATOR_TAG in file.read(_MAX_GENERATOR_TAG_OFFSET)
