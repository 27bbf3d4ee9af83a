import io
import json
import sys
from pathlib import Path

import pytest

from rnn_tui.engine import UserError, list_runs, load, open_run, train
from rnn_tui.engine.data.corpus import IDS_FILE
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.store import open_runs
from rnn_tui.engine.scheduling.grid import build_run_names, list_grid_points, parse_grid
from rnn_tui.engine.scheduling.sweeps import COMPARISON_PRESETS, compare, sweep
from rnn_tui.tui.cli.app import dispatch
from tests.benchmarks.sweeps import run_sweep_with_faults
from tests.helpers import generate_names, generate_prose, write_file

TINY_RUN = {"steps": 2, "hidden": 4, "device": "cpu"}


@pytest.fixture
def small_corpus(tmp_path):
    return write_file(tmp_path, generate_prose(3000), "prose.txt")


def test_sweep_survives_a_closed_terminal_and_killed_processes(small_corpus, tmp_path):
    """`python -m tests.benchmarks sweep` is the same test with 12 runs."""
    options = ["--grid", "lr=0.001,0.03", "--steps", 20, "--hidden", 8]
    states, _ = run_sweep_with_faults(small_corpus, options, 1, tmp_path / "report.html")
    assert [state["name"] for state in states] == ["night-lr=0.03", "night-lr=0.001"]


def test_12_runs_keep_the_job_limit_and_end_in_a_ranked_table(small_corpus, mock_queue, capsys):
    grid = ["--grid", "cell=lstm,gru", "--grid", "lr=0.003,0.01,0.03", "--grid", "hidden=4,8"]
    assert dispatch(["sweep", str(small_corpus), *grid, "--steps", "3", "--jobs", "3"]) == 0
    names = capsys.readouterr().out.split()
    assert names[:2] == [f"prose-sweep1-cell=lstm-lr=0.003-hidden={size}" for size in (4, 8)]
    mock_queue.kill_worker(mock_queue.dispatch()[1])
    for remaining_count in range(12, 0, -1):
        running_names = mock_queue.dispatch()
        assert len(running_names) == min(3, remaining_count)
        mock_queue.run_worker(running_names[0])
    assert list(dict.fromkeys(mock_queue.started_names)) == names

    assert dispatch(["results", "prose-sweep1", "--wait"]) == 0
    header, *rows, verdict = capsys.readouterr().out.splitlines()
    assert header.split()[:5] == ["RANK", "NAME", "CELL", "HIDDEN", "LR"]
    ranked_names = sorted(names, key=lambda name: open_run(name).state.val_loss)
    assert [row.split()[1] for row in rows] == ranked_names
    assert ranked_names[0] in verdict

    dispatch(["runs", "--json"])
    for state in json.loads(capsys.readouterr().out):
        expected_suffix = "cell={cell}-lr={lr}-hidden={hidden}".format(**state["config"])
        assert state["name"].endswith(expected_suffix)
        assert state["config"]["batch"] == open_run(state["name"]).recipe.batch_size


def test_sweep_reads_standard_input_once(mock_queue, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(generate_prose(3000).encode())))
    first_run, second_run = sweep("-", {"dropout": ["auto", 0.1]}, **TINY_RUN)
    assert first_run.name == "stdin-sweep1-dropout=auto"
    assert (first_run.directory / IDS_FILE).samefile(second_run.directory / IDS_FILE)
    with pytest.raises(UserError, match="standard input"):
        sweep("-", {"format": "text,lines"})


def test_every_run_of_a_sweep_has_the_in_memory_corpus_and_the_validation_file(
    tmp_path, mock_queue
):
    val_file = write_file(tmp_path, "\n".join(generate_names(30, seed=1)))
    items = iter(generate_names(100))
    runs = sweep(items=items, grid={"seed": [1, 2]}, val_file=val_file, jobs=2, **TINY_RUN)
    val_file.unlink()
    states = [mock_queue.run_worker(name).state for name in mock_queue.dispatch()]
    assert [state.status for state in states] == ["finished"] * 2
    assert states[0].validation_digest == states[1].validation_digest
    for run in runs:
        assert Path(run.request.get_corpus_arguments(run.directory)[0]).is_file()


def test_grid_over_a_data_setting_reads_the_corpus_for_each_value(tmp_path, mock_queue):
    file = write_file(tmp_path, "\n".join(generate_names(200)))
    runs = sweep(file, {"lr": [0.1, 0.2], "format": ["text", "lines"]}, **TINY_RUN)
    assert [run.state.format for run in runs] == ["text", "lines"] * 2


def test_selectors_match_a_run_then_a_sweep_then_a_pattern(small_corpus, mock_queue):
    first_sweep = [run.name for run in sweep(small_corpus, {"seed": [2, 1]}, **TINY_RUN)]
    second_sweep = [run.name for run in sweep(small_corpus, {"seed": [2]}, **TINY_RUN)]
    train(small_corpus, name="*", queue=True)
    for selectors, expected in [
        ("prose-sweep1", first_sweep),
        (["prose-sweep2", "*seed=2"], [*second_sweep, first_sweep[0]]),
        ("*", ["*"]),
    ]:
        assert [run.name for run in open_runs(selectors)] == expected
    with pytest.raises(UserError, match="Did you mean prose-sweep"):
        open_runs("prose-swep1")


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["lr"], {}, "must look like"),
        (["lr="], {}, "no value for lr"),
        (["hiden=8"], {}, "Did you mean hidden"),
        (["lr=0.1,fast"], {}, "--lr must be a number"),
        (["lr=0.01,1e-2"], {}, "lr=0.01 twice"),
        (["name=a,b"], {}, "name cannot be in a grid"),
        (["lr=0.1"], {"lr": 0.2}, "--lr is also in the grid"),
        (["cell=lstm,rnn"], {"ngrams": 3}, "no n-gram input"),
        (["hidden=4,16384"], {"layers": 16}, "memory"),
        (["device=cpu,cuda:99"], {}, "no device cuda:99"),
        (["lr=0.1"], {"name": "a/b"}, "cannot name a run"),
        (["lr=0.1"], {"sbatch_options": ["--time=5"]}, "needs --slurm"),
        ([f"{key}=1,2,3,4,5,6,7,8" for key in ("seed", "batch", "window")], {}, "at most 500"),
        ([], {}, "needs a grid"),
    ],
)
def test_invalid_sweep_creates_no_run(small_corpus, mock_queue, arguments, settings, message):
    with pytest.raises(UserError, match=message):
        sweep(small_corpus, parse_grid(arguments), **settings)
    assert not list(paths.get_runs_directory().glob("*"))


def test_name_conflict_creates_no_further_run(small_corpus, mock_queue):
    sweep(small_corpus, {"lr": [0.2]}, name="x")
    with pytest.raises(UserError, match=r"already a run called x-lr=0\.2"):
        sweep(small_corpus, {"lr": [0.1, 0.2]}, name="x")
    assert [state.name for state in list_runs()] == ["x-lr=0.2"]


def test_grid_accepts_option_spellings_and_chinese_commas():
    grid = parse_grid(["--weight-decay=0，0.1", "weight_decay= 1 ,", "from=base"])
    assert grid == {"weight_decay": ["0", "0.1", "1"], "from_model": ["base"]}


@pytest.mark.parametrize(
    ("sweep_name", "grid", "expected"),
    [
        ("x", {"time": "30s,1m"}, ["x-time=30s", "x-time=60s"]),
        ("x" * 50, {"optimizer": "adam,sgd"}, ["x" * 50 + "-adam", "x" * 50 + "-sgd"]),
        ("x", {"from": "a@1,a@4"}, ["x-1", "x-2"]),
    ],
)
def test_run_names_show_as_much_of_the_grid_as_is_valid(sweep_name, grid, expected):
    assert build_run_names(sweep_name, list_grid_points(grid)) == expected


@pytest.mark.parametrize("setting", COMPARISON_PRESETS)
def test_comparison_varies_only_its_setting(small_corpus, mock_queue, setting):
    values = COMPARISON_PRESETS[setting]
    configs = [run.config for run in compare(small_corpus, setting, values)]
    assert [config.pop(setting) for config in configs] == list(values)
    assert all(config == configs[0] for config in configs)
    assert all(configs[0][name] for name in {"steps", "hidden", "batch", "window"} - {setting})
    if setting == "cell":
        assert configs[0]["ngrams"] == 0
    assert len(mock_queue.dispatch()) == 2


def test_resume_of_a_sweep_queues_only_its_stopped_runs(small_corpus, mock_queue, capsys):
    runs = sweep(small_corpus, {"seed": [1, 2, 3]}, name="x", **TINY_RUN)
    mock_queue.stop_worker(mock_queue.dispatch()[0])
    runs[1].pause()
    with pytest.raises(UserError, match="Add --queue"):
        dispatch(["resume", "x"])
    assert dispatch(["resume", "x", "--queue"]) == 0
    assert capsys.readouterr().out == "x-seed=2\n"
    dispatch(["queue"])
    rows = capsys.readouterr().out.splitlines()[1:]
    assert [row.split()[:2] for row in rows] == [["1", "x-seed=3"], ["2", "x-seed=2"]]


@pytest.mark.parametrize("open_one", [open_run, load])
def test_sweep_name_in_place_of_a_run_points_to_its_results(small_corpus, mock_queue, open_one):
    sweep(small_corpus, {"lr": [0.01, 0.03]}, name="night", **TINY_RUN)
    with pytest.raises(UserError, match=r"night is a sweep.*rnn-tui results night"):
        open_one("night")


def test_time_beside_a_grid_of_steps_is_refused(corpus_file):
    with pytest.raises(UserError, match="not both"):
        sweep(corpus_file, {"steps": [1, 2]}, time=1)
