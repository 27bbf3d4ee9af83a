"""Device and precision selection, with NVML and torch's device queries mocked."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from rnn_tui.engine import UserError, gpus
from rnn_tui.engine.training.device import has_native_bf16, select_device
from tests.engine.gpu_mocks import GPU_UUIDS, install_mock_nvml


def set_available_backend(monkeypatch, device_type):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: device_type == "cuda")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: device_type == "mps")


@pytest.fixture
def compute_capabilities(monkeypatch):
    """Mock torch.cuda as in the PyPI wheel. A test may edit the returned list, with one per GPU."""
    capabilities = [(9, 0)] * len(GPU_UUIDS)

    def get_properties(index):
        major, minor = capabilities[index]
        uuid = GPU_UUIDS[index].removeprefix("GPU-")
        return SimpleNamespace(uuid=uuid, name="Mock GPU", major=major, minor=minor)

    architectures = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
    install_mock_nvml(monkeypatch)
    set_available_backend(monkeypatch, "cuda")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(GPU_UUIDS))
    monkeypatch.setattr(torch.cuda, "get_device_properties", get_properties)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: architectures)
    monkeypatch.setattr(torch.version, "cuda", "13.2")
    monkeypatch.setattr(torch, "as_tensor", lambda values, device: torch.from_numpy(values))
    return capabilities


def test_auto_selects_by_fewest_runs_then_most_free_memory(compute_capabilities):
    busy_uuids = []
    for expected_index in (1, 2, 0, 1):
        device = select_device("auto", busy_uuids)
        assert device.torch_device == torch.device("cuda", expected_index)
        busy_uuids.extend(device.gpu_uuids)
    with pytest.raises(UserError, match="no cuda:3"):
        select_device("cuda:3", [])


@pytest.mark.parametrize(("cuda_version", "remedy"), [(None, "CUDA build"), ("13.0", "driver")])
def test_gpu_that_torch_cannot_initialize_is_reported(monkeypatch, cuda_version, remedy):
    install_mock_nvml(monkeypatch)
    set_available_backend(monkeypatch, "cpu")
    monkeypatch.setattr(torch.version, "cuda", cuda_version)
    assert remedy in select_device("auto", []).warning
    with pytest.raises(UserError, match=remedy):
        select_device("cuda", [])


def test_auto_skips_a_gpu_without_kernels_and_names_the_wheel(compute_capabilities):
    compute_capabilities[1] = (7, 0)
    assert select_device("auto", []).torch_device == torch.device("cuda", 2)
    with pytest.raises(UserError, match=r"cuda:1 .*7\.0.*whl/cu126"):
        select_device("cuda:1", [])
    compute_capabilities[:] = [(6, 0), (6, 1), (7, 0)]
    device = select_device("auto", [])
    assert device.type == "cpu"
    assert "whl/cu126" in device.warning
    with pytest.raises(UserError, match="whl/cu126"):
        select_device("cuda", [])


@pytest.mark.parametrize(
    ("architectures", "capability", "expected_type"),
    [
        (["sm_86"], (8, 9), "cuda"),
        (["sm_86"], (8, 0), "cpu"),
        (["sm_90"], (12, 0), "cpu"),
        (["sm_90", "compute_90"], (12, 0), "cuda"),
        (["sm_100a", "compute_100a"], (10, 3), "cpu"),
        (["sm_100f"], (10, 3), "cuda"),
        (["gfx90a", "gfx1100"], (9, 0), "cuda"),
    ],
)
def test_gpu_is_selected_only_with_compatible_kernels(
    compute_capabilities, monkeypatch, architectures, capability, expected_type
):
    compute_capabilities[:] = [capability] * len(GPU_UUIDS)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: architectures)
    assert select_device("auto", []).type == expected_type


@pytest.mark.parametrize("device_type", ["cuda", "mps"])
def test_device_with_an_incorrect_ngram_hash_is_rejected(
    compute_capabilities, monkeypatch, device_type
):
    set_available_backend(monkeypatch, device_type)
    assert select_device("auto", []).type == device_type
    multiply = torch.Tensor.__mul__
    monkeypatch.setattr(torch.Tensor, "__mul__", lambda a, b: multiply(a, b) & 0xFFFFFFFF)
    device = select_device("auto", [])
    assert device.type == "cpu"
    assert "n-gram hash" in device.warning
    with pytest.raises(UserError, match="n-gram hash"):
        select_device(device_type, [])


def test_amd_driver_causes_no_nvidia_warning(monkeypatch):
    set_available_backend(monkeypatch, "cpu")
    monkeypatch.setattr(gpus, "list_gpus", list)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "exists", lambda path: path == Path("/dev/kfd"))
        warning = select_device("auto", []).warning
        device_type = gpus.resolve_device_type("cuda")  # ROCm builds of torch use this name too
    assert (warning, device_type) == (None, "cuda")


@pytest.mark.parametrize("feature", ["avx512_bf16", "amx_bf16", "avx2"])
@pytest.mark.parametrize("onednn_supports_bf16", [False, True])
def test_bf16_requires_cpu_instructions_and_onednn(monkeypatch, feature, onednn_supports_bf16):
    def mock_forward(*_):
        assert torch.is_autocast_enabled("cpu")
        if not onednn_supports_bf16:
            raise RuntimeError("could not create a primitive descriptor")

    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {feature: True})
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.nn.LSTM, "forward", mock_forward)
    rng_state = torch.get_rng_state()
    assert has_native_bf16() == (feature != "avx2" and onednn_supports_bf16)
    assert torch.equal(torch.get_rng_state(), rng_state)
