"""CPU cores and memory available to this process, within its cgroup limits."""

__lazy_modules__ = ["psutil"]

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_CPU_SAMPLE_SECONDS = 0.25
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_PROC_DIRECTORY = Path("/proc")
_PROCESS_CGROUP_FILE = Path("/proc/self/cgroup")


class CpuUsage(NamedTuple):
    utilization_percent: float
    used_memory_bytes: int
    total_memory_bytes: int


def get_cpu_core_count() -> int:
    """Return the number of physical cores, limited by CPU affinity and cgroup quotas."""
    if hasattr(os, "sched_getaffinity"):
        logical_count = len(os.sched_getaffinity(0))
    else:
        logical_count = os.cpu_count() or 1
    counts = [logical_count, psutil.cpu_count(logical=False) or logical_count]
    for directory in _list_cgroup_directories("cpu"):
        # cgroup v2 has the quota and the period in one file, and v1 in two.
        match _read_words(directory, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota.isdigit():  # unlimited is `max` or `-1`
                counts.append(int(quota) // int(period))
    return max(1, min(counts))


def has_bf16_instructions() -> bool:
    """Predict, without torch, whether the CPU trains in bf16."""
    return not {"avx512_bf16", "amx_bf16"}.isdisjoint(_read_words(_PROC_DIRECTORY, "cpuinfo"))


def get_cpu_usage() -> CpuUsage:
    """This blocks. Without an interval, psutil returns 0 for the first call on each thread."""
    utilization_percent = psutil.cpu_percent(_CPU_SAMPLE_SECONDS)
    memory = psutil.virtual_memory()
    return CpuUsage(utilization_percent, memory.total - memory.available, memory.total)


def get_available_memory() -> int:
    """Return the bytes that this process can allocate, within the limits of its cgroups."""
    available = [psutil.virtual_memory().available]
    for directory in _list_cgroup_directories("memory"):
        limit = _read_words(directory, "memory.max", "memory.limit_in_bytes")
        if not (limit and limit[0].isdigit()):
            continue
        usage = _read_words(directory, "memory.current", "memory.usage_in_bytes")
        words = _read_words(directory, "memory.stat")
        statistics = dict(zip(words[::2], words[1::2], strict=False))
        # Usage includes the page cache, which is reclaimable. In v1, only `total_*` is recursive.
        cache_bytes = sum(
            int(statistics.get(f"total_{key}", statistics.get(key, 0)))
            for key in ("active_file", "inactive_file")
        )
        available.append(int(limit[0]) - max(0, sum(map(int, usage)) - cache_bytes))
    return max(0, min(available))


def _list_cgroup_directories(controller: str) -> list[Path]:
    """Return the candidate directories of this process's cgroup and its ancestors.

    cgroup v2 has one hierarchy. v1 has one per controller, each with its own path. A container may
    have its own cgroup mounted as the root, in which case the deeper directories do not exist.
    """
    directories = []
    with suppress(OSError):
        for line in os.fsdecode(_PROCESS_CGROUP_FILE.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers:
                mounts = {_CGROUP_ROOT}
            elif controller in controllers.split(","):
                mounts = {_CGROUP_ROOT / controller, _CGROUP_ROOT / controllers}
            else:
                continue
            leaf = Path(path.lstrip("/"))
            directories += [mount / group for mount in mounts for group in (leaf, *leaf.parents)]
    return directories


def _read_words(directory: Path, *file_names: str) -> list[str]:
    """Return the concatenated words of those files that are readable."""
    words = []
    for file_name in file_names:
        with suppress(OSError):
            words += (directory / file_name).read_text().split()
    return words
