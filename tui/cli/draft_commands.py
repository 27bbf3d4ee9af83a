"""The command that lists, prints, names and deletes the app's saved drafts."""

import time
from typing import Annotated

from typer import Argument, Option, Typer

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _
from rnn_tui.tui.cli.output import print_json, print_stderr, print_stdout, print_table
from rnn_tui.tui.cli.parameters import JsonOption, check_exclusive_flags
lazy from rnn_tui.engine.drafts import store
lazy from rnn_tui.engine.drafts.records import DraftRecord

commands = Typer()


@commands.command()
def drafts(
    name: Annotated[str | None, Argument(metavar="DRAFT", help="A draft's name or id.")] = None,
    *,
    new_name: Annotated[str | None, Option("--rename", metavar="NAME", help="Name it.")] = None,
    delete: Annotated[bool, Option("--delete", help="Delete it, with its branches.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List the saved drafts, or print one's text."""
    check_exclusive_flags(rename=new_name is not None, delete=delete)
    if name is None:
        if delete or new_name is not None:
            raise UserError(_("--rename and --delete need a DRAFT. `rnn-tui drafts` lists them."))
        _print_listing(as_json=as_json)
    elif delete:
        store.delete_draft(name)
    elif new_name is not None:
        store.rename_draft(name, new_name)
    elif as_json:
        print_json(_to_json_object(store.find_draft(name)))
    else:
        print_stdout(store.find_draft(name).text.removesuffix("\n"))


def _print_listing(*, as_json: bool) -> None:
    records, errors = store.read_listing()
    for error in errors:
        print_stderr(error)
    if as_json:
        print_json([_to_json_object(record) for record in records])
        return
    if not records:
        print_stderr(_("No drafts yet. The app saves what you write in its prompt pane."))
        return
    rows = [["ID", _("MODEL"), _("CHARS"), _("BRANCHES"), _("MODIFIED"), _("NAME")]]
    for record in records:
        modified = time.strftime("%Y-%m-%d %H:%M", time.localtime(record.modified))
        counts = [f"{len(record.text):,}", f"{record.branch_count:,}"]
        rows.append([record.id, record.model.name, *counts, modified, record.title])
    print_table(rows)


def _to_json_object(record: DraftRecord) -> dict[str, object]:
    return {
        "id": record.id,
        "name": record.name,
        "model": record.model.name,
        "step": record.model.step,
        "seed": record.seed,
        "label": record.label,
        "branch_count": record.branch_count,
        "modified": record.modified,
        "text": record.text,
    }
