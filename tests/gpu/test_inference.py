"""Inference on a CUDA GPU."""

import numpy as np
import pytest
import torch

from rnn_tui.engine import load
from rnn_tui.engine.inference import backend_selection
from tests.gpu import backend_parity
from tests.helpers import make_random_checkpoint

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a CUDA GPU")


class TestCudaParity(backend_parity.BackendParity):
    device = "cuda"


@pytest.mark.filterwarnings("error:Continuing on the CPU")
@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_loaded_model_scores_on_the_gpu(tmp_path, monkeypatch, device):
    monkeypatch.setattr(backend_selection, "is_gpu_faster", lambda *_, **__: True)
    path = tmp_path / "model.safetensors"
    make_random_checkpoint().save(path)
    allocation_count = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    scores = load(path, device=device).score("abcabc")
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > allocation_count
    np.testing.assert_allclose(scores, load(path, device="cpu").score("abcabc"), atol=1e-4)
