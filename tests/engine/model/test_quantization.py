import numpy as np
import pytest

from rnn_tui.engine import load
from rnn_tui.engine.model.quantization import decode_matrix, encode_matrix
from rnn_tui.engine.runs import paths
from tests.helpers import generate_prose, train_in_process


@pytest.mark.parametrize("seed", range(10))
def test_rows_keep_seven_bits_and_a_second_encoding_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, [5000, 40]))
    matrix = (rng.normal(size=shape) * 10 ** rng.uniform(-12, 12, (shape[0], 1))).astype(np.float32)
    matrix[rng.integers(shape[0])] = 0
    decoded = decode_matrix(encode_matrix(matrix), shape)
    assert (np.abs(decoded - matrix) <= np.abs(matrix).max(1, keepdims=True) / 127).all()
    np.testing.assert_array_equal(decode_matrix(encode_matrix(decoded), shape), decoded)


@pytest.mark.parametrize("data", [b"", b"not zlib", encode_matrix(np.ones((2, 2))).tobytes()])
def test_invalid_encoding_is_rejected(data):
    with pytest.raises(ValueError):
        decode_matrix(np.frombuffer(data, np.uint8), (3, 3))


def test_finished_run_stores_small_snapshots_with_the_same_loss(corpus_file):
    run = train_in_process(corpus_file, steps=65, hidden=48, ngram_buckets=2**14, sync_interval=1)
    text = generate_prose(2000, seed=1)
    best = np.mean(load(run.name).score(text))
    best_bytes = (run.directory / paths.BEST_CHECKPOINT).stat().st_size
    assert (run.directory / paths.SNAPSHOT_TEMPLATE.format(64)).stat().st_size < best_bytes / 4
    assert np.mean(load(f"{run.name}@64").score(text)) == pytest.approx(best, abs=5e-3)
