"""What the user requested of a run: the schema of run.json."""

from dataclasses import dataclass, field
from pathlib import Path

from rnn_tui.corpora import BUNDLED_CORPORA
from rnn_tui.engine.data.corpus_input import MEMORY_FILES, get_bundled_argument
from rnn_tui.engine.runs import paths
from rnn_tui.engine.serialization import read_json, write_json
from rnn_tui.engine.settings import RunSettings
from rnn_tui.engine.stored_names import migrate_run_request


@dataclass(frozen=True)
class Extension:
    """One `resume --time`."""

    step: int  # the step that it started from
    seconds: float
    after_finish: bool  # False if it replaced the rest of an unfinished budget


@dataclass(frozen=True)
class RunRequest:
    origin: str  # the first `CORPUS` argument: an absolute path, a bundled name, `-` or a MEMORY_FILES key
    settings: RunSettings
    extensions: list[Extension] = field(default_factory=list)
    additional_origins: list[str] = field(default_factory=list)  # the other `CORPUS` arguments

    @classmethod
    def load(cls, run_directory: Path) -> "RunRequest":
        return read_json(run_directory / paths.REQUEST_FILE, cls, migrate_run_request)

    @property
    def origins(self) -> list[str]:
        return [self.origin, *self.additional_origins]

    def get_corpus_arguments(self, run_directory: Path) -> list[str]:
        """Return the `CORPUS` arguments that read this run's data again, from this process."""
        arguments = []
        for origin in self.origins:
            if origin in MEMORY_FILES:
                arguments.append(str(run_directory.absolute() / MEMORY_FILES[origin]))
            elif origin in BUNDLED_CORPORA:
                arguments.append(get_bundled_argument(origin))
            else:
                arguments.append(origin)
        return arguments

    def save(self, run_directory: Path) -> None:
        """The caller must hold the run's lock."""
        write_json(run_directory / paths.REQUEST_FILE, self)
