"""The tabs of the app, and what a tab's screen receives from the main screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.request import GenerationRequest
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.run_monitor import RunMonitor
lazy from rnn_tui.engine.inference.model import Model

# A dataclass evaluates its annotations, which would import NumPy. An alias is lazy.
type _OptionalModel = Model | None


class Tab(StrEnum):
    """In the order of the tab bar."""

    HOME = "home"
    NEURONS = "neurons"
    TIMELINE = "timeline"
    RUNS = "runs"
    COMPARE = "compare"
    LESSON = "lesson"


class TabSpec(NamedTuple):
    label: str
    key: str  # works on every screen
    letter_key: str  # works on the main screen, outside the prompt input
    description: str


TAB_SPECS = {
    Tab.HOME: TabSpec(
        pgettext("tab", "Home"), "escape", "", _("Home: the corpus, training and prompt panes")
    ),
    Tab.NEURONS: TabSpec(
        pgettext("tab", "Neurons"), "f2", "n", _("Neurons: show activations, and search for units")
    ),
    Tab.TIMELINE: TabSpec(
        pgettext("tab", "Timeline"), "f3", "t", _("Timeline: one prompt at each checkpoint")
    ),
    Tab.RUNS: TabSpec(
        pgettext("tab", "Runs"), "f4", "g", _("Runs: a table of all runs, with their charts")
    ),
    Tab.COMPARE: TabSpec(
        pgettext("tab", "Compare"), "f5", "v", _("Compare: two models side by side")
    ),
    Tab.LESSON: TabSpec(
        pgettext("tab", "Lesson"), "f8", "H", _("Lesson: how an RNN learns to spell hello")
    ),
}


@dataclass(frozen=True, kw_only=True)
class ScreenContext:
    """The main screen's state at the time that a tab opens."""

    run_monitor: RunMonitor  # live: it has the current listing, and selects runs
    model: _OptionalModel  # the prompt pane's
    draft_text: str
    request: GenerationRequest  # the prompt pane's prompt, seed and sampling settings
    run_names: Sequence[str] = ()  # the runs to chart, if several have just been started

    def require_selected_run(self) -> RunState:
        state = self.run_monitor.listing.selected
        if state is None:
            raise UserError(_("There is no run yet. On Home, select a corpus and press Enter."))
        return state
