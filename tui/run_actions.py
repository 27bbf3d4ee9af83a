"""What the user can do to a run, with the dialogs that each action needs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from textual.dom import DOMNode

from rnn_tui.engine.data.corpus_input import expand_user_path
from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.runs.store import get_run
from rnn_tui.engine.settings import RUN_SETTING_SPECS
from rnn_tui.engine.translation import _, ngettext
from rnn_tui.tui.formatting import format_bytes
from rnn_tui.tui.jobs import ExclusiveJobRunner, SerialJobRunner, check_cancelled
from rnn_tui.tui.model_loading import load_model
from rnn_tui.tui.notifications import notify_error, notify_file_written, notify_info
from rnn_tui.tui.run_monitor import RunMonitor
lazy from rnn_tui.engine.drafts.store import describe_run_deletion
lazy from rnn_tui.engine.runs.launcher import resume
lazy from rnn_tui.engine.scheduling.queue import list_queue, move_in_queue
lazy from rnn_tui.tui.modals.confirm import ask_to_confirm
lazy from rnn_tui.tui.modals.form import prompt_for_text
lazy from rnn_tui.tui.modals.run_details import RunDetailsModal


class RunActions:
    def __init__(self, node: DOMNode, run_monitor: RunMonitor) -> None:
        self._node = node
        self._run_monitor = run_monitor
        self._queue_runner = SerialJobRunner(node)  # repeated keys must apply in order

    def show_details(self, state: RunState) -> None:
        self._node.app.push_screen(RunDetailsModal(get_run(state.name)))

    def toggle_pause(self, state: RunState) -> None:
        """Pause an active run, which takes a queued one out of the queue, or resume any other."""
        if state.status.is_active:
            self._modify_run(get_run(state.name).pause)
        else:
            self._resume(state, is_queued=False)

    def toggle_queued(self, state: RunState) -> None:
        if state.status is RunStatus.QUEUED:
            self._modify_run(get_run(state.name).pause)
        elif state.status.is_active:
            notify_info(self._node, _("{name} is already training.").format(name=state.name))
        else:
            self._resume(state, is_queued=True)

    def move_in_queue(self, state: RunState, delta: int) -> None:
        def move_run() -> None:
            names = [queued.name for queued in list_queue()]
            if state.name in names:
                move_in_queue([state.name], max(1, names.index(state.name) + 1 + delta))

        self._queue_runner.submit(move_run, lambda _result: self._run_monitor.reload())

    def delete(self, state: RunState) -> None:
        question = _("Delete {name} and its checkpoints?").format(name=state.name)
        ask_to_confirm(
            self._node,
            f"{question}\n{describe_run_deletion(state)}".strip(),
            partial(self._modify_run, get_run(state.name).delete),
        )

    def free_snapshots(self, state: RunState) -> None:
        run = get_run(state.name)

        def report_freed_bytes(byte_count: int) -> None:
            notify_info(self._node, _("Freed {size}.").format(size=format_bytes(byte_count)))
            self._run_monitor.reload_selected_run()

        def delete_snapshots() -> None:
            ExclusiveJobRunner(self._node).start(run.delete_snapshots, report_freed_bytes)

        if state.status is RunStatus.RUNNING:
            message = _("{name} is training. Pause it before deleting its snapshots.")
            notify_error(self._node, message.format(name=state.name))
        elif snapshot_count := len(run.snapshots):
            question = ngettext(
                "Delete the snapshot of {name}, to free {size}?",
                "Delete the {count} snapshots of {name}, to free {size}?",
                snapshot_count,
            ).format(count=snapshot_count, name=state.name, size=format_bytes(run.snapshot_bytes))
            effect = _(
                "The timeline loses those steps. The best and latest checkpoints stay, so the run "
                "still generates and resumes."
            )
            ask_to_confirm(self._node, f"{question}\n{effect}", delete_snapshots)
        else:
            notify_info(self._node, _("{name} has no snapshots.").format(name=state.name))

    def rename(self, state: RunState) -> None:
        prompt_for_text(
            self._node,
            _("Rename {name}").format(name=state.name),
            _("New name"),
            state.name,
            partial(_rename_run, state.name),
            self._run_monitor.reload,
        )

    def export(self, state: RunState) -> None:
        prompt_for_text(
            self._node,
            _("Export {name}").format(name=state.name),
            _("File"),
            f"{state.name}.safetensors",
            partial(_export_model, state.name),
            partial(notify_file_written, self._node),
            help_text=_("End it in .safetensors for rnn-tui, or in .onnx for other runtimes."),
            in_background=True,
        )

    def _resume(self, state: RunState, *, is_queued: bool) -> None:
        def resume_run(seconds: float | None = None) -> None:
            self._modify_run(lambda: resume(state.name, time=seconds, queue=is_queued))

        if state.status is not RunStatus.FINISHED:
            resume_run()
            return
        prompt_for_text(
            self._node,
            _("Train {name} further").format(name=state.name),
            _("Time"),
            "1m",
            RUN_SETTING_SPECS["time"].parse,
            resume_run,
            help_text=_("A duration, such as 30s, 5m or 2h."),
        )

    def _modify_run(self, job: Callable[[], object]) -> None:
        """Each job has its own runner, so that a later one does not cancel it."""
        ExclusiveJobRunner(self._node).start(job, lambda _result: self._run_monitor.reload())


def _rename_run(name: str, new_name: str) -> str:
    """Return the new name in its normalized form."""
    run = get_run(name)
    run.rename(new_name)
    return run.name


def _export_model(run_name: str, file_name: str) -> Path:
    model = load_model(run_name)
    check_cancelled()
    file = expand_user_path(file_name)
    model.export(file)
    return file
