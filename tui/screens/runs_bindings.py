"""The keys of the Runs screen, in the order of their priority in the footer."""

from textual.binding import Binding, BindingType

from rnn_tui.engine.translation import _, pgettext

RUNS_BINDINGS: list[BindingType] = [
    Binding(
        "space", "toggle_pin", _("pin"), tooltip=_("Keep this run on the charts, or remove it")
    ),
    Binding(
        "slash",
        "edit_filter",
        _("filter"),
        tooltip=_("Filter the runs: a name, or a comparison such as cell=gru or lr<0.01"),
    ),
    Binding("s", "cycle_sort", _("sort"), tooltip=_("Sort by the next column")),
    Binding("left,h", "chart('move_cursor(-1)')", show=False),
    Binding(
        "right,l",
        "chart('move_cursor(1)')",
        _("cursor"),
        key_display="←→",
        tooltip=_("Move the cursor, and read the values there"),
    ),
    Binding("tab", "chart('focus_chart(1)')", _("chart"), tooltip=_("Go to the next chart")),
    Binding("shift+tab", "chart('focus_chart(-1)')", show=False),
    Binding("w", "save", _("save"), tooltip=_("Save the chart, a report, a CSV file or a config")),
    Binding(
        "z",
        "toggle_layout('chart-only')",
        _("maximize"),
        tooltip=_("Maximize the chart, or restore it"),
    ),
    Binding(
        "plus,equals_sign",
        "chart('zoom(1)')",
        _("zoom"),
        key_display="+-",
        tooltip=_("Zoom in or out around the cursor"),
    ),
    Binding("minus", "chart('zoom(-1)')", show=False),
    Binding(
        "backspace", "chart('reset_view')", show=False, tooltip=_("Reset the zoom and the cursor")
    ),
    Binding(
        "u", "cycle_unit", pgettext("loss", "unit"), tooltip=_("Show nats, bits or perplexity")
    ),
    Binding("x", "chart('toggle_time_axis')", _("step/time"), tooltip=_("Plot by step or by time")),
    Binding(
        "y", "chart('toggle_log_y')", _("log y"), tooltip=_("Make this chart's y axis logarithmic")
    ),
    Binding("X", "chart('toggle_log_x')", _("log x"), tooltip=_("Make the x axis logarithmic")),
    Binding("A", "toggle_all_pins", _("pin all"), tooltip=_("Pin the first listed runs, or none")),
    Binding(
        "Z",
        "toggle_layout('table-only')",
        show=False,
        tooltip=_("Maximize the table, or restore it"),
    ),
    Binding("S", "reverse_sort", show=False, tooltip=_("Reverse the order")),
    Binding(
        "t",
        "chart('toggle_training_overlay')",
        show=False,
        tooltip=_("Draw the training loss on the validation chart, or remove it"),
    ),
    Binding(
        "a",
        "chart('toggle_initial_drop')",
        show=False,
        tooltip=_("Include the initial steep drop and the baseline"),
    ),
    Binding("left_square_bracket", "scroll_columns(-1)", show=False),
    Binding(
        "right_square_bracket",
        "scroll_columns(1)",
        _("columns"),
        key_display="[]",
        tooltip=_("Scroll the table's columns"),
    ),
    Binding("enter", "show_details", _("details"), tooltip=_("Show the run's details")),
    Binding(
        "p", "toggle_pause", show=False, tooltip=_("Pause or resume the run, or train it further")
    ),
    Binding("d,delete", "delete_run", show=False, tooltip=_("Delete the run")),
    Binding("r", "rename_run", show=False, tooltip=_("Rename the run")),
    # For when the table is hidden, or the filter has the focus.
    Binding("up,k", "move_highlight(-1)", show=False),
    Binding("down,j", "move_highlight(1)", show=False),
]
