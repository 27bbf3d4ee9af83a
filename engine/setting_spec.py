"""The declaration of a user setting, from which its flag, form field and validation are derived."""

__lazy_modules__ = ["decimal", "numbers"]

import math
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from decimal import Decimal
from enum import StrEnum
from numbers import Integral, Real
from typing import Any

from rnn_tui.engine.errors import UserError, format_suggestions
from rnn_tui.engine.translation import _

AUTO = "auto"  # typed for a choice, the same as leaving it unset
_BOOLEAN_VALUES = {"yes": True, "no": False, "true": True, "false": False, AUTO: None}
_SECONDS_PER_UNIT = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_TERM = (
    r"(\d+(?:\.\d*)?|\.\d+)\s*(?:(h|m|s|d)(?:ours?|r|ins?|inutes?|ecs?|econds?|ays?)?|$)\s*"
)


class Duration(float):
    """The `value_type` of a setting in seconds, which can be typed as `30s`, `5m` or `1h30m`."""


@dataclass(frozen=True)
class SettingSpec:
    flag: str
    value_type: type  # int, float, Duration, bool, str, a StrEnum, or tuple (repeatable string)
    help: str
    minimum: float = 0
    maximum: float = math.inf
    metavar: str | None = None
    default: Any = None
    negative_flag: str | None = None  # of a boolean: the flag that sets it to False

    @property
    def choices(self) -> list[str]:
        """The valid values of an enumeration or a boolean; empty for other types."""
        if self.value_type is bool:
            return ["yes", "no"]
        if issubclass(self.value_type, StrEnum):
            return [member.value for member in self.value_type]
        return []

    def parse(self, value: Any) -> Any:
        """Convert typed text or a Python value to this setting's type, and validate it."""
        if value is None:
            return self.default
        if self.value_type is tuple:
            is_scalar = isinstance(value, str | Integral | os.PathLike)
            return (str(value),) if is_scalar else tuple(map(str, value))
        if self.value_type is str:
            return str(value)
        if isinstance(value, str) and not self.choices:
            value = self._parse_number(value)
        return self.validate(value)

    def validate(self, value: Any) -> Any:
        """Return `value` as a built-in number or an enumeration member, or raise `UserError`."""
        if value is None:
            return value
        if self.value_type in (str, tuple):
            return self.parse(value)
        if self.value_type is bool:
            return self._validate_boolean(value)
        if self.choices:
            return self._validate_choice(value)
        is_integer = self.value_type is int
        validate_number(self.flag, value, self.minimum, self.maximum, integer=is_integer)
        # NumPy scalars are not JSON serializable.
        return int(value) if isinstance(value, Integral) else float(value)

    def format_value(self, value: Any) -> str:
        """Return `value` as `parse` reads it."""
        if self.value_type is bool:
            return "yes" if value else "no"
        return format_seconds(value) if self.value_type is Duration else str(value)

    def format_arguments(self, value: Any) -> list[str]:
        """Return the command-line arguments that set `value`: none for the default."""
        if value is None or value == self.default:
            return []
        if self.value_type is bool:
            flag = self.flag if value else self.negative_flag
            return [flag] if flag else []
        values = value if isinstance(value, tuple) else [value]
        return [part for element in values for part in (self.flag, self.format_value(element))]

    def _validate_boolean(self, value: Any) -> Any:
        text = str(value).lower()
        if text not in _BOOLEAN_VALUES:
            message = _("{flag} must be yes or no, not {value!r}.")
            raise UserError(message.format(flag=self.flag, value=value))
        return self.default if text == AUTO else _BOOLEAN_VALUES[text]

    def _validate_choice(self, value: Any) -> Any:
        if value == AUTO:
            return None
        if value not in self.choices:
            raise UserError(
                _("{flag} must be one of {choices}, not {value!r}.").format(
                    flag=self.flag, choices=", ".join(self.choices), value=value
                )
            )
        return self.value_type(value)

    def _parse_number(self, text: str) -> float:
        if self.value_type is Duration:
            return _parse_duration(self.flag, text)
        try:
            return int(text) if self.value_type is int else float(text)
        except ValueError:
            if self.value_type is int:
                message = _("{flag} must be an integer, not {value!r}.")
            else:
                message = _("{flag} must be a number, not {value!r}.")
            raise UserError(message.format(flag=self.flag, value=text)) from None


def declare_setting(flag: str, value_type: type, description: str, **options: Any) -> Any:
    """Return a dataclass field that carries a `SettingSpec`. `options` are its other fields."""
    spec = SettingSpec(flag, value_type, description, **options)
    return field(default=spec.default, metadata={"spec": spec})


def get_setting_specs(settings_class: type) -> dict[str, SettingSpec]:
    """Return the spec of each field of a dataclass by name, in the order of declaration."""
    return {member.name: member.metadata["spec"] for member in fields(settings_class)}


def validate_settings(settings: object) -> None:
    """Validate and normalize each field of a frozen dataclass. Call it from `__post_init__`."""
    for name, spec in get_setting_specs(type(settings)).items():
        object.__setattr__(settings, name, spec.validate(getattr(settings, name)))


def parse_settings[T](settings_class: type[T], **values: Any) -> T:
    """Build `settings_class` from typed text or Python values. `None` selects the default."""
    specs = get_setting_specs(settings_class)
    for name, value in values.items():
        if name not in specs and value is not None:
            raise create_unknown_setting_error(name, specs)
    return settings_class(**{name: spec.parse(values.get(name)) for name, spec in specs.items()})


def create_unknown_setting_error(name: str, known_names: Iterable[str]) -> UserError:
    message = _("There is no setting called {name!r}.").format(name=name)
    return UserError(message + format_suggestions(name, known_names))


def validate_number(
    name: str, value: object, minimum: float, maximum: float = math.inf, *, integer: bool = False
) -> None:
    """Accept finite Python and NumPy numbers in range, but no boolean or integer over 64 bits."""
    if isinstance(value, int) and abs(value) > sys.maxsize:
        maximum = min(maximum, sys.maxsize)
        actual = f"{Decimal(value):.20g}"  # str() raises ValueError above 4,300 digits
    elif isinstance(value, bool) or not isinstance(value, Real):
        actual = repr(value)
    else:
        is_in_range = minimum <= float(value) <= maximum and math.isfinite(value)
        if is_in_range and (isinstance(value, Integral) or not integer):
            return
        actual = str(value)
    if integer and maximum < math.inf:
        message = _("{name} must be an integer from {minimum:,} to {maximum:,}, not {actual}.")
    elif integer:
        message = _("{name} must be an integer of {minimum} or more, not {actual}.")
    elif maximum < math.inf:
        message = _("{name} must be a number from {minimum:,} to {maximum:,}, not {actual}.")
    else:
        message = _("{name} must be a number of {minimum} or more, not {actual}.")
    raise UserError(message.format(name=name, minimum=minimum, maximum=maximum, actual=actual))


def format_seconds(seconds: float) -> str:
    """Return `seconds` as a `Duration` is typed: with every digit, and without an exponent."""
    return f"{Decimal(str(seconds)).normalize():f}s"


def _parse_duration(flag: str, text: str) -> float:
    normalized = text.strip().lower()
    if not re.fullmatch(f"(?:{_DURATION_TERM})+", normalized):
        message = _("{flag} must look like 30s, 5m or 2h, not {value!r}.")
        raise UserError(message.format(flag=flag, value=text))
    terms = re.findall(_DURATION_TERM, normalized)
    return sum(float(number) * _SECONDS_PER_UNIT[unit] for number, unit in terms)
