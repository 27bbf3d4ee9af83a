"""The filter of the run table: terms separated by spaces, all of which a run must match."""

import operator
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from rnn_tui.engine.runs.comparison import RunSummary
from rnn_tui.engine.settings import RUN_SETTING_SPECS
from rnn_tui.tui.formatting import format_status

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le, ">=": operator.ge, "!=": operator.ne,
    "=": operator.eq, "<": operator.lt, ">": operator.gt,
}  # fmt: skip
_OPERATOR_PATTERN = "|".join(_OPERATORS)
_STATE_FIELDS = ("status", "val_loss", "accuracy", "step", "seconds", "parameters", "corpus")


def filter_runs(summaries: Sequence[RunSummary], query: str) -> list[RunSummary]:
    """A term is a comparison, such as `cell=gru` or `lr<0.01`, or else a text to find."""
    query = re.sub(rf" ?({_OPERATOR_PATTERN}) ?", r"\1", " ".join(_normalize_text(query).split()))
    terms = query.split()
    return [summary for summary in summaries if all(_match_term(summary, term) for term in terms)]


def _match_term(summary: RunSummary, term: str) -> bool:
    state = summary.state
    key, *comparison = re.split(f"({_OPERATOR_PATTERN})", term, maxsplit=1)
    key = key.lstrip("-").replace("-", "_")
    if not comparison or key not in (*_STATE_FIELDS, *RUN_SETTING_SPECS):
        texts = (state.name, state.status, format_status(state), state.corpus, state.model)
        return term in _normalize_text("\n".join(texts))
    symbol, operand = comparison
    if not operand:  # the user is still typing
        return True
    value = getattr(state, key) if key in (*_STATE_FIELDS, "name") else summary.settings.get(key)
    if value is None:
        return symbol == "!="
    compare = _OPERATORS[symbol]
    text = summary.format_setting(key) or str(value)
    if isinstance(value, int | float):
        with suppress(ValueError):
            number = float(operand)
            # An automatic value also equals its rounded form in the table.
            is_displayed_value = text == f"{number:g}"
            return compare(number if is_displayed_value else value, number)
    if key in _STATE_FIELDS:
        text = str(value)
    return symbol in ("=", "!=") and compare(_normalize_text(text), operand)


def _normalize_text(text: str) -> str:
    """Fold the case, and the full-width forms that a Chinese input method types."""
    return unicodedata.normalize("NFKC", text).casefold()
