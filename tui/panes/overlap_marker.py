"""Turning the marking of corpus overlap on and off. Its index is built in the background."""

from textual.dom import DOMNode

from rnn_tui.tui.jobs import ExclusiveJobRunner
from rnn_tui.tui.notifications import notify_error
from rnn_tui.tui.panes.session_controller import SessionController
lazy from rnn_tui.engine.data.overlap_index import CorpusOverlapIndex
lazy from rnn_tui.engine.drafts.persistence import get_source_name
lazy from rnn_tui.engine.drafts.session import GenerationSession
lazy from rnn_tui.engine.inference.model import Model


class OverlapMarker:
    def __init__(self, owner: DOMNode, controller: SessionController) -> None:
        self._owner = owner
        self._controller = controller
        self._index_runner = ExclusiveJobRunner(owner)
        self._run_name: str | None = None  # None unless overlap is marked

    def toggle(self, model: Model) -> None:
        if self._index_runner.is_busy:
            return
        if self._run_name is not None:
            self._stop_marking()
            return
        self._run_name = get_source_name(model)
        self._index_runner.start(lambda: model.copies, self._set_index, self._handle_error)

    def follow_model(self, model: Model | None) -> None:
        """Stop marking if `model` has another corpus."""
        if self._run_name and (model is None or get_source_name(model) != self._run_name):
            self._stop_marking()

    def _stop_marking(self) -> None:
        self._index_runner.cancel()
        self._run_name = None
        self._set_index(None)

    def _set_index(self, overlap_index: CorpusOverlapIndex | None) -> None:
        def set_index(session: GenerationSession) -> None:
            session.overlap_index = overlap_index

        self._controller.submit(set_index)

    def _handle_error(self, message: str) -> None:
        self._run_name = None
        notify_error(self._owner, message)
