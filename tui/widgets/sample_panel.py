"""A pane with the text that one checkpoint generates for one request."""

from dataclasses import dataclass
from functools import partial

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message

from rnn_tui.engine.inference.frozen_draft import FrozenDraft
from rnn_tui.engine.inference.request import GenerationRequest
from rnn_tui.engine.translation import _
from rnn_tui.tui.formatting import format_loss
from rnn_tui.tui.jobs import ExclusiveJobRunner, check_cancelled
from rnn_tui.tui.model_loading import load_model
from rnn_tui.tui.widgets.draft_view import DraftView
from rnn_tui.tui.widgets.row_widget import StyledRows, set_border_titles


class SamplePanel(Vertical):
    DEFAULT_CSS = """
    SamplePanel { width: 1fr; height: 1fr; }
    SamplePanel DraftView { height: 1fr; }
    SamplePanel StyledRows { height: 0; }
    """

    @dataclass
    class SampleChanged(Message):
        """`draft` was generated or discarded."""

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.model_name = ""
        self.draft: FrozenDraft | None = None
        self.header = StyledRows()  # its owner sets the rows and the height
        self.view = DraftView()
        self._request: GenerationRequest | None = None
        self._show_surprisal = False
        self._job_runner = ExclusiveJobRunner(self)

    def compose(self) -> ComposeResult:
        yield from (self.header, self.view)

    def show_sample(
        self, model_name: str, request: GenerationRequest, *, show_surprisal: bool
    ) -> None:
        """Generate again only if the model or the request has changed."""
        self._show_surprisal = show_surprisal
        if (model_name, request) == (self.model_name, self._request):
            self._update_view()
            return
        self.model_name = model_name
        self._request = request
        self._set_draft(None)  # the previous text must not stay under the new title
        self.view.show_message(_("Generating…"))
        self._job_runner.start(
            partial(_generate_draft, model_name, request), self._set_draft, self._show_error
        )

    def _show_error(self, message: str) -> None:
        self._request = None  # so that the next `show_sample` tries again
        self.view.show_message(message)

    def _set_draft(self, draft: FrozenDraft | None) -> None:
        self.draft = draft
        subtitle = ""
        if draft:
            model = draft.model
            template = _("step {step:,} · val loss {loss}")
            if model.val_loss is None:
                template = _("step {step:,}")
            subtitle = template.format(step=model.trained_steps, loss=format_loss(model.val_loss))
        set_border_titles(self, self.model_name, subtitle)
        self._update_view()
        self.post_message(self.SampleChanged())

    def _update_view(self) -> None:
        if self.draft:
            self.view.show_draft(self.draft, show_surprisal=self._show_surprisal)


def _generate_draft(model_name: str, request: GenerationRequest) -> FrozenDraft:
    return FrozenDraft.from_draft(request.generate_draft(load_model(model_name), check_cancelled))
