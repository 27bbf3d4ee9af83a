import json
import random

from rnn_tui.engine.runs.metrics import MetricsReader, MetricsRow, format_metrics_csv

HEADER = "step,seconds,loss,val_loss,learning_rate,gradient_norm,chars_per_second"
RECORDS = [
    {"step": 1, "seconds": 0.1, "loss": 3.0},
    {"step": 5, "seconds": 0.5, "val_loss": 2.5},
    {"step": 5, "seconds": 0.6, "loss": 2.0, "learning_rate": 0.0, "gradient_norm": 0.5},
    {"step": 9, "seconds": 0.9, "loss": 1.0, "chars_per_second": 800},
]


def encode_records(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def read_records(directory, records):
    file = directory / "metrics.jsonl"
    file.write_bytes(encode_records(records))
    return MetricsReader(file).refresh()


def test_records_of_one_step_are_one_row(tmp_path):
    reader = read_records(tmp_path, RECORDS)
    assert reader.to_csv().splitlines() == [
        HEADER,
        "1,0.1,3.0,,,,",
        "5,0.6,2.0,2.5,0.0,0.5,",
        "9,0.9,1.0,,,,800.0",
    ]
    assert [",".join(row) for row in reader.to_dicts()] == [HEADER] * 3
    assert reader.get_series("learning_rate") == [(5, 0.6, 0.0)]
    assert reader.get_series("accuracy") == []


def test_resume_voids_the_later_rows(tmp_path):
    resumed = {"step": 7, "seconds": 0.8, "loss": 1.5}
    reader = read_records(tmp_path, [*RECORDS, {"resume": 5}, resumed])
    assert [row.step for row in reader.rows] == [1, 5, 7]
    assert [point.step for point in reader.train] == [1, 5, 7]
    assert reader.get_series("chars_per_second") == []


def test_result_does_not_depend_on_where_reads_split_the_file(tmp_path):
    data = encode_records(RECORDS) + b'{"step": 1\n' + encode_records([{"resume": 1}, *RECORDS[1:]])
    expected = read_records(tmp_path, RECORDS).rows
    rng = random.Random(0)
    file = tmp_path / "growing"
    for _ in range(20):
        reader = MetricsReader(file)
        for end in [*sorted(rng.sample(range(len(data)), 6)), len(data)]:
            file.write_bytes(data[:end])
            previous_rows = list(reader.rows)
            previous_revision = reader.revision
            reader.refresh()
            assert reader.rows == previous_rows or reader.revision > previous_revision
        assert reader.rows == expected


def test_table_of_several_runs_has_safe_names_and_any_accuracy():
    rows_by_run = {"=a": [MetricsRow(1, 0.5, 2.0)], "b": [MetricsRow(2, 1.0, accuracy=0.25)]}
    assert format_metrics_csv(rows_by_run).splitlines() == [
        f"run,{HEADER},accuracy",
        "'=a,1,0.5,2.0,,,,,",
        "b,2,1.0,,,,,,0.25",
    ]
