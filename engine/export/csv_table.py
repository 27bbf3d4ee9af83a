"""CSV in which text stays text when a spreadsheet opens it."""

import csv
import io
import unicodedata
from collections.abc import Iterable

_FORMULA_PREFIXES = ("=", "+", "-", "@")


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    """None is an empty cell. A string that a spreadsheet would evaluate gets a leading apostrophe."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerows(map(_escape_formula, row) for row in rows)
    return buffer.getvalue()


def _escape_formula(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    # Spreadsheets in Chinese and Japanese locales also evaluate the full-width forms.
    first_char = unicodedata.normalize("NFKC", cell.lstrip()[:1])
    return f"'{cell}" if first_char.startswith(_FORMULA_PREFIXES) else cell
