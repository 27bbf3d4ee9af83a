"""One run's result and hyperparameters, as labeled values."""

from contextlib import suppress
from functools import partial

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.runs.store import get_run
from rnn_tui.engine.translation import _
from rnn_tui.tui.jobs import ExclusiveJobRunner
from rnn_tui.tui.model_summary import LabeledValues, describe_network, describe_training
from rnn_tui.tui.widgets.row_widget import (
    RowWidget,
    StyledRow,
    render_labeled_values,
    set_border_titles,
)


class RunOverview(RowWidget):
    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._values: LabeledValues = {}
        self._state: RunState | None = None
        self._job_runner = ExclusiveJobRunner(self)

    def show_run(self, state: RunState | None) -> None:
        if state == self._state:
            return
        self._state = state
        if state is None:
            self._job_runner.cancel()
            self._show_values("", {})
        else:
            self._job_runner.start(
                partial(_read_values, state), partial(self._show_values, state.name)
            )

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        return render_labeled_values(self._values, width, self.palette)

    def _show_values(self, run_name: str, values: LabeledValues) -> None:
        self._values = values
        set_border_titles(self, run_name, _("enter: all details") if values else "")
        self.update_rows()


def _read_values(state: RunState) -> LabeledValues:
    values = {_("Corpus"): state.corpus}
    if state.error:
        values[_("Error")] = state.error
    with suppress(UserError, OSError):  # the run's details report an unreadable file
        if config := get_run(state.name).recipe:
            values |= describe_network(config.model) | describe_training(config)
    return values
