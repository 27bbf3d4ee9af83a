"""Tests that need a CUDA GPU. `tests/gpu/run` runs them where the package is not installed."""

import pytest
import torch

from rnn_tui.engine import gpus, load, train
from rnn_tui.engine.training.cuda_graph import try_enable_cuda_graph
from rnn_tui.engine.training.device import select_device
from tests.engine.training.step_helpers import create_train_step
from tests.helpers import generate_prose, resume_in_process, train_in_process

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a CUDA GPU")


@pytest.mark.parametrize("optimizer", ["adam", "muon", "rmsprop", "sgd"])
@pytest.mark.parametrize("cell", ["lstm", "gru", "rnn"])
def test_step_has_no_host_sync_and_is_captured_in_a_graph(cell, optimizer):
    step, batches = create_train_step("cuda", cell, optimizer, torch.float16, hidden_size=128)
    step(batches[0], 0.1)  # initializes cuDNN and cuBLAS
    torch.cuda.set_sync_debug_mode("error")
    try:
        step(batches[1], 0.1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    step.pop_metrics()
    assert try_enable_cuda_graph(step, batches) is None


@pytest.mark.parametrize("corpus", ["latex", "names", "tang-poems", "dates", "word-starts"])
def test_worker_process_trains_every_format_with_a_cuda_graph(corpus):
    state = train(corpus, time=3).wait()
    assert (state.status, state.precision) == ("finished", "fp16"), state.error
    assert state.val_loss < 0.9 * state.baseline
    assert not [note for note in state.notes if "CUDA graph" in note]


def test_gpu_loss_matches_numpy_and_run_resumes_on_either_device(corpus_file):
    # The validation split is one passage: 257 characters, of which the first is only an input.
    run = train_in_process(corpus_file, steps=200, device="cuda", val=257 / 30_000)
    gpu_loss = run.state.val_loss
    numpy_loss = -sum(load(run.name).score(generate_prose()[-257:])[1:]) / 256
    assert numpy_loss == pytest.approx(gpu_loss, rel=0.02)
    for device in ("cpu", "cuda"):
        state = resume_in_process(run.name, time=1, device=device).state
        assert (state.status, state.device.partition(":")[0]) == ("finished", device)
        assert state.val_loss < 1.05 * gpu_loss


def test_nvml_and_torch_report_the_same_gpu_uuid():
    gpus_by_uuid = {gpu.uuid: gpu for gpu in gpus.list_visible_gpus()}
    assert gpus_by_uuid[select_device("auto", []).gpu_uuids[0]].free_bytes > 0
