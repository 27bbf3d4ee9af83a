"""Event files, as TensorBoard's own reader and Markdown renderer see them."""

import errno
import html
import re

import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html
from tensorboard.util.tensor_util import make_ndarray

from rnn_tui.engine.export.tensorboard import TensorBoardWriter
from tests.helpers import train_in_process, write_file
from tests.test_imports import list_imported_modules


def read_events(directory):
    """Return the (step, value) pairs by tag."""
    accumulator = EventAccumulator(str(directory), tensor_size_guidance={"scalars": 0, "text": 0})
    accumulator.Reload()
    return {
        tag: [(e.step, make_ndarray(e.tensor_proto).item()) for e in accumulator.Tensors(tag)]
        for tag in accumulator.Tags()["tensors"]
    }


def write_losses(directory, start_step, losses):
    writer = TensorBoardWriter(directory, start_step, pytest.fail)
    for step, loss in enumerate(losses, start_step + 1):
        writer.write_metrics(step, {"loss": loss})
    writer.close()


def test_run_writes_the_values_of_its_history(corpus_file, tmp_path):
    run = train_in_process(
        corpus_file, name="唐诗", steps=20, hidden=8, tensorboard=str(tmp_path / "logs")
    )
    events = read_events(tmp_path / "logs" / "唐诗")
    for tag, metric in {
        "loss/train": "loss",
        "loss/validation": "val_loss",
        "optimizer/learning_rate": "learning_rate",
        "optimizer/gradient_norm": "gradient_norm",
        "throughput/chars_per_second": "chars_per_second",
    }.items():
        expected = [(p.step, pytest.approx(p.value)) for p in run.history.get_series(metric)]
        assert expected
        assert events[tag] == expected
    assert events["sample/text_summary"][-1][0] == 20


def test_restart_voids_the_events_after_its_step(tmp_path):
    write_losses(tmp_path, 0, [9, 8, 7, 6])
    write_losses(tmp_path, 2, [5])
    assert read_events(tmp_path)["loss/train"] == [(1, 9), (2, 8), (3, 5)]
    write_losses(tmp_path, 0, [4])  # a new run with a reused name
    assert read_events(tmp_path)["loss/train"] == [(1, 4)]


def test_sample_is_not_rendered_as_markdown(tmp_path):
    text = "# 唐\n\n```\n<b>*a*</b> &amp;\n\n\n![x](x.png)\r- [y](y)\n[z]: z.html\n| a |\n|---|"
    writer = TensorBoardWriter(tmp_path, 0, pytest.fail)
    writer.write_sample(1, text)
    writer.close()
    ((_, markdown),) = read_events(tmp_path)["sample/text_summary"]
    rendered = re.fullmatch(r"<pre><code>([^<]*)</code></pre>", markdown_to_safe_html(markdown))
    assert html.unescape(rendered[1]) == text.replace("\r", "␍") + "\n"


def test_unusable_directory_gives_one_warning(tmp_path):
    warnings = []
    writer = TensorBoardWriter(write_file(tmp_path, "") / "run", 0, warnings.append)
    writer.write_metrics(1, {"loss": 1})
    writer.close()
    assert len(warnings) == 1
    assert "Not a directory" in warnings[0]


def test_full_disk_gives_one_warning(tmp_path, monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    warnings = []
    writer = TensorBoardWriter(tmp_path, 0, warnings.append)
    monkeypatch.setattr("tensorboardX.record_writer.RecordWriter.write", raise_disk_full)
    for step in range(50):
        writer.write_metrics(step, {"loss": 1})
    writer.close()
    assert len(warnings) == 1
    assert "No space left" in warnings[0]


def test_optional_libraries_are_not_imported_until_used():
    modules = list_imported_modules(
        "from rnn_tui.engine import *\n"
        "from rnn_tui.engine.runs import metrics_logger, worker\n"
        "from rnn_tui.engine.export import model_file, tensorboard"
    )
    assert not modules & {"tensorboardX", "google.protobuf", "onnx", "jinja2"}
