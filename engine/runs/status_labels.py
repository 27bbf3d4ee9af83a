"""The translated labels of a run's status and budget, for the app, the commands and reports."""

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.translation import _, pgettext

STATUS_LABELS = {
    RunStatus.QUEUED: pgettext("run status", "queued"),
    RunStatus.RUNNING: pgettext("run status", "running"),
    RunStatus.PAUSED: pgettext("run status", "paused"),
    RunStatus.FINISHED: pgettext("run status", "finished"),
    RunStatus.INTERRUPTED: pgettext("run status", "interrupted"),
    RunStatus.FAILED: pgettext("run status", "failed"),
}


def format_budget(budget: str) -> str:
    """Translate `RunState.budget`, which is stored in English: "300 steps" or "2.5 s"."""
    amount, _separator, unit = budget.partition(" ")
    templates = {"steps": _("{amount} steps"), "s": _("{amount} s")}
    return templates[unit].format(amount=amount) if unit in templates else budget
