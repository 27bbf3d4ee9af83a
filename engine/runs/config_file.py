"""A run's configuration as TOML: `corpus`, and one key per keyword of `train`."""

__lazy_modules__ = ["rnn_tui.engine.data.corpus"]  # it loads NumPy

import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from rnn_tui.corpora import BUNDLED_CORPORA
from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.data.corpus_input import (
    BUNDLED_PREFIX,
    STDIN,
    CorpusInput,
    build_corpus_input,
    expand_user_path,
    get_bundled_argument,
)
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs.names import list_run_names
from rnn_tui.engine.runs.request import RunRequest
from rnn_tui.engine.setting_spec import create_unknown_setting_error, format_seconds
from rnn_tui.engine.settings import RUN_SETTING_SPECS, RunSettings
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.explicit_settings import get_hyperparameter_settings
from rnn_tui.engine.translation import _

_CORPUS_KEY = "corpus"
_DIGEST_KEY = "corpus_digest"
_MAX_FILE_BYTES = 1 << 20
_BUDGET_SETTINGS = ("time", "steps")


@dataclass(frozen=True)
class TrainingInput:
    """The arguments of `train` or `sweep`, merged with their config file."""

    corpus: CorpusInput
    values: dict[str, Any]  # for `RunSettings.parse`
    corpus_digest: str | None = None  # of the token ids, when the file was written


def get_resolved_settings(settings: RunSettings, config: TrainConfig | None) -> dict[str, Any]:
    """Return every setting but the name, as a JSON value. None is automatic or not applicable."""
    values = {name: getattr(settings, name) for name in RUN_SETTING_SPECS if name != "name"}
    if config:
        values |= get_hyperparameter_settings(config)
        values |= {"time": config.budget_seconds, "steps": config.budget_steps}
    for name, value in values.items():
        if isinstance(value, StrEnum):
            values[name] = value.value
        elif isinstance(value, tuple):
            values[name] = list(value)
    return values


def format_config(run_directory: Path, request: RunRequest, config: TrainConfig | None) -> str:
    import tomli_w

    values = get_resolved_settings(request.settings, config)
    comments = []
    if request.settings.time is None and (seconds := values.pop("time")):
        # Setting it would turn off early stopping.
        comments.append(f"The budget is automatic. It was {format_seconds(seconds)}.")
    comments += [
        f"At step {extension.step}, the run was resumed with "
        f"--time {format_seconds(extension.seconds)}. This file does not repeat that."
        for extension in request.extensions
    ]
    corpus = request.get_corpus_arguments(run_directory)
    if STDIN in corpus:
        comments.append("The corpus was standard input. Pipe it in again, or give its file.")
    document = {
        _CORPUS_KEY: corpus[0] if len(corpus) == 1 else corpus,
        _DIGEST_KEY: TokenizedCorpus.load(run_directory).metadata.digest,
    }
    for name, value in values.items():
        is_unset_flag = value is False and RUN_SETTING_SPECS[name].default is False
        if value not in (None, []) and not is_unset_flag:
            document[name] = value
    return "".join(f"# {comment}\n" for comment in comments) + tomli_w.dumps(document)


def merge_config(
    config_path: str | Path | None,
    corpus: CorpusInput | None,
    values: dict[str, Any],
    *,
    text: str | None = None,
    items: Iterable[Any] | None = None,
) -> TrainingInput:
    """Return the arguments, with the file's values for those that are None."""
    if config_path is None:
        return TrainingInput(build_corpus_input(corpus, text=text, items=items), values)
    path = expand_user_path(config_path)
    file_values = _load_config(path)
    file_corpus = file_values.pop(_CORPUS_KEY, None)
    digest = file_values.pop(_DIGEST_KEY, None)
    merged_values = override_settings(file_values, values)
    if not (corpus is None and text is None and items is None):
        return TrainingInput(build_corpus_input(corpus, text=text, items=items), merged_values)
    if not file_corpus:
        message = _('{path} names no corpus. Give one, or add a line such as corpus = "names".')
        raise UserError(message.format(path=path))
    return TrainingInput(file_corpus, merged_values, digest)


def override_settings(values: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Apply the `overrides` that are not None. Either kind of budget replaces the other."""
    overrides = {name: value for name, value in overrides.items() if value is not None}
    if not overrides.keys().isdisjoint(_BUDGET_SETTINGS):
        values = {name: value for name, value in values.items() if name not in _BUDGET_SETTINGS}
    return values | overrides


def get_setting_name(key: str) -> str:
    """Return the keyword for `key`, which may also be spelled as its option, or raise `UserError`."""
    flag = "--" + key.strip().lstrip("-").replace("_", "-").lower()
    for name, spec in RUN_SETTING_SPECS.items():
        if flag in (spec.flag, "--" + name.replace("_", "-")):
            return name
    raise create_unknown_setting_error(key, RUN_SETTING_SPECS)


def _load_config(path: Path) -> dict[str, Any]:
    """Return the file's values. Its relative paths start from its own directory."""
    with path.open("rb") as file:
        data = file.read(_MAX_FILE_BYTES + 1)
    try:
        if len(data) > _MAX_FILE_BYTES:
            raise UserError(_("A config file has at most 1 MB."))
        values = _parse_values(tomllib.loads(data.decode("utf-8-sig")), path.absolute().parent)
    except UnicodeDecodeError:
        raise UserError(_("{path} is not UTF-8 text.").format(path=path)) from None
    except (ValueError, RecursionError) as error:
        message = _("{path} is not valid TOML: {cause}.")
        raise UserError(message.format(path=path, cause=error)) from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    return values


def _parse_values(document: dict[str, Any], directory: Path) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in document.items():
        name = key if key in (_CORPUS_KEY, _DIGEST_KEY) else get_setting_name(key)
        if name in values:
            raise UserError(_("{name} is given twice.").format(name=name))
        spec = RUN_SETTING_SPECS.get(name)
        accepts_list = name == _CORPUS_KEY or (spec is not None and spec.value_type is tuple)
        elements = value if accepts_list and isinstance(value, list) else [value]
        if not all(isinstance(element, str | int | float) for element in elements):
            message = _("{name} must be a string, a number or a boolean, not {value!r}.")
            raise UserError(message.format(name=key, value=value))
        if name == _CORPUS_KEY:
            corpus = [_resolve_corpus_argument(str(element), directory) for element in elements]
            values[name] = corpus[0] if len(corpus) == 1 else corpus
        elif name == "val_file":
            values[name] = _resolve_corpus_argument(str(value), directory)
        elif name == "tensorboard" or (name == "from_model" and _is_model_file(value, directory)):
            values[name] = str(directory / expand_user_path(str(value)))
        else:
            values[name] = spec.parse(elements if accepts_list else value) if spec else value
    return values


def _resolve_corpus_argument(argument: str, directory: Path) -> str:
    if argument == STDIN or argument.startswith(BUNDLED_PREFIX):
        return argument
    path = directory / expand_user_path(argument)
    if argument in BUNDLED_CORPORA and not os.path.lexists(path):
        return get_bundled_argument(argument)
    return str(path)


def _is_model_file(model: object, directory: Path) -> bool:
    return str(model) not in list_run_names() and (directory / str(model)).is_file()
