"""python -m tests.benchmarks [ROW [CASE ...]] [--data DIR] [--baseline DIR] [--seeds N]

The row `war-and-peace` is the function `benchmark_war_and_peace(context)`, and so on.
"""

import argparse
import compileall
import importlib
import os
import tempfile
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `rnn-tui` does, before NumPy is imported
os.environ["RNN_TUI_LANGUAGE"] = "en"  # some rows read the screen

from rnn_tui.engine import list_runs, open_run
from tests.benchmarks.bench import BenchmarkContext

ROWS_BY_MODULE = {
    "loss": [
        "shakespeare",
        "names",
        "war-and-peace",
        "corpora",
        "budgets",
        "ablation",
        "large-vocabulary",
    ],
    "scaling": ["release", "transformer", "penn-treebank"],
    "task_types": ["task-types"],
    "speed": ["startup", "generating", "preparing", "efficiency", "finder", "large"],
    "app": ["app", "slow-connection", "many-runs", "long-draft"],
    "app_layouts": ["layouts"],
    "drafts": ["draft"],
    "screens": ["runs-screen", "chart-output"],
    "kills": ["kills"],
    "constraints": ["constraints", "naturalness", "match-cost", "paste"],
    "data_reading": ["detection", "tables"],
    "sweeps": ["sweep"],
    "gpu": ["gpu"],
    "gpu_scaling": ["gpu-transformer", "gpu-variants"],
}
MODULE_BY_ROW = {row: module for module, rows in ROWS_BY_MODULE.items() for row in rows}
DEFAULT_ROWS = [row for row in MODULE_BY_ROW if not row.startswith(("gpu", "release", "detection"))]


def parse_arguments():
    parser = argparse.ArgumentParser(description="docs/performance.md describes the rows.")
    parser.add_argument(
        "row",
        nargs="?",
        choices=MODULE_BY_ROW,
        help="default: all except gpu*, release and detection",
    )
    parser.add_argument("cases", nargs="*", help="the row's cases to run")
    parser.add_argument("--data", type=Path, help="the directory of the published datasets")
    parser.add_argument("--baseline", type=Path, help="a checkout of an earlier release")
    parser.add_argument("--seeds", type=int, default=3, help="the number of seeds")
    return parser.parse_args()


def run_row(row, options):
    """Run one benchmark in a temporary data directory, and stop the workers that it leaves."""
    module = importlib.import_module(f"tests.benchmarks.{MODULE_BY_ROW[row]}")
    benchmark = getattr(module, "benchmark_" + row.replace("-", "_"))
    print(f"\n{row}: {benchmark.__doc__}", flush=True)
    with tempfile.TemporaryDirectory() as directory:
        os.environ["RNN_TUI_HOME"] = f"{directory}/home"
        try:
            benchmark(
                BenchmarkContext(
                    options.data, Path(directory), options.seeds, options.cases, options.baseline
                )
            )
        finally:
            for state in list_runs():
                open_run(state.name).delete()


def main():
    options = parse_arguments()
    # An installation has bytecode, so start-up times must not include compiling it.
    for package in ("engine", "tui", "corpora"):
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=2)
    for row in [options.row] if options.row else DEFAULT_ROWS:
        run_row(row, options)


main()
