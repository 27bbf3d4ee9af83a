"""A sweep's grid: parsing it, listing its points, and naming their runs."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs.config_file import get_setting_name
from rnn_tui.engine.runs.names import validate_run_name
from rnn_tui.engine.setting_spec import AUTO
from rnn_tui.engine.settings import RUN_SETTING_SPECS
from rnn_tui.engine.translation import _

MAX_POINT_COUNT = 500

type GridPoint = dict[str, Any]  # a parsed value for each of the grid's settings


def parse_grid(arguments: Iterable[str]) -> dict[str, list[str]]:
    """Parse arguments such as `lr=0.01,0.02`. A repeated key adds values."""
    grid: dict[str, list[str]] = {}
    for argument in arguments:
        key, separator, values = argument.partition("=")
        if not separator:
            message = _("--grid must look like lr=0.003,0.01, not {value!r}.")
            raise UserError(message.format(value=argument))
        grid.setdefault(get_setting_name(key), []).extend(_split_values(values))
    return grid


def list_grid_points(grid: Mapping[str, Any]) -> list[GridPoint]:
    """Return every combination, with the last setting varying fastest.

    A setting's values are an iterable, or text that commas separate. `auto` leaves one unset.
    """
    axes: dict[str, list[Any]] = {}
    for key, values in grid.items():
        name = get_setting_name(key)
        if name in axes:
            raise UserError(_("{name} is given twice.").format(name=name))
        axes[name] = _parse_axis(name, values)
    if not axes:
        raise UserError(_("A sweep needs a grid, such as --grid lr=0.003,0.01."))
    if math.prod(map(len, axes.values())) > MAX_POINT_COUNT:
        message = _("A sweep has at most {maximum} runs. Remove values from the grid.")
        raise UserError(message.format(maximum=MAX_POINT_COUNT))
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def build_run_names(sweep_name: str, points: list[GridPoint]) -> list[str]:
    """Return names such as `x-lr=0.01-cell=gru` or, if invalid, `x-0.01-gru`, or else `x-01`."""
    pairs = [[(name, _format_value(name, value)) for name, value in p.items()] for p in points]
    for suffixes in (
        ["-".join(f"{name}={value}" for name, value in point) for point in pairs],
        ["-".join(value for _name, value in point) for point in pairs],
    ):
        with suppress(UserError):
            names = [validate_run_name(f"{sweep_name}-{suffix}") for suffix in suffixes]
            if len({name.casefold() for name in names}) == len(names):
                return names
    width = len(str(len(points)))
    return [validate_run_name(f"{sweep_name}-{i:0{width}}") for i in range(1, len(points) + 1)]


def _split_values(text: str) -> list[str]:
    return [value.strip() for value in re.split("[,，、]", text) if value.strip()]


def _parse_axis(name: str, values: Any) -> list[Any]:
    spec = RUN_SETTING_SPECS[name]
    if name == "name":
        raise UserError(_("The name cannot be in a grid. --name sets the prefix of the names."))
    if isinstance(values, str):
        values = _split_values(values)
    elif not isinstance(values, Iterable):
        values = [values]
    parsed_values = []
    for value in itertools.islice(values, MAX_POINT_COUNT + 1):
        parsed_value = spec.parse(None if isinstance(value, str) and value == AUTO else value)
        if parsed_value in parsed_values:
            message = _("The grid has {name}={value} twice.")
            raise UserError(message.format(name=name, value=_format_value(name, parsed_value)))
        parsed_values.append(parsed_value)
    if not parsed_values:
        raise UserError(_("The grid has no value for {name}.").format(name=name))
    return parsed_values


def _format_value(name: str, value: Any) -> str:
    if value is None or value == ():
        return AUTO
    if isinstance(value, tuple):
        return "+".join(value)
    return RUN_SETTING_SPECS[name].format_value(value)
