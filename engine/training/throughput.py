"""A cost model of training. It uses the hardware's specifications rather than timings, which vary."""

import math
from dataclasses import dataclass

from rnn_tui.engine import hardware
from rnn_tui.engine.enums import DeviceType
from rnn_tui.engine.gpus import GpuInfo
from rnn_tui.engine.model.config import GATE_COUNTS, ModelConfig
from rnn_tui.engine.training.config import TrainConfig

# Above this many outputs a CPU trains with a sampled softmax, whose cost is about that of a
# full softmax of this size.
MAX_FULL_SOFTMAX_SIZE = 1000

_FLOPS_PER_WEIGHT = 6  # per token: a multiply-add in the forward pass, and two in the backward pass
# Rounded from an H100, where a step reaches a fifth of the tensor cores' peak.
_GPU_EFFICIENCY = 0.2
_DEFAULT_GPU_PEAK_FLOPS = 1e14  # if the driver does not report enough to compute it
_GPU_LAYER_LATENCY_SECONDS = 1e-3  # per step, however small the batch
_GPU_SCALING_EXPONENT = 0.8  # FLOP/s grow as the GPU count to this power; not measured
# Rounded from two cores.
_BF16_FLOPS_PER_SECOND = 4e11
_UNCACHED_BF16_FLOPS_PER_SECOND = 2.6e11
_FP32_FLOPS_PER_SECOND = 1.1e11  # with AVX2
_MAX_CACHED_HIDDEN_SIZE = 256  # larger recurrent weights do not fit in a core's cache
_CPU_TOKEN_OVERHEAD_SECONDS = 3e-6  # everything but matrix products
_CPU_TOKEN_OVERHEAD_FLOPS = 1.2e6  # the same, as the FLOPs that take as long
_SOFTMAX_FLOPS_PER_OUTPUT = 400  # likewise
_SHARD_SCALING_EXPONENT = 0.7  # throughput grows as the shard count to this power
_TWO_SHARD_SPEEDUP = 1.6
_MPS_SPEEDUP = 2  # over two cores; not measured
# A small model's operations are too short to spread over many threads.
_MAX_SMALL_MODEL_SHARDS = 4
_MAX_SHARDS = 8
_MIN_LARGE_HIDDEN_SIZE = 256


@dataclass(frozen=True)
class HardwareProfile:
    device_type: DeviceType
    core_count: int
    memory_bytes: float = math.inf  # the lower of the host's and the device's
    has_bf16: bool = False  # whether a CPU trains in bf16
    gpu_peak_flops: float | None = None
    gpu_count: int = 1  # that share each step

    @classmethod
    def detect(
        cls, device_type: DeviceType, gpu: GpuInfo | None, *, has_bf16: bool, gpu_count: int = 1
    ) -> "HardwareProfile":
        memory_bytes = hardware.get_available_memory()
        if gpu and gpu.total_bytes:
            memory_bytes = min(memory_bytes, gpu.total_bytes)
        peak_flops = gpu.peak_flops if gpu else None
        core_count = hardware.get_cpu_core_count()
        return cls(device_type, core_count, memory_bytes, has_bf16, peak_flops, gpu_count)

    @property
    def is_cuda(self) -> bool:
        return self.device_type is DeviceType.CUDA

    def estimate_throughput(self, model: ModelConfig, tokens_per_step: int) -> float:
        """Return training tokens per second."""
        flops = _count_training_flops(model, min(model.output_vocab_size, MAX_FULL_SOFTMAX_SIZE))
        if self.is_cuda:
            latency_per_token = _GPU_LAYER_LATENCY_SECONDS * model.layer_count / tokens_per_step
            flops_per_second = _GPU_EFFICIENCY * (self.gpu_peak_flops or _DEFAULT_GPU_PEAK_FLOPS)
            flops_per_second *= math.pow(self.gpu_count, _GPU_SCALING_EXPONENT)
            return 1 / (latency_per_token + flops / flops_per_second)
        if self.device_type is DeviceType.MPS:
            speedup = float(_MPS_SPEEDUP)
        else:
            speedup = (
                self.get_max_shard_count(model) ** _SHARD_SCALING_EXPONENT / _TWO_SHARD_SPEEDUP
            )
        if self.device_type is DeviceType.CPU and not self.has_bf16:
            flops_per_second = _FP32_FLOPS_PER_SECOND
        elif model.hidden_size <= _MAX_CACHED_HIDDEN_SIZE:
            flops_per_second = _BF16_FLOPS_PER_SECOND
        else:
            flops_per_second = _UNCACHED_BF16_FLOPS_PER_SECOND
        return speedup / (_CPU_TOKEN_OVERHEAD_SECONDS + flops / flops_per_second)

    def get_max_shard_count(self, model: ModelConfig) -> int:
        is_small = model.hidden_size < _MIN_LARGE_HIDDEN_SIZE
        return min(self.core_count, _MAX_SMALL_MODEL_SHARDS if is_small else _MAX_SHARDS)


def estimate_cpu_steps_per_second(config: TrainConfig) -> float:
    """The result depends only on `config`."""
    profile = HardwareProfile(DeviceType.CPU, config.shard_count, has_bf16=True)
    return (
        profile.estimate_throughput(config.model, config.tokens_per_step) / config.tokens_per_step
    )


def estimate_validation_steps(config: TrainConfig, token_count: int, *, on_cpu: bool) -> float:
    """Return the cost of validating `token_count` tokens, in training steps."""
    model = config.model
    output_count = model.output_vocab_size
    training_output_count = (
        MAX_FULL_SOFTMAX_SIZE if config.sampled_softmax and on_cpu else output_count
    )
    training_flops = _CPU_TOKEN_OVERHEAD_FLOPS + _count_training_flops(model, training_output_count)
    forward_flops = (_CPU_TOKEN_OVERHEAD_FLOPS + _count_training_flops(model, output_count)) / 3
    forward_flops += _SOFTMAX_FLOPS_PER_OUTPUT * (output_count - training_output_count)
    return token_count * forward_flops / (config.tokens_per_step * training_flops)


def has_large_vocab(model: ModelConfig) -> bool:
    return model.output_vocab_size > MAX_FULL_SOFTMAX_SIZE


def count_block_weights(model: ModelConfig) -> int:
    """Return the number of weights in the recurrent layers' and the MLPs' matrices."""
    hidden_size = model.hidden_size
    total_input_size = hidden_size * (2 * model.layer_count - 1) + model.embedding_size
    mlp_weight_count = 2 * hidden_size * model.mlp_size * model.layer_count
    return GATE_COUNTS[model.cell] * hidden_size * total_input_size + mlp_weight_count


def _count_training_flops(model: ModelConfig, output_count: int) -> int:
    """Per token, forward and backward, with a softmax over `output_count` outputs."""
    return _FLOPS_PER_WEIGHT * (count_block_weights(model) + model.hidden_size * output_count)
