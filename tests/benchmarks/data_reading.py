"""Benchmarks of reading corpora: format detection on real files, and large tables."""

import csv
import json
import random
import subprocess
import sys
from collections import Counter

from rnn_tui.engine.data.corpus_builder import inspect
from rnn_tui.engine.data.inspection import ColumnChoiceError
from rnn_tui.engine.errors import UserError
from tests.benchmarks.bench import print_row

READINGS = ["text", "lines", "documents", "table", "unusable"]  # the last: refused, or one item
# A new process, so that its peak resident memory (VmHWM, in kB) is that of the preparation alone.
PREPARATION_SCRIPT = """
import sys
import tempfile
import time
from pathlib import Path

from rnn_tui.engine.runs.preparation import prepare_run
from rnn_tui.engine.settings import RunSettings

with tempfile.TemporaryDirectory() as directory:
    start_seconds = time.process_time()
    prepared = prepare_run(sys.argv[1], RunSettings(device="cpu"), Path(directory))
    seconds = time.process_time() - start_seconds
peak_kilobytes = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(prepared.inspection.item_count, seconds, peak_kilobytes)
"""


def detect_reading(path):
    """Return one of READINGS. A request to choose the columns counts as a table."""
    try:
        inspection = inspect(path)
    except ColumnChoiceError:
        return "table"
    except UserError:
        return "unusable"
    if inspection.item_count == 1:
        return "unusable"
    return "table" if inspection.columns or inspection.format == "tags" else str(inspection.format)


def benchmark_detection(context):
    """The confusion matrix of format detection, on the files DATA/SET/READING/KIND/*."""
    for set_name in context.get_cases("detection"):
        root = context.get_dataset_path(set_name)
        counts_by_kind = {}
        errors = []
        for path in sorted(root.glob("*/*/*")):
            expected, kind, _ = path.relative_to(root).parts
            actual = detect_reading(path)
            counts_by_kind.setdefault(f"{expected}: {kind}", Counter())[actual] += 1
            if actual != expected:
                errors.append(f"{path.relative_to(root)} is read as {actual}")
        print_row(set_name, *READINGS)
        for kind, counts in counts_by_kind.items():
            print_row(kind, *(counts[reading] for reading in READINGS))
        file_count = sum(counts.total() for counts in counts_by_kind.values())
        print(
            f"{1 - len(errors) / file_count:.1%} of {file_count} files are right", *errors, sep="\n"
        )


def write_table(path, row_count, text, text_length):
    """Write rows with an ID, a date, a passage of `text` and a count, as CSV or JSON Lines."""
    rng = random.Random(0)
    names = ["id", "date", "text", "likes"]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        if path.suffix == ".csv":
            writer.writerow(names)
        for index in range(row_count):
            start = rng.randrange(len(text) - text_length)
            row = [index, "2020-03-01", text[start : start + text_length], rng.randrange(1000)]
            if path.suffix == ".csv":
                writer.writerow(row)
            else:
                file.write(json.dumps(dict(zip(names, row, strict=True))) + "\n")


def benchmark_tables(context):
    """CPU time and peak memory to prepare a 1M-row CSV and 500 MB of JSON Lines, and a tenth of each."""
    text = context.read_corpus("shakespeare")
    print_row("File", "Rows", "Size", "CPU time", "Peak memory")
    for suffix in context.get_cases("csv", "jsonl"):
        for row_count in (100_000, 1_000_000):
            path = context.temporary_directory / f"table.{suffix}"
            write_table(path, row_count, text, 100 if suffix == "csv" else 430)
            output = subprocess.check_output([sys.executable, "-P", "-c", PREPARATION_SCRIPT, path])
            item_count, seconds, peak_kilobytes = map(float, output.split())
            size = f"{path.stat().st_size / 1e6:.0f} MB"
            print_row(
                suffix,
                f"{item_count:,.0f}",
                size,
                f"{seconds:.1f} s",
                f"{peak_kilobytes / 1e3:.0f} MB",
            )
            path.unlink()
