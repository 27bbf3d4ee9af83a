import pytest

from rnn_tui.engine.data.formats import FORMAT_HANDLERS
from rnn_tui.engine.data.special_tokens import EOS_ID
from tests.engine.data.corpus_helpers import generate_table, read_corpus
from tests.helpers import write_file


@pytest.mark.parametrize("data_format", ["lines", "pairs", "tags"])
def test_spans_of_any_id_prefix_are_its_complete_rows(tmp_path, data_format):
    ids = read_corpus(write_file(tmp_path, generate_table(8)), data_format).ids
    build_spans = FORMAT_HANDLERS[data_format].build_spans
    all_spans = build_spans(ids)
    for end in range(len(ids) + 1):
        spans = build_spans(ids[:end])
        expected = all_spans[: (ids[:end] == EOS_ID).sum()]
        for field in ("starts", "lengths", "prefix_lengths"):
            assert getattr(spans, field).tolist() == getattr(expected, field).tolist()
