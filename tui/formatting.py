"""Formatting numbers and run states, identically in the app and the commands."""

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.runs.status_labels import STATUS_LABELS
from rnn_tui.engine.translation import _, ngettext
lazy from rnn_tui.engine.runs.state import RunState

_SI_PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
_ROUNDS_TO_ONE = 0.9995  # 999.5k is written as 1.0M
_ROUNDS_TO_TEN = 9.95


def format_count(number: float) -> str:
    """For example: 733k, 4.9M."""
    for magnitude, prefix in _SI_PREFIXES:
        if number >= _ROUNDS_TO_ONE * magnitude:
            decimals = 1 if number < _ROUNDS_TO_TEN * magnitude else 0
            return f"{number / magnitude:.{decimals}f}{prefix}"
    return f"{number:.0f}"


def format_bytes(byte_count: float) -> str:
    """For example: 4.9MB."""
    return f"{format_count(byte_count)}B"


def format_duration(seconds: float) -> str:
    """For example: 0:17, 1:02:03."""
    total_minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(total_minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def format_loss(value: float | None, decimals: int = 3) -> str:
    return "–" if value is None else f"{value:.{decimals}f}"


def format_accuracy(state: RunState, *, compact: bool = False) -> str:
    """Return "accuracy 70.0% on 20 rows (majority baseline 55.0%)", or "" without an accuracy.

    With `compact`, for a table cell: "70.0% (n=20, majority 55.0%)". A run stored in format version 1 has
    no row count or baseline until it is resumed.
    """
    if state.accuracy is None:
        return ""
    accuracy = f"{state.accuracy:.1%}"
    row_count = state.accuracy_row_count
    baseline = state.accuracy_baseline
    if row_count is None or baseline is None:
        return accuracy if compact else _("accuracy {accuracy}").format(accuracy=accuracy)
    if compact:
        message = _("{accuracy} (n={count:,}, majority {baseline:.1%})")
    else:
        message = ngettext(
            "accuracy {accuracy} on {count:,} row (majority baseline {baseline:.1%})",
            "accuracy {accuracy} on {count:,} rows (majority baseline {baseline:.1%})",
            row_count,
        )
    return message.format(accuracy=accuracy, count=row_count, baseline=baseline)


def format_validation(state: RunState) -> str:
    """Return the validation loss and any accuracy, for a table cell."""
    return f"{format_loss(state.val_loss)} {format_accuracy(state, compact=True)}".rstrip()


def format_status(state: RunState) -> str:
    label = STATUS_LABELS[state.status]
    if state.is_remote and (state.pid or state.queue_position):
        return _("{status} on {host}").format(status=label, host=state.host)
    return label


def format_run_summary(state: RunState) -> str:
    """Return a sentence on the result of a run that has stopped."""
    if state.status is RunStatus.FAILED:
        return _("{name} failed: {error}").format(name=state.name, error=state.error)
    if state.val_loss is None:
        message = _("{name} is {status} at step {step:,}.")
    elif state.accuracy is None:
        message = _("{name} is {status} at step {step:,}, validation loss {loss} nats/char.")
    else:
        message = _(
            "{name} is {status} at step {step:,}, validation loss {loss} nats/char, {accuracy}."
        )
    return message.format(
        name=state.name, status=STATUS_LABELS[state.status], step=state.step,
        loss=format_loss(state.val_loss), accuracy=format_accuracy(state),
    )  # fmt: skip
