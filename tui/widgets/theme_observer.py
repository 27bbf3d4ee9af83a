"""A mixin for the widgets and screens that draw with the colors of the current theme."""

from textual.widget import Widget


class ThemeObserver(Widget):
    """List it after the other base class: a widget inherits the CSS of its first base only."""

    def handle_theme_change(self) -> None:
        raise NotImplementedError

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _theme: self.handle_theme_change())

    def on_unmount(self) -> None:
        # The signal's reference to the callback would keep this widget and its screen alive.
        self.app.theme_changed_signal.unsubscribe(self)
