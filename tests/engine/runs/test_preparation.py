import shutil
from types import SimpleNamespace

import pytest

from rnn_tui.engine import UserError, list_runs, open_run, resume
from rnn_tui.engine.runs import paths, preparation
from rnn_tui.engine.runs.launcher import create_run
from rnn_tui.engine.settings import RunSettings
from rnn_tui.engine.training.resources import estimate_checkpoint_bytes
from tests.engine.data.corpus_helpers import generate_table
from tests.helpers import train_in_process, write_file


@pytest.mark.parametrize("data_format", ["pairs", "tags"])
def test_preview_accepts_a_table_longer_than_its_limit(tmp_path, monkeypatch, data_format):
    path = write_file(tmp_path, generate_table(100))
    settings = RunSettings.parse(format=data_format, device="cpu")
    for preview_length in range(500, 520):
        monkeypatch.setattr(preparation, "_PREVIEW_TOKEN_LIMIT", preview_length)
        assert 1 < preparation.preview_run(path, settings).config.sequence_length <= 20


def test_model_too_large_for_the_disk_is_rejected_before_training(corpus_file, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=130_000_000))
    settings = RunSettings.parse(layers=3, hidden=1024, time=3, device="cpu")
    with pytest.raises(UserError, match=r"needs [\d,]+ MB of disk .* 130 MB"):
        create_run(corpus_file, settings).lease.release()
    assert list_runs() == []


def test_disk_estimate_covers_the_checkpoints_of_a_run(corpus_file):
    run = train_in_process(corpus_file, steps=20, hidden=64, ngrams=3, batch=4, window=8)
    latest_path = run.directory / paths.LATEST_CHECKPOINT
    stored_bytes = sum(path.stat().st_size for path in run.directory.glob("*.safetensors"))
    # An atomic write briefly keeps two copies of the latest checkpoint.
    peak_bytes = stored_bytes + latest_path.stat().st_size
    assert peak_bytes <= estimate_checkpoint_bytes(run.recipe) <= 1.5 * peak_bytes


def test_resume_requires_disk_space_and_leaves_the_run_unchanged(finished_runs, monkeypatch):
    run = open_run("prose")
    before = (run.state, run.request, run.snapshots)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5_000_000))
    with pytest.raises(UserError, match=r"Resuming prose needs \d+ MB more of disk and 5 MB"):
        resume(run, time=1)
    assert (run.state, run.request, run.snapshots) == before
