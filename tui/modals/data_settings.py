"""The form for how a corpus is read, with a preview that follows each change."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from textual import events
from textual.app import ComposeResult

from rnn_tui.engine.enums import DataFormat
from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.engine.settings import RunSettings
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.corpus_preview import PreviewResult, format_corpus_name, show_preview
from rnn_tui.tui.modals.field_grid import FieldSpec
from rnn_tui.tui.modals.form import FormValues
from rnn_tui.tui.modals.menu import MenuItem
from rnn_tui.tui.modals.preview_form import PreviewFormModal
from rnn_tui.tui.modals.setting_fields import (
    AUTO_CHOICE,
    BOOLEAN_LABELS,
    build_setting_field,
    format_setting,
    parse_field_values,
)
from rnn_tui.tui.widgets.token_text_view import TokenTextView
lazy from rnn_tui.engine.data.inspection import ColumnInfo, format_excerpt

_INPUT_KEY = "input_column"
_TARGET_KEY = "target_column"
_NONE_CHOICE = MenuItem(pgettext("column", "none"), "")
_KEYS = (
    "format", "encoding", _INPUT_KEY, _TARGET_KEY, "label_column", "label_from_filename", "header",
    "item_separator", "include", "val_file",
)  # fmt: skip
_FORMAT_DETAILS = {
    DataFormat.TEXT: _("one continuous text, with every character in order"),
    DataFormat.LINES: _("one item per line or row"),
    DataFormat.DOCUMENTS: _("items of several lines, such as poems"),
    DataFormat.PAIRS: _("an input and its target in each row"),
    DataFormat.TAGS: _("a text and one tag per character in each row"),
}
# The settings form accepts any other encoding by name.
_ENCODING_DETAILS = {
    "utf-8": "Unicode",
    "utf-16": "Unicode",
    "gb18030": _("Simplified Chinese, including GBK"),
    "big5": _("Traditional Chinese"),
    "cp932": _("Japanese (Shift JIS)"),
    "euc-jp": _("Japanese"),
    "cp949": _("Korean"),
    "cp1252": _("Western European"),
    "mac-roman": _("Western European"),
    "cp850": _("Western European"),
    "cp1250": _("Central European"),
    "iso8859-2": _("Central European"),
    "cp1251": _("Cyrillic"),
    "koi8-r": _("Cyrillic"),
    "cp866": _("Cyrillic"),
    "cp1253": _("Greek"),
    "cp1254": _("Turkish"),
    "cp1255": _("Hebrew"),
    "cp1256": _("Arabic"),
    "cp874": _("Thai"),
}


class DataSettingsModal(PreviewFormModal[RunSettings]):
    DEFAULT_CSS = """
    DataSettingsModal .field-help { margin-top: 1; }
    DataSettingsModal .message { min-height: 0; }
    DataSettingsModal TokenTextView { border-top: solid $foreground 35%; }
    """

    def __init__(
        self, corpus: Sequence[str], settings: RunSettings, *, focus_columns: bool = False
    ) -> None:
        super().__init__(
            _("How {corpus} is read").format(corpus=format_corpus_name(corpus)),
            _build_fields(settings),
            self.parse_settings,
            corpus=corpus,
            submit_hint=_("pgdn scroll · enter accept"),
        )
        self._preview = TokenTextView()
        if focus_columns:
            self.fields.focus_field(_INPUT_KEY)

    def compose_body(self) -> ComposeResult:
        yield from (self.fields, self._help_line, self._preview)

    def on_mount(self) -> None:
        self.query_one(".dialog").add_class("tall", "full")
        self.show_message(_("Reading…"))

    def on_key(self, event: events.Key) -> None:
        if page_count := {"pageup": -1, "pagedown": 1}.get(event.key):
            self._preview.action_scroll_pages(page_count)

    def show_message(self, message: str) -> None:
        self._preview.show_message(message)

    def show_error(self, message: str) -> None:
        self._preview.show_message(message, self._preview.palette.error)

    def parse_settings(self, values: FormValues) -> RunSettings:
        setting_values = dict(values)
        input_column = setting_values.pop(_INPUT_KEY)
        target_column = setting_values.pop(_TARGET_KEY)
        if target_column and not input_column:
            raise UserError(_("A target column needs a text column as its input. Choose one."))
        columns = [name for name in (input_column, target_column) if name]
        return RunSettings.parse(**parse_field_values(setting_values), column=columns)

    def show_preview(self, result: PreviewResult) -> None:
        if isinstance(result, UserError):
            self._set_column_choices(result.columns)
            self.show_error(format_error(result))
            return
        inspection = result.inspection
        self._set_column_choices(inspection.available_columns)
        automatic_values = {
            "format": inspection.format.value,
            "encoding": inspection.encoding,
            "header": BOOLEAN_LABELS.get(format_setting("header", inspection.has_header), ""),
            "item_separator": inspection.item_separator or "",
            _INPUT_KEY: "".join(inspection.columns[:1]),
        }
        values = self.get_values()
        if len(inspection.columns) > 1 and not values[_INPUT_KEY]:
            automatic_values[_TARGET_KEY] = inspection.columns[1]
        self.fields.show_automatic_values(
            {key: "" if values[key] else text for key, text in automatic_values.items()}
        )
        show_preview(self._preview, result)

    def _set_column_choices(self, columns: Sequence[ColumnInfo]) -> None:
        choices = [
            MenuItem(entry.name, entry.name, format_excerpt(entry.sample)) for entry in columns
        ]
        self.fields.set_choices(_INPUT_KEY, [AUTO_CHOICE, *choices])
        self.fields.set_choices(_TARGET_KEY, [_NONE_CHOICE, *choices])
        self.fields.set_choices("label_column", [_NONE_CHOICE, *choices])


def _build_fields(settings: RunSettings) -> list[FieldSpec]:
    input_column, target_column = (*settings.column, "", "")[:2]
    fields = {
        _INPUT_KEY: FieldSpec(
            _INPUT_KEY,
            pgettext("setting", "Text column"),
            input_column,
            help=_("--column  The column or JSON field to learn; with a target, the input."),
        ),
        _TARGET_KEY: FieldSpec(
            _TARGET_KEY,
            pgettext("setting", "Target column"),
            target_column,
            help=_("--column  A second column, which the model learns to produce from the first."),
        ),
    }
    choices = {
        "format": [AUTO_CHOICE, *_build_choices(_FORMAT_DETAILS)],
        "encoding": [AUTO_CHOICE, *_build_choices(_ENCODING_DETAILS)],
        _INPUT_KEY: [AUTO_CHOICE],
        _TARGET_KEY: [_NONE_CHOICE],
        "label_column": [_NONE_CHOICE],
    }
    ordered_fields = [
        fields.get(key) or build_setting_field(key, getattr(settings, key)) for key in _KEYS
    ]
    return [
        replace(field, choices=choices.get(field.key, field.choices)) for field in ordered_fields
    ]


def _build_choices[T: str](details: Mapping[T, str]) -> list[MenuItem[str]]:
    return [MenuItem(str(name), str(name), detail) for name, detail in details.items()]
