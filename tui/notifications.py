"""Toast notifications whose text is never interpreted as markup or as control characters."""

from pathlib import Path

from textual.dom import DOMNode

from rnn_tui.engine.translation import _
from rnn_tui.tui.escaping import escape_controls

_INFO_TIMEOUT_SECONDS = 4
_ERROR_TIMEOUT_SECONDS = 8


def notify_info(node: DOMNode, message: str) -> None:
    node.app.notify(escape_controls(message), timeout=_INFO_TIMEOUT_SECONDS, markup=False)


def notify_error(node: DOMNode, message: str) -> None:
    node.app.notify(
        escape_controls(message), severity="error", timeout=_ERROR_TIMEOUT_SECONDS, markup=False
    )


def notify_file_written(node: DOMNode, file: Path) -> None:
    notify_info(node, _("Wrote {path}.").format(path=file.absolute()))


def copy_and_notify(node: DOMNode, text: str) -> None:
    node.app.copy_to_clipboard(text)  # by OSC 52, which works over SSH
    notify_info(node, _("Sent to the terminal's clipboard."))
