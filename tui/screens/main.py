"""The main screen: it connects the three panes and the run monitor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid
from textual.message import Message

from rnn_tui.engine.data.corpus_input import STDIN
from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.engine.runs.store import get_run
from rnn_tui.engine.translation import _
from rnn_tui.tui.app_state import AppState
from rnn_tui.tui.bindings import HelpOnlyBinding
from rnn_tui.tui.formatting import format_run_summary
from rnn_tui.tui.jobs import ExclusiveJobRunner
from rnn_tui.tui.navigation import TAB_SPECS, ScreenContext, Tab
from rnn_tui.tui.notifications import notify_error, notify_info
from rnn_tui.tui.panes.corpus import CorpusPane
from rnn_tui.tui.panes.prompt import PromptPane
from rnn_tui.tui.panes.run_launcher import RunLauncher
from rnn_tui.tui.panes.training import TrainingPane
from rnn_tui.tui.run_monitor import RunMonitor
from rnn_tui.tui.screens.base import BaseScreen, TabScreen
from rnn_tui.tui.system_usage import query_usage
from rnn_tui.tui.widgets.tab_bar import TabBar

_POLL_SECONDS = 0.5
_USAGE_REFRESH_SECONDS = 2


class MainScreen(TabScreen):
    # The height of the prompt pane is relative to the terminal, so that a toast does not move it.
    DEFAULT_CSS = """
    MainScreen #panes { grid-size: 2; grid-columns: 31 1fr; grid-rows: 1fr 41vh; }
    MainScreen #prompt { column-span: 2; }
    MainScreen.-wide #panes { grid-columns: 27% 1fr; }
    MainScreen.-wide.-tall #corpus { row-span: 2; }
    MainScreen.-wide.-tall #prompt { column-span: 1; }
    """
    AUTO_FOCUS = "#corpus VirtualList"
    ALLOW_IN_MAXIMIZED_VIEW = "TabBar, KeyFooter"
    ESCAPE_TO_MINIMIZE = False  # Escape must stop generation
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "app.focus_next", _("next"), tooltip=_("Go to the next pane")),
        HelpOnlyBinding(
            "1",
            "focus_pane(0)",
            show=False,
            key_display="1 2 3",
            tooltip=_("Go to that pane; from the prompt, hold Alt"),
        ),
        Binding("2", "focus_pane(1)", show=False),
        Binding("3", "focus_pane(2)", show=False),
        Binding("alt+1", "focus_pane(0)", show=False, priority=True),
        Binding("alt+2", "focus_pane(1)", show=False, priority=True),
        Binding("alt+3", "focus_pane(2)", show=False, priority=True),
        Binding("q", "app.quit", show=False),
        Binding(
            "z,ctrl+o", "toggle_zoom", _("maximize"), tooltip=_("Maximize this pane, or restore it")
        ),
        *(
            Binding(spec.letter_key, f"app.open_tab('{tab}')", show=False)
            for tab, spec in TAB_SPECS.items()
            if spec.letter_key
        ),
    ]

    @dataclass
    class ChartsRequested(Message):
        run_names: Sequence[str]

    def __init__(self, app_state: AppState, initial_corpus: Sequence[str]) -> None:
        super().__init__()
        self.run_monitor = RunMonitor(self, app_state.selected_run)
        self.corpus_pane = CorpusPane(app_state)
        self.training_pane = TrainingPane(self.run_monitor)
        self.prompt_pane = PromptPane(app_state)
        self._panes = (self.corpus_pane, self.training_pane, self.prompt_pane)
        self._usage_runner = ExclusiveJobRunner(self)
        self._had_active_runs = False
        self._app_state = app_state
        self._initial_corpus = initial_corpus

    def compose_content(self) -> ComposeResult:
        yield Grid(*self._panes, id="panes")

    def get_suggested_actions(self) -> Sequence[str]:
        if self.run_monitor.listing.states:
            return ()
        return ("train", f"open_tab('{Tab.LESSON}')", "open_file")

    def create_context(self, run_names: Sequence[str] = ()) -> ScreenContext:
        return ScreenContext(
            run_monitor=self.run_monitor,
            model=self.prompt_pane.model,
            draft_text=self.prompt_pane.get_draft_text(self.run_monitor.listing.states),
            request=self.prompt_pane.build_request(),
            run_names=run_names,
        )

    def on_mount(self) -> None:
        self.call_after_refresh(self._start_background_jobs)  # they would delay the first paint

    def _start_background_jobs(self) -> None:
        self.run_monitor.reload()
        if self._initial_corpus:
            self.corpus_pane.select_corpus(self._initial_corpus)
        else:
            self.corpus_pane.load_preview()
        self._load_usage()
        self.set_interval(_POLL_SECONDS, self.run_monitor.poll)
        self.set_interval(_USAGE_REFRESH_SECONDS, self._refresh_usage)

    def _refresh_usage(self) -> None:
        """An idle app must send no output, so the last reading is the first without a run."""
        has_active_runs = self.run_monitor.has_active_runs
        if has_active_runs or self._had_active_runs:
            self._load_usage()
        self._had_active_runs = has_active_runs

    def _load_usage(self) -> None:
        selected = self.run_monitor.listing.selected
        gpu_uuid = selected.gpu_uuids[0] if selected and selected.gpu_uuids else None
        if not self._usage_runner.is_busy:
            self._usage_runner.start(lambda: query_usage(gpu_uuid), self._show_usage)

    def _show_usage(self, usage_texts: Sequence[str]) -> None:
        for screen in self.app.screen_stack:
            for tab_bar in screen.query_children(TabBar):
                tab_bar.show_usage(usage_texts)

    @on(RunMonitor.ListingChanged)
    def _show_listing(self, event: RunMonitor.ListingChanged) -> None:
        self.training_pane.listing = event.listing
        for screen in self.app.screen_stack:
            if isinstance(screen, BaseScreen) and screen.is_mounted:
                screen.update_listing(event.listing)

    @on(RunMonitor.SummaryChanged)
    def _show_summary(self, event: RunMonitor.SummaryChanged) -> None:
        self.training_pane.summary = event.summary

    @on(RunMonitor.SelectedRunChanged)
    def _follow_selected_run(self, event: RunMonitor.SelectedRunChanged) -> None:
        if event.state:
            self._app_state.selected_run = event.state.name
        self.prompt_pane.follow_run(event.state, by_user=event.by_user)

    @on(RunMonitor.NoteAdded)
    def _report_note(self, event: RunMonitor.NoteAdded) -> None:
        notify_info(self, f"{event.run_name}: {event.note}")

    @on(RunMonitor.RunStopped)
    def _report_stopped_run(self, event: RunMonitor.RunStopped) -> None:
        if event.state.status is RunStatus.PAUSED:
            return
        notify = notify_info if event.state.status is RunStatus.FINISHED else notify_error
        notify(self, format_run_summary(event.state))
        self.app.bell()

    @on(RunLauncher.RunsStarted)
    def _show_started_runs(self, event: RunLauncher.RunsStarted) -> None:
        """After queuing a run, the focus stays where it is, for queuing the next."""
        self.run_monitor.reload(event.run_names[0])
        if event.is_queued:
            notify_info(self, _("Queued {name}.").format(name=event.run_names[0]))
            return
        self.prompt_pane.prepare_for_new_run(event.corpus)
        if len(event.run_names) > 1:
            self.post_message(self.ChartsRequested(event.run_names))
        self.action_focus_pane(self._panes.index(self.prompt_pane))

    @on(TrainingPane.CloneRequested)
    def _clone_run(self, event: TrainingPane.CloneRequested) -> None:
        run = get_run(event.run_name)
        try:
            request = run.request
        except (UserError, OSError) as error:
            notify_error(self, format_error(error))
            return
        if STDIN in request.origins:
            message = _("{name} read standard input, which the app cannot read again.")
            notify_error(self, message.format(name=run.name))
            return
        corpus = request.get_corpus_arguments(run.directory)
        self.corpus_pane.launcher.configure_run(corpus, replace(request.settings, name=None))

    def action_focus_pane(self, index: int) -> None:
        pane = self._panes[index]
        if self.maximized:
            self.maximize(pane, container=False)
        pane.focus_default_widget()

    def action_toggle_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        else:
            pane = next((pane for pane in self._panes if pane.has_focus_within), self.prompt_pane)
            self.maximize(pane, container=False)
