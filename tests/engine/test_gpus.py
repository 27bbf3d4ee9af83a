"""GPU discovery, with NVML mocked."""

from dataclasses import replace

import pynvml
import pytest

from rnn_tui.engine import gpus
from rnn_tui.engine.gpus import GpuInfo
from tests.engine.gpu_mocks import GPU_UUIDS, install_mock_nvml


@pytest.fixture(autouse=True)
def mock_nvml(monkeypatch):
    install_mock_nvml(monkeypatch)


@pytest.mark.parametrize(
    ("visible_devices", "nvml_indices"),
    [("2,0", [2, 0]), ("GPU-bbb2,GPU-a", [1, 0]), ("0,7,1", [0]), ("", []), ("-1", [])],
)
def test_cuda_visible_devices_filters_and_reindexes(monkeypatch, visible_devices, nvml_indices):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible_devices)
    expected = [
        (f"cuda:{cuda_index}", GPU_UUIDS[nvml_index])
        for cuda_index, nvml_index in enumerate(nvml_indices)
    ]
    assert [(gpu.device, gpu.uuid) for gpu in gpus.list_visible_gpus()] == expected


def test_unsupported_utilization_query_gives_none():
    assert [replace(gpu, peak_flops=None) for gpu in gpus.list_gpus()[1:]] == [
        GpuInfo(1, GPU_UUIDS[1], "H100", 87, free_bytes=70 << 30, total_bytes=80 << 30),
        GpuInfo(2, GPU_UUIDS[2], "H100", None, free_bytes=40 << 30, total_bytes=80 << 30),
    ]


def test_gpu_name_with_invalid_utf_8_is_replaced(monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlDeviceGetName", lambda _: b"\xf8\x95".decode())
    expected = [("GPU", uuid) for uuid in GPU_UUIDS]
    assert [(gpu.name, gpu.uuid) for gpu in gpus.list_gpus()] == expected


@pytest.mark.parametrize(
    ("capability", "core_count", "megahertz", "datasheet_flops"),
    [((7, 5), 2560, 1590, 65e12), ((8, 0), 6912, 1410, 312e12), ((8, 9), 7424, 2040, 121e12)],
    ids=["T4", "A100", "L4"],
)
def test_peak_flops_match_the_datasheet(
    monkeypatch, capability, core_count, megahertz, datasheet_flops
):
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCudaComputeCapability", lambda _: capability)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetNumGpuCores", lambda _: core_count)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMaxClockInfo", lambda *_: megahertz)
    assert gpus.list_gpus()[0].peak_flops == pytest.approx(datasheet_flops, rel=0.01)
