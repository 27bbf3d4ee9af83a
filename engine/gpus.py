"""GPU discovery through NVML, which needs neither torch nor a CUDA context."""

__lazy_modules__ = ["pynvml"]

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pynvml

from rnn_tui.engine.enums import DeviceType
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.setting_spec import AUTO
from rnn_tui.engine.translation import _

# Dense fp16 FLOPs per CUDA core and cycle, from each compute capability up to the next one listed.
_FLOPS_PER_CORE_CYCLE = {
    (0, 0): 2,
    (7, 0): 16,
    (8, 0): 32,
    (8, 6): 8,
    (9, 0): 32,
    (10, 0): 64,
    (12, 0): 8,
}


@dataclass(frozen=True)
class GpuInfo:
    """A value that the driver does not report (under MIG, or with unified memory) is `None`."""

    index: int
    uuid: str
    name: str
    utilization_percent: int | None = None
    free_bytes: int | None = None
    total_bytes: int | None = None
    peak_flops: float | None = None  # for dense fp16 matrix products

    @property
    def device(self) -> str:
        return f"cuda:{self.index}"

    @property
    def summary(self) -> str:
        if self.free_bytes is None:
            return self.name
        message = _("{name} ({gigabytes:.1f} GB free)")
        return message.format(name=self.name, gigabytes=self.free_bytes / 2**30)


def list_gpus() -> list[GpuInfo]:
    """Return every NVIDIA GPU that responds, indexed as in nvidia-smi."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return []
    try:
        gpu_count = _query_nvml(pynvml.nvmlDeviceGetCount) or 0
        return [gpu for index in range(gpu_count) if (gpu := _query_gpu(index))]
    finally:
        _query_nvml(pynvml.nvmlShutdown)


def list_visible_gpus() -> list[GpuInfo]:
    """Return the GPUs that `CUDA_VISIBLE_DEVICES` allows, indexed as in `--device cuda:N`."""
    gpus = list_gpus()
    if (visible_devices := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return gpus
    visible_gpus: list[GpuInfo] = []
    for entry in map(str.strip, visible_devices.split(",")):
        matches = [gpu for gpu in gpus if _is_identified_by(gpu, entry)]
        if entry.startswith("MIG-") and gpus:
            matches = [GpuInfo(0, entry, "MIG slice")]
        if len(matches) != 1:  # CUDA ignores the first invalid entry and all that follow it
            break
        visible_gpus.append(replace(matches[0], index=len(visible_gpus)))
    return visible_gpus


def find_gpu(uuid: str) -> GpuInfo | None:
    return next((gpu for gpu in list_gpus() if gpu.uuid == uuid), None)


def parse_gpu_indices(device: str) -> list[int]:
    """Return the indices in a `--device` value: [0, 1] for `cuda:0,1`, and none for `cuda`."""
    indices = device.partition(":")[2]
    return list(dict.fromkeys(map(int, indices.split(",")))) if indices else []


def select_gpu_index(uuids: list[str], busy_uuids: list[str]) -> int:
    """Return the index in `uuids` of the GPU with the fewest runs, then the most free memory.

    `busy_uuids` has one entry for each active run.
    """
    free_bytes = {gpu.uuid: gpu.free_bytes or 0 for gpu in list_gpus()}
    return uuids.index(
        min(uuids, key=lambda uuid: (busy_uuids.count(uuid), -free_bytes.get(uuid, 0)))
    )


def has_nvidia_driver() -> bool:
    return Path("/dev/nvidiactl").exists() or bool(list_gpus())


def has_gpu_driver() -> bool:
    """Whether NVIDIA's or AMD's driver is loaded. ROCm builds of torch also use the name `cuda`."""
    return has_nvidia_driver() or Path("/dev/kfd").exists()


def resolve_device_type(device: str) -> DeviceType:
    """Predict, without torch, the type of device that a worker will use for `--device`.

    Raises `UserError` if the requested device does not exist.
    """
    if device == DeviceType.CPU:
        return DeviceType.CPU
    gpus = list_visible_gpus()
    has_mps = sys.platform == "darwin" and os.uname().machine == "arm64"
    if device == AUTO:
        if gpus:
            return DeviceType.CUDA
        return DeviceType.MPS if has_mps else DeviceType.CPU
    device_type = DeviceType(device.partition(":")[0])
    if device_type is DeviceType.MPS:
        exists = has_mps
    elif gpus:
        exists = max(parse_gpu_indices(device), default=0) < len(gpus)
    else:  # NVML lists none, so only torch can tell
        exists = has_gpu_driver()
    if not exists:
        available = [DeviceType.CPU, *(gpu.device for gpu in gpus)]
        if has_mps:
            available.append(DeviceType.MPS)
        message = _("This machine has no device {device}. It has {available}.")
        raise UserError(message.format(device=device, available=", ".join(available)))
    return device_type


def _is_identified_by(gpu: GpuInfo, entry: str) -> bool:
    """An entry of `CUDA_VISIBLE_DEVICES` is an index, or a UUID prefix that includes `GPU-`."""
    return entry == str(gpu.index) or (entry.startswith("GPU-") and gpu.uuid.startswith(entry))


def _query_gpu(index: int) -> GpuInfo | None:
    if (handle := _query_nvml(pynvml.nvmlDeviceGetHandleByIndex, index)) is None:
        return None
    memory = _query_nvml(pynvml.nvmlDeviceGetMemoryInfo, handle)
    utilization = _query_nvml(pynvml.nvmlDeviceGetUtilizationRates, handle)
    return GpuInfo(
        index,
        uuid=_query_nvml(pynvml.nvmlDeviceGetUUID, handle) or "",
        name=(_query_nvml(pynvml.nvmlDeviceGetName, handle) or "GPU").removeprefix("NVIDIA "),
        utilization_percent=None if utilization is None else utilization.gpu,
        free_bytes=None if memory is None else memory.free,
        total_bytes=None if memory is None else memory.total,
        peak_flops=_query_peak_flops(handle),
    )


def _query_peak_flops(handle: object) -> float | None:
    capability = _query_nvml(pynvml.nvmlDeviceGetCudaComputeCapability, handle)
    core_count = _query_nvml(pynvml.nvmlDeviceGetNumGpuCores, handle)
    megahertz = _query_nvml(pynvml.nvmlDeviceGetMaxClockInfo, handle, pynvml.NVML_CLOCK_SM)
    if not (capability and core_count and megahertz):
        return None
    generation = max(key for key in _FLOPS_PER_CORE_CYCLE if key <= tuple(capability))
    return float(core_count * megahertz * 1e6 * _FLOPS_PER_CORE_CYCLE[generation])


def _query_nvml(function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except (pynvml.NVMLError, UnicodeDecodeError):  # some WSL drivers return invalid UTF-8
        return None
