"""The keys of the Neurons screen."""

from textual.binding import Binding, BindingType

from rnn_tui.engine.translation import _

ACTIVATIONS_BINDINGS: list[BindingType] = [
    Binding("left", "move_unit(-1)", show=False),
    Binding(
        "right", "move_unit(1)", _("unit"), key_display="←→", tooltip=_("The previous or next unit")
    ),
    Binding("u", "go_to_unit", show=False, tooltip=_("Go to a unit by its index")),
    Binding(
        "enter", "next_best_unit", show=False, tooltip=_("The next best unit for this feature")
    ),
    Binding("s", "cycle_signal", _("signal"), tooltip=_("Hidden state, cell state, or a gate")),
    Binding(
        "slash", "search_regex", _("regex"), tooltip=_("Find units that track a regular expression")
    ),
    Binding("h", "clamp_unit", _("clamp"), tooltip=_("Clamp this unit to a value, and generate")),
    Binding("p", "show_draft_text", show=False, tooltip=_("Show the prompt pane's text")),
    Binding("o", "open_text", _("text"), tooltip=_("Open a text (or paste one) to color")),
    Binding("w", "save", _("save"), tooltip=_("Save the colored text, its values or their chart")),
    Binding("l", "cycle_layer", _("layer"), tooltip=_("The next layer")),
    Binding("pageup", "scroll_pages(-1)", show=False, priority=True),
    Binding("pagedown", "scroll_pages(1)", show=False, priority=True, tooltip=_("Scroll the text")),
]
