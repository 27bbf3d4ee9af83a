"""A mock of NVML with three GPUs."""

from types import SimpleNamespace

import pynvml

GPU_UUIDS = ["GPU-aaa1", "GPU-bbb2", "GPU-ccc3"]
_FREE_GIBIBYTES = [10, 70, 40]
_MIG_GPU_INDEX = 2  # reports no utilization


def _get_utilization(index):
    if index == _MIG_GPU_INDEX:
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
    return SimpleNamespace(gpu=87)


def _get_memory_info(index):
    return SimpleNamespace(free=_FREE_GIBIBYTES[index] << 30, total=80 << 30)


def install_mock_nvml(monkeypatch):
    """Make all three GPUs visible. A device handle is the GPU's index."""
    functions = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlDeviceGetCount": lambda: len(GPU_UUIDS),
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetUUID": lambda index: GPU_UUIDS[index],
        "nvmlDeviceGetName": lambda _: "NVIDIA H100",
        "nvmlDeviceGetMemoryInfo": _get_memory_info,
        "nvmlDeviceGetUtilizationRates": _get_utilization,
        "nvmlDeviceGetCudaComputeCapability": lambda _: (9, 0),
        "nvmlDeviceGetNumGpuCores": lambda _: 16896,
        "nvmlDeviceGetMaxClockInfo": lambda *_: 1980,
    }
    for name, function in functions.items():
        monkeypatch.setattr(pynvml, name, function)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
