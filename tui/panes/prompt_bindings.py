"""The keys of the prompt pane. A plain letter steers, and with Alt it also works while typing."""

from textual.binding import Binding, BindingType

from rnn_tui.engine.translation import _
from rnn_tui.tui.app_state import MAX_TOP_K_COUNT
from rnn_tui.tui.bindings import END_DELTA, HelpOnlyBinding


def _bind_letter(
    letter: str, action: str, tooltip: str, description: str = "", ctrl_key: str = ""
) -> list[Binding]:
    """With a `description`, the footer shows `letter` or, while that key types, `ctrl_key`."""
    keys = f"{letter},{ctrl_key}" if ctrl_key else letter
    alt_key = f"alt+shift+{letter.lower()}" if letter.isupper() else f"alt+{letter}"
    return [
        Binding(keys, action, description, show=bool(description), tooltip=tooltip),
        Binding(alt_key, action, show=False),
    ]


def _bind_motion(key: str, action: str, argument: int) -> list[Binding]:
    """Return a cursor key, and its variant with Shift, which extends the selection."""
    modifier, separator, base_key = key.rpartition("+")
    return [
        Binding(key, f"{action}({argument})", show=False),
        Binding(
            f"{modifier}{separator}shift+{base_key}", f"{action}({argument}, True)", show=False
        ),
    ]


EDITOR_BINDINGS: list[BindingType] = [
    *_bind_motion("left", "move_cursor", -1),
    HelpOnlyBinding(
        "right",
        "move_cursor(1)",
        show=False,
        key_display="←→",
        tooltip=_("Move, or select with Shift; steering → at the end generates one character"),
    ),
    Binding("shift+right", "move_cursor(1, True)", show=False),
    *_bind_motion("up", "move_row", -1),
    *_bind_motion("down", "move_row", 1),
    *_bind_motion("ctrl+left", "move_word", -1),
    *_bind_motion("ctrl+right", "move_word", 1),
    *_bind_motion("home", "move_to_edge", -1),
    *_bind_motion("end", "move_to_edge", 1),
    *_bind_motion("ctrl+home", "move_cursor", -END_DELTA),
    *_bind_motion("ctrl+end", "move_cursor", END_DELTA),
    Binding("pageup", "move_page(-1)", show=False),
    Binding("pagedown", "move_page(1)", show=False),
    Binding("enter", "insert_newline", show=False),
    Binding("backspace", "delete_text(-1)", show=False),
    Binding("delete", "delete_text(1)", show=False),
    HelpOnlyBinding(
        "ctrl+w", "delete_text(-1, True)", show=False, tooltip=_("Delete the previous word")
    ),
    HelpOnlyBinding(
        "ctrl+v", "paste_clipboard", show=False, tooltip=_("Insert what was last cut or copied")
    ),
    HelpOnlyBinding(
        "1",
        "pick_token(0)",
        show=False,
        key_display="1-9",
        tooltip=_("Continue with that top-k character, on a new branch"),
    ),
    *(
        Binding(str(rank + 1), f"pick_token({rank})", show=False)
        for rank in range(1, MAX_TOP_K_COUNT)
    ),
    Binding("left_square_bracket", "switch_branch(-1)", show=False),
    Binding(
        "right_square_bracket",
        "switch_branch(1)",
        show=False,
        key_display="[ ]",
        tooltip=_("Switch between the branches at the nearest fork"),
    ),
]

# Declared in the footer's order of priority.
PROMPT_BINDINGS: list[BindingType] = [
    Binding(
        "escape",
        "steer",
        _("steer"),
        tooltip=_("Stop generating, and make the keys steer the text"),
    ),
    Binding("escape", "stop_and_steer", show=False),  # the same, in steer mode: not in the footer
    Binding(
        "space,ctrl+g",
        "toggle_generation",
        _("continue"),
        tooltip=_("Continue generating from the cursor, or stop"),
    ),
    *_bind_letter("i", "edit_text", _("Type into the text at the cursor"), _("edit"), "ctrl+t"),
    Binding("enter", "focus_prompt", _("prompt"), key_display="⏎", tooltip=_("Type a new prompt")),
    *_bind_letter(
        "l", "sample_items", _("Generate a list of items to filter, star and save"), _("list")
    ),
    *_bind_letter(
        "C", "edit_constraints", _("Set the label, constraints or a verse form"), _("constrain")
    ),
    *_bind_letter("d", "show_drafts", _("Open, name or delete a saved draft"), _("drafts")),
    *_bind_letter(
        "a", "show_continuations", _("Pick one of several continuations"), _("suggest"), "ctrl+l"
    ),
    *_bind_letter("w", "save_text", _("Save the text to its file"), _("save"), "ctrl+s"),
    *_bind_letter("W", "save_text_as", _("Save the text to another file")),
    *_bind_letter("r", "regenerate", _("Regenerate with the latest weights"), ctrl_key="ctrl+r"),
    *_bind_letter("R", "switch_draft_model", _("Keep the text, and switch to the latest weights")),
    *_bind_letter(
        "u", "undo", _("Undo the last edit, or restore the previous text"), _("undo"), "ctrl+z"
    ),
    *_bind_letter("U", "redo", _("Redo what was undone"), ctrl_key="ctrl+y"),
    Binding("b", "show_branches", show=False),  # terminals send Alt+B as a word motion
    *_bind_letter("B", "show_branches", _("List the branches at the nearest fork")),
    *_bind_letter("y", "copy_text", _("Copy the selection, or else the whole text")),
    Binding("ctrl+c", "copy_selection", show=False),
    HelpOnlyBinding("ctrl+x", "cut_selection", show=False, tooltip=_("Cut the selection")),
    Binding(
        "plus,ctrl+up,equals_sign",
        "adjust_temperature(0.1)",
        show=False,
        tooltip=_("Raise the temperature"),
    ),
    Binding(
        "minus,ctrl+down",
        "adjust_temperature(-0.1)",
        show=False,
        tooltip=_("Lower the temperature"),
    ),
    *_bind_letter("s", "edit_options", _("Set the seed, length, top-k and top-p")),
    *_bind_letter("c", "toggle_surprisal", _("Color the text by surprisal")),
    *_bind_letter("m", "toggle_overlap", _("Mark what is copied from the corpus")),
    *_bind_letter("S", "toggle_simplified", _("Show Chinese in simplified characters")),
    *_bind_letter("K", "adjust_top_k_count(1)", _("Show more of the top k")),
    *_bind_letter("k", "adjust_top_k_count(-1)", _("Show fewer of the top k")),
    Binding("greater_than_sign", "adjust_speed(1)", show=False, tooltip=_("Stream faster")),
    Binding("less_than_sign", "adjust_speed(-1)", show=False, tooltip=_("Stream slower")),
    *_bind_letter("o", "open_text", _("Open a text (or paste one) to score or edit it")),
    *_bind_letter("O", "open_model", _("Open an exported model")),
]
