"""Exporting a model, in the format that the file's suffix denotes."""

from collections.abc import Sequence
from pathlib import Path

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.export.output_file import OutputFile
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.translation import _

_ONNX_SUFFIX = ".onnx"
_SAFETENSORS_SUFFIX = ".safetensors"


def export_checkpoint(
    checkpoint: Checkpoint,
    file: str | Path,
    *,
    overwrite: bool,
    masked_outputs: Sequence[int] = (),
) -> None:
    """Write ONNX to a file named *.onnx, and otherwise safetensors.

    An ONNX graph gives probability 0 to the output indices in `masked_outputs`.
    """
    output_file = OutputFile.resolve(file)
    is_onnx = output_file.has_suffix(_ONNX_SUFFIX)
    suffix = _ONNX_SUFFIX if is_onnx else _SAFETENSORS_SUFFIX
    if path := output_file.find_conflicting_path([suffix]):
        message = _("Cannot export to {path}: a model file is .safetensors or .onnx, not {suffix}.")
        if is_onnx:
            message = _(
                "Cannot export to {path}: a symlink names the file both {suffix} and .onnx."
            )
        raise UserError(message.format(path=path, suffix=path.suffix))
    if not overwrite:
        output_file.check_absent()
    if is_onnx:
        from rnn_tui.engine.export.onnx_model import serialize_onnx_model

        output_file.write(serialize_onnx_model(checkpoint, masked_outputs))
    else:
        output_file.write(checkpoint.to_bytes())
