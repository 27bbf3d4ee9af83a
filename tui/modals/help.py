"""The help for a screen: its keys by group, starting with the focused pane's, and a glossary."""

from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from rnn_tui.engine.translation import _
from rnn_tui.tui.bindings import DocumentedBinding, list_documented_bindings
from rnn_tui.tui.modals.base import BaseModal, ScrollArea, create_frame
from rnn_tui.tui.modals.section_view import Section, SectionView
from rnn_tui.tui.widgets.match_line import MATCH_MARKER

_GLOSSARY = {
    _("corpus"): _("the text that a model is trained on"),
    _("run"): _("one training of one model, with its settings, metrics and checkpoints"),
    _("loss"): _("the mean surprisal of the correct next character, in nats; lower is better"),
    _("surprisal"): _("-ln(probability): high where the model did not expect a character"),
    _("validation (val) loss"): _(
        "the loss on text excluded from training; it rises with overfitting"
    ),
    _("unigram baseline"): _("the loss of predicting from character frequencies alone"),
    _("vocabulary (vocab)"): _("the distinct characters that a model can read and write"),
    _("step"): _("one update of the weights, from one batch of sequences"),
    _("learning rate (lr)"): _("the size of those updates"),
    _("checkpoint"): _("the weights as saved at one step"),
    _("snapshot"): _("an earlier checkpoint, kept for the timeline"),
    _("n-gram table"): _("an extra input: a learned vector for the last few characters"),
    _("temperature"): _("the randomness of sampling; 0 always takes the most probable character"),
    _("top-k, top-p"): _("sample only from the k most probable characters, or those that total p"),
    _("match ({marker})").format(marker=MATCH_MARKER): _(
        "an earlier occurrence, in this text, of the last few characters. A model with match "
        "features is given the character that followed it, whose bar is marked {marker}. "
        "When the prediction follows the match, that occurrence is underlined in italics"
    ).format(marker=MATCH_MARKER),
    _("draft"): _("a text with its branches, saved automatically"),
    _("branch"): _("another continuation from the same position"),
    _("constraint (×)"): _(
        "a pattern, template or length that each sample must satisfy; a bar that it rules out is "
        "dimmed"
    ),
    _("copied"): _("also found in the training corpus; m marks it in reverse video"),
    _("activation"): _("the value of one unit (neuron) after a character is read"),
    _("clamp"): _("fix an activation at a value, to see what that unit controls"),
}


class HelpModal(BaseModal[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("f1,question_mark,q", "dismiss")]

    def __init__(self, described_screen: Screen[Any]) -> None:
        super().__init__()
        groups: dict[str, list[DocumentedBinding]] = {}
        for entry in list_documented_bindings(described_screen):
            groups.setdefault(entry.group_title, []).append(entry)
        key_sections = [
            Section(
                title,
                entries[0].group.HELP or "",
                [(entry.key_display, entry.binding.tooltip) for entry in entries],
            )
            for title, entries in groups.items()
        ]
        self._sections = SectionView(highlight_terms=True)
        self._sections.set_columns(key_sections, [Section(_("Glossary"), "", _GLOSSARY.items())])

    def compose(self) -> ComposeResult:
        frame = create_frame(_("Help"), _("↑↓ scroll · esc close"), tall=True).add_class("full")
        with frame, ScrollArea(classes="sections"):
            yield self._sections
