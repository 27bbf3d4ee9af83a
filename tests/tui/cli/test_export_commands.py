import csv
import json

import onnx
import pytest

from rnn_tui.engine import UserError, load, open_run
from rnn_tui.tui.cli.app import dispatch

COLUMNS = [
    "step", "seconds", "loss", "val_loss", "learning_rate", "gradient_norm", "chars_per_second",
]  # fmt: skip


@pytest.fixture
def run_command(finished_runs, capsys):
    def run(*arguments):
        assert dispatch(list(map(str, arguments))) == 0
        return capsys.readouterr()

    return run


def test_metrics_are_the_same_as_a_table_csv_and_json(run_command):
    rows = json.loads(run_command("metrics", "prose", "--json").out)
    assert rows == open_run("prose").history.to_dicts()
    assert list(rows[-1]) == COLUMNS
    assert None not in rows[-1].values()
    csv_rows = csv.DictReader(run_command("metrics", "prose", "--csv").out.splitlines())
    assert [{k: float(v) if v else None for k, v in row.items()} for row in csv_rows] == rows
    header, *lines = run_command("metrics", "prose").out.splitlines()
    assert len(lines) == len(rows)
    column_end = header.index("VAL LOSS") + len("VAL LOSS")
    assert lines[-1][:column_end].endswith(f" {rows[-1]['val_loss']:.4f}")


def test_metrics_of_a_run_without_any(run_command):
    (open_run("list").directory / "metrics.jsonl").unlink()
    assert run_command("metrics", "list") == ("", "list has logged no metrics. It is finished.\n")
    assert run_command("metrics", "list", "--csv").out == ",".join(COLUMNS) + "\n"
    assert run_command("metrics", "list", "--json").out == "[]\n"
    with pytest.raises(UserError, match="not both"):
        run_command("metrics", "list", "--json", "--csv")


def test_report_names_the_best_run(run_command, tmp_path):
    result = run_command("report", "li*", "--output", tmp_path / "report.html")
    assert "The best run is list," in result.err
    assert "The best run is list," in (tmp_path / "report.html").read_text()


def test_export_writes_the_format_of_the_suffix(run_command, tmp_path):
    run_command("export", "list", tmp_path / "m.safetensors")
    assert load(tmp_path / "m.safetensors").score("kala") == load("list").score("kala")
    run_command("export", tmp_path / "m.safetensors", tmp_path / "m.onnx")
    onnx.checker.check_model(tmp_path / "m.onnx")
    with pytest.raises(UserError, match="--force"):
        run_command("export", "prose", tmp_path / "m.onnx")
    assert "Wrote" in run_command("export", "prose", tmp_path / "m.onnx", "--force").err
