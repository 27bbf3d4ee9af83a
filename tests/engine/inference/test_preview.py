from dataclasses import replace
from unittest import mock

import pytest

from rnn_tui.engine import Model
from rnn_tui.engine.enums import DataFormat
from rnn_tui.engine.inference.preview import generate_preview
from rnn_tui.engine.runs import metrics_logger
from tests.engine.data.corpus_helpers import store_corpus
from tests.engine.inference.model_helpers import make_counting_checkpoint
from tests.helpers import make_random_checkpoint, make_random_model, write_file


@pytest.mark.parametrize(
    "table", ['a,"b\nb"\n' * 9, f"a,{'b' * 30_000}\n"], ids=["multiline", "long"]
)
def test_preview_uses_inputs_of_complete_rows(tmp_path, table):
    corpus = store_corpus(write_file(tmp_path, table), "pairs", tmp_path / "run")
    tokens = corpus.metadata.tokens
    checkpoint = replace(make_random_checkpoint(tokens=tokens), format=DataFormat.PAIRS)
    checkpoint.weights["output.bias"][tokens.index("b")] = 100
    preview = generate_preview(Model(checkpoint, "", corpus.directory), seed=0)
    assert {line.partition(" → ")[0] for line in preview.split("\n")} == {"a"}


def test_preview_marks_truncated_items():
    preview = generate_preview(Model(make_counting_checkpoint("lines", 71), ""), seed=0)
    assert preview.split("\n") == ["a" * 70 + "…"] * 8


@pytest.mark.parametrize(("weight_count", "length"), [(5e6, 160), (5e7, 80), (1e9, 40)])
def test_larger_model_has_a_shorter_preview(weight_count, length):
    with mock.patch(
        "rnn_tui.engine.inference.preview.count_dense_weights", return_value=int(weight_count)
    ):
        assert len(generate_preview(make_random_model(), seed=0)) == length


@pytest.mark.parametrize(("cpu_seconds", "preview_count"), [(0.1, 6), (1, 2)])
def test_slow_preview_is_skipped_at_some_saves(tmp_path, cpu_seconds, preview_count):
    state_writer = mock.Mock()
    logger = metrics_logger.MetricsLogger(tmp_path, state_writer)
    with mock.patch.object(metrics_logger, "time") as clock:
        clock.thread_time.side_effect = [0, cpu_seconds] * 6
        for save_time in range(0, 120, 20):
            clock.monotonic.return_value = save_time
            logger.log_preview(make_random_checkpoint())
    assert state_writer.update.call_count == preview_count
