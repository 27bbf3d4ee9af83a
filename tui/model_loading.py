"""Model loading for background jobs."""

import threading
from pathlib import Path

from rnn_tui.tui.jobs import check_cancelled
lazy from rnn_tui.engine.inference.model import Model
lazy from rnn_tui.engine.runs.model_loader import load

_LOAD_LOCK = threading.Lock()


def load_model(name: str | Path) -> Model:
    """Load one model at a time: a load cannot be interrupted, so cancelled jobs must skip theirs."""
    with _LOAD_LOCK:
        check_cancelled()
        return load(name, device="cpu")
