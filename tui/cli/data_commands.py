"""The command that shows how a corpus is read."""

from typing import Any

from typer import Typer

from rnn_tui.engine.data_settings import READ_SETTING_SPECS
from rnn_tui.engine.translation import _
from rnn_tui.tui.cli.output import print_json, print_stdout
from rnn_tui.tui.cli.parameters import CorporaArgument, JsonOption, add_setting_options
from rnn_tui.tui.escaping import escape_single_line
lazy from rnn_tui.engine.data import corpus_builder
lazy from rnn_tui.engine.data.inspection import CorpusInspection

_MAX_PREVIEW_LINE_COUNT = 40
_MAX_ITEM_LINE_COUNT = 8
_MAX_LINE_LENGTH = 300

commands = Typer()


@commands.command()
@add_setting_options(READ_SETTING_SPECS)
def inspect(corpus: CorporaArgument, *, json: JsonOption = False, **settings: Any) -> None:
    """Show how a corpus would be read, without training."""
    inspection = corpus_builder.inspect(corpus, **settings)
    if json:
        print_json(inspection.to_json())
        return
    lines = [*inspection.format_summary()[:-1], "", *_format_preview(inspection)]
    print_stdout("\n".join(map(escape_single_line, lines)))


def _format_preview(inspection: CorpusInspection) -> list[str]:
    entries = [entry.rstrip("\n").split("\n") for entry in inspection.format_preview()]
    if inspection.item_count is None:
        return [_("It starts:"), *_truncate_lines(entries[0], _MAX_PREVIEW_LINE_COUNT // 2)]
    lines: list[str] = []
    shown_count = 0
    for entry in entries:
        if len(lines) >= _MAX_PREVIEW_LINE_COUNT:
            break
        if lines and max(map(len, entries)) > 1:
            lines.append("")
        lines += _truncate_lines(entry, _MAX_ITEM_LINE_COUNT)
        shown_count += 1
    heading = _("The first {count} of {total:,} items:")
    return [heading.format(count=shown_count, total=inspection.item_count), *lines]


def _truncate_lines(lines: list[str], max_count: int) -> list[str]:
    shown_lines = [
        f"  {line[:_MAX_LINE_LENGTH]}…" if len(line) > _MAX_LINE_LENGTH else f"  {line}"
        for line in lines[:max_count]
    ]
    return [*shown_lines, "  …"] if len(lines) > max_count else shown_lines
