"""The public names. docs/python.md describes them."""

# A program imports only the modules of the names that it uses.
__lazy_modules__ = [
    "rnn_tui.engine.data.corpus_builder",
    "rnn_tui.engine.drafts.persistence",
    "rnn_tui.engine.drafts.store",
    "rnn_tui.engine.errors",
    "rnn_tui.engine.inference.backend",
    "rnn_tui.engine.inference.branches",
    "rnn_tui.engine.inference.chinese",
    "rnn_tui.engine.inference.constraints",
    "rnn_tui.engine.inference.continuations",
    "rnn_tui.engine.inference.draft",
    "rnn_tui.engine.inference.model",
    "rnn_tui.engine.inference.options",
    "rnn_tui.engine.inference.output_vocabulary",
    "rnn_tui.engine.interpretability.activations",
    "rnn_tui.engine.interpretability.features",
    "rnn_tui.engine.interpretability.unit_search",
    "rnn_tui.engine.runs.comparison",
    "rnn_tui.engine.runs.launcher",
    "rnn_tui.engine.runs.model_loader",
    "rnn_tui.engine.runs.report",
    "rnn_tui.engine.runs.run",
    "rnn_tui.engine.runs.store",
    "rnn_tui.engine.scheduling.queue",
    "rnn_tui.engine.scheduling.sweeps",
]

from rnn_tui.engine.data.corpus_builder import inspect
from rnn_tui.engine.drafts.persistence import open_draft, save_draft
from rnn_tui.engine.drafts.store import delete_draft, list_drafts, rename_draft
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.backend import Unit
from rnn_tui.engine.inference.branches import list_branches, select_branch
from rnn_tui.engine.inference.chinese import build_verse_constraints, to_simplified
from rnn_tui.engine.inference.constraints import Constraints
from rnn_tui.engine.inference.continuations import insert_continuation, sample_continuations
from rnn_tui.engine.inference.draft import Draft
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.inference.options import Sampling
from rnn_tui.engine.inference.output_vocabulary import Step
from rnn_tui.engine.interpretability.activations import activations
from rnn_tui.engine.interpretability.features import FEATURES
from rnn_tui.engine.interpretability.unit_search import Finder
from rnn_tui.engine.runs.comparison import compare_runs
from rnn_tui.engine.runs.launcher import race, resume, train
from rnn_tui.engine.runs.model_loader import load
from rnn_tui.engine.runs.report import write_report
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.store import list_runs, open_run, open_runs
from rnn_tui.engine.scheduling.queue import list_queue, move_in_queue
from rnn_tui.engine.scheduling.sweeps import compare, resume_on_slurm, sweep

__all__ = [
    "FEATURES",
    "Constraints",
    "Draft",
    "Finder",
    "Model",
    "Run",
    "Sampling",
    "Step",
    "Unit",
    "UserError",
    "activations",
    "build_verse_constraints",
    "compare",
    "compare_runs",
    "delete_draft",
    "insert_continuation",
    "inspect",
    "list_branches",
    "list_drafts",
    "list_queue",
    "list_runs",
    "load",
    "move_in_queue",
    "open_draft",
    "open_run",
    "open_runs",
    "race",
    "rename_draft",
    "resume",
    "resume_on_slurm",
    "sample_continuations",
    "save_draft",
    "select_branch",
    "sweep",
    "to_simplified",
    "train",
    "write_report",
]
