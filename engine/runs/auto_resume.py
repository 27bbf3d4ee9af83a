"""`train --auto-resume`: the same command starts a run the first time, and continues it after that."""

import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from rnn_tui.engine import gpus
from rnn_tui.engine.data.corpus_input import (
    MEMORY_FILES,
    STDIN,
    CorpusInput,
    expand_user_path,
    resolve_location,
    resolve_locations,
)
from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs.names import get_default_name_prefix, validate_run_name
from rnn_tui.engine.runs.resumption import lease_unfinished_run, lock_if_worker_is_dead
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.worker_job import WorkerJob
from rnn_tui.engine.settings import RUN_SETTING_SPECS, RunSettings
from rnn_tui.engine.translation import _

_NAME_DIGEST_LENGTH = 8
# A restarted job may get another device, and another directory for its logs.
_IGNORED_SETTINGS = ("name", "device", "tensorboard")


def get_stable_name(corpus: CorpusInput, settings: RunSettings) -> str:
    """Return `settings.name` or else a name that depends only on the corpus's path and the settings."""
    if settings.name is not None:
        return validate_run_name(settings.name)
    locations = _normalize_paths(resolve_locations(corpus))
    if not {STDIN, *MEMORY_FILES}.isdisjoint(locations):
        raise UserError(_("--auto-resume needs --name when the corpus is not a file."))
    identity = json.dumps([locations, _get_explicit_values(settings)], sort_keys=True)
    digest = hashlib.sha256(identity.encode()).hexdigest()[:_NAME_DIGEST_LENGTH]
    return f"{get_default_name_prefix(locations[0])}-{digest}"


def continue_run(run: Run, corpus: CorpusInput, settings: RunSettings) -> WorkerJob | None:
    """Lease `run`, or return None if it has finished, is queued here or has a live worker."""
    _check_same_request(run, corpus, settings)
    state = run.state
    if state.status is RunStatus.FINISHED:
        return None
    if state.status is RunStatus.QUEUED and not state.is_remote:
        return None
    gpus.resolve_device_type(settings.device)  # raises now if the device does not exist
    if (locked := lock_if_worker_is_dead(run)) is None:
        return None
    lock, state = locked
    if state.status is RunStatus.FINISHED:
        lock.release()
        return None
    return lease_unfinished_run(run, lock, state, settings.device, is_from_queue=False)


def _check_same_request(run: Run, corpus: CorpusInput, settings: RunSettings) -> None:
    request = run.request
    stored_values = _get_explicit_values(request.settings)
    values = _get_explicit_values(settings)
    differences = [
        spec.flag
        for name, spec in RUN_SETTING_SPECS.items()
        if stored_values.get(name) != values.get(name)
    ]
    if _normalize_paths(request.origins) != _normalize_paths(resolve_locations(corpus)):
        differences.insert(0, "CORPUS")
    if differences:
        message = _(
            "{name} was started with another {options}. Choose another --name, or continue it "
            "unchanged with `rnn-tui resume`."
        )
        raise UserError(message.format(name=run.name, options=", ".join(differences)))


def _get_explicit_values(settings: RunSettings) -> dict[str, Any]:
    """Defaults are left out, so that a release with more settings derives the same name."""
    if settings.val_file:
        settings = replace(settings, val_file=os.path.realpath(resolve_location(settings.val_file)))
    if settings.from_model and (file := expand_user_path(settings.from_model)).is_file():
        settings = replace(settings, from_model=str(file.resolve()))
    return {
        name: value
        for name, spec in RUN_SETTING_SPECS.items()
        if name not in _IGNORED_SETTINGS and (value := getattr(settings, name)) != spec.default
    }


def _normalize_paths(locations: list[str]) -> list[str]:
    """The paths need not exist: a run has its own copy of the corpus."""
    return [os.path.realpath(path) if Path(path).is_absolute() else path for path in locations]
