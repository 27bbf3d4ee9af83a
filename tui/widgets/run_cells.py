"""The cells that the training pane's run list and the table of runs have in common."""

from rich.cells import cell_len
from rich.style import Style

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.runs.state import RunState
from rnn_tui.tui.corpus_preview import format_corpus_name
from rnn_tui.tui.themes import Palette


def format_run_corpus(state: RunState) -> str:
    """Omit the directory of a file, and count any further files."""
    return format_corpus_name(state.corpus.split(" + "))


def get_status_style(status: RunStatus, palette: Palette) -> Style:
    styles = {
        RunStatus.RUNNING: palette.success,
        RunStatus.FINISHED: palette.muted,
        RunStatus.FAILED: palette.error,
    }
    return styles.get(status, palette.warning)


def align_right(text: str, width: int) -> str:
    return " " * (width - cell_len(text)) + text
