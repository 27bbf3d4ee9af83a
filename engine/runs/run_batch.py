"""Creating one or several runs from one reading of a corpus: all of them, or none."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from rnn_tui.engine.data.corpus_input import CorpusInput, expand_user_path
from rnn_tui.engine.data.sources import ProgressCallback
from rnn_tui.engine.data_settings import DATA_SETTING_SPECS
from rnn_tui.engine.runs.names import get_default_name_prefix, list_run_names, validate_new_run_name
from rnn_tui.engine.runs.preparation import PreparedRun, prepare_run, prepare_variant
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.staging import StagedRun, stage_run
from rnn_tui.engine.runs.state import load_state_file
from rnn_tui.engine.runs.worker_job import WorkerJob
from rnn_tui.engine.settings import RunSettings
from rnn_tui.engine.translation import _

# The settings that the token ids depend on. A base model contributes its vocabulary.
TOKENIZATION_SETTINGS = (*DATA_SETTING_SPECS, "from_model")


@dataclass(frozen=True)
class _Member:
    staged: StagedRun
    settings: RunSettings
    default_prefix: str


class RunBatch:
    """The corpus is read once per combination of `TOKENIZATION_SETTINGS`, as a pipe requires."""

    def __init__(
        self, corpus: CorpusInput, progress: ProgressCallback | None, stack: ExitStack
    ) -> None:
        self.expected_digest: str | None = None  # a run gets a note if its corpus has another
        self.prediction_device: str | None = None  # for runs whose device is on another host
        self._corpus = corpus
        self._progress = progress
        self._stack = stack
        self._prepared_runs: dict[tuple[Any, ...], PreparedRun] = {}
        self._unused_directories: dict[tuple[Any, ...], StagedRun] = {}
        self._members: list[_Member] = []

    def prepare(self, settings: RunSettings) -> PreparedRun:
        """Tokenize the corpus if necessary, and raise `UserError` if it cannot be trained."""
        key = _get_tokenization_key(settings)
        settings = replace(settings, device=self.prediction_device or settings.device)
        if key in self._prepared_runs:
            return prepare_variant(self._prepared_runs[key], settings)
        staged = self._stack.enter_context(stage_run())
        self._unused_directories[key] = staged
        prepared = prepare_run(self._corpus, settings, staged.directory, self._progress)
        self._prepared_runs[key] = prepared
        return prepared

    def add(self, settings: RunSettings, default_suffix: str = "", **state_fields: Any) -> None:
        """Write a hidden run. Without a name, it gets the corpus's, `default_suffix` and a number."""
        if settings.name is not None:
            settings = replace(settings, name=validate_new_run_name(settings.name))
        prepared = self.prepare(settings)
        staged = self._unused_directories.pop(_get_tokenization_key(settings), None)
        staged = staged or self._stack.enter_context(stage_run())
        staged.write_initial_files(prepared, _make_paths_absolute(settings))
        if self.expected_digest not in (None, prepared.corpus.metadata.digest):
            note = _("The corpus has changed since the config file was written.")
            state_fields["notes"] = [*load_state_file(staged.directory).notes, note]
        if state_fields:
            replace(load_state_file(staged.directory), **state_fields).save(staged.directory)
        prefix = get_default_name_prefix(prepared.corpus_location) + default_suffix
        self._members.append(_Member(staged, settings, prefix))

    def publish(self) -> list[WorkerJob]:
        """Make the runs visible. Do not release their leases before the batch is closed."""
        if self._progress:
            self._progress(1)
        for member in self._members:
            member.staged.publish(member.settings.name, member.default_prefix)
        return [
            WorkerJob(Run(member.staged.directory), member.staged.lease, member.settings.device)
            for member in self._members
        ]


@contextmanager
def open_run_batch(corpus: CorpusInput, progress: ProgressCallback | None) -> Iterator[RunBatch]:
    """An exception removes every run of the batch, even a published one."""
    with ExitStack() as stack:
        yield RunBatch(corpus, progress, stack)


def _get_tokenization_key(settings: RunSettings) -> tuple[Any, ...]:
    return tuple(getattr(settings, name) for name in TOKENIZATION_SETTINGS)


def _make_paths_absolute(settings: RunSettings) -> RunSettings:
    """The worker, and a later `train --config`, have another working directory."""
    changes: dict[str, Any] = {}
    if settings.tensorboard is not None:
        changes["tensorboard"] = str(expand_user_path(settings.tensorboard).absolute())
    model = settings.from_model
    if model and model.partition("@")[0] not in list_run_names():
        changes["from_model"] = str(expand_user_path(model).absolute())
    return replace(settings, **changes)
