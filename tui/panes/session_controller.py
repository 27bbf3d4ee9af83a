"""Running a `GenerationSession` on a background thread, so that no key waits for a forward pass."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

from textual.dom import DOMNode

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.options import Sampling
from rnn_tui.tui.jobs import SerialJobRunner
from rnn_tui.tui.notifications import notify_error, notify_info
lazy from rnn_tui.engine.drafts.session import GenerationSession
lazy from rnn_tui.engine.drafts.session_state import SessionState

type SessionCommand = Callable[[GenerationSession], Sequence[str] | None]  # returns notes

TICK_SECONDS = 0.1  # between updates of streamed text
_TIME_SLICE_SECONDS = 0.075  # compute time per tick; the UI thread has the GIL for the rest
_AUTOSAVE_SECONDS = 0.5  # from the first unsaved change
_CLOSE_TIMEOUT_SECONDS = 5


class _Transition(NamedTuple):
    """A pending command that starts or stops generation."""

    command_number: int
    will_generate: bool


class SessionController:
    """Commands run in order. After each, `on_state` receives the session's state."""

    def __init__(self, owner: DOMNode, on_state: Callable[[SessionState], None]) -> None:
        self.state: SessionState | None = None
        self._owner = owner
        self._on_state = on_state
        self._job_runner = SerialJobRunner(owner)
        self._session_lock = threading.Lock()  # between the job thread and `close`
        self._unstarted_commands: dict[int, SessionCommand] = {}  # by number
        self._command_count = 0
        self._pending_transition: _Transition | None = None  # the last one submitted
        self._is_save_scheduled = False
        self._fractional_chars = 0.0  # carried between ticks at a low streaming speed

    @cached_property
    def session(self) -> GenerationSession:
        """Use it only on the job thread. It is created lazily, because it imports NumPy."""
        return GenerationSession(report=self._report_from_thread)

    @property
    def has_pending_commands(self) -> bool:
        return self._job_runner.is_busy

    @property
    def has_or_expects_draft(self) -> bool:
        """Whether there is a draft, or a pending command may create one."""
        return bool(self.state and self.state.draft) or self.has_pending_commands

    @property
    def is_generating(self) -> bool:
        """The state after the pending commands, so that a key's meaning does not depend on timing."""
        if self._pending_transition:
            return self._pending_transition.will_generate
        return bool(self.state and self.state.is_generating)

    @property
    def has_pending_input(self) -> bool:
        """Whether the model has input left to process. False while a transition is pending."""
        if self._pending_transition:
            return False
        return bool(self.state and self.state.has_pending_input)

    def submit(
        self,
        command: SessionCommand,
        *,
        will_generate: bool | None = None,
        on_done: Callable[[], object] | None = None,
        on_failure: Callable[[], object] | None = None,
    ) -> None:
        """`will_generate` is True if `command` starts generation, and False if it stops it."""
        self._command_count += 1
        command_number = self._command_count
        self._unstarted_commands[command_number] = command
        if will_generate is not None:
            self._pending_transition = _Transition(command_number, will_generate)

        def run_command() -> tuple[SessionState, Sequence[str]]:
            with self._session_lock:
                notes = self._run_command(command_number)
                return self.session.get_state(), notes

        def handle_result(result: tuple[SessionState, Sequence[str]]) -> None:
            self._clear_transition(command_number)
            self.state, notes = result
            for note in notes:
                notify_info(self._owner, note)
            self._on_state(self.state)
            if self.state.has_unsaved_changes:
                self._schedule_save()
            if on_done:
                on_done()

        def handle_error(message: str) -> None:
            self._clear_transition(command_number)
            notify_error(self._owner, message)
            if on_failure:
                on_failure()

        self._job_runner.submit(run_command, handle_result, handle_error)

    def query[T](
        self,
        function: Callable[[GenerationSession], T],
        on_result: Callable[[T], object],
        on_failure: Callable[[], object] | None = None,
    ) -> None:
        """Stop generating, and pass the result of `function` to `on_result` on the UI thread."""
        results: list[T] = []

        def run_query(session: GenerationSession) -> None:
            session.stop_generation()
            session.save()
            results.append(function(session))

        self.submit(
            run_query,
            will_generate=False,
            on_done=lambda: on_result(results[0]),
            on_failure=on_failure,
        )

    def run_tick(self, sampling: Sampling, chars_per_second: int) -> None:
        """Stream one tick's characters. Ticks are skipped while the model is slower than that."""
        if self.has_pending_commands:
            return
        char_count, self._fractional_chars = divmod(
            self._fractional_chars + chars_per_second * TICK_SECONDS, 1
        )

        def run_time_slice(session: GenerationSession) -> None:
            try:
                session.run_time_slice(
                    sampling, int(char_count), _TIME_SLICE_SECONDS, self._job_runner.has_queued_jobs
                )
            except UserError, MemoryError:
                session.stop_generation()  # otherwise, every later tick would report the same error
                raise

        self.submit(run_time_slice)

    def close(self) -> None:
        """Apply the keys that are still queued, and wait until the draft is saved."""

        def finish_commands() -> None:
            with self._session_lock:
                for command_number in list(self._unstarted_commands):
                    with suppress(UserError, OSError):
                        self._run_command(command_number)
                self.session.save(wait=True)

        if self._command_count:
            thread = threading.Thread(target=finish_commands, daemon=True)
            thread.start()
            thread.join(_CLOSE_TIMEOUT_SECONDS)

    def _run_command(self, command_number: int) -> Sequence[str]:
        command = self._unstarted_commands.pop(command_number, None)
        return (command(self.session) if command else None) or ()

    def _clear_transition(self, command_number: int) -> None:
        if self._pending_transition and self._pending_transition.command_number == command_number:
            self._pending_transition = None

    def _schedule_save(self) -> None:
        if not self._is_save_scheduled:
            self._is_save_scheduled = True
            self._owner.set_timer(_AUTOSAVE_SECONDS, self._save_draft)

    def _save_draft(self) -> None:
        self._is_save_scheduled = False
        self.submit(lambda session: session.save())

    def _report_from_thread(self, message: str) -> None:
        with suppress(RuntimeError):  # the event loop has closed
            self._owner.call_later(partial(notify_error, self._owner, message))
