"""Choosing between NumPy and a GPU for each job, from an estimate that needs no torch."""

__lazy_modules__ = ["rnn_tui.engine.gpus"]

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from rnn_tui.engine.data.tokenizer import IntArray
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.gpus import list_visible_gpus
from rnn_tui.engine.inference.backend import (
    ActivationHook,
    DeviceError,
    FloatArray,
    InferenceBackend,
    RecurrentState,
    Unit,
    count_dense_weights,
)
from rnn_tui.engine.inference.numpy_backend import NumpyBackend
from rnn_tui.engine.model.config import ModelConfig
from rnn_tui.engine.translation import _

type GpuBackendFactory = Callable[[NumpyBackend], InferenceBackend]

_BYTES_PER_WEIGHT = 4
_FLOPS_PER_WEIGHT = 2  # per token
_GPU_STARTUP_SECONDS = 5  # importing torch, initializing CUDA and copying the weights
_MIN_GPU_SPEEDUP = 2  # a margin for the error of the estimates


class JobSize(NamedTuple):
    token_count: int
    step_count: int  # sequential time steps, each of which reads every dense weight


class _DeviceProfile(NamedTuple):
    flops_per_second: float
    bytes_per_second: float
    seconds_per_step: float = 0  # kernel launches and synchronization
    seconds_per_token: float = 0  # transfers to and from the host

    def estimate_seconds(self, config: ModelConfig, job: JobSize) -> float:
        weight_count = count_dense_weights(config)
        compute_seconds = _FLOPS_PER_WEIGHT * weight_count * job.token_count / self.flops_per_second
        memory_seconds = _BYTES_PER_WEIGHT * weight_count * job.step_count / self.bytes_per_second
        overhead = self.seconds_per_step * job.step_count + self.seconds_per_token * job.token_count
        return max(compute_seconds, memory_seconds) + overhead


_CPU = _DeviceProfile(1e11, 2e10)  # one core with AVX-512
_GPU = _DeviceProfile(4e12, 2e11, 1e-3, 5e-6)  # not measured: below a T4's specification


def is_gpu_faster(config: ModelConfig, job: JobSize, *, is_started: bool) -> bool:
    gpu_seconds = _GPU.estimate_seconds(config, job)
    if not is_started:
        gpu_seconds += _GPU_STARTUP_SECONDS
    return _CPU.estimate_seconds(config, job) > _MIN_GPU_SPEEDUP * gpu_seconds


class OptionalGpuBackend:
    """Implements `InferenceBackend` on a GPU, and on NumPy from the GPU's first failure on."""

    def __init__(self, numpy_backend: NumpyBackend, create_gpu_backend: GpuBackendFactory) -> None:
        self.config = numpy_backend.config
        self._numpy_backend = numpy_backend
        self._create_gpu_backend = create_gpu_backend
        self._backend: InferenceBackend = numpy_backend
        self._is_started = False

    def prepare_job(self, job: JobSize) -> bool:
        """Return whether `job` should use this backend. The first such job starts the GPU."""
        if not is_gpu_faster(self.config, job, is_started=self._is_started):
            return False
        if not self._is_started:
            self._is_started = True
            try:
                if list_visible_gpus():
                    self._backend = self._create_gpu_backend(self._numpy_backend)
            # The first two come from a broken installation of torch, and the third from CUDA.
            except (ImportError, OSError, RuntimeError, UserError) as error:
                self._fall_back_to_numpy(error)
        return self._backend is not self._numpy_backend

    def create_state(
        self, batch_size: int = 1, context_ids: IntArray | None = None
    ) -> RecurrentState:
        return self._backend.create_state(batch_size, context_ids)

    def forward(
        self, ids: IntArray, state: Any, hook: ActivationHook | None = None
    ) -> tuple[FloatArray, RecurrentState]:
        return self._call_with_fallback(lambda backend: backend.forward(ids, state, hook))

    def compute_logits(self, layer_outputs: FloatArray) -> FloatArray:
        return self._call_with_fallback(lambda backend: backend.compute_logits(layer_outputs))

    def clamp_unit(self, unit: Unit, value: float) -> InferenceBackend:
        return self._numpy_backend.clamp_unit(unit, value)

    def _call_with_fallback[T](self, operation: Callable[[InferenceBackend], T]) -> T:
        try:
            return operation(self._backend)
        except DeviceError as error:
            self._fall_back_to_numpy(error)
        return operation(self._backend)

    def _fall_back_to_numpy(self, error: Exception) -> None:
        self._backend = self._numpy_backend
        warnings.warn(_("Continuing on the CPU. {error}").format(error=error), stacklevel=2)
