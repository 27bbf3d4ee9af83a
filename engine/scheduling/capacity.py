"""Deciding which waiting runs can start beside those that are running."""

from collections.abc import Mapping, Sequence

from rnn_tui.engine.enums import DeviceType
from rnn_tui.engine.gpus import GpuInfo
from rnn_tui.engine.runs.queue_entry import QueueEntry
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.setting_spec import AUTO

_CPU = "cpu"  # also stands for a device that NVML does not list, such as MPS
_ANY_GPU = "gpu"  # the GPU of a worker that has not selected one yet
_MIN_FREE_MEMORY_FRACTION = 0.5  # with less, a GPU without a run belongs to another program

type Resources = frozenset[str]  # GPU UUIDs, `_ANY_GPU` or `_CPU`


def get_occupied_resources(state: RunState, entry: QueueEntry | None) -> Resources:
    """Return what a running run occupies. It need not have come from the queue."""
    if entry and not entry.slurm_task and not (entry.gpu_uuids and state.gpu_uuids):
        # Also after a fallback to the CPU, which must not make a GPU look free to the next run.
        return _predict_resources(entry)
    if state.gpu_uuids:
        return frozenset(state.gpu_uuids)
    if state.device in (DeviceType.CPU, DeviceType.MPS):
        return frozenset([_CPU])
    return frozenset([_CPU, _ANY_GPU])


def select_runs_to_start(
    waiting: Mapping[str, QueueEntry], running: Sequence[Resources], gpus: Sequence[GpuInfo]
) -> list[str]:
    """Return the names of those `waiting` runs, in queue order, that can start now.

    A run overtakes only runs that wait for other devices, so one that needs several GPUs is not starved.
    """
    running = list(running)
    reserved: set[str] = set()
    names = []
    for name, entry in waiting.items():
        allowed = set(entry.gpu_uuids or [_CPU])
        if reserved.isdisjoint(allowed) and _has_capacity(entry, running, gpus):
            names.append(name)
            running.append(_predict_resources(entry))
        else:
            reserved |= allowed
    return names


def _predict_resources(entry: QueueEntry) -> Resources:
    if not entry.gpu_uuids:
        return frozenset([_CPU])
    if entry.device not in (AUTO, DeviceType.CUDA) or len(entry.gpu_uuids) == 1:
        return frozenset(entry.gpu_uuids)
    return frozenset([_ANY_GPU])


def _has_capacity(entry: QueueEntry, running: list[Resources], gpus: Sequence[GpuInfo]) -> bool:
    allowed = {*entry.gpu_uuids, _ANY_GPU} if entry.gpu_uuids else {_CPU}
    competitors = [resources & allowed for resources in running if resources & allowed]
    if entry.job_limit:
        return len(competitors) < entry.job_limit
    if not competitors:
        return True
    if _ANY_GPU not in _predict_resources(entry):
        return False
    # The worker selects the GPU with the fewest runs, and then the most free memory.
    free_uuids = set(entry.gpu_uuids).difference(*competitors)
    free_uuids -= {gpu.uuid for gpu in gpus if _is_mostly_allocated(gpu)}
    return len(free_uuids) > sum(_ANY_GPU in resources for resources in competitors)


def _is_mostly_allocated(gpu: GpuInfo) -> bool:
    if gpu.free_bytes is None or not gpu.total_bytes:
        return False
    return gpu.free_bytes < _MIN_FREE_MEMORY_FRACTION * gpu.total_bytes
