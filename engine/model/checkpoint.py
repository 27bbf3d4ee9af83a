"""Checkpoint files: safetensors with JSON metadata. Loading one never executes code."""

import json
import zlib
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from rnn_tui.engine import limits
from rnn_tui.engine.atomic_write import write_atomic
from rnn_tui.engine.data.special_tokens import SPECIAL_TOKEN_COUNT
from rnn_tui.engine.enums import DataFormat
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.model.config import ModelConfig
from rnn_tui.engine.model.quantization import decode_matrix, encode_matrix
from rnn_tui.engine.serialization import (
    JsonObject,
    NonNegativeInt,
    SchemaError,
    from_document,
    parse_document,
    to_document,
)
from rnn_tui.engine.stored_names import (
    TRAINING_TENSOR_PREFIX,
    from_stored_tensor_name,
    migrate_checkpoint,
    to_stored_tensor_name,
)
from rnn_tui.engine.translation import _

type ArrayDict = dict[str, NDArray[Any]]

_METADATA_KEY = "rnn-tui"
_QUANTIZED_SUFFIX = ".int8"  # of a stored tensor that has the encoding of `quantization.py`
# N-gram vectors are added to a token's embedding, so they need only this precision relative to it.
# With that and 8-bit dense weights, the loss changes by about 0.0001.
_NGRAM_STEP_RATIO = 1 / 20
_FLOAT16_EXPONENT_MASK = 0x7C00  # all of these bits are set in infinity and NaN


class CorruptCheckpointError(UserError):
    """The file is not an intact checkpoint. One from a later release raises a plain `UserError`."""


@dataclass(frozen=True, kw_only=True)
class CheckpointMetadata:
    """The schema of the JSON in a checkpoint's header."""

    config: ModelConfig
    format: DataFormat
    tokens: list[str]  # the vocabulary, without the special tokens
    step: NonNegativeInt = 0
    val_loss: float | None = None
    max_output_length: NonNegativeInt = 0  # the corpus's value, for an export; 0 if unknown
    labels: list[str] = field(default_factory=list)  # the corpus's value
    # `Trainer`'s state, by component. Only a run's latest checkpoint has it.
    training_state: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Checkpoint(CheckpointMetadata):
    weights: ArrayDict
    training_tensors: ArrayDict = field(default_factory=dict)  # present with `training_state`

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        path.open("rb").close()  # raises an OSError with an errno, which safetensors would not
        try:
            document, arrays = _read_verified_file(path)
            metadata = from_document(document, CheckpointMetadata, path, migrate_checkpoint)
        except SchemaError as error:
            raise CorruptCheckpointError(str(error)) from None
        weights: ArrayDict = {}
        training_tensors: ArrayDict = {}
        for stored_name, array in arrays.items():
            group = training_tensors if stored_name.startswith(TRAINING_TENSOR_PREFIX) else weights
            group[from_stored_tensor_name(stored_name)] = array
        try:
            weights = _decode_weights(weights, metadata.config)
        except (KeyError, ValueError):
            message = _("{path} is corrupt: a quantized tensor does not match `config`.")
            raise CorruptCheckpointError(message.format(path=path)) from None
        checkpoint = cls(
            **_get_metadata_fields(metadata), weights=weights, training_tensors=training_tensors
        )
        if inconsistency := checkpoint._find_inconsistency():
            raise CorruptCheckpointError(
                _("{path} is corrupt: {inconsistency}.").format(
                    path=path, inconsistency=inconsistency
                )
            )
        return checkpoint

    def save(self, path: Path, *, is_quantized: bool = False) -> None:
        write_atomic(path, self.to_bytes(is_quantized=is_quantized))

    def to_bytes(self, *, is_quantized: bool = False) -> bytes:
        """With `is_quantized`, the weight matrices are stored in 8 bits, and compressed."""
        tensors = self.weights | self.training_tensors
        for name, array in tensors.items():
            if not _is_finite(array):
                raise UserError(
                    _("The checkpoint was not saved: tensor {name} is not finite.").format(
                        name=name
                    )
                )
        for name, array in self.weights.items():
            if is_quantized and array.ndim > 1:
                tensors[name + _QUANTIZED_SUFFIX] = self._encode_weight(name)
                del tensors[name]
        arrays = {to_stored_tensor_name(name): array for name, array in tensors.items()}
        document = to_document(CheckpointMetadata(**_get_metadata_fields(self)))
        document["checksum"] = _compute_checksum(document, arrays)
        header = {_METADATA_KEY: json.dumps(document, allow_nan=False)}
        return safetensors.numpy.save(arrays, header)

    def drop_training_state(self) -> "Checkpoint":
        return replace(self, training_state={}, training_tensors={})

    def _encode_weight(self, name: str) -> NDArray[np.uint8]:
        min_step = 0.0
        if name == "ngram_embedding":
            min_step = _NGRAM_STEP_RATIO * float(self.weights["embedding.weight"].std())
        return encode_matrix(self.weights[name], min_step)

    def _find_inconsistency(self) -> str | None:
        token_count = self.config.input_vocab_size - SPECIAL_TOKEN_COUNT
        if len(self.tokens) != token_count or len(set(self.tokens)) != token_count:
            return _("`tokens` does not have {token_count} distinct entries").format(
                token_count=token_count
            )
        text = "".join(self.tokens)
        if not all(self.tokens) or text.encode(errors="ignore").decode() != text:
            return _("`tokens` has an empty entry or a lone surrogate")
        shapes = {name: array.shape for name, array in self.weights.items()}
        if shapes != self.config.get_parameter_shapes():
            return _("its tensors' names or shapes do not match `config`")
        for name, array in self.weights.items():
            if array.dtype not in (np.float32, np.float16) or not _is_finite(array):
                return _("tensor {name} is not finite float32 or float16").format(name=name)
        return None


def _decode_weights(stored_weights: ArrayDict, config: ModelConfig) -> ArrayDict:
    shapes = config.get_parameter_shapes()
    weights = {}
    for stored_name, array in stored_weights.items():
        name = stored_name.removesuffix(_QUANTIZED_SUFFIX)
        if name == stored_name:
            weights[name] = array
        elif config.parameter_count > limits.MAX_PARAMETER_COUNT:  # a decompression bomb
            raise ValueError(config.parameter_count)
        else:
            weights[name] = decode_matrix(array, shapes[name])
    return weights


def _get_metadata_fields(metadata: CheckpointMetadata) -> dict[str, Any]:
    return {member.name: getattr(metadata, member.name) for member in fields(CheckpointMetadata)}


def _read_verified_file(path: Path) -> tuple[JsonObject, ArrayDict]:
    """Return the metadata document and the tensors by stored name, if the checksum matches."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            document = parse_document(file.metadata()[_METADATA_KEY], path)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    # Besides its own error: no rnn-tui metadata, or a dtype that NumPy lacks.
    except (safetensors.SafetensorError, AttributeError, KeyError, TypeError, ValueError):
        raise CorruptCheckpointError(
            _("{path} is corrupt, or is not an rnn-tui model.").format(path=path)
        ) from None
    if document.pop("checksum", None) != _compute_checksum(document, arrays):
        raise CorruptCheckpointError(
            _("{path} is corrupt: its checksum does not match.").format(path=path)
        )
    return document, arrays


def _compute_checksum(document: JsonObject, arrays: ArrayDict) -> int:
    """Return the CRC-32 of the tensor data and, from format version 2 on, of the header.

    The header is `document`, without its checksum, and each tensor's name, dtype and shape.
    """
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(np.ascontiguousarray(arrays[name]).data, checksum)
    if document["version"] == 1:
        return checksum
    layout = [(name, arrays[name].dtype.name, arrays[name].shape) for name in sorted(arrays)]
    return zlib.crc32(json.dumps([document, layout]).encode(), checksum)


def _is_finite(array: NDArray[Any]) -> bool:
    if array.dtype == np.float16:  # NumPy's float16 operations are slow, so test the bits
        exponents = array.view(np.uint16) & _FLOAT16_EXPONENT_MASK
        return bool(exponents.max(initial=0) < _FLOAT16_EXPONENT_MASK)
    return bool(np.isfinite(array).all())
