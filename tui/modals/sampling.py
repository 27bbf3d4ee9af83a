"""The form for generation options, built from their declarations."""

import sys
from dataclasses import asdict, replace
from functools import partial

from rnn_tui.engine.inference.options import (
    DEFAULT_SAMPLE_LENGTH,
    LENGTH_SPEC,
    SAMPLING_SPECS,
    Sampling,
)
from rnn_tui.engine.inference.request import GenerationOptions
from rnn_tui.engine.setting_spec import SettingSpec
from rnn_tui.engine.translation import _
from rnn_tui.tui.modals.field_grid import FieldSpec
from rnn_tui.tui.modals.form import FormModal, FormValues, get_setting_label

_OPTION_SPECS = {
    "seed": SettingSpec(
        "--seed", int, _("The same seed gives the same text."), minimum=-sys.maxsize
    ),
    "length": replace(
        LENGTH_SPEC,
        help=_("The characters to generate at a time."),
        minimum=1,
        default=DEFAULT_SAMPLE_LENGTH,
    ),
}
_LEADING_KEYS = ("seed", "temperature", "length")
_PLACEHOLDERS = {"seed": _("random for each text")}


class SamplingModal(FormModal[GenerationOptions]):
    def __init__(self, options: GenerationOptions) -> None:
        values = {"seed": options.seed, "length": options.length} | asdict(options.sampling)
        fields = []
        for key, spec in _get_specs().items():
            value = "" if values.get(key) is None else spec.format_value(values[key])
            default = _("off") if spec.default is None else spec.format_value(spec.default)
            placeholder = _PLACEHOLDERS.get(key, default)
            fields.append(
                FieldSpec(key, get_setting_label(spec), value, placeholder, help=spec.help)
            )
        super().__init__(_("Sampling"), fields, partial(_parse_options, options))


def _get_specs() -> dict[str, SettingSpec]:
    """Return `_LEADING_KEYS` first, and any others in their order of declaration."""
    specs = _OPTION_SPECS | SAMPLING_SPECS
    return {key: specs[key] for key in (*_LEADING_KEYS, *specs)}


def _parse_options(options: GenerationOptions, values: FormValues) -> GenerationOptions:
    """A blank field selects the default. An error names the field's label, not the flag."""
    parsed = {
        key: replace(spec, flag=get_setting_label(spec)).parse(values[key].strip() or None)
        for key, spec in _get_specs().items()
    }
    sampling = Sampling(**{key: parsed[key] for key in SAMPLING_SPECS})
    return replace(options, sampling=sampling, seed=parsed["seed"], length=parsed["length"])
