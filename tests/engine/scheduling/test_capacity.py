import random

import pytest

from rnn_tui.engine.gpus import GpuInfo
from rnn_tui.engine.runs.queue_entry import QueueEntry
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.scheduling.capacity import get_occupied_resources, select_runs_to_start

UUIDS = ["GPU-0", "GPU-1", "GPU-2"]


def make_entry(device, job_limit=None):
    if device.startswith("cuda:"):
        uuids = [UUIDS[int(index)] for index in device.removeprefix("cuda:").split(",")]
    else:
        uuids = [] if device == "cpu" else UUIDS
    return QueueEntry(
        host="", order=0, device=device, attempt=0, job_limit=job_limit, gpu_uuids=uuids
    )


def select_indices(devices, running=(), gpus=(), job_limit=None):
    waiting = {str(index): make_entry(device, job_limit) for index, device in enumerate(devices)}
    return list(map(int, select_runs_to_start(waiting, running, gpus)))


@pytest.mark.parametrize(
    ("devices", "busy_card", "expected"),
    [
        (["auto"] * 5, None, [0, 1, 2]),
        (["auto"] * 5, "GPU-0,GPU-2", [0]),
        (["cuda:0,1", "auto", "auto"], None, [0, 1]),
        (["cuda:0", "cuda:0", "cuda:1", "cpu", "cpu"], None, [0, 2, 3]),
        (["cuda:0,1", "cuda:1", "cuda:2"], "GPU-0", [2]),
        (["auto", "cuda:1"], None, [0]),  # the first may yet select cuda:1
    ],
)
def test_each_gpu_gets_one_run(devices, busy_card, expected):
    running = [get_occupied_resources(RunState(card=busy_card), None)] if busy_card else []
    assert select_indices(devices, running) == expected


def test_job_limit_replaces_the_gpu_count():
    assert select_indices(["auto"] * 9, job_limit=1) == [0]
    assert select_indices(["auto"] * 9, job_limit=6) == list(range(6))


@pytest.mark.parametrize(("free_bytes", "expected"), [([9, 1, 9], [0, 1]), ([1, 1, 1], [0])])
def test_gpu_that_another_program_fills_is_used_only_if_all_are(free_bytes, expected):
    gpus = [GpuInfo(i, UUIDS[i], "", free_bytes=free_bytes[i], total_bytes=10) for i in range(3)]
    assert select_indices(["auto"] * 3, gpus=gpus) == expected


def test_runs_that_fell_back_to_the_cpu_keep_their_slots():
    resources = get_occupied_resources(RunState(device="cpu"), make_entry("auto"))
    assert select_indices(["auto"], [resources] * 3) == []


@pytest.mark.parametrize("seed", range(10))
def test_random_queue_drains_and_never_shares_a_gpu(seed):
    rng = random.Random(seed)
    devices = ["auto", "auto", "cpu", "cuda:0", "cuda:2", "cuda:0,1", "cuda:0,1,2"]
    waiting = {str(index): make_entry(rng.choice(devices)) for index in range(30)}
    running = []
    while waiting:
        for name in select_runs_to_start(waiting, running, []):
            entry = waiting.pop(name)
            uuids = entry.gpu_uuids
            if entry.device == "auto":
                uuids = [rng.choice(sorted(set(UUIDS).difference(*running)))]
            resources = get_occupied_resources(RunState(card=",".join(uuids)), entry)
            assert all(resources.isdisjoint(other) for other in running)
            running.append(resources)
        running.pop(rng.randrange(len(running)))
