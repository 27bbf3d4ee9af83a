"""Generation settings, declared once for the command, the app and Python. NumPy is not needed."""

import os
from dataclasses import dataclass

from rnn_tui.engine.setting_spec import (
    SettingSpec,
    declare_setting,
    get_setting_specs,
    validate_settings,
)
from rnn_tui.engine.translation import _

DEFAULT_TEMPERATURE = 0.8
DEFAULT_SAMPLE_LENGTH = 500
DEFAULT_PREDICT_LENGTH = 1000
DEFAULT_ALTERNATIVE_COUNT = 5  # the entries of `Step.top`


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How a token is sampled from the model's distribution."""

    temperature: float = declare_setting(
        "--temperature",
        float,
        _("0 is greedy; higher is more random."),
        default=DEFAULT_TEMPERATURE,
    )
    top_k: int | None = declare_setting(
        "--top-k", int, _("Sample only from this many most probable characters."), minimum=1
    )
    top_p: float | None = declare_setting(
        "--top-p", float, _("Sample only from the top characters with this total probability."),
        maximum=1,
    )  # fmt: skip

    def __post_init__(self) -> None:
        validate_settings(self)


GREEDY = Sampling(temperature=0)
SAMPLING_SPECS = get_setting_specs(Sampling)
LENGTH_SPEC = SettingSpec(
    "--length",
    int,
    _("Maximum new characters: {length}, or more if training items were long.").format(
        length=DEFAULT_SAMPLE_LENGTH
    ),
)
COUNT_SPEC = SettingSpec(
    "--count", int, _("Number of samples: 10 for a list, 3 for documents, else 1."), minimum=1
)


def generate_seed() -> int:
    """Return a random seed that is short enough to retype."""
    return int.from_bytes(os.urandom(8)) % 1_000_000  # `secrets` takes 4 ms to import
