"""The app's state that persists between starts. The app owns the one instance."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from rnn_tui.engine.data_settings import DATA_SETTING_SPECS
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.options import DEFAULT_ALTERNATIVE_COUNT, DEFAULT_TEMPERATURE
from rnn_tui.engine.runs import paths
from rnn_tui.engine.serialization import SchemaError, from_document, parse_document, write_json
from rnn_tui.engine.settings import RunSettings
from rnn_tui.engine.stored_names import migrate_app_state

MAX_TOP_K_COUNT = 9  # one for each digit key
_MAX_PROMPT_HISTORY_LENGTH = 200
_MAX_RECENT_CORPUS_COUNT = 8
_MAX_DATA_SETTINGS_COUNT = 100


@dataclass
class AppState:
    prompt: str = ""
    prompt_corpus: str = ""  # the corpus that `prompt` was written for
    prompt_history: list[str] = field(default_factory=list)  # oldest first
    # Oldest first. A corpus of several paths is a tuple.
    recent_corpora: list[str | tuple[str, ...]] = field(default_factory=list)
    # By corpus: the data settings that differ from their defaults.
    data_settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    selected_run: str = ""
    theme: str = "rnn-dark"
    show_simplified: bool = False  # display traditional Chinese output in simplified script
    temperature: Annotated[float, Meta(ge=0, le=sys.float_info.max)] = DEFAULT_TEMPERATURE
    top_k_count: Annotated[int, Meta(ge=1, le=MAX_TOP_K_COUNT)] = DEFAULT_ALTERNATIVE_COUNT
    chars_per_second: Annotated[int, Meta(ge=1, lt=10_000)] = 40  # the streaming speed

    def __post_init__(self) -> None:
        self._saved_fields = asdict(self)

    @classmethod
    def load(cls) -> AppState:
        """An invalid field gets its default. If the file is unreadable, every field does."""
        path = _get_state_file()
        try:
            document = parse_document(path.read_bytes(), path)
        except OSError, UserError:
            return cls()
        valid_fields = {"version": document["version"]}
        for key, value in document.items():
            with suppress(SchemaError):
                from_document(valid_fields | {key: value}, cls, path, migrate_app_state)
                valid_fields[key] = value
        return from_document(valid_fields, cls, path, migrate_app_state)

    def save(self) -> None:
        """Write the state if it has changed. The app also works if the write fails."""
        if (current_fields := asdict(self)) == self._saved_fields:
            return
        path = _get_state_file()
        with suppress(OSError, UserError):
            paths.create_private_directory(path.parent)
            write_json(path, self, durable=False)
        self._saved_fields = current_fields

    def get_data_settings(self, locations: Sequence[str]) -> RunSettings:
        """Return the settings that the user last chose for reading the corpus at `locations`."""
        values = self.data_settings.get(shlex.join(locations), {})
        try:
            return RunSettings.parse(**{key: values.get(key) for key in DATA_SETTING_SPECS})
        except UserError, TypeError:  # the file has been edited
            return RunSettings()

    def set_data_settings(self, locations: Sequence[str], settings: RunSettings) -> None:
        corpus_key = shlex.join(locations)
        entries = [entry for entry in self.data_settings.items() if entry[0] != corpus_key]
        values = {
            key: getattr(settings, key)
            for key, spec in DATA_SETTING_SPECS.items()
            if getattr(settings, key) != spec.default
        }
        self.data_settings = dict([*entries, (corpus_key, values)][-_MAX_DATA_SETTINGS_COUNT:])

    # These two merge with the stored list, to keep what another instance of the app has added.

    def add_prompt(self, prompt: str) -> None:
        prompts = [*self.prompt_history, *AppState.load().prompt_history, prompt]
        self.prompt_history = _keep_newest_unique(prompts, _MAX_PROMPT_HISTORY_LENGTH)
        self.save()

    def add_recent_corpus(self, corpus: str | tuple[str, ...]) -> None:
        corpora = [*self.recent_corpora, *AppState.load().recent_corpora, corpus]
        self.recent_corpora = _keep_newest_unique(corpora, _MAX_RECENT_CORPUS_COUNT)
        self.save()


def _get_state_file() -> Path:
    return paths.get_data_directory() / "app" / "memory.json"


def _keep_newest_unique[T](entries: list[T], max_count: int) -> list[T]:
    newest_first = list(dict.fromkeys(reversed(entries)))
    return newest_first[:max_count][::-1]
