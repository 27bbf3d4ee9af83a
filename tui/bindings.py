"""Listing a screen's key bindings. A binding's tooltip is its text in the help and the palette."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from textual.binding import Binding
from textual.dom import DOMNode
from textual.screen import Screen

from rnn_tui.engine.translation import _

GLOBAL_GROUP_TITLE = _("Anywhere")
END_DELTA = 1_000_000  # a cursor move that reaches the end of any list or text
_MAX_DISPLAYED_KEYS = 2


class HelpOnlyBinding(Binding):
    """A binding that is listed in the help, but not in the command palette."""


class DocumentedBinding(NamedTuple):
    group: DOMNode  # the nearest ancestor with a `BINDING_GROUP_TITLE`, or the app
    node: DOMNode  # the target of the action
    binding: Binding
    key_display: str

    @property
    def group_title(self) -> str:
        return self.group.BINDING_GROUP_TITLE or GLOBAL_GROUP_TITLE


def list_documented_bindings(screen: Screen[Any]) -> list[DocumentedBinding]:
    """Return each binding with a tooltip, of `screen`, its widgets and the app.

    The groups that contain the focused widget come first, from the innermost to the app.
    """
    app = screen.app
    focus_path = (screen.focused or screen).ancestors_with_self
    entries: dict[tuple[str, str], DocumentedBinding] = {}
    for node in dict.fromkeys((*focus_path, *screen.query("*"))):
        ancestors = node.ancestors_with_self
        group = next((ancestor for ancestor in ancestors if ancestor.BINDING_GROUP_TITLE), app)
        for binding in _iter_declared_bindings(node):
            if binding.tooltip:
                keys = binding.key.split(",")[:_MAX_DISPLAYED_KEYS]
                key_names = " ".join(app.get_key_display(Binding(key, "")) for key in keys)
                entry = DocumentedBinding(group, node, binding, binding.key_display or key_names)
                entries.setdefault((entry.group_title, binding.tooltip), entry)
    ranks = {node: rank for rank, node in enumerate(focus_path)}
    return sorted(entries.values(), key=lambda entry: ranks.get(entry.group, len(ranks)))


def _iter_declared_bindings(node: DOMNode) -> Iterator[Binding]:
    """Yield the bindings of this package's classes as declared: Textual splits them by key."""
    for node_class in type(node).__mro__:
        if node_class.__module__.startswith("rnn_tui"):
            yield from vars(node_class).get("BINDINGS", ())
