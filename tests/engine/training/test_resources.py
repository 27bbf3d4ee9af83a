import pytest

from rnn_tui.engine import UserError
from tests.helpers import train_in_process


def test_parameter_limit_error_suggests_a_hidden_size(corpus_file):
    with pytest.raises(UserError, match=r"limit is 500M.*--hidden \d+ or less"):
        train_in_process(corpus_file, hidden=16000, layers=4)
