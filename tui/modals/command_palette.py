"""The command palette: a menu of the current screen's actions, the most relevant first."""

from functools import partial

from textual import actions

from rnn_tui.engine.translation import _
from rnn_tui.tui.bindings import DocumentedBinding, HelpOnlyBinding, list_documented_bindings
from rnn_tui.tui.modals.menu import MenuItem, MenuModal
from rnn_tui.tui.screens.base import TabScreen


def open_command_palette(screen: TabScreen) -> None:
    app = screen.app

    def run_command(entry: DocumentedBinding | None) -> None:
        if entry:
            app.call_later(partial(app.run_action, entry.binding.action, entry.node))

    items = [
        MenuItem(entry.binding.tooltip, entry, entry.key_display) for entry in list_commands(screen)
    ]
    menu = MenuModal(_("Commands"), items, placeholder=_("Search for commands…"))
    app.push_screen(menu, run_command)


def list_commands(screen: TabScreen) -> list[DocumentedBinding]:
    """Return the enabled actions: the screen's suggestions, then the focused pane's, then all."""
    suggestions = screen.get_suggested_actions()
    ranks = {action: rank for rank, action in enumerate(suggestions)}
    commands = [
        entry
        for entry in list_documented_bindings(screen)
        if not isinstance(entry.binding, HelpOnlyBinding) and _is_enabled(entry)
    ]
    return sorted(commands, key=lambda entry: ranks.get(entry.binding.action, len(ranks)))


def _is_enabled(entry: DocumentedBinding) -> bool:
    namespace, name, parameters = actions.parse(entry.binding.action)
    target = getattr(entry.node, namespace) if namespace else entry.node
    return bool(target.check_action(name, parameters))
