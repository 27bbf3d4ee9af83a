"""The commands that write results for other programs: metrics, reports and model files."""

from typing import Annotated

from typer import Argument, Option, Typer

from rnn_tui.engine.runs.status_labels import STATUS_LABELS
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.cli.output import print_json, print_stderr, print_stdout, print_table
from rnn_tui.tui.cli.parameters import JsonOption, ModelArgument, RunArgument, check_exclusive_flags
from rnn_tui.tui.cli.run_options import RunsArgument
lazy from rnn_tui.engine.runs.metrics import list_columns
lazy from rnn_tui.engine.runs.model_loader import load
lazy from rnn_tui.engine.runs.report import write_report
lazy from rnn_tui.engine.runs.store import open_run
lazy from rnn_tui.tui.cli.progress import open_progress_reporter

commands = Typer()

ForceOption = Annotated[bool, Option("--force", help="Overwrite the file.")]
# By column of the metrics table: its header and its format specification.
_TABLE_COLUMNS = {
    "step": (pgettext("column", "STEP"), ",d"),
    "seconds": (pgettext("column", "SECONDS"), ",.1f"),
    "loss": (pgettext("column", "LOSS"), ".4f"),
    "val_loss": (pgettext("column", "VAL LOSS"), ".4f"),
    "learning_rate": (pgettext("column", "LEARNING RATE"), ".3g"),
    "gradient_norm": (pgettext("column", "GRADIENT NORM"), ".3g"),
    "chars_per_second": (pgettext("column", "CHARS/S"), ",.0f"),
    "accuracy": (pgettext("column", "ACCURACY"), ".1%"),
}


@commands.command()
def metrics(
    name: RunArgument,
    *,
    csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    json: JsonOption = False,
) -> None:
    """Print a run's metrics at each logged step.

    They are the losses, the learning rate, the gradient norm and the throughput.
    """
    check_exclusive_flags(csv=csv, json=json)
    run = open_run(name)
    history = run.history
    if csv:
        print_stdout(history.to_csv(), end="")
    elif json:
        print_json(history.to_dicts())
    elif history.rows:
        header = [_TABLE_COLUMNS[column][0] for column in list_columns(history.rows)]
        print_table([header, *map(_format_row, history.to_dicts())], right_align=True)
    else:
        message = _("{name} has logged no metrics. It is {status}.")
        print_stderr(message.format(name=run.name, status=STATUS_LABELS[run.state.status]))


@commands.command()
def report(
    names: RunsArgument,
    *,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE.html", help="The file to write.")
    ],
    force: Annotated[
        bool, Option("--force", help="Overwrite a file that is not an earlier report.")
    ] = False,
) -> None:
    """Compare runs in one self-contained HTML file.

    It has their ranking, plots, settings, samples and commands.
    """
    with open_progress_reporter() as report_progress:
        comparison = write_report(
            names,
            output,
            overwrite=force,
            progress=lambda fraction: report_progress(fraction, _("sampling the models")),
        )
    for sentence in comparison.describe_best():
        print_stderr(sentence)
    print_stderr(_("Wrote {path}.").format(path=output))


@commands.command()
def export(
    model: ModelArgument,
    file: Annotated[
        str, Argument(metavar="FILE", help="The output file: NAME.safetensors or NAME.onnx.")
    ],
    *,
    force: ForceOption = False,
) -> None:
    """Write a model to one file: safetensors or ONNX."""
    load(model).export(file, overwrite=force)
    print_stderr(_("Wrote {path}.").format(path=file))


def _format_row(row: dict[str, float | None]) -> list[str]:
    return [
        "" if value is None else format(value, _TABLE_COLUMNS[column][1])
        for column, value in row.items()
    ]
