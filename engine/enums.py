"""Enumerations shared by all layers. Each member equals the string that users type and files store."""

from enum import StrEnum


class DataFormat(StrEnum):
    """`data/formats.py` has one class for each member."""

    TEXT = "text"
    LINES = "lines"
    DOCUMENTS = "documents"
    PAIRS = "pairs"
    TAGS = "tags"


class CellType(StrEnum):
    LSTM = "lstm"
    GRU = "gru"
    RNN = "rnn"  # the vanilla (Elman) RNN


class OptimizerName(StrEnum):
    ADAM = "adam"
    MUON = "muon"
    RMSPROP = "rmsprop"
    SGD = "sgd"


class DeviceType(StrEnum):
    CPU = "cpu"
    CUDA = "cuda"
    MPS = "mps"


class RunStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"
    INTERRUPTED = "interrupted"  # the worker exited without writing a final state
    FAILED = "failed"

    @property
    def is_active(self) -> bool:
        """Whether the run will make progress without any action from the user."""
        return self in (RunStatus.QUEUED, RunStatus.RUNNING)
