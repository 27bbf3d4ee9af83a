"""The units in which a loss, which is stored in nats per character, can be displayed."""

import math
from enum import Enum

from rnn_tui.engine.translation import _
from rnn_tui.tui.formatting import format_loss
from rnn_tui.tui.widgets.chart_axis import format_value

_MAX_EXPONENT = 700  # `math.exp` overflows above 709
_MAX_FIXED_POINT_VALUE = 100


class LossUnit(Enum):
    """The values are the labels."""

    NATS = _("nats/char")
    BITS = _("bits/char")
    PERPLEXITY = _("perplexity")

    def convert(self, nats: float) -> float:
        if self is LossUnit.PERPLEXITY:
            return math.inf if nats > _MAX_EXPONENT else math.exp(nats)
        return nats / math.log(2) if self is LossUnit.BITS else nats

    def format_loss(self, nats: float | None) -> str:
        value = None if nats is None else self.convert(nats)
        if value is not None and value >= _MAX_FIXED_POINT_VALUE:
            return format_value(value)
        return format_loss(value)
