"""Synthetic runs with chosen settings and metrics, and checks of rendered rows."""

import json
from dataclasses import replace

from rnn_tui.engine import open_run
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.serialization import write_json
from rnn_tui.tui.themes import get_light_palette

PALETTE = get_light_palette()


def is_braille(char):
    return "\u2801" <= char <= "\u28ff"


def has_curve(text):
    return any(map(is_braille, text))


def join_rows(rows):
    return ["".join(text for text, _ in row) for row in rows]


def write_metrics(run, records):
    lines = [json.dumps({"seconds": record["step"] / 10} | record) + "\n" for record in records]
    (run.directory / paths.METRICS_FILE).write_text("".join(lines))


def copy_run(source_name, name, lr, val_loss, point_count=100, **state_fields):
    """Return a run without weights whose validation loss falls to `val_loss` at step 1,000."""
    source = open_run(source_name)
    run = Run(source.directory.with_name(name))
    run.directory.mkdir()
    request = source.request
    replace(request, settings=replace(request.settings, lr=lr)).save(run.directory)
    write_json(run.directory / paths.CONFIG_FILE, replace(source.recipe, learning_rate=lr))
    replace(source.state, step=1000, val_loss=val_loss, **state_fields).save(run.directory)
    records = []
    for index in range(1, point_count + 1):
        step = 1000 * index // point_count if point_count <= 1000 else index
        remaining_fraction = 1 - index / point_count
        record = {
            "step": step,
            "loss": val_loss - 0.1 + 2 * remaining_fraction**4,
            "learning_rate": lr * remaining_fraction,
            "gradient_norm": 0.5 + index % 7 / 10,
            "chars_per_second": 20_000 + index % 5 * 100,
        }
        if index % (point_count // 10) == 0:
            record["val_loss"] = val_loss + remaining_fraction
        records.append(record)
    write_metrics(run, records)
    return run
