"""Asking for a file's name, and reading or writing the file in the background."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from textual.dom import DOMNode

from rnn_tui.engine import limits
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _
from rnn_tui.tui.jobs import ExclusiveJobRunner, check_cancelled
from rnn_tui.tui.modals.form import prompt_for_text
from rnn_tui.tui.notifications import notify_file_written
from rnn_tui.tui.widgets.chart_data import Chart
lazy from rnn_tui.engine.data.corpus_input import expand_user_path
lazy from rnn_tui.engine.data.sources import read_text
lazy from rnn_tui.engine.export.output_file import write_output_file
lazy from rnn_tui.tui.modals.file_picker import FilePickerModal
lazy from rnn_tui.tui.view_export import render_chart_svg

type _Renderer = Callable[[], str]  # called in the background


def prompt_to_open_text(node: DOMNode, title: str, on_text: Callable[[str], object]) -> None:
    def read_file(path: Path | None) -> None:
        if path:
            ExclusiveJobRunner(node).start(
                lambda: read_text(path, limits.MAX_PROMPT_CHARS), on_text
            )

    node.app.push_screen(FilePickerModal(title), read_file)


def prompt_to_save_chart(node: DOMNode, default_stem: str, chart: Chart, title: str) -> None:
    renderers = {".svg": partial(render_chart_svg, chart, title)}
    prompt_to_save_file(node, _("Save the chart"), default_stem, renderers)


def prompt_to_save_file(
    node: DOMNode, title: str, default_stem: str, renderers: Mapping[str, _Renderer]
) -> None:
    """The file's suffix selects one of `renderers`. The first is the default."""

    def write_file(name: str) -> Path:
        file = expand_user_path(name.strip())
        if file.is_file():
            raise UserError(_("{file} exists. Choose another name.").format(file=file))
        if (renderer := renderers.get(file.suffix.lower())) is None:
            message = _("The file name must end in {suffixes}.")
            raise UserError(message.format(suffixes=" / ".join(renderers)))
        content = renderer()
        check_cancelled()
        write_output_file(name.strip(), content.encode(errors="replace"), overwrite=False)
        return file

    report_success = partial(notify_file_written, node)
    default_name = default_stem + next(iter(renderers))
    prompt_for_text(
        node, title, _("File"), default_name, write_file, report_success, in_background=True
    )
