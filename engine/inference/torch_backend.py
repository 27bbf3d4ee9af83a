"""Inference with `CharRNN` on a torch device, in full fp32.

The state and the input features stay on the host, so NumPy can take over between any two calls.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.inference.backend import ActivationHook, DeviceError, FloatArray, Unit
from rnn_tui.engine.inference.match_state import advance_matches
from rnn_tui.engine.inference.numpy_backend import NumpyBackend
from rnn_tui.engine.inference.numpy_state import NumpyState
from rnn_tui.engine.model.char_rnn import CharRNN
from rnn_tui.engine.translation import _


class TorchBackend:
    """Implements `InferenceBackend`. Hooks and clamps use NumPy: a fused kernel hides the gates."""

    def __init__(self, numpy_backend: NumpyBackend, device: torch.device) -> None:
        self.config = numpy_backend.config
        self._numpy_backend = numpy_backend
        self._device = device
        with torch.random.fork_rng(devices=[]):  # initialization must not advance the caller's RNG
            self._network = CharRNN(self.config).eval()
        self._network.load_numpy_state_dict(numpy_backend.weights)
        with _convert_device_errors(device):
            self._network.to(device)

    def create_state(self, batch_size: int = 1, context_ids: IntArray | None = None) -> NumpyState:
        return self._numpy_backend.create_state(batch_size, context_ids)

    def forward(
        self, ids: IntArray, state: NumpyState, hook: ActivationHook | None = None
    ) -> tuple[FloatArray, NumpyState]:
        """The outputs have the layout of `NumpyBackend.forward`."""
        if hook:
            return self._numpy_backend.forward(ids, state, hook)
        ids_with_context = np.concatenate([state.context_ids, ids], dtype=np.int64)
        matches = state.matches
        match_ids: IntArray = np.empty((*ids.shape, 0), np.int64)
        if self.config.match_orders:
            match_ids, matches = advance_matches(ids, matches, self._numpy_backend.match_orders)
        with _convert_device_errors(self._device), _disable_tf32(), torch.no_grad():
            device_match_ids = self._copy_to_device(match_ids)
            outputs, final_state = self._network(
                self._copy_to_device(ids_with_context),
                self._copy_to_device(state.recurrent_state),
                match_ids=device_match_ids,
            )
            layer_outputs = torch.cat([outputs, device_match_ids.float()], -1).cpu().numpy()
            recurrent_state = final_state.cpu().numpy()
        return layer_outputs, NumpyState(ids_with_context[len(ids) :], recurrent_state, matches)

    def compute_logits(self, layer_outputs: FloatArray) -> FloatArray:
        hidden_size = self.config.hidden_size
        with _convert_device_errors(self._device), _disable_tf32(), torch.no_grad():
            rows = self._copy_to_device(layer_outputs.reshape(-1, layer_outputs.shape[-1]))
            device_logits = self._network.compute_logits(
                rows[:, :hidden_size], rows[:, hidden_size:].long()
            )
            logits: FloatArray = device_logits.cpu().numpy()
        logits[:, self._numpy_backend.masked_outputs] = -np.inf
        return logits.reshape(*layer_outputs.shape[:-1], -1)

    def clamp_unit(self, unit: Unit, value: float) -> NumpyBackend:
        return self._numpy_backend.clamp_unit(unit, value)

    def _copy_to_device(self, array: NDArray[Any]) -> torch.Tensor:
        """cuDNN requires a contiguous state, which `select_rows` does not return."""
        return torch.from_numpy(np.ascontiguousarray(array)).to(self._device)


@contextmanager
def _convert_device_errors(device: torch.device) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # the base class of torch's out-of-memory and CUDA errors
        reason = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        message = _("Inference failed on {device}: {reason}. Use --device cpu.")
        raise DeviceError(message.format(device=device, reason=reason)) from error


@contextmanager
def _disable_tf32() -> Iterator[None]:
    """cuDNN defaults to TF32, whose 10-bit mantissa would change the probabilities."""
    backends: Any = torch.backends
    settings = (backends.cuda.matmul, backends.cudnn.rnn, backends.cudnn.conv)
    previous_precisions = [setting.fp32_precision for setting in settings]
    try:
        for setting in settings:
            setting.fp32_precision = "ieee"
        yield
    finally:
        for setting, precision in zip(settings, previous_precisions, strict=True):
            setting.fp32_precision = precision
