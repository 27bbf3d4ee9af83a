"""Resolving a `MODEL` argument: `NAME` (its best weights), `NAME@latest`, `NAME@STEP` or a file."""

__lazy_modules__ = [
    "rnn_tui.engine.gpus",
    "rnn_tui.engine.inference.torch_backend",
    "rnn_tui.engine.training.device",
]

import unicodedata
from contextlib import suppress
from functools import partial
from pathlib import Path

from rnn_tui.engine.data.corpus_input import expand_user_path
from rnn_tui.engine.enums import DeviceType, RunStatus
from rnn_tui.engine.errors import UserError, format_suggestions
from rnn_tui.engine.gpus import resolve_device_type
from rnn_tui.engine.inference.backend import InferenceBackend
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.inference.numpy_backend import NumpyBackend
from rnn_tui.engine.inference.torch_backend import TorchBackend
from rnn_tui.engine.model.checkpoint import Checkpoint, CorruptCheckpointError
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.names import list_run_names
from rnn_tui.engine.runs.request import RunRequest
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.store import get_run, reject_sweep_name
from rnn_tui.engine.setting_spec import AUTO
from rnn_tui.engine.settings import RunSettings
from rnn_tui.engine.training.device import select_device
from rnn_tui.engine.translation import _


def load(model: str | Path | Run, *, device: str = AUTO) -> Model:
    """Load a model for inference. A `Path` is always a file.

    With `device="auto"`, a job uses a CUDA GPU if that is faster. With "cpu", none imports torch.
    """
    if isinstance(model, Run):
        model = model.name
    device = RunSettings.parse(device=device).device
    checkpoint, run_directory = resolve_checkpoint(model)
    loaded_model = Model(checkpoint, str(model), run_directory)
    if run_directory:
        with suppress(UserError, OSError):  # the weights load even if run.json is corrupt
            loaded_model.training_settings = RunRequest.load(run_directory).settings
    if device == AUTO:
        loaded_model.enable_gpu(partial(_create_gpu_backend, DeviceType.CUDA), is_required=False)
    elif resolve_device_type(device) is not DeviceType.CPU:
        loaded_model.enable_gpu(partial(_create_gpu_backend, device), is_required=True)
    return loaded_model


def resolve_checkpoint(model: str | Path) -> tuple[Checkpoint, Path | None]:
    """Return the checkpoint and its run's directory, which is None for an exported file."""
    name, _separator, selector = unicodedata.normalize("NFC", str(model)).partition("@")
    run_names = list_run_names()
    if isinstance(model, Path) or name not in run_names:
        path = expand_user_path(model)
        if not path.is_file():
            reject_sweep_name(name)
            hint = format_suggestions(name, run_names) or " " + _("`rnn-tui runs` lists the runs.")
            message = _("There is no run or model file called {name!r}.").format(name=str(model))
            raise UserError(message + hint)
        if path.suffix.lower() == ".onnx":
            message = _(
                "{path} is an ONNX export, which rnn-tui does not read. Use the run, or export it "
                "as .safetensors."
            )
            raise UserError(message.format(path=path))
        return Checkpoint.load(path), None
    run = get_run(name)
    path = _find_checkpoint_file(run, selector)
    try:
        return Checkpoint.load(path), run.directory
    except CorruptCheckpointError as error:
        alternative = f"{name}@latest" if path.name == paths.BEST_CHECKPOINT else name
        message = _("{error} Try {model}.").format(error=error, model=alternative)
        raise CorruptCheckpointError(message) from None


def _create_gpu_backend(device: str, numpy_backend: NumpyBackend) -> InferenceBackend:
    return TorchBackend(numpy_backend, select_device(device, busy_uuids=[]).torch_device)


def _find_checkpoint_file(run: Run, selector: str) -> Path:
    if selector in ("", "best"):  # the best checkpoint appears only with the first validation
        file_names = [paths.BEST_CHECKPOINT, paths.LATEST_CHECKPOINT]
    elif selector == "latest":
        file_names = [paths.LATEST_CHECKPOINT]
    elif selector in map(str, run.snapshots):
        file_names = [paths.SNAPSHOT_TEMPLATE.format(selector)]
    else:
        available = ", ".join(f"@{label}" for label in ("latest", *run.snapshots))
        message = _("{name} has no snapshot {selector!r}. It has {available}.")
        raise UserError(message.format(name=run.name, selector=selector, available=available))
    for file_name in file_names:
        if (run.directory / file_name).exists():
            return run.directory / file_name
    state = run.state
    if state.status.is_active:
        message = _("{name} has no weights yet. Try again in a few seconds.")
    elif state.status is RunStatus.FAILED:
        message = _("{name} has no weights yet. It failed: {error}")
    else:
        message = _("{name} has no weights yet. Resume it.")
    raise UserError(message.format(name=run.name, error=state.error))
