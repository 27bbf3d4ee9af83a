"""The arguments and options that the commands for runs share."""

from typing import Annotated, Any

from typer import Argument, Context, Option

from rnn_tui.tui.cli.parameters import complete_run_name

_RUNS_ARGUMENT = Argument(
    help="Names of runs or sweeps, or quoted patterns such as 'names-*'.",
    metavar="NAME",
    autocompletion=complete_run_name,
)
RunsArgument = Annotated[list[str], _RUNS_ARGUMENT]
OptionalRunsArgument = Annotated[list[str] | None, _RUNS_ARGUMENT]
YesOption = Annotated[bool, Option("--yes", "-y", help="Skip the confirmation.")]
ConfigOption = Annotated[
    str | None,
    Option("--config", metavar="FILE.toml", help="Corpus and settings, which options override."),
]
JobsOption = Annotated[
    int | None,
    Option("--jobs", metavar="N", help="Runs at a time; by default one per GPU, or one on a CPU."),
]
SlurmOption = Annotated[bool, Option("--slurm", help="Submit to Slurm, as one job array.")]
SbatchOption = Annotated[
    list[str] | None,
    Option("--sbatch-option", metavar="OPTION", help="For sbatch, such as --partition=gpu."),
]


def get_given_values(context: Context, values: dict[str, Any]) -> dict[str, Any]:
    """Drop the options that were not typed, whose defaults must not override a config file."""
    return {
        name: value
        for name, value in values.items()
        if (source := context.get_parameter_source(name)) and source.name == "COMMANDLINE"
    }


def require_corpus(context: Context, corpus: list[str] | None, config: str | None) -> None:
    """`CORPUS` is optional only with --config, which may name it."""
    if not corpus and config is None:
        context.fail("Missing argument 'CORPUS'")
