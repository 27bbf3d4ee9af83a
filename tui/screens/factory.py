"""Creating the screen of each tab."""

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _
from rnn_tui.tui.navigation import ScreenContext, Tab
from rnn_tui.tui.panes.model_watcher import format_missing_checkpoint
from rnn_tui.tui.screens.base import BaseScreen
lazy from rnn_tui.tui.screens.activations import ActivationsScreen
lazy from rnn_tui.tui.screens.compare import CompareScreen
lazy from rnn_tui.tui.screens.runs import RunsScreen
lazy from rnn_tui.tui.screens.timeline import TimelineScreen
lazy from rnn_tui.tui.screens.tutorial import TutorialScreen


def create_screen(tab: Tab, context: ScreenContext) -> BaseScreen:
    """Raise `UserError` if the tab has nothing to show. The app then shows its message there."""
    if tab is Tab.LESSON:
        return TutorialScreen()
    if tab is Tab.RUNS and context.run_names:  # they may not be listed yet
        return RunsScreen(context.run_monitor, context.run_names)
    if tab is Tab.NEURONS and context.model:
        return ActivationsScreen(context.model, context.draft_text, context.request)
    selected = context.require_selected_run()
    states = context.run_monitor.listing.states
    if tab is Tab.RUNS:
        # If a sweep has too many runs to pin, its best ones are pinned.
        sweep = [state for state in states if selected.sweep and state.sweep == selected.sweep]
        sweep.sort(key=lambda state: (state.val_loss is None, state.val_loss, state.name))
        return RunsScreen(context.run_monitor, [state.name for state in sweep])
    if selected.weights_step is None:
        raise UserError(format_missing_checkpoint(selected))
    if tab is Tab.TIMELINE:
        return TimelineScreen(selected, context.request)
    if tab is Tab.COMPARE:
        return CompareScreen(selected, states, context.request)
    raise UserError(_("The model of {name} has not loaded yet.").format(name=selected.name))
