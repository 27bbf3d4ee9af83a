"""Selecting the training device and its floating-point precision."""

from dataclasses import dataclass

import torch

from rnn_tui.engine import gpus
from rnn_tui.engine.enums import DeviceType
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.setting_spec import AUTO
from rnn_tui.engine.training.device_checks import (
    diagnose_cuda,
    diagnose_cuda_kernels,
    diagnose_ngram_hash,
)
from rnn_tui.engine.translation import _

_PRECISION_NAMES = {None: "fp32", torch.bfloat16: "bf16", torch.float16: "fp16"}
_OUT_OF_MEMORY_MESSAGES = ("can't allocate memory", "out of memory", "ALLOC_FAILED")


@dataclass(frozen=True)
class DeviceConfig:
    torch_device: torch.device
    autocast_dtype: torch.dtype | None = None  # None for fp32
    gpu_uuids: tuple[str, ...] = ()  # of this process's GPU, and then of its local followers'
    warning: str | None = None

    @classmethod
    def from_names(cls, device_type: str, gpu_index: int, precision: str) -> "DeviceConfig":
        name = f"cuda:{gpu_index}" if device_type == DeviceType.CUDA else device_type
        dtype = next(dtype for dtype, label in _PRECISION_NAMES.items() if label == precision)
        return cls(torch.device(name), dtype)

    @property
    def type(self) -> DeviceType:
        return DeviceType(self.torch_device.type)

    @property
    def precision(self) -> str:
        return _PRECISION_NAMES[self.autocast_dtype]


def select_device(
    requested_device: str, busy_uuids: list[str], local_rank: int | None = None
) -> DeviceConfig:
    """Resolve `--device`. `busy_uuids` has the GPUs of each other active run on this host.

    Under torchrun, `local_rank` is the index of this process's GPU.
    """
    if local_rank is not None and requested_device not in (AUTO, DeviceType.CPU, DeviceType.CUDA):
        message = _(
            "Under torchrun, --device must be auto, cpu or cuda, not {device}. Select GPUs with "
            "CUDA_VISIBLE_DEVICES."
        )
        raise UserError(message.format(device=requested_device))
    requested_type = requested_device.partition(":")[0]
    allows_cuda = requested_type in (AUTO, DeviceType.CUDA)
    try:
        if allows_cuda and torch.cuda.is_available():
            cuda_device = requested_device if local_rank is None else f"cuda:{local_rank}"
            return _check_ngram_hash(_select_cuda_device(cuda_device, busy_uuids))
        allows_mps = requested_type in (AUTO, DeviceType.MPS) and local_rank is None
        if allows_mps and torch.backends.mps.is_available():
            return _check_ngram_hash(DeviceConfig(torch.device("mps")))
        error_message = diagnose_cuda() if allows_cuda else None
    except UserError as error:
        error_message = str(error)
    if requested_type not in (AUTO, DeviceType.CPU):
        message = _("torch finds no {device}. Use --device cpu.").format(device=requested_device)
        raise UserError(error_message or message)
    warning = None
    if error_message:
        warning = _("Training on the CPU. {reason}").format(reason=error_message)
    return DeviceConfig(
        torch.device("cpu"),
        autocast_dtype=torch.bfloat16 if has_native_bf16() else None,
        warning=warning,
    )


def create_autocast(device: torch.device, dtype: torch.dtype | None) -> torch.autocast:
    """The cast cache is off, because a CUDA graph capture does not support it."""
    if dtype is None:
        return torch.autocast("cpu", enabled=False, cache_enabled=False)
    return torch.autocast(device.type, dtype, cache_enabled=False)


def has_native_bf16() -> bool:
    """Whether the CPU has bf16 instructions. Emulated bf16 is slower than fp32, or fails."""
    capabilities = torch.cpu.get_capabilities()
    if not (capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")):
        return False
    try:
        with torch.random.fork_rng(devices=[]), torch.autocast("cpu", torch.bfloat16):
            torch.nn.LSTM(1, 1)(torch.zeros(1, 1, 1))
    except RuntimeError:  # oneDNN has no bf16 kernel, as when ONEDNN_MAX_CPU_ISA disables it
        return False
    return bool(torch.backends.mkldnn.is_available())  # type: ignore[no-untyped-call]


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return any(message in str(error) for message in _OUT_OF_MEMORY_MESSAGES)


def _select_cuda_device(requested_device: str, busy_uuids: list[str]) -> DeviceConfig:
    gpu_count = torch.cuda.device_count()
    indices = list(range(gpu_count))
    if requested_indices := gpus.parse_gpu_indices(requested_device):
        if max(requested_indices) >= gpu_count:
            template = _("There is no {device}: the last GPU is cuda:{index}.")
            raise UserError(template.format(device=requested_device, index=gpu_count - 1))
        indices = requested_indices
    errors = {index: message for index in indices if (message := diagnose_cuda_kernels(index))}
    first_error = next(iter(errors.values()), None)
    usable_indices = [index for index in indices if index not in errors]
    if not usable_indices or (requested_indices and errors):
        raise UserError(first_error)
    # UUIDs come from torch, whose indices follow every form of CUDA_VISIBLE_DEVICES.
    uuids = [f"GPU-{torch.cuda.get_device_properties(index).uuid}" for index in usable_indices]
    if requested_indices:  # this process gets the first, and each follower another
        selection = 0
        selected_uuids = uuids
    else:
        selection = gpus.select_gpu_index(uuids, busy_uuids)
        selected_uuids = [uuids[selection]]
    # fp16, because autocast runs cuDNN's RNNs in fp16 even when bf16 is requested.
    torch_device = torch.device("cuda", usable_indices[selection])
    return DeviceConfig(torch_device, torch.float16, tuple(selected_uuids), warning=first_error)


def _check_ngram_hash(device: DeviceConfig) -> DeviceConfig:
    if error_message := diagnose_ngram_hash(device.torch_device):
        raise UserError(error_message)
    return device
