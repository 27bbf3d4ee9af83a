"""The settings that say how a corpus is read."""

from dataclasses import dataclass

from rnn_tui.engine.enums import DataFormat
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.setting_spec import declare_setting, get_setting_specs, validate_settings
from rnn_tui.engine.translation import _


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    """`None` leaves a value to detection. The field names are public keywords."""

    format: DataFormat | None = declare_setting(
        "--format", DataFormat, _("Data format; detected by default.")
    )
    encoding: str | None = declare_setting(
        "--encoding", str, _("Text encoding; detected by default."), metavar="NAME"
    )
    include: tuple[str, ...] = declare_setting(
        "--include", tuple, _("Files to read from a directory or an archive."),
        metavar="GLOB", default=(),
    )  # fmt: skip
    column: tuple[str, ...] = declare_setting(
        "--column", tuple,
        _("Table columns, by name or number: one for items, or two for input,target."),
        metavar="C[,C]", default=(),
    )  # fmt: skip
    label_column: str | None = declare_setting(
        "--label-column", str, _("Table column that labels each item."), metavar="C"
    )
    label_from_filename: bool = declare_setting(
        "--label-from-filename", bool, _("Label each item with its file's name."), default=False
    )
    item_separator: str | None = declare_setting(
        "--item-separator", str, _("Text between documents; \\n and \\t are escapes."),
        metavar="TEXT",
    )  # fmt: skip
    header: bool | None = declare_setting(
        "--header", bool, _("Whether the first row is a header; detected by default."),
        negative_flag="--no-header",
    )  # fmt: skip
    val_file: str | None = declare_setting(
        "--val-file", str, _("Validation data, instead of a split of the corpus."), metavar="PATH"
    )

    def __post_init__(self) -> None:
        validate_settings(self)
        if self.label_column is not None and self.label_from_filename:
            raise UserError(_("Give --label-column or --label-from-filename, not both."))
        if self.item_separator == "":
            raise UserError(_("--item-separator must not be empty."))

    @property
    def has_labels(self) -> bool:
        return self.label_column is not None or self.label_from_filename


DATA_SETTING_SPECS = get_setting_specs(DataSettings)
# The options of the commands that read a corpus without training on it.
READ_SETTING_SPECS = {name: spec for name, spec in DATA_SETTING_SPECS.items() if name != "val_file"}
