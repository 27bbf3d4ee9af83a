"""The form for a run's settings, built from their declarations. Placeholders show defaults."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType

from rnn_tui.engine import gpus
from rnn_tui.engine.enums import DeviceType
from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.engine.runs.names import get_default_name_prefix, validate_new_run_name
from rnn_tui.engine.setting_spec import AUTO
from rnn_tui.engine.settings import RUN_SETTING_GROUPS, RUN_SETTING_SPECS, RunSettings
from rnn_tui.engine.translation import _
from rnn_tui.tui.corpus_preview import PreviewResult, format_corpus_name
from rnn_tui.tui.formatting import format_count
from rnn_tui.tui.jobs import ExclusiveJobRunner
from rnn_tui.tui.modals.field_grid import FieldSpec
from rnn_tui.tui.modals.form import FormValues
from rnn_tui.tui.modals.menu import MenuItem
from rnn_tui.tui.modals.preview_form import PreviewFormModal
from rnn_tui.tui.modals.setting_fields import (
    AUTO_CHOICE,
    build_setting_field,
    format_setting,
    parse_field_values,
)
from rnn_tui.tui.model_summary import format_model_size
lazy from rnn_tui.engine.runs.preparation import PreparedRun
lazy from rnn_tui.engine.training.explicit_settings import get_hyperparameter_settings

_DEVICE_KEY = "device"
_BASE_DEVICE_CHOICES = (AUTO_CHOICE, MenuItem(DeviceType.CPU.value, DeviceType.CPU.value))


class LaunchRequest(NamedTuple):
    settings: RunSettings
    is_queued: bool = False


class RunSettingsModal(PreviewFormModal[LaunchRequest]):
    DEFAULT_CSS = "RunSettingsModal .message { min-height: 2; }"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+r", "submit_to_queue")]

    def __init__(self, corpus: Sequence[str], settings: RunSettings) -> None:
        super().__init__(
            _("Train on {corpus}").format(corpus=format_corpus_name(corpus)),
            _build_fields(settings),
            lambda values: LaunchRequest(self.parse_settings(values)),
            corpus=corpus,
            submit_hint=_("enter train · ^r queue"),
        )
        self.fields.focus_field("time")

    def on_mount(self) -> None:
        ExclusiveJobRunner(self).start(
            _query_device_choices, lambda choices: self.fields.set_choices(_DEVICE_KEY, choices)
        )

    def action_submit_to_queue(self) -> None:
        self.submit(lambda values: LaunchRequest(self.parse_settings(values), is_queued=True))

    def parse_settings(self, values: FormValues) -> RunSettings:
        settings = RunSettings.parse(**parse_field_values(values))
        if settings.name:
            validate_new_run_name(settings.name)
        return settings

    def show_preview(self, result: PreviewResult) -> None:
        if isinstance(result, UserError):
            self.show_error(format_error(result))
            return
        self.fields.show_automatic_values(_get_automatic_values(result))
        hint = _("Faint values are automatic; type to override one.")
        self.show_message(f"{format_model_size(result.config.model)}\n{hint}")


def _build_fields(settings: RunSettings) -> list[FieldSpec]:
    groups = {key: heading for heading, keys in RUN_SETTING_GROUPS.items() for key in keys}
    fields = []
    for key in dict.fromkeys((*groups, *RUN_SETTING_SPECS)):
        value = getattr(settings, key, None)
        field = build_setting_field(key, value, groups.get(key, _("Other")))
        if key == _DEVICE_KEY:
            field = replace(field, choices=_BASE_DEVICE_CHOICES)
        fields.append(field)
    return fields


def _query_device_choices() -> list[MenuItem[str]]:
    """This calls NVML, which can be slow."""
    choices = list(_BASE_DEVICE_CHOICES)
    if (default_type := gpus.resolve_device_type(AUTO)) is not DeviceType.CPU:
        choices.append(MenuItem(default_type.value, default_type.value))
    visible_gpus = gpus.list_visible_gpus()
    choices += [MenuItem(gpu.device, gpu.device, gpu.summary) for gpu in visible_gpus]
    if len(visible_gpus) > 1:
        device = f"{DeviceType.CUDA}:{','.join(map(str, range(len(visible_gpus))))}"
        choices.append(MenuItem(device, device, _("one run on all GPUs")))
    return choices


def _get_automatic_values(prepared: PreparedRun) -> dict[str, str]:
    config = prepared.config
    values = get_hyperparameter_settings(config) | {
        "time": config.budget_seconds or None,
        "steps": _("about {count}").format(count=format_count(config.expected_steps)),
        "val": prepared.validation_fraction,
        "seed": config.seed,
        "device": prepared.device_type,
        "name": f"{get_default_name_prefix(prepared.corpus_location)}-N",
        "format": prepared.inspection.format,
        "encoding": prepared.inspection.encoding,
        "column": tuple(prepared.inspection.columns),
        "item_separator": prepared.inspection.item_separator,
    }
    return {key: format_setting(key, _round_float(value)) for key, value in values.items()}


def _round_float(value: object) -> object:
    return float(f"{value:.3g}") if isinstance(value, float) else value
