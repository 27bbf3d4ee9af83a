import pytest

from rnn_tui.engine import UserError
from tests.engine.data.corpus_helpers import read_corpus
from tests.helpers import write_file


@pytest.mark.parametrize("content", ["", " \n\n", "\ufeff"])
def test_blank_file_is_rejected(tmp_path, content):
    with pytest.raises(UserError, match="no text"):
        read_corpus(write_file(tmp_path, content))


def test_large_vocabulary_round_trips(tmp_path):
    text = "".join(map(chr, [*range(0x4E00, 0x6000), *range(0x1F600, 0x1F640), 0x20BB7]))
    assert read_corpus(write_file(tmp_path, text)).text == text
