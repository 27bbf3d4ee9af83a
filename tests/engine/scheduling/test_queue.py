"""The queue and its dispatcher, with mock workers."""

import errno
import random
import socket
from dataclasses import replace

import pytest

from rnn_tui.engine import UserError, list_runs, open_run, resume, train
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.queue_entry import MAX_START_COUNT, load_entry
from rnn_tui.engine.runs.worker_job import WorkerJob
from rnn_tui.engine.scheduling.dispatcher import Dispatcher
from rnn_tui.engine.scheduling.queue import list_queue, move_in_queue
from rnn_tui.tui.cli.app import dispatch
from rnn_tui.tui.formatting import format_status
from tests.engine.gpu_mocks import GPU_UUIDS, install_mock_nvml


@pytest.fixture
def enqueue(corpus_file, mock_queue):
    """Queue one run per character of `names`."""

    def enqueue_runs(names, **options):
        options = {"steps": 2, "hidden": 4, "device": "cpu"} | options
        return [train(corpus_file, name=name, queue=True, **options) for name in names]

    return enqueue_runs


def list_waiting_names():
    return "".join(state.name for state in list_queue())


@pytest.mark.parametrize("status", ["finished", "failed"])
def test_runs_start_in_order_and_one_at_a_time_on_a_cpu(enqueue, mock_queue, status):
    enqueue("cab")
    assert [(state.status, state.queue_position, state.pid) for state in list_queue()] == [
        ("queued", position, None) for position in (1, 2, 3)
    ]
    for name in "cab":
        assert mock_queue.dispatch() == [name]
        mock_queue.stop_worker(name, status)
    assert mock_queue.dispatch() == []
    assert not mock_queue.dispatcher.poll()
    assert {state.status for state in list_runs()} == {status}


def test_run_started_outside_the_queue_occupies_a_slot(enqueue, mock_queue, corpus_file):
    train(corpus_file, name="manual", device="cpu")
    enqueue("ab", jobs=2)
    assert mock_queue.dispatch() == ["manual", "a"]


def test_killed_run_is_restarted_a_limited_number_of_times(enqueue, mock_queue):
    run, _ = enqueue("ab")
    for _ in range(MAX_START_COUNT):
        assert run.state.status == "queued"
        assert mock_queue.dispatch() == ["a"]
        mock_queue.kill_worker("a")
    assert mock_queue.dispatch() == ["b"]
    assert run.state.status == "interrupted"
    assert "The worker was killed" in run.state.notes[-1]


@pytest.mark.parametrize(("is_shutdown", "expected_name"), [(True, "a"), (False, "b")])
def test_sigterm_is_undone_only_if_it_also_stopped_the_dispatcher(
    enqueue, mock_queue, is_shutdown, expected_name
):
    enqueue("ab")
    mock_queue.dispatch()
    mock_queue.stop_worker("a", "paused")
    if is_shutdown:
        mock_queue.dispatcher = Dispatcher()
    assert mock_queue.dispatch() == [expected_name]
    assert open_run("a").state.status == ("running" if is_shutdown else "paused")


@pytest.mark.parametrize(
    "function", [list_runs, lambda: open_run("a").wait(0.01), lambda: dispatch(["corpora"])]
)
def test_listing_waiting_or_any_command_restarts_the_dispatcher(enqueue, mock_queue, function):
    enqueue("a")
    mock_queue.dispatcher_start_count = 0
    function()
    assert mock_queue.dispatcher_start_count


def test_pause_cancels_a_waiting_run_and_resume_appends_it(enqueue, mock_queue):
    first_run, *_ = enqueue("abc")
    with pytest.raises(UserError, match="already queued"):
        resume("a")
    assert first_run.pause().status == "paused"
    assert list_waiting_names() == "bc"
    resume("a", queue=True)
    assert list_waiting_names() == "bca"
    assert dispatch(["pause", "a", "b"]) == 0
    assert mock_queue.dispatch() == ["c"]


def test_paused_run_is_not_restarted_after_a_kill(enqueue, mock_queue):
    (run,) = enqueue("a")
    mock_queue.dispatch()
    run.request_pause()
    mock_queue.kill_worker("a")
    assert mock_queue.dispatch() == []


def test_waiting_runs_can_be_renamed_and_deleted(enqueue, mock_queue):
    *_, third_run, _ = enqueue("abcd")
    third_run.rename("诗")
    assert dispatch(["rm", "a", "b", "--yes"]) == 0
    assert mock_queue.dispatch() == ["诗"]


def test_rm_deletes_nothing_if_one_name_is_unknown(enqueue):
    enqueue("ab")
    with pytest.raises(UserError, match="no run called 'missing'"):
        dispatch(["rm", "a", "missing", "--yes"])
    assert list_waiting_names() == "ab"


def test_queued_extension_of_a_finished_run_reaches_its_worker(finished_runs, mock_queue):
    assert resume("prose", time="90s", queue=True).state.status == "queued"
    mock_queue.dispatch()
    assert mock_queue.jobs["prose"].additional_seconds == 90


def test_move_matches_a_list_model(enqueue, mock_queue):
    expected = list("abcde")
    enqueue(expected)
    rng = random.Random(0)
    for _ in range(30):
        names = rng.sample(expected, rng.randint(1, 5))
        position = rng.randint(1, 7)
        move_in_queue(names, position)
        expected = [name for name in expected if name not in names]
        expected[position - 1 : position - 1] = names
        assert list_waiting_names() == "".join(expected)
    assert mock_queue.dispatch() == expected[:1]
    with pytest.raises(UserError, match="not waiting"):
        move_in_queue(expected[0])


def test_run_that_cannot_be_spawned_fails_without_stalling(enqueue, mock_queue, monkeypatch):
    def spawn_or_raise(job, environment):
        if job.run.name == "a":
            job.lease.release()
            raise OSError(errno.ENOMEM, "Cannot allocate memory")
        return mock_queue.spawn(job, environment)

    monkeypatch.setattr(WorkerJob, "spawn", spawn_or_raise)
    run, _ = enqueue("ab")
    assert mock_queue.dispatch() == ["b"]
    assert (run.state.status, run.state.error) == ("failed", "Cannot allocate memory.")


def test_corrupt_entry_leaves_a_paused_run(enqueue, mock_queue):
    run, _ = enqueue("ab")
    (run.directory / paths.QUEUE_ENTRY_FILE).write_text("{")
    assert mock_queue.dispatch() == ["b"]
    assert run.state.status == "paused"


def test_host_starts_only_its_own_queue(enqueue, mock_queue, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "gpu-box")
        enqueue("a")
    enqueue("b")
    assert [format_status(state) for state in list_queue()] == ["queued", "queued on gpu-box"]
    assert mock_queue.dispatch() == ["b"]


def test_run_keeps_the_visible_gpus_of_the_command_that_queued_it(enqueue, mock_queue, monkeypatch):
    install_mock_nvml(monkeypatch)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,1")
    monkeypatch.setenv("ACCESS_TOKEN", "not-for-the-disk")
    run, *_ = enqueue("abc", device="auto")
    assert load_entry(run.directory).gpu_uuids == [GPU_UUIDS[2], GPU_UUIDS[1]]
    assert "not-for-the-disk" not in (run.directory / paths.QUEUE_ENTRY_FILE).read_text()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert mock_queue.dispatch() == ["a", "b"]
    assert mock_queue.environments["a"]["CUDA_VISIBLE_DEVICES"] == "2,1"
    replace(run.state, card=GPU_UUIDS[1]).save(run.directory)
    assert mock_queue.dispatch() == ["a", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"queue": True, "jobs": 0}, "--jobs must be"), ({"jobs": 2}, "Add --queue")],
)
def test_invalid_job_limit_creates_no_run(corpus_file, options, message):
    with pytest.raises(UserError, match=message):
        train(corpus_file, **options)
    assert list_runs() == []
