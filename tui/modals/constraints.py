"""The form for a sample's label and constraints, with presets for classical Chinese verse."""

import re
from dataclasses import asdict, replace
from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.chinese import build_verse_constraints, can_write_verse
from rnn_tui.engine.inference.constraints import CONSTRAINT_SPECS, Constraints
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.inference.request import GenerationOptions, get_sample_limit
from rnn_tui.engine.setting_spec import parse_settings
from rnn_tui.engine.translation import _
from rnn_tui.tui.modals.field_grid import FieldSpec
from rnn_tui.tui.modals.form import FormModal, FormValues, get_setting_label
from rnn_tui.tui.modals.menu import MenuItem

_DEFAULT_LINE_LENGTH = 5
_VERSE_CHOICES = (
    MenuItem(_("none"), ""),
    MenuItem(_("五绝: four lines of five characters"), "5"),
    MenuItem(_("七绝: four lines of seven characters"), "7"),
)
_PLACEHOLDERS = {
    "match": _("for example .*ton"),
    "template": _("for example J___a"),
    "stop": _("for example .|!|\\n"),
}
_STOP_SEPARATOR = re.compile(r"(?<!\\)\|")


class VerseForm(NamedTuple):
    line_length: int
    initials: str  # of an acrostic
    constraints: Constraints  # the result, to tell whether the preset is still in force
    preset_keys: tuple[str, ...]  # the constraints that the preset sets


class ConstraintsResult(NamedTuple):
    constraints: Constraints
    label: str | None
    verse_form: VerseForm | None


class ConstraintsModal(FormModal[ConstraintsResult]):
    """It closes only for constraints that `model` can satisfy after `prompt`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+r", "clear_constraints")]

    def __init__(
        self, model: Model, options: GenerationOptions, prompt: str, verse_form: VerseForm | None
    ) -> None:
        self._model = model
        self._options = options
        self._prompt = prompt
        values = asdict(options.constraints)
        if verse_form and verse_form.constraints == options.constraints:
            values |= dict.fromkeys(verse_form.preset_keys)
        else:
            verse_form = None
        fields = []
        if model.labels:
            fields.append(_create_label_field(model, options.label))
        if can_write_verse(model):
            fields += _create_verse_fields(verse_form)
        fields += [_create_constraint_field(key, values[key]) for key in CONSTRAINT_SPECS]
        super().__init__(
            _("Constraints"), fields, self._parse_values,
            submit_hint=_("enter apply · ^r clear"), in_background=True,
        )  # fmt: skip

    def action_clear_constraints(self) -> None:
        self.dismiss(ConstraintsResult(Constraints(), None, None))

    def _parse_values(self, values: FormValues) -> ConstraintsResult:
        """Spaces are significant in a pattern, so only the numbers are stripped."""
        settings: dict[str, object] = {key: values[key] or None for key in CONSTRAINT_SPECS}
        for key in ("min_length", "max_length"):
            settings[key] = values[key].strip() or None
        stop_texts = filter(None, _STOP_SEPARATOR.split(values["stop"]))
        settings["stop"] = [text.replace("\\|", "|") for text in stop_texts]
        constraints = parse_settings(Constraints, **settings)
        verse_form = None
        initials = values.get("initials", "").strip()
        if values.get("verse") or initials:
            line_length = int(values["verse"] or _DEFAULT_LINE_LENGTH)
            verse_form = _apply_verse_preset(self._model, constraints, line_length, initials)
            constraints = verse_form.constraints
        if not constraints.is_empty:
            length = get_sample_limit(self._model, self._options.length)
            prompt = "" if initials else self._prompt
            self._model.compile_constraints(constraints, prompt, length=length)
        return ConstraintsResult(constraints, values.get("label") or None, verse_form)


def _apply_verse_preset(
    model: Model, constraints: Constraints, line_length: int, initials: str
) -> VerseForm:
    preset = build_verse_constraints(model, line_length, initials)
    preset_values = {key: value for key, value in asdict(preset).items() if value}
    for key in preset_values:
        if getattr(constraints, key):
            message = _("The verse form sets {field}. Clear one of the two.")
            raise UserError(message.format(field=get_setting_label(CONSTRAINT_SPECS[key])))
    combined = replace(constraints, **preset_values)
    return VerseForm(line_length, initials, combined, tuple(preset_values))


def _create_label_field(model: Model, label: str | None) -> FieldSpec:
    choices = [MenuItem(_("any"), ""), *(MenuItem(name, name) for name in model.labels)]
    value = label if label and label in model.labels else ""
    help_text = _("The category to generate. The model was trained on these labels.")
    return FieldSpec("label", _("label"), value, choices=choices, help=help_text)


def _create_verse_fields(verse_form: VerseForm | None) -> list[FieldSpec]:
    return [
        FieldSpec(
            "verse",
            _("verse form"),
            str(verse_form.line_length) if verse_form else "",
            choices=_VERSE_CHOICES,
            help=_("A quatrain of classical Chinese verse."),
        ),
        FieldSpec(
            "initials",
            _("acrostic 藏头"),
            verse_form.initials if verse_form else "",
            _("for example 春夏秋冬"),
            help=_("The first character of each line, in either script. It replaces the prompt."),
        ),
    ]


def _create_constraint_field(key: str, value: object) -> FieldSpec:
    spec = CONSTRAINT_SPECS[key]
    text = "" if value is None else str(value)
    help_text = spec.help
    if isinstance(value, tuple):
        text = "|".join(stop_text.replace("|", "\\|") for stop_text in value)
        help_text = _("End a sample after any of these texts, separated by |. \\n is a newline.")
    return FieldSpec(key, get_setting_label(spec), text, _PLACEHOLDERS.get(key, ""), help=help_text)
