"""Converting word processor files, workbooks and subtitles to plain text or CSV."""

__lazy_modules__ = ["zipfile"]

import csv
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from rnn_tui.engine import limits
from rnn_tui.engine.data.compression import check_size_limit, report_read_errors
from rnn_tui.engine.data.decoding import TextFile
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _

WORKBOOK_SUFFIX = ".xlsx"  # of every converted workbook, whose content is then standard CSV
SUFFIXES_BY_MEDIA_TYPE = {
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": WORKBOOK_SUFFIX,
}
_WORKBOOK_SUFFIXES = {WORKBOOK_SUFFIX, ".xlsm", ".xls", ".ods"}
WORD_PROCESSOR_SUFFIXES = {".docx", ".rtf"}
BINARY_SUFFIXES = {".docx", *_WORKBOOK_SUFFIXES}  # the other convertible files are encoded text

type _Converter = Callable[[TextFile, TextIO], list[str]]  # returns notes for the user


def can_convert(file: TextFile) -> bool:
    return file.suffix in _CONVERTERS


def convert_file(file: TextFile, output_path: Path) -> tuple[TextFile, list[str]]:
    """Write the text of `file` to `output_path`. Return the new file, and notes for the user."""
    with (
        output_path.open("w", encoding="utf-8", errors="replace", newline="") as output,
        report_read_errors(file.display_name),
    ):
        _check_memory_limit(file)
        notes = _CONVERTERS[file.suffix](file, output)
    suffix = WORKBOOK_SUFFIX if file.suffix in _WORKBOOK_SUFFIXES else file.suffix
    return TextFile(output_path, file.display_name, "utf-8", file.is_discovered, suffix), notes


def _check_memory_limit(file: TextFile) -> None:
    size = file.size
    if file.suffix in BINARY_SUFFIXES and zipfile.is_zipfile(file.path):
        with zipfile.ZipFile(file.path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
    max_size = min(limits.MAX_OFFICE_FILE_BYTES, limits.MAX_CORPUS_BYTES)
    if size > max_size:
        message = _(
            "{file} is over the limit of {megabytes:,g} MB, decompressed, for its file type. "
            "Save it as plain text or CSV."
        )
        raise UserError(message.format(file=file.display_name, megabytes=max_size / 1e6))


def _convert_docx(file: TextFile, output: TextIO) -> list[str]:
    import docx

    with file.path.open("rb") as stream:
        output.writelines(line + "\n" for line in _iter_docx_lines(docx.Document(stream)))
    return []


def _iter_docx_lines(document: Any) -> Iterator[str]:
    """Yield each paragraph, and each row of a table with tabs between its cells."""
    for block in document.iter_inner_content():
        if hasattr(block, "rows"):
            yield from ("\t".join(cell.text for cell in row.cells) for row in block.rows)
        else:
            yield block.text


def _convert_workbook(file: TextFile, output: TextIO) -> list[str]:
    """Write the sheet with the most rows: a first sheet may be a cover or a summary."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    with file.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
        sheets = [
            workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
            for metadata in workbook.sheets_metadata
            if metadata.typ == SheetTypeEnum.WorkSheet
        ]
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        return []
    largest_sheet = max(sheets, key=lambda sheet: sheet.height)
    leading_cells = [""] * (largest_sheet.start or (0, 0))[1]  # so that column 2 is column B
    writer = csv.writer(output, lineterminator="\n")
    for row in largest_sheet.iter_rows():
        writer.writerow([*leading_cells, *_format_cells(row)])
        check_size_limit(output.buffer.tell(), file.display_name)  # cells can share one string
    other_names = [sheet.name for sheet in sheets if sheet is not largest_sheet]
    if not other_names:
        return []
    message = _("Read the sheet {name} of {file}, and not {other_names}.")
    return [
        message.format(
            name=largest_sheet.name, file=file.display_name, other_names=", ".join(other_names)
        )
    ]


def _format_cells(row: Iterable[object]) -> Iterator[str]:
    """Format the values as a spreadsheet's CSV export does."""
    for value in row:
        if isinstance(value, float) and value.is_integer():
            yield str(int(value))
        elif isinstance(value, bool):
            yield str(value).upper()
        else:
            yield str(value)


def _convert_rtf(file: TextFile, output: TextIO) -> list[str]:
    from striprtf.striprtf import rtf_to_text

    text = rtf_to_text("".join(file.iter_text()))
    output.write(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))  # pairs \u
    return [_("Read the text of RTF files, without their markup.")]


def _convert_subtitles(file: TextFile, output: TextIO) -> list[str]:
    from pysubs2 import SSAFile

    text = "".join(file.iter_text())
    if file.suffix == ".vtt":
        text = _strip_webvtt_metadata(text)
    subtitles = SSAFile.from_string(text, file.suffix.removeprefix("."))
    output.writelines(event.plaintext + "\n" for event in subtitles if event.is_text)
    return [_("Read the text of subtitle files, without their timestamps.")]


def _strip_webvtt_metadata(text: str) -> str:
    """Remove comments, styles, cue identifiers and inline timestamps, which pysubs2 keeps as text."""
    cues = re.findall(r"(?m)^.*-->.*(?:\n.+)*", text)  # from a timing line to the next empty line
    return re.sub(r"<[\d:.]+>", "", "\n\n".join(cues))


_CONVERTERS: dict[str, _Converter] = {
    ".docx": _convert_docx,
    ".rtf": _convert_rtf,
    **dict.fromkeys(_WORKBOOK_SUFFIXES, _convert_workbook),
    **dict.fromkeys((".srt", ".vtt", ".ass", ".ssa"), _convert_subtitles),
}
