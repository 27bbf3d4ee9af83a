"""The form for a comparison: one run for each value of a setting, or each pair of values of two."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from textual import on

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.scheduling.grid import list_grid_points, parse_grid
from rnn_tui.engine.scheduling.sweeps import COMPARISON_PRESETS
from rnn_tui.engine.settings import RUN_SETTING_SPECS, RunSettings
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.corpus_preview import format_corpus_name
from rnn_tui.tui.modals.field_grid import FieldGrid, FieldSpec
from rnn_tui.tui.modals.form import FormModal, FormValues
from rnn_tui.tui.modals.menu import MenuItem
from rnn_tui.tui.modals.setting_fields import (
    build_setting_field,
    get_plain_label,
    parse_field_values,
)

# The key of each field that selects a setting -> the key of the field with its values.
_VALUE_KEYS = {"first_setting": "first_values", "second_setting": "second_values"}
_SHARED_KEYS = ("time", "steps", "name")
_EXCLUDED_KEYS = ("name", "tensorboard")
_INITIAL_SETTING = "cell"


class ComparisonRequest(NamedTuple):
    grid: Mapping[str, Sequence[Any]]
    settings: RunSettings  # shared by all runs
    form_values: FormValues  # to fill in the form again if the launch fails


class ComparisonModal(FormModal[ComparisonRequest]):
    def __init__(
        self, corpus: Sequence[str], settings: RunSettings, initial_values: FormValues
    ) -> None:
        title = _("Compare runs on {corpus}").format(corpus=format_corpus_name(corpus))
        fields = [
            replace(field, value=initial_values.get(field.key, field.value))
            for field in _build_fields()
        ]
        super().__init__(title, fields, self._parse_request, submit_hint=_("enter train"))
        self._settings = settings

    @on(FieldGrid.Changed)
    def _suggest_values(self, event: FieldGrid.Changed) -> None:
        if values_key := _VALUE_KEYS.get(event.key):
            setting = self.get_values()[event.key]
            self.fields.set_value(values_key, _format_suggested_values(setting))

    def _parse_request(self, values: FormValues) -> ComparisonRequest:
        grid_arguments = []
        for setting_key, values_key in _VALUE_KEYS.items():
            if not (setting := values[setting_key]):
                continue
            if not values[values_key].strip():
                message = _("Enter the values of {label} to compare, separated by commas.")
                raise UserError(message.format(label=get_plain_label(setting)))
            grid_arguments.append(f"{setting}={values[values_key]}")
        shared_values = parse_field_values({key: values[key] for key in _SHARED_KEYS})
        settings = RunSettings.parse(**{**asdict(self._settings), **shared_values})
        grid = parse_grid(grid_arguments)
        if len(list_grid_points(grid)) == 1:
            raise UserError(_("A comparison needs at least two values, separated by commas."))
        return ComparisonRequest(grid, settings, values)


def _build_fields() -> list[FieldSpec]:
    keys = dict.fromkeys((*COMPARISON_PRESETS, *RUN_SETTING_SPECS))
    choices = [
        MenuItem(get_plain_label(key), key, RUN_SETTING_SPECS[key].help)
        for key in keys
        if key not in _EXCLUDED_KEYS
    ]
    values_help = _("The values to compare, separated by commas. Each gets its own run.")
    time_field, steps_field, name_field = (build_setting_field(key, None) for key in _SHARED_KEYS)
    return [
        FieldSpec(
            "first_setting",
            _("Compare by"),
            _INITIAL_SETTING,
            choices=choices,
            help=_("The runs differ only in this setting, and take the same number of steps."),
        ),
        FieldSpec(
            "first_values",
            _("Values"),
            _format_suggested_values(_INITIAL_SETTING),
            help=values_help,
        ),
        FieldSpec(
            "second_setting",
            _("And by"),
            choices=[MenuItem(pgettext("second setting", "nothing else"), ""), *choices],
            help=_("With a second setting, a sweep queues one run for each pair of values."),
        ),
        FieldSpec("second_values", _("Values"), help=values_help),
        replace(time_field, placeholder=_("auto")),
        replace(steps_field, placeholder=_("auto")),
        replace(
            name_field, placeholder=_("auto"), help=_("--name  The prefix of the runs' names.")
        ),
    ]


def _format_suggested_values(key: str) -> str:
    if not key:
        return ""
    return ",".join(map(str, COMPARISON_PRESETS.get(key) or RUN_SETTING_SPECS[key].choices))
