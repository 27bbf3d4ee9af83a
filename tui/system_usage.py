"""The utilization of this machine's CPU or GPU, as text for the tab bar."""

import socket

from rnn_tui.engine.translation import ngettext
lazy from rnn_tui.engine import gpus, hardware

_BYTES_PER_GIB = 2**30


def query_usage(gpu_uuid: str | None) -> list[str]:
    """Describe the GPU `gpu_uuid`, else the GPU with the most free memory, else the CPU.

    Return several descriptions, from the longest to the shortest.
    """
    if visible_gpus := gpus.list_visible_gpus():
        default_gpu = max(visible_gpus, key=lambda gpu: gpu.free_bytes or 0)
        gpu = next((gpu for gpu in visible_gpus if gpu.uuid == gpu_uuid), default_gpu)
        device = gpu.device
        detail = gpu.name
        utilization = ""
        memory = ""
        if gpu.utilization_percent is not None:
            utilization = f"{gpu.utilization_percent}%"
        if gpu.free_bytes is not None and gpu.total_bytes is not None:
            memory = _format_memory(gpu.total_bytes - gpu.free_bytes, gpu.total_bytes)
    else:
        usage = hardware.get_cpu_usage()
        core_count = hardware.get_cpu_core_count()
        device = "CPU"
        detail = ngettext("{count} core", "{count} cores", core_count).format(count=core_count)
        utilization = f"{usage.utilization_percent:.0f}%"
        memory = _format_memory(usage.used_memory_bytes, usage.total_memory_bytes)
    host_name = socket.gethostname().partition(".")[0]
    variants = (
        (host_name, "·", device, detail, utilization, memory),
        (device, detail, utilization, memory),
        (device, utilization, memory),
        (device, utilization),
    )
    return [" ".join(filter(None, parts)) for parts in variants]


def _format_memory(used_bytes: int, total_bytes: int) -> str:
    return f"{used_bytes / _BYTES_PER_GIB:.1f}/{total_bytes / _BYTES_PER_GIB:.0f} GB"
