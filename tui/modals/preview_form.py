"""The base class of the forms that read a corpus again whenever a field changes."""

from collections.abc import Callable, Sequence

from textual import on
from textual.timer import Timer

from rnn_tui.engine.settings import RunSettings
from rnn_tui.tui.corpus_preview import PreviewResult, load_preview
from rnn_tui.tui.jobs import ExclusiveJobRunner
from rnn_tui.tui.modals.field_grid import FieldGrid, FieldSpec
from rnn_tui.tui.modals.form import FormModal, FormValues

_PREVIEW_DELAY_SECONDS = 0.15


class PreviewFormModal[T](FormModal[T]):
    def __init__(
        self,
        title: str,
        fields: Sequence[FieldSpec],
        process: Callable[[FormValues], T],
        *,
        corpus: Sequence[str],
        submit_hint: str,
    ) -> None:
        super().__init__(title, fields, process, submit_hint=submit_hint)
        self._corpus = corpus
        self._preview_timer: Timer | None = None
        self._preview_runner = ExclusiveJobRunner(self)

    def parse_settings(self, values: FormValues) -> RunSettings:
        raise NotImplementedError

    def show_preview(self, result: PreviewResult) -> None:
        raise NotImplementedError

    def on_mount(self) -> None:
        self._schedule_preview()

    @on(FieldGrid.Changed)
    def _schedule_preview(self) -> None:
        self._preview_runner.cancel()
        if self._preview_timer:
            self._preview_timer.stop()
        self._preview_timer = self.set_timer(_PREVIEW_DELAY_SECONDS, self._load_preview)

    def _load_preview(self) -> None:
        values = self.get_values()
        self._preview_runner.start(
            lambda: load_preview(self._corpus, self.parse_settings(values)),
            self.show_preview,
            self.show_error,
        )
