"""The requirements that a sample must satisfy, declared once for the command, the app and Python."""

# The app and the commands import this module at start-up.
__lazy_modules__ = ["rnn_tui.engine.inference.pattern"]

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from rnn_tui.engine import limits
from rnn_tui.engine.data.escapes import decode_escapes
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.pattern import SamplePattern
from rnn_tui.engine.setting_spec import declare_setting, get_setting_specs, validate_settings
from rnn_tui.engine.translation import _

TEMPLATE_WILDCARD = "_"
MAX_PATTERN_CHARS = 10_000  # of `match`, of `template`, and of all `stop` texts together


@dataclass(frozen=True, kw_only=True)
class Constraints:
    """`match`, `template` and the lengths apply to the whole sample, with its prompt."""

    match: str | None = declare_setting(
        "--match", str, _("A regular expression that the whole sample must match."), metavar="REGEX"
    )
    template: str | None = declare_setting(
        "--template", str, _("The whole sample, with _ for any one letter."), metavar="TEMPLATE"
    )
    stop: tuple[str, ...] = declare_setting(
        "--stop", tuple, _("End a sample after this text; \\n and \\t are escapes."),
        metavar="TEXT", default=(),
    )  # fmt: skip
    min_length: int | None = declare_setting(
        "--min-length", int, _("Minimum characters in a sample, with its prompt."),
        maximum=limits.MAX_PROMPT_CHARS,
    )  # fmt: skip
    max_length: int | None = declare_setting(
        "--max-length", int, _("Maximum characters in a sample, with its prompt."), minimum=1
    )

    def __post_init__(self) -> None:
        validate_settings(self)
        object.__setattr__(self, "stop", CONSTRAINT_SPECS["stop"].parse(self.stop))
        for name in ("match", "template"):
            if (text := getattr(self, name)) is not None:
                object.__setattr__(self, name, _normalize_text(name, text))
        object.__setattr__(self, "stop", tuple(_normalize_text("stop", text) for text in self.stop))
        if sum(map(len, self.stop)) > MAX_PATTERN_CHARS:
            raise _create_size_error("stop")
        if self.max_length is not None and (self.min_length or 0) > self.max_length:
            message = _("--min-length {minimum} is greater than --max-length {maximum}.")
            raise UserError(message.format(minimum=self.min_length, maximum=self.max_length))
        if self.match is not None:
            SamplePattern(self.match)  # raises for a syntax error

    @property
    def is_empty(self) -> bool:
        return self == Constraints()

    @property
    def stop_texts(self) -> tuple[str, ...]:
        """`stop`, with its escapes replaced."""
        return tuple(map(decode_escapes, self.stop))


class ConstraintKeywords(TypedDict, total=False):
    """The fields of `Constraints`, as keyword arguments."""

    match: str | None
    template: str | None
    stop: str | Sequence[str] | None
    min_length: int | None
    max_length: int | None


CONSTRAINT_SPECS = get_setting_specs(Constraints)


def _normalize_text(name: str, text: object) -> str:
    """Compose `text` as a corpus is composed, so that a decomposed accent is one character."""
    if not isinstance(text, str) or not text:
        message = _("{flag} must be text of at least one character, not {value!r}.")
        raise UserError(message.format(flag=CONSTRAINT_SPECS[name].flag, value=text))
    if len(text) > MAX_PATTERN_CHARS:
        raise _create_size_error(name)
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode())


def _create_size_error(name: str) -> UserError:
    message = _("{flag} is over the limit of {limit:,} characters.")
    return UserError(message.format(flag=CONSTRAINT_SPECS[name].flag, limit=MAX_PATTERN_CHARS))
