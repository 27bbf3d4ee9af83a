"""Conversion between run settings and the fields of a form."""

import shlex
from collections.abc import Mapping
from typing import Any

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.settings import RUN_SETTING_SPECS
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.modals.field_grid import FieldSpec
from rnn_tui.tui.modals.form import FormValues, get_setting_label
from rnn_tui.tui.modals.menu import MenuItem

AUTO_CHOICE = MenuItem(_("auto"), "")
BOOLEAN_LABELS = {"yes": _("yes"), "no": _("no")}
_LABELS = {
    "name": pgettext("setting", "Name"),
    "time": pgettext("setting", "Time"),
    "steps": pgettext("setting", "Steps"),
    "val": pgettext("setting", "Validation"),
    "seed": pgettext("setting", "Seed"),
    "device": pgettext("setting", "Device"),
    "from_model": pgettext("setting", "Fine-tune from"),
    "tensorboard": "TensorBoard",
    "cell": pgettext("setting", "Cell"),
    "layers": pgettext("setting", "Layers"),
    "hidden": pgettext("setting", "Hidden size"),
    "embedding": pgettext("setting", "Embedding size"),
    "mlp": pgettext("setting", "MLP size"),
    "ngrams": pgettext("setting", "Longest n-gram"),
    "ngram_buckets": pgettext("setting", "N-gram rows"),
    "matches": pgettext("setting", "Match lengths"),
    "optimizer": pgettext("setting", "Optimizer"),
    "lr": pgettext("setting", "Learning rate"),
    "embedding_lr_scale": pgettext("setting", "Embedding LR ×"),
    "ngram_lr": pgettext("setting", "N-gram LR"),
    "batch": pgettext("setting", "Batch size"),
    "window": pgettext("setting", "Sequence length"),
    "chrono": pgettext("setting", "Chrono init"),
    "first_cycle": pgettext("setting", "First LR cycle"),
    "dropout": pgettext("setting", "Dropout"),
    "input_dropout": pgettext("setting", "Input dropout"),
    "weight_decay": pgettext("setting", "Weight decay"),
    "ngram_decay": pgettext("setting", "N-gram decay"),
    "softmax": pgettext("setting", "Softmax"),
    "sync_interval": pgettext("setting", "Sync interval"),
    "shards": pgettext("setting", "CPU shards"),
    "format": pgettext("setting", "Format"),
    "encoding": pgettext("setting", "Encoding"),
    "include": pgettext("setting", "Include files"),
    "column": pgettext("setting", "Columns"),
    "label_column": pgettext("setting", "Label column"),
    "label_from_filename": pgettext("setting", "Label by file"),
    "item_separator": pgettext("setting", "Item separator"),
    "header": pgettext("setting", "Header row"),
    "val_file": pgettext("setting", "Validation file"),
}


def get_plain_label(key: str) -> str:
    """Return the label of the run setting `key`. Without one, its flag is the label."""
    return _LABELS.get(key) or get_setting_label(RUN_SETTING_SPECS[key])


def format_setting(key: str, value: object) -> str:
    """Return `value` as `parse_field_values` reads it."""
    if value is None:
        return ""
    if isinstance(value, tuple):
        return shlex.join(value)
    return RUN_SETTING_SPECS[key].format_value(value)


def build_setting_field(key: str, value: object, group: str = "") -> FieldSpec:
    """The help names the flag, because error messages and commands do."""
    spec = RUN_SETTING_SPECS[key]
    text = "" if value == spec.default else format_setting(key, value)
    choices = [MenuItem(BOOLEAN_LABELS.get(name, name), name) for name in spec.choices]
    if spec.default is False:
        choices = [MenuItem(BOOLEAN_LABELS["no"], ""), MenuItem(BOOLEAN_LABELS["yes"], "yes")]
    elif choices:
        choices.insert(0, AUTO_CHOICE)
    help_text = f"{spec.flag}  {spec.help}"
    return FieldSpec(key, get_plain_label(key), text, choices=choices, help=help_text, group=group)


def parse_field_values(values: FormValues) -> Mapping[str, Any]:
    """Return the keywords for `RunSettings.parse`. A blank field selects the default."""
    arguments: dict[str, Any] = {}
    for key, text in values.items():
        if RUN_SETTING_SPECS[key].value_type is tuple:
            arguments[key] = _split_words(get_plain_label(key), text)
        elif key == "item_separator":  # its spaces are significant
            arguments[key] = text or None
        else:
            arguments[key] = text.strip() or None
    return arguments


def _split_words(label: str, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        message = _(
            "{label} has an unclosed quote or a trailing backslash: {text}. "
            'Separate values with spaces, and quote as in a shell: "my notes/*.md".'
        )
        raise UserError(message.format(label=label, text=text)) from None
