"""The base classes of screens."""

from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.reactive import Reactive
from textual.screen import Screen
from textual.widget import Widget

from rnn_tui.engine.translation import _
from rnn_tui.tui.navigation import Tab
from rnn_tui.tui.run_monitor import RunListing
from rnn_tui.tui.widgets.footer import KeyFooter
from rnn_tui.tui.widgets.tab_bar import TabBar

_MIN_WIDE_COLUMNS = 140
_MIN_TALL_ROWS = 36


class GuardedScreen[T](Screen[T]):
    """The base of every screen and modal. It has the classes of its size, for the style sheets.

    Textual would compute the styles of a new screen's widgets three times: when they are mounted,
    when the screen resumes, and when it gets those classes. This class avoids the last two.
    """

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (_MIN_WIDE_COLUMNS, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (_MIN_TALL_ROWS, "-tall")]  # noqa: RUF012
    # Textual's default repaints the whole terminal at each change of focus.
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)
    _has_resumed = False

    @property
    def is_current(self) -> bool:
        """Never paint a covered screen: Textual would repaint the terminal at each of its messages."""
        return self.is_active

    def on_compose(self) -> None:
        width, height = self.app.size
        self.add_class("-wide" if width >= _MIN_WIDE_COLUMNS else "-narrow")
        self.add_class("-tall" if height >= _MIN_TALL_ROWS else "-short")

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        if not self._has_resumed:
            self._has_resumed = True
            event.refresh_styles = False

    def dismiss(self, result: T | None = None) -> AwaitComplete:
        """Ignore the call unless this is the active screen.

        Textual pops the top of the stack, so a second queued call would pop another screen.
        """
        if not self.is_active:
            return AwaitComplete()
        return super().dismiss(result)


class TabScreen(GuardedScreen[None]):
    """A screen with the tab bar above its content, and the footer below."""

    tab = Tab.HOME  # the app sets it when it opens the screen

    def compose(self) -> ComposeResult:
        yield TabBar(self.tab)
        yield from self.compose_content()
        yield KeyFooter()

    def compose_content(self) -> ComposeResult:
        raise NotImplementedError

    def get_suggested_actions(self) -> Sequence[str]:
        """Return the actions that the command palette lists first, as their bindings name them."""
        return ()


class BaseScreen(TabScreen):
    """The screen of a tab other than Home. It covers the main screen until the user leaves it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", _("home"))]

    def update_listing(self, listing: RunListing) -> None:
        """Called while the screen is open, whenever a run's state or the selection changes."""
