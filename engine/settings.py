"""The settings of a training run, declared once for the command, the app's form and Python."""

import re
import shlex
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from rnn_tui.engine.data_settings import DATA_SETTING_SPECS, DataSettings
from rnn_tui.engine.enums import CellType, OptimizerName
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.limits import MAX_MATCH_LENGTH
from rnn_tui.engine.setting_spec import (
    AUTO,
    Duration,
    declare_setting,
    get_setting_specs,
    parse_settings,
)
from rnn_tui.engine.translation import _

NO_MATCHES = "none"
_MAX_MATCH_ORDER_COUNT = 32
_SECONDS_PER_YEAR = 365 * 86400
_DEVICE_PATTERN = r"auto|cpu|mps|cuda(:[0-9]{1,3}(,[0-9]{1,3})*)?"


class SoftmaxType(StrEnum):
    FULL = "full"
    SAMPLED = "sampled"


@dataclass(frozen=True, kw_only=True)
class RunSettings(DataSettings):
    """What the user requested. `None` leaves a value to `training/autoconfig.py`.

    The field names are public: they are the keywords of `train()`.
    """

    name: str | None = declare_setting("--name", str, _("Name of the run."))
    time: float | None = declare_setting(
        "--time", Duration, _("Training budget as a duration."),
        minimum=0.1, maximum=_SECONDS_PER_YEAR, metavar="30s|5m|2h",
    )  # fmt: skip
    steps: int | None = declare_setting(
        "--steps", int, _("Training budget in steps, reproducible bit for bit."),
        minimum=1, maximum=10**10,
    )  # fmt: skip
    val: float | None = declare_setting(
        "--val", float, _("Fraction of the corpus for validation."),
        maximum=0.9, metavar="FRACTION",
    )  # fmt: skip
    seed: int = declare_setting(
        "--seed", int, _("Seed of the validation split, initial weights and batch order."),
        maximum=2**32 - 1, default=0,
    )  # fmt: skip
    device: str = declare_setting(
        "--device", str, _("Device to train on. cuda:0,1 trains on two GPUs."),
        metavar="auto|cpu|cuda:N|mps", default=AUTO,
    )  # fmt: skip
    from_model: str | None = declare_setting(
        "--from", str, _("Model to fine-tune."), metavar="MODEL"
    )
    tensorboard: str | None = declare_setting(
        "--tensorboard", str, _("Directory for TensorBoard event files."), metavar="DIR"
    )

    # The network
    cell: CellType | None = declare_setting("--cell", CellType, _("Recurrent cell type."))
    layers: int | None = declare_setting(
        "--layers", int, _("Number of recurrent layers."), minimum=1, maximum=16
    )
    hidden: int | None = declare_setting(
        "--hidden", int, _("Hidden size: units per layer."), minimum=1, maximum=16384
    )
    embedding: int | None = declare_setting(
        "--embedding", int, _("Size of the input embedding."), minimum=1, maximum=16384
    )
    mlp: int | None = declare_setting(
        "--mlp", int, _("Hidden size of the MLP after each layer; 0 for none."), maximum=65536
    )
    ngrams: int | None = declare_setting(
        "--ngrams", int, _("Longest n-gram in the input embedding; 0 for a plain LSTM."), maximum=8
    )
    ngram_buckets: int | None = declare_setting(
        "--ngram-buckets", int, _("Rows of the hashed n-gram embedding: a power of two."),
        minimum=1, maximum=2**23,
    )  # fmt: skip
    matches: str | None = declare_setting(
        "--matches", str, _("Suffix lengths of the match features, such as 2-4-10, or none."),
        metavar="N-N-...|none",
    )  # fmt: skip

    # Optimization
    optimizer: OptimizerName | None = declare_setting("--optimizer", OptimizerName, _("Optimizer."))
    lr: float | None = declare_setting(
        "--lr", float, _("Peak learning rate."), minimum=1e-9, maximum=1e6
    )
    embedding_lr_scale: float | None = declare_setting(
        "--embedding-lr-scale", float, _("Multiplier of the learning rate for the input embedding."),
        minimum=1e-3, maximum=1000,
    )  # fmt: skip
    ngram_lr: float | None = declare_setting(
        "--ngram-lr", float, _("Peak learning rate of the n-gram embedding."), maximum=1e6
    )
    batch: int | None = declare_setting(
        "--batch", int, _("Batch size: sequences per step."), minimum=1, maximum=16384
    )
    window: int | None = declare_setting(
        "--window", int, _("Sequence length for truncated backpropagation through time."),
        minimum=1, maximum=4096,
    )  # fmt: skip
    chrono: int | None = declare_setting(
        "--chrono", int, _("Longest initial time constant of an LSTM's forget gates; 0 for none."),
        maximum=10**6,
    )  # fmt: skip
    first_cycle: int | None = declare_setting(
        "--first-cycle", int, _("Steps in an initial learning rate cycle; 0 for none."),
        maximum=10**10,
    )  # fmt: skip

    # Regularization
    dropout: float | None = declare_setting(
        "--dropout", float, _("Dropout probability after each layer."), maximum=0.9
    )
    input_dropout: float | None = declare_setting(
        "--input-dropout", float, _("Dropout probability on the input embedding."), maximum=0.9
    )
    weight_decay: float | None = declare_setting(
        "--weight-decay", float, _("Decoupled weight decay of the weight matrices."), maximum=100
    )
    ngram_decay: float | None = declare_setting(
        "--ngram-decay", float, _("Decay rate of the n-gram embedding, per epoch."), maximum=10**4
    )

    # Execution
    softmax: SoftmaxType | None = declare_setting(
        "--softmax", SoftmaxType, _("Training loss on a CPU; sampled for a large vocabulary.")
    )
    sync_interval: int | None = declare_setting(
        "--sync-interval", int, _("Steps between two reads of the loss from the device."),
        minimum=1, maximum=1024,
    )  # fmt: skip
    shards: int | None = declare_setting(
        "--shards", int, _("Slices of a batch that CPU threads process in parallel."),
        minimum=1, maximum=256,
    )  # fmt: skip

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.time is not None and self.steps is not None:
            raise UserError(_("Give --time or --steps, not both."))
        if not re.fullmatch(_DEVICE_PATTERN, self.device):
            message = _("--device must be auto, cpu, cuda, cuda:N, cuda:N,M or mps, not {value!r}.")
            raise UserError(message.format(value=self.device))
        self._validate_network()

    @classmethod
    def parse(cls, **values: Any) -> "RunSettings":
        """Build the settings from typed text or Python values."""
        return parse_settings(cls, **values)

    @property
    def match_orders(self) -> tuple[int, ...] | None:
        """`matches` in ascending order. Dashes separate them, as commas separate a sweep's values."""
        if self.matches is None:
            return None
        if self.matches in (NO_MATCHES, "0"):
            return ()
        if re.fullmatch(r"[0-9]{1,3}([-,][0-9]{1,3})*", self.matches):
            orders = sorted(set(map(int, re.split("[-,]", self.matches))))
            is_in_range = orders[0] >= 1 and orders[-1] <= MAX_MATCH_LENGTH
            if is_in_range and len(orders) <= _MAX_MATCH_ORDER_COUNT:
                return tuple(orders)
        message = _(
            "--matches must be none, or up to {count} lengths from 1 to {maximum} such as 2-4-10, "
            "not {value!r}."
        )
        raise UserError(
            message.format(
                count=_MAX_MATCH_ORDER_COUNT, maximum=MAX_MATCH_LENGTH, value=self.matches
            )
        )

    def to_command_line(self, *corpus: str) -> str:
        """Return the shell command that trains a new run on `corpus` with these settings."""
        arguments = ["rnn-tui", "train", *corpus]
        for name, spec in RUN_SETTING_SPECS.items():
            value = getattr(self, name)
            if name == "name" or value == spec.default:
                continue
            arguments += spec.format_arguments(value)
        return shlex.join(arguments)

    def _validate_network(self) -> None:
        if self.ngrams == 1:
            raise UserError(_("--ngrams must be 0 (no n-grams) or from 2 to 8, not 1."))
        if self.ngram_buckets and self.ngram_buckets.bit_count() != 1:
            message = _("--ngram-buckets must be a power of two, not {value}.")
            raise UserError(message.format(value=self.ngram_buckets))
        has_matches = bool(self.match_orders)
        if self.cell is not CellType.RNN:
            return
        if self.ngrams:
            message = _("--cell rnn has no n-gram input. Remove --ngrams {value}.")
            raise UserError(message.format(value=self.ngrams))
        if has_matches or self.mlp:
            raise UserError(
                _("--cell rnn has no match features or MLP. Remove --matches and --mlp.")
            )


_SPECS = get_setting_specs(RunSettings)
# In the order of a run's command line. In the dataclass, the inherited data settings come first.
_LAST_NAMES = (*DATA_SETTING_SPECS, "device", "from_model", "tensorboard")
RUN_SETTING_SPECS = {name: spec for name, spec in _SPECS.items() if name not in _LAST_NAMES} | {
    name: _SPECS[name] for name in _LAST_NAMES
}

# The names of the settings under each heading of a form or of `--help`.
RUN_SETTING_GROUPS = {
    _("Run"): ("name", "time", "steps", "val", "seed", "device", "from_model", "tensorboard"),
    _("Network"): (
        "cell", "layers", "hidden", "embedding", "mlp", "ngrams", "ngram_buckets", "matches",
    ),
    _("Optimization"): (
        "optimizer", "lr", "embedding_lr_scale", "ngram_lr", "batch", "window", "chrono",
        "first_cycle",
    ),
    _("Regularization"): ("dropout", "input_dropout", "weight_decay", "ngram_decay"),
    _("Execution"): ("softmax", "sync_interval", "shards"),
    _("Data"): tuple(DATA_SETTING_SPECS),
}  # fmt: skip
