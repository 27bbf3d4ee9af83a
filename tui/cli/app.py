"""The Typer application, and the commands that need no run."""

import itertools
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated
lazy from importlib.metadata import version

from typer import Abort, Exit, Option, Typer, TyperException
from typer.core import TyperGroup
from typer.main import get_command

from rnn_tui.corpora import BUNDLED_CORPORA
from rnn_tui.engine.errors import UserError, format_suggestions
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.cli import (
    data_commands,
    draft_commands,
    export_commands,
    model_commands,
    run_commands,
)
from rnn_tui.tui.cli.output import pad_right, print_stderr, print_stdout, print_table
from rnn_tui.tui.formatting import format_count
lazy from rnn_tui.engine.data.corpus_input import resolve_location
lazy from rnn_tui.engine.runs.diagnostics import CheckResult, run_checks
lazy from rnn_tui.engine.runs.queue_entry import resume_queue
lazy from rnn_tui.tui.terminal import run_app

_LAYOUT_COLUMNS = 80
_LAYOUT_ROWS = 24
_TOPIC_WIDTH = 14
_USAGE_EXIT_STATUS = 2
_INTERRUPT_EXIT_STATUS = 130

commands = Typer()
app = Typer(rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})
app.add_typer(run_commands.commands)
app.add_typer(data_commands.commands)
app.add_typer(model_commands.commands)
app.add_typer(draft_commands.commands)
app.add_typer(export_commands.commands)
app.add_typer(commands)


def _print_version(*, value: bool) -> None:
    if value:
        print_stdout(f"rnn-tui {version('rnn-tui')}")
        raise Exit


@app.callback()
def parse_global_options(
    *,
    _version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train a character-level RNN on your own text, and see how it thinks.

    With no command, `rnn-tui [CORPUS...]` opens the app.
    """


@commands.command()
def hello() -> None:
    """Watch a tiny RNN learn to spell "hello"."""
    run_app(tutorial_only=True)


@commands.command()
def corpora() -> None:
    """List the bundled corpora."""
    rows = [
        [
            corpus.name,
            format_count(corpus.char_count),
            corpus.format,
            _(corpus.description),
            _(corpus.attribution),
        ]
        for corpus in BUNDLED_CORPORA.values()
    ]
    print_table(
        [
            [
                pgettext("column", "NAME"),
                pgettext("column", "CHARS"),
                pgettext("column", "FORMAT"),
                pgettext("column", "DESCRIPTION"),
                pgettext("column", "LICENSE AND CREDIT"),
            ],
            *rows,
        ]
    )


@commands.command()
def doctor() -> None:
    """Check the installation, and train a few steps on each device."""
    exit_status = 0
    for result in itertools.chain([_check_terminal()], run_checks()):
        marker = "!!" if result.error_message else "ok"
        prefix = f"{marker}  {pad_right(result.topic, _TOPIC_WIDTH)} "
        print_stdout(prefix + result.summary)
        if result.error_message:
            exit_status = 1
            print_stdout(f"    {'':{_TOPIC_WIDTH}} {result.error_message}")
    raise Exit(exit_status)


def _check_terminal() -> CheckResult:
    topic = pgettext("doctor", "terminal")
    if not sys.stdout.isatty():
        return CheckResult(topic, _("none: the commands work, and the app needs one"))
    terminal_type = os.environ.get("TERM", "dumb")
    columns, rows = shutil.get_terminal_size()
    error_message = None
    if terminal_type == "dumb":
        error_message = _(
            "The app needs a terminal that can move its cursor. Set TERM=xterm-256color."
        )
    elif columns < _LAYOUT_COLUMNS or rows < _LAYOUT_ROWS:
        error_message = _(
            "The app is laid out for {columns}x{rows} or more. Enlarge the window."
        ).format(columns=_LAYOUT_COLUMNS, rows=_LAYOUT_ROWS)
    return CheckResult(topic, f"{terminal_type}, {columns}x{rows}", error_message)


def dispatch(arguments: list[str]) -> int:
    """Run a command, or open the app on a corpus. Return the exit status."""
    group = get_command(app)
    assert isinstance(group, TyperGroup)
    first_argument = arguments[0] if arguments else "-"
    if not (first_argument in group.commands or first_argument.startswith("-")):
        _open_app_on_corpus(arguments, list(group.commands))
        return 0
    if first_argument in group.commands:  # not for --help, --version or shell completion
        resume_queue()
    # For a flag with no default Typer imports pydantic, which would double the time of `runs`.
    defaults: dict[str, object] = dict.fromkeys(
        ["help", "install_completion", "show_completion"], False
    )
    defaults[first_argument] = {"help": False}
    try:
        return int(
            group.main(arguments, "rnn-tui", standalone_mode=False, default_map=defaults) or 0
        )
    except TyperException as error:
        print_stderr(f"rnn-tui: {error.format_message().rstrip('.')}. See --help.")
        return _USAGE_EXIT_STATUS
    except Abort:
        return _INTERRUPT_EXIT_STATUS


def _open_app_on_corpus(arguments: list[str], command_names: list[str]) -> None:
    corpus, *other_corpora = arguments
    if not _is_corpus(corpus):
        hint = format_suggestions(corpus, [*command_names, *BUNDLED_CORPORA]) + _(" Try --help.")
        message = _("There is no command, file or bundled corpus called {name!r}.")
        raise UserError(message.format(name=corpus) + hint)
    if any(argument.startswith("-") for argument in other_corpora):
        message = _("The app takes no options. Did you mean: rnn-tui train {arguments}")
        raise UserError(message.format(arguments=shlex.join(arguments)))
    for argument in other_corpora:
        if not _is_corpus(argument):
            hint = format_suggestions(argument, BUNDLED_CORPORA)
            message = _("There is no file or bundled corpus called {name!r}.")
            raise UserError(message.format(name=argument) + hint)
    run_app(corpus=arguments)


def _is_corpus(argument: str) -> bool:
    location = resolve_location(argument)
    return location in BUNDLED_CORPORA or Path(location).exists()
