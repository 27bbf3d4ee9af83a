"""Arguments and options that several commands share, and options generated from setting specs."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from typer import Argument, Option

from rnn_tui.corpora import BUNDLED_CORPORA
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.setting_spec import SettingSpec
from rnn_tui.engine.translation import _
lazy from rnn_tui.engine.runs.names import list_run_names


def complete_run_name(prefix: str) -> list[str]:
    return [name for name in list_run_names() if name.startswith(prefix)]


def _complete_corpus_name(prefix: str) -> list[str]:
    """If there is no match, the shell completes file names."""
    return [name for name in BUNDLED_CORPORA if name.startswith(prefix)]


_CORPORA_ARGUMENT = Argument(
    help="Bundled corpora, files, directories or archives, or - for stdin. Several are one corpus.",
    metavar="CORPUS",
    autocompletion=_complete_corpus_name,
)
CorporaArgument = Annotated[list[str], _CORPORA_ARGUMENT]
OptionalCorporaArgument = Annotated[list[str] | None, _CORPORA_ARGUMENT]
RunArgument = Annotated[
    str, Argument(help="A run's name.", metavar="NAME", autocompletion=complete_run_name)
]
ModelArgument = Annotated[
    str,
    Argument(
        help="A run's name (its best weights), NAME@latest, NAME@STEP or an exported file.",
        metavar="MODEL",
        autocompletion=complete_run_name,
    ),
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]


def check_exclusive_flags(**flags: bool) -> None:
    given = [f"--{name.replace('_', '-')}" for name, is_given in flags.items() if is_given]
    if len(given) > 1:
        message = _("Give {first} or {second}, not both.")
        raise UserError(message.format(first=given[0], second=given[1]))


def add_setting_options[F: Callable[..., None]](
    specs: Mapping[str, SettingSpec],
) -> Callable[[F], F]:
    """Decorate a command so that Typer passes one option per spec to its `**keywords`.

    The options are listed after the command's positional parameters.
    """

    def decorate(command: F) -> F:
        parameters = list(inspect.signature(command).parameters.values())
        positional = [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        keyword_only = [p for p in parameters if p.kind is p.KEYWORD_ONLY]
        options = [_build_parameter(name, spec) for name, spec in specs.items()]
        signature = inspect.Signature([*positional, *options, *keyword_only])
        command.__signature__ = signature  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in signature.parameters.values()}
        return command

    return decorate


def _build_parameter(name: str, spec: SettingSpec) -> inspect.Parameter:
    """Typer parses plain numbers. Durations and choices stay strings, for the spec to parse."""
    option_types: dict[type, Any] = {int: int, float: float, bool: bool, tuple: list[str]}
    option_type = option_types.get(spec.value_type, str)
    metavar = spec.metavar or "|".join(spec.choices) or None
    declaration = f"{spec.flag}/{spec.negative_flag}" if spec.negative_flag else spec.flag
    if spec.value_type is bool:
        metavar = None
    annotation = Annotated[option_type | None, Option(declaration, help=spec.help, metavar=metavar)]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=spec.default or None, annotation=annotation
    )
