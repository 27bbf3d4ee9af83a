"""Loading the selected model: a run's latest weights while it trains, then its best, or a file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from textual.dom import DOMNode

from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.translation import _
from rnn_tui.tui.jobs import ExclusiveJobRunner
from rnn_tui.tui.model_loading import load_model
from rnn_tui.tui.run_monitor import is_same_run
lazy from rnn_tui.engine.inference.model import Model


@dataclass(frozen=True)
class _CheckpointKey:
    model_name: str
    step: int


class ModelWatcher:
    def __init__(
        self,
        owner: DOMNode,
        on_model_changed: Callable[[Model | None], None],
        on_run_renamed: Callable[[str, str], None],
    ) -> None:
        """`on_model_changed` receives None as soon as the loaded model is no longer the selected one.

        `on_run_renamed` receives the previous and the current name of the selected run.
        """
        self.run_state: RunState | None = None
        self._on_model_changed = on_model_changed
        self._on_run_renamed = on_run_renamed
        self._is_file_open = False
        self._requested_checkpoint: _CheckpointKey | None = None
        self._run_runner = ExclusiveJobRunner(owner)
        self._file_runner = ExclusiveJobRunner(owner)

    def follow_run(self, state: RunState | None, *, by_user: bool) -> None:
        """An open file stays loaded until the user selects a run."""
        previous = self.run_state
        if state and previous and state.created == previous.created and state.name != previous.name:
            self._on_run_renamed(previous.name, state.name)
        if self._is_file_open and not by_user:
            return
        self.run_state = state
        if self._is_file_open or not is_same_run(state, previous):
            self.reset()
        self._load_newer_checkpoint()

    def open_file(self, file: Path) -> None:
        def use_model(model: Model) -> None:
            self.reset()
            self._is_file_open = True
            self._on_model_changed(model)

        self._file_runner.start(partial(load_model, file), use_model)

    def reset(self) -> None:
        self._run_runner.cancel()
        self._is_file_open = False
        self._requested_checkpoint = None
        self._on_model_changed(None)

    def _load_newer_checkpoint(self) -> None:
        state = self.run_state
        if state is None or state.weights_step is None or self._run_runner.is_busy:
            return
        model_name = f"{state.name}@latest" if state.status.is_active else state.name
        checkpoint = _CheckpointKey(model_name, state.weights_step)
        if checkpoint != self._requested_checkpoint:
            self._requested_checkpoint = checkpoint
            self._run_runner.start(partial(load_model, model_name), self._use_run_model)

    def _use_run_model(self, model: Model) -> None:
        self._on_model_changed(model)
        self._load_newer_checkpoint()  # the run may have saved or finished during the load


def has_stopped_without_checkpoint(state: RunState) -> bool:
    return state.weights_step is None and not state.status.is_active


def format_missing_checkpoint(state: RunState) -> str:
    message = _("{name} has no checkpoint yet. Select another run on Runs (F4), or wait.")
    if not state.status.is_active:
        message = _("{name} stopped before its first checkpoint. On Runs (F4), p resumes it.")
    return message.format(name=state.name)
