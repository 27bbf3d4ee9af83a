"""Core and memory limits, read from a mock cgroup file system."""

import os
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from rnn_tui.engine import hardware
from tests.helpers import write_file


@pytest.fixture(autouse=True)
def mock_core_count(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 64)


def install_mock_cgroups(monkeypatch, cgroup_root, membership):
    """`membership` is the content of /proc/self/cgroup."""
    monkeypatch.setattr(hardware, "_CGROUP_ROOT", cgroup_root)
    monkeypatch.setattr(hardware, "_PROCESS_CGROUP_FILE", write_file(cgroup_root, membership))


def test_ancestor_cgroup_limits_cores_and_memory(tmp_path, monkeypatch):
    write_file(tmp_path, "150000 100000", "job/cpu.max")
    write_file(tmp_path, "max 100000", "job/step/cpu.max")
    write_file(tmp_path, "1000000", "job/memory.max")
    install_mock_cgroups(monkeypatch, tmp_path, "0::/job/step\n")
    assert (hardware.get_cpu_core_count(), hardware.get_available_memory()) == (1, 1_000_000)


@pytest.mark.parametrize(
    ("membership", "memory_directory", "cpu_directory"),
    [
        ("4:memory:/slurm/job/step\n2:cpu,cpuacct:/job\n", "memory/slurm/job", "cpu,cpuacct/job"),
        ("4:memory:/job\n2:cpuacct,cpu:/job\n0::/user.slice\n", "memory/job", "cpu/job"),
        ("4:memory:/docker/id\n2:cpu:/docker/id\n", "memory", "cpu"),
    ],
    ids=["slurm", "hybrid", "docker"],
)
def test_cgroup_v1_limits_cores_and_memory(
    tmp_path, monkeypatch, membership, memory_directory, cpu_directory
):
    write_file(tmp_path, "9223372036854771712\n", "memory/memory.limit_in_bytes")
    write_file(tmp_path, "-1\n", "cpu/cpu.cfs_quota_us")
    write_file(tmp_path, "100000\n", "cpu/cpu.cfs_period_us")
    write_file(tmp_path / memory_directory, "5000\n", "memory.limit_in_bytes")
    write_file(tmp_path / memory_directory, "3000\n", "memory.usage_in_bytes")
    statistics = "inactive_file 1\ntotal_inactive_file 700\ntotal_active_file 300\n"
    write_file(tmp_path / memory_directory, statistics, "memory.stat")
    write_file(tmp_path / cpu_directory, "300000\n", "cpu.cfs_quota_us")
    write_file(tmp_path / cpu_directory, "100000\n", "cpu.cfs_period_us")
    install_mock_cgroups(monkeypatch, tmp_path, membership)
    assert (hardware.get_cpu_core_count(), hardware.get_available_memory()) == (3, 3000)


@pytest.mark.parametrize(("used_bytes", "expected"), [(3000, 3000), (9000, 0)])
def test_cgroup_v2_usage_without_page_cache_is_subtracted(
    tmp_path, monkeypatch, used_bytes, expected
):
    write_file(tmp_path, "5000\n", "job/memory.max")
    write_file(tmp_path, f"{used_bytes}\n", "job/memory.current")
    write_file(tmp_path, "anon 2000\ninactive_file 700\nactive_file 300\n", "job/memory.stat")
    write_file(tmp_path, "max\n", "job/step/memory.max")
    install_mock_cgroups(monkeypatch, tmp_path, "0::/job/step\n")
    assert hardware.get_available_memory() == expected


def test_cpu_usage_is_measured_on_a_new_thread():
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(hardware.get_cpu_usage)
        while not future.done():  # keeps one core busy
            pass
    assert future.result().utilization_percent > 0
