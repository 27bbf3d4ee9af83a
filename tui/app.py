"""The Textual application: global keys, tabs, themes, the command palette and the saved state."""

import gc
import importlib
from collections.abc import Sequence
from functools import partial
from typing import ClassVar
from weakref import WeakSet

from textual import events, on
from textual.app import App
from textual.binding import Binding, BindingType
from textual.filter import LineFilter, Monochrome, NoColor
from textual.screen import Screen

from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.engine.translation import Language, _, get_language, pgettext
from rnn_tui.tui.allocator import release_free_memory, use_single_arena
from rnn_tui.tui.app_state import AppState
from rnn_tui.tui.bindings import HelpOnlyBinding
from rnn_tui.tui.input_queue import OrderedInputQueue
from rnn_tui.tui.jobs import ExclusiveJobRunner
from rnn_tui.tui.language import get_other_language_name
from rnn_tui.tui.modals.terminal_too_small import MIN_COLUMNS, MIN_ROWS, TerminalTooSmallModal
from rnn_tui.tui.navigation import TAB_SPECS, Tab
from rnn_tui.tui.screens.base import BaseScreen, TabScreen
from rnn_tui.tui.screens.factory import create_screen
from rnn_tui.tui.screens.main import MainScreen
from rnn_tui.tui.screens.placeholder import PlaceholderScreen
from rnn_tui.tui.textual_compat import enable_cjk_line_breaks
from rnn_tui.tui.themes import DARK_THEME, LIGHT_THEME
from rnn_tui.tui.widgets.tab_bar import TabBar
lazy from rnn_tui.tui.modals.command_palette import open_command_palette
lazy from rnn_tui.tui.modals.help import HelpModal

_NO_COLOR_FILTER = NoColor()
_SAVE_INTERVAL_SECONDS = 0.5
_PLACEHOLDER_RETRY_SECONDS = 0.5
_PRELOAD_DELAY_SECONDS = 1
_PRELOADED_MODALS = (
    "command_palette", "help", "file_picker", "run_settings", "data_settings", "comparison",
    "run_details", "confirm",
)  # fmt: skip
# A closed screen's cancelled jobs hold it until they exit, which takes longer on a busy machine.
_GC_DELAYS_SECONDS = (0.5, 2, 8, 32)


def _collect_garbage(closed_screens: WeakSet[BaseScreen]) -> None:
    if closed_screens:
        gc.collect()
    release_free_memory()


def _import_modals() -> None:
    """Their imports are lazy so as not to delay the first paint, and would delay a key instead."""
    for module_name in _PRELOADED_MODALS:
        importlib.import_module(f"rnn_tui.tui.modals.{module_name}")


class RnnApp(App[None]):
    TITLE = "rnn-tui"
    ALLOW_SELECT = False  # Textual's text selection raises on a MouseDown over a removed widget
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(spec.key, f"open_tab('{tab}')", show=False, tooltip=spec.description)
            for tab, spec in TAB_SPECS.items()
            if tab is not Tab.HOME
        ),
        Binding(
            "f1,question_mark", "help", _("help"), key_display="f1", tooltip=_("List every key")
        ),
        Binding("ctrl+q", "quit", _("quit"), priority=True, tooltip=_("Quit; runs keep training")),
        Binding("ctrl+c", "quit", show=False),
        HelpOnlyBinding(
            "ctrl+p",
            "command_palette",
            _("commands"),
            priority=True,
            tooltip=_("Search the commands"),
        ),
        Binding("f7", "switch_language", get_other_language_name(), tooltip="English / 中文"),
        Binding("f9", "toggle_theme", _("theme"), tooltip=_("Switch between light and dark")),
    ]

    def __init__(
        self, corpus: str | Sequence[str] | None = None, *, initial_tab: Tab = Tab.HOME
    ) -> None:
        super().__init__()
        use_single_arena()
        if get_language() is Language.CHINESE:
            enable_cjk_line_breaks()
        self.state = AppState.load()
        # After a language switch: the tab and the corpus that the new process opens.
        self.restart_state: tuple[Tab, list[str]] | None = None
        self._input_queue = OrderedInputQueue(self)
        self._initial_corpus = [corpus] if isinstance(corpus, str) else corpus or []
        self._initial_tab = initial_tab
        self._is_too_small = False
        self._tab_screen: BaseScreen | None = None  # the screen that covers the main screen
        self.register_theme(DARK_THEME)
        self.register_theme(LIGHT_THEME)
        if self.state.theme not in self.available_themes:
            self.state.theme = DARK_THEME.name
        self.theme = self.state.theme

    def get_default_screen(self) -> Screen[None]:
        self.main_screen = MainScreen(self.state, self._initial_corpus)
        return self.main_screen

    def get_line_filters(self) -> Sequence[LineFilter]:
        """With NO_COLOR, send no color at all. Textual's `Monochrome` sends shades of gray."""
        return [
            _NO_COLOR_FILTER if isinstance(line_filter, Monochrome) else line_filter
            for line_filter in super().get_line_filters()
        ]

    def get_key_display(self, binding: Binding) -> str:
        """Translate the name of the one key that has none printed on it."""
        key_display = super().get_key_display(binding)
        return pgettext("key", "space") if key_display == "space" else key_display

    def save_state(self) -> None:
        self.state.theme = self.theme
        self.state.save()

    def on_mount(self) -> None:
        self.set_interval(_SAVE_INTERVAL_SECONDS, self.save_state)
        self.set_interval(_PLACEHOLDER_RETRY_SECONDS, self._replace_placeholder)
        self.set_timer(_PRELOAD_DELAY_SECONDS, self._preload_modals)
        self.screen_change_signal.subscribe(self, self._handle_screen_change)
        self.open_tab(self._initial_tab)

    def _preload_modals(self) -> None:
        ExclusiveJobRunner(self).start(_import_modals, lambda _result: None)

    def on_unmount(self) -> None:
        self.save_state()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent | events.Paste) and not self.screen_stack:
            return  # the app is shutting down, so the rest of a burst has no target
        if not self._input_queue.defer_event(event):
            await super().on_event(event)

    def on_resize(self, event: events.Resize) -> None:
        self._is_too_small = event.size.width < MIN_COLUMNS or event.size.height < MIN_ROWS
        self.call_later(self._update_size_warning)

    def open_tab(self, tab: Tab, run_names: Sequence[str] = ()) -> None:
        """Replace the current tab's screen, unless a modal covers it."""
        current_screen = self.screen
        if not isinstance(current_screen, TabScreen) or current_screen.tab is tab:
            return
        if tab is Tab.HOME:
            current_screen.dismiss()
            return
        screen = self._create_tab_screen(tab, run_names)
        if current_screen is self.main_screen:
            self.push_screen(screen)
        else:
            self.switch_screen(screen)

    def _create_tab_screen(self, tab: Tab, run_names: Sequence[str] = ()) -> BaseScreen:
        screen: BaseScreen
        try:
            screen = create_screen(tab, self.main_screen.create_context(run_names))
        except (UserError, OSError) as error:
            screen = PlaceholderScreen(format_error(error))
        screen.tab = tab
        return screen

    def _replace_placeholder(self) -> None:
        """Show a tab's screen once it has content, such as the first checkpoint of a run."""
        if self.screen_stack and isinstance(placeholder := self.screen, PlaceholderScreen):
            screen = self._create_tab_screen(placeholder.tab)
            if not (isinstance(screen, PlaceholderScreen) and screen.reason == placeholder.reason):
                self.switch_screen(screen)

    @on(TabBar.TabClicked)
    def _open_clicked_tab(self, event: TabBar.TabClicked) -> None:
        self.open_tab(event.tab)

    @on(MainScreen.ChartsRequested)
    def _open_charts(self, event: MainScreen.ChartsRequested) -> None:
        self.open_tab(Tab.RUNS, event.run_names)

    def action_open_tab(self, tab_name: str) -> None:
        self.open_tab(Tab(tab_name))

    def action_command_palette(self) -> None:
        if isinstance(self.screen, TabScreen):
            open_command_palette(self.screen)

    def action_help(self) -> None:
        if isinstance(self.screen, TabScreen):
            self.push_screen(HelpModal(self.screen))

    def action_switch_language(self) -> None:
        if isinstance(self.screen, TabScreen):  # otherwise, a form would lose its input
            self.restart_state = (self.screen.tab, self.main_screen.corpus_pane.corpus_arguments)
            self.exit()

    def action_toggle_theme(self) -> None:
        self.theme = LIGHT_THEME.name if self.current_theme.dark else DARK_THEME.name

    def _handle_screen_change(self, screen: Screen[object]) -> None:
        self._update_size_warning()
        if not isinstance(screen, TabScreen) or screen is self._tab_screen:
            return
        closed_screens = WeakSet([self._tab_screen] if self._tab_screen else [])
        self._tab_screen = screen if isinstance(screen, BaseScreen) else None
        if closed_screens:
            # A closed screen is a reference cycle that holds models and activations. The collector
            # counts objects, not bytes, so it would retain gigabytes of arrays for minutes.
            for delay in _GC_DELAYS_SECONDS:
                self.set_timer(delay, partial(_collect_garbage, closed_screens))

    def _update_size_warning(self) -> None:
        if not self.screen_stack:
            return
        is_warning_shown = isinstance(self.screen, TerminalTooSmallModal)
        if self._is_too_small and not is_warning_shown:
            self.push_screen(TerminalTooSmallModal())
        elif is_warning_shown and not self._is_too_small:
            self.pop_screen()
