"""Writing a file to a path that the user chose."""

import mimetypes
import os
import stat
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from rnn_tui.engine.atomic_write import write_atomic
from rnn_tui.engine.data.corpus import IDS_FILE, METADATA_FILE
from rnn_tui.engine.data.corpus_input import expand_user_path
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _

# Model and tensor formats that `mimetypes` does not list.
_MODEL_SUFFIXES = {
    ".ckpt", ".ggml", ".gguf", ".h5", ".hdf5", ".joblib", ".keras", ".mlmodel", ".mlpackage",
    ".msgpack", ".npy", ".npz", ".onnx", ".ort", ".pb", ".pickle", ".pkl", ".pt", ".pt2", ".pte",
    ".pth", ".safetensors", ".tflite", ".torchscript", ".zst",
}  # fmt: skip


@dataclass(frozen=True)
class OutputFile:
    """A destination, which is validated before its contents are computed."""

    path: Path
    target: Path  # with symlinks resolved

    @classmethod
    def resolve(cls, file: str | Path) -> "OutputFile":
        path = expand_user_path(file)
        if not os.path.basename(file) or path.is_dir():  # noqa: PTH119 (Path drops a final slash)
            message = _("The output path {path!r} needs a file name.")
            raise UserError(message.format(path=str(file)))
        target = Path(os.path.realpath(path))
        if not target.parent.is_dir():
            message = _("Cannot write {path}: there is no directory {directory}.")
            raise UserError(message.format(path=file, directory=target.parent))
        if all((target.parent / name).exists() for name in (IDS_FILE, METADATA_FILE)):
            message = _("{path} is inside a run directory. Write to another directory.")
            raise UserError(message.format(path=target))
        return cls(path, target)

    def has_suffix(self, suffix: str) -> bool:
        return suffix in (self.path.suffix.lower(), self.target.suffix.lower())

    def find_conflicting_path(self, suffixes: Collection[str]) -> Path | None:
        """Return the path or its target, if its suffix denotes a format outside `suffixes`."""
        for path in (self.path, self.target):
            if path.suffix.lower() not in suffixes and _denotes_format(path.suffix.lower()):
                return path
        return None

    def check_absent(self) -> None:
        if self.path.exists():
            message = _("{path} exists. Choose another name, or overwrite it with --force.")
            raise UserError(message.format(path=self.path))

    def write(self, data: bytes) -> None:
        """Replace the file atomically, following symlinks and preserving an existing file's mode."""
        try:
            mode = self.path.stat().st_mode
        except FileNotFoundError:
            write_atomic(self.target, data)
            return
        if stat.S_ISREG(mode):
            write_atomic(self.target, data, mode=stat.S_IMODE(mode))
        else:  # a FIFO or a device, which a rename would replace
            self.path.write_bytes(data)


def write_output_file(file: str | Path, data: bytes, *, overwrite: bool) -> None:
    output_file = OutputFile.resolve(file)
    if not overwrite:
        output_file.check_absent()
    output_file.write(data)


def _denotes_format(suffix: str) -> bool:
    # An instance has only the built-in table, so the result does not depend on the host.
    media_type, compression = mimetypes.MimeTypes().guess_type(f"file{suffix}")
    is_generic = media_type in (None, "application/octet-stream") and compression is None
    return suffix in _MODEL_SUFFIXES or not is_generic
