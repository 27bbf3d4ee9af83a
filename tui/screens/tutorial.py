"""The "hello" tutorial: the figure from Karpathy's post, trained one gradient step at a time."""

import copy
import os
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import ClassVar, cast

import msgspec
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.reactive import var

from rnn_tui.engine.enums import OptimizerName
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.cycling import get_next_option
from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.jobs import SerialJobRunner
from rnn_tui.tui.modals.form import prompt_for_text
from rnn_tui.tui.modals.text_files import prompt_to_save_chart
from rnn_tui.tui.screens.base import BaseScreen
from rnn_tui.tui.widgets.lesson_view import Lesson, LessonView
from rnn_tui.tui.widgets.rnn_diagram import RnnDiagram
from rnn_tui.tui.widgets.theme_observer import ThemeObserver
lazy from rnn_tui.engine.training.tutorial import TutorialTrainer
lazy from rnn_tui.tui.app import RnnApp

# A dataclass evaluates its annotations, which would import torch on the UI thread. An alias is lazy.
type _Trainer = TutorialTrainer

MAX_AUTO_STEPS = 300  # per press of Enter
_PROGRESS_VARIABLE = "_RNN_TUI_LESSON_PROGRESS"  # inherited by the process of a language switch
_TICK_SECONDS = 0.12
_STEPS_PER_SPEEDUP = 20  # the steps per tick start at 1, and rise by 1 after this many steps
_OPTIMIZER_LABELS = {
    OptimizerName.SGD: "SGD",
    OptimizerName.RMSPROP: "RMSProp",
    OptimizerName.ADAM: "Adam",
}


@dataclass(frozen=True)
class _TutorialOptions:
    """The arguments of `TutorialTrainer`."""

    word: str = "hello"
    optimizer: OptimizerName = OptimizerName.SGD
    layer_count: int = 1
    use_recurrence: bool = True
    seed: int = 0


@dataclass(frozen=True)
class _Progress:
    """Training is deterministic, so these values restore the lesson."""

    options: _TutorialOptions = _TutorialOptions()
    step_count: int = 0
    time_step: int = 0
    layer_index: int = 0


@dataclass(frozen=True)
class TutorialState:
    options: _TutorialOptions
    trainer: _Trainer  # a read-only shallow copy: a step rebinds the traces, never mutates them


def _count_time_steps(state: TutorialState) -> int:
    return len(state.trainer.word) - 1  # the last character is only a target


class _TrainerJobs:
    """The jobs for the background thread, the only one that imports torch and runs steps."""

    def restart(self, options: _TutorialOptions, step_count: int = 0) -> TutorialState:
        self._options = options
        self._trainer = TutorialTrainer(**asdict(options))
        for _step in range(step_count):
            self._trainer.run_step()
        return self._get_state()

    def run_step(self) -> TutorialState:
        self._trainer.run_step()
        return self._get_state()

    def run_until_converged(self, max_steps: int) -> TutorialState:
        for _step in range(max_steps):
            if not self._trainer.has_converged:
                self._trainer.run_step()
        return self._get_state()

    def _get_state(self) -> TutorialState:
        return TutorialState(self._options, copy.copy(self._trainer))


class TutorialScreen(BaseScreen, ThemeObserver):
    BINDING_GROUP_TITLE = pgettext("tab", "Lesson")
    HELP = _(
        "A vanilla RNN with three hidden units learns a word, with the engine's training step."
    )
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "run_step", pgettext("verb", "step"), tooltip=_("Take one gradient step")),
        Binding(
            "enter",
            "toggle_training",
            pgettext("verb", "run"),
            tooltip=_("Train until it spells the word, or stop"),
        ),
        Binding(
            "m", "toggle_recurrence", _("recurrence"), tooltip=_("Disable or enable recurrence")
        ),
        Binding("l", "toggle_second_layer", _("layers"), tooltip=_("Add or remove a second layer")),
        Binding("t", "edit_word", _("word"), tooltip=_("Type another word")),
        Binding("o", "cycle_optimizer", _("optimizer"), tooltip=_("Use SGD, RMSProp or Adam")),
        Binding("left", "move_time_step(-1)", show=False),
        Binding(
            "right",
            "move_time_step(1)",
            _("time step"),
            key_display="←→",
            tooltip=_("Select the time step for the equations"),
        ),
        Binding("r", "reinitialize", _("restart"), tooltip=_("Restart from new random weights")),
        Binding("w", "save_chart", _("save"), tooltip=_("Save the loss curve as an SVG file")),
        Binding("c", "app.switch_language", show=False, tooltip="English / 中文"),
        Binding("up,down", "cycle_layer", show=False, tooltip=_("Show the other layer's weights")),
    ]

    options = var(_TutorialOptions(), init=False)
    state: var[TutorialState | None] = var(None, init=False)  # None while torch loads

    def __init__(self) -> None:
        super().__init__()
        self._jobs = _TrainerJobs()
        self._job_runner = SerialJobRunner(self)
        self._time_step = 0
        self._layer_index = 0
        self._remaining_steps = 0
        self._view = LessonView()

    def compose_content(self) -> ComposeResult:
        yield self._view

    def handle_theme_change(self) -> None:
        self._update_display()

    def on_mount(self) -> None:
        self._tick_timer = self.set_interval(_TICK_SECONDS, self._run_tick, pause=True)
        progress = msgspec.json.decode(os.environ.pop(_PROGRESS_VARIABLE, "{}"), type=_Progress)
        self.set_reactive(TutorialScreen.options, progress.options)
        self._time_step = progress.time_step
        self._layer_index = progress.layer_index
        job = partial(self._jobs.restart, progress.options, progress.step_count)
        self._job_runner.submit(job, self._set_state)

    def on_unmount(self) -> None:
        """Switching the language restarts the app, which must not restart the lesson."""
        if self.state and cast("RnnApp", self.app).restart_state:
            step_count = self.state.trainer.step_count
            progress = _Progress(self.state.options, step_count, self._time_step, self._layer_index)
            os.environ[_PROGRESS_VARIABLE] = msgspec.json.encode(progress).decode()

    def watch_options(self) -> None:
        self._restart()

    def watch_state(self) -> None:
        self._update_display()

    def _restart(self) -> None:
        self._remaining_steps = 0
        self._layer_index = 0
        self._job_runner.submit(partial(self._jobs.restart, self.options), self._set_state)

    def _set_state(self, state: TutorialState) -> None:
        self._time_step = min(self._time_step, _count_time_steps(state) - 1)
        self._layer_index = min(self._layer_index, state.options.layer_count - 1)
        self.state = state

    def _run_tick(self) -> None:
        if self._job_runner.is_busy:
            return
        if not (self.state and self._remaining_steps) or self.state.trainer.has_converged:
            self._remaining_steps = 0
            self._tick_timer.pause()
            return
        completed_steps = MAX_AUTO_STEPS - self._remaining_steps
        step_count = min(self._remaining_steps, 1 + completed_steps // _STEPS_PER_SPEEDUP)
        self._remaining_steps -= step_count
        self._job_runner.submit(
            partial(self._jobs.run_until_converged, step_count), self._set_state
        )

    def _update_display(self) -> None:
        if self.state is None:
            return
        trainer = self.state.trainer
        diagram = RnnDiagram(
            word=trainer.word,
            vocabulary=trainer.vocabulary,
            trace=trainer.trace,
            previous_trace=trainer.previous_trace,
            selected_time_step=self._time_step,
            selected_layer=self._layer_index,
            palette=self._view.palette,
        )
        self._view.show_lesson(
            Lesson(
                status=_format_status(self.state),
                diagram=diagram,
                explanation=_format_explanation(self.state),
                losses=trainer.losses,
                bigram_entropy=trainer.bigram_entropy,
            )
        )

    def action_run_step(self) -> None:
        if self.state:
            self._remaining_steps = 0
            self._job_runner.submit(self._jobs.run_step, self._set_state)

    def action_toggle_training(self) -> None:
        self._remaining_steps = 0 if self._remaining_steps else MAX_AUTO_STEPS
        self._tick_timer.resume()

    def action_toggle_recurrence(self) -> None:
        self.options = replace(self.options, use_recurrence=not self.options.use_recurrence)

    def action_cycle_optimizer(self) -> None:
        optimizer = get_next_option(list(_OPTIMIZER_LABELS), self.options.optimizer)
        self.options = replace(self.options, optimizer=optimizer)

    def action_toggle_second_layer(self) -> None:
        self.options = replace(self.options, layer_count=2 if self.options.layer_count == 1 else 1)

    def action_reinitialize(self) -> None:
        self.options = replace(self.options, seed=self.options.seed + 1)

    def action_edit_word(self) -> None:
        def set_word(word: str) -> None:
            self.set_reactive(TutorialScreen.options, replace(self.options, word=word))
            self._restart()  # also if the word is unchanged

        prompt_for_text(
            self,
            _("Another word"),
            _("Word"),
            self.options.word,
            lambda word: TutorialTrainer(word).word,  # validates and normalizes it
            set_word,
            in_background=True,
        )

    def action_move_time_step(self, delta: int) -> None:
        if self.state:
            self._time_step = (self._time_step + delta) % _count_time_steps(self.state)
            self._update_display()

    def action_cycle_layer(self) -> None:
        if self.state:
            self._layer_index = (self._layer_index + 1) % self.state.options.layer_count
            self._update_display()

    def action_save_chart(self) -> None:
        if chart := self._view.build_chart():
            prompt_to_save_chart(self, "lesson-loss", chart, _("Loss (nats/char)"))


def _format_status(state: TutorialState) -> str:
    trainer = state.trainer
    output = escape_single_line(trainer.trace.greedy_output)
    return _("step {step} · loss {loss:.3f} · spells {output} · {optimizer} · {recurrence}").format(
        step=trainer.step_count,
        loss=trainer.trace.loss,
        output=f"{output} ✓" if trainer.has_converged else output,
        optimizer=_OPTIMIZER_LABELS[state.options.optimizer],
        recurrence=_("recurrence on") if state.options.use_recurrence else _("recurrence off"),
    )


def _format_explanation(state: TutorialState) -> str:
    trainer = state.trainer
    if trainer.has_converged:
        text = _("It spells “{word}”.").format(word=trainer.word)
        ambiguity_template = _(
            "The same input “{char}” must give “{first}” once and “{second}” once. Only the hidden "
            "state, carried by W_hh, distinguishes the two. Press m to disable recurrence (its "
            "memory)."
        )
    elif not state.options.use_recurrence:
        text = _("Recurrence is off: W_hh is zero, so a column sees only its own letter.")
        ambiguity_template = _(
            "Both “{char}” columns are now the same, so they cannot give both “{first}” and "
            "“{second}”, however long it trains. Press Enter to try."
        )
    elif trainer.step_count >= MAX_AUTO_STEPS:
        return _("It has not spelled the word in {step} steps.").format(step=trainer.step_count)
    elif trainer.step_count:
        return _(
            "Backpropagation moved every weight in the direction that lowers the loss. ▲ and ▼ "
            "show what rose and fell. Press Enter to train until it spells the word."
        )
    else:
        return _(
            "Each column is a time step: it reads one letter and outputs a logit (score) for each "
            "possible next one. The target (✓) should be high and the others low. The weights are "
            "still random: press Space for one gradient step."
        )
    if ambiguity := trainer.find_ambiguity():
        char, first, second = ambiguity
        text = pgettext("two sentences", "{first} {second}").format(
            first=text, second=ambiguity_template.format(char=char, first=first, second=second)
        )
    return text
