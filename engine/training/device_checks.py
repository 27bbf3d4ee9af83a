"""Diagnosing a GPU that torch cannot use, or on which it would compute a wrong result."""

import os
import re

import numpy as np
import torch

from rnn_tui.engine import gpus
from rnn_tui.engine.model.features import MAX_NGRAM_LENGTH, hash_ngrams
from rnn_tui.engine.translation import _

# The oldest and newest compute capabilities of torch's CUDA 12.6 wheel for x86-64.
_CU126_MIN_CAPABILITY = (5, 0)
_CU126_MAX_CAPABILITY = (9, 0)


def diagnose_cuda() -> str | None:
    """Return an error message if this machine has an NVIDIA GPU that torch cannot initialize."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if torch.cuda.is_available() or is_hidden or not gpus.has_nvidia_driver():
        return None
    if torch.version.cuda is None:
        return _(
            "This machine has a GPU, but torch {version} was built without CUDA. Install a "
            "CUDA build of torch: see pytorch.org/get-started."
        ).format(version=torch.__version__)
    if gpus.list_gpus() and not gpus.list_visible_gpus():
        return _("CUDA_VISIBLE_DEVICES names none of this machine's GPUs. Correct it or unset it.")
    return _(
        "This machine has a GPU that torch's CUDA {cuda} cannot initialize. Update the "
        "NVIDIA driver, or install a torch built for the CUDA version that nvidia-smi "
        "shows."
    ).format(cuda=torch.version.cuda)


def diagnose_cuda_kernels(index: int) -> str | None:
    """Return an error message if this build of torch has no kernels for `cuda:{index}`."""
    properties = torch.cuda.get_device_properties(index)
    capability = (properties.major, properties.minor)
    # ROCm builds list `gfx...` targets, to which these rules do not apply.
    targets = re.findall(r"(sm|compute)_(\d+)(\d)([af]?)", " ".join(torch.cuda.get_arch_list()))
    if not targets:
        return None
    for code_type, major, minor, suffix in targets:
        target = (int(major), int(minor))
        if suffix == "a":  # architecture-specific
            compatible = capability == target
        elif code_type == "sm" or suffix == "f":  # a binary, or family-specific PTX
            compatible = capability[0] == target[0] and capability >= target
        else:  # PTX, which the driver compiles for any later GPU
            compatible = capability >= target
        if compatible:
            return None
    if capability < _CU126_MIN_CAPABILITY:
        remedy = _("No current torch wheel supports it.")
    elif capability <= _CU126_MAX_CAPABILITY:
        remedy = _("Install the torch wheel from https://download.pytorch.org/whl/cu126.")
    else:
        remedy = _(
            "Install the torch wheel for the newest CUDA version: see pytorch.org/get-started."
        )
    return _(
        "torch {version} has no kernels for cuda:{index} ({name}, compute capability "
        "{major}.{minor}). {remedy}"
    ).format(
        version=torch.__version__,
        index=index,
        name=properties.name,
        major=properties.major,
        minor=properties.minor,
        remedy=remedy,
    )


def diagnose_ngram_hash(device: torch.device) -> str | None:
    """Return an error message if the n-gram hash on `device` differs from NumPy's.

    The hash relies on int64 wraparound. Sampling uses NumPy, so after a mismatch the model would
    read other embedding rows than it was trained with.
    """
    ids = np.random.default_rng(0).integers(2**16, size=(64, 16), dtype=np.int64)
    bucket_count = 2**20
    expected = hash_ngrams(ids, MAX_NGRAM_LENGTH, bucket_count, np)
    actual = hash_ngrams(torch.as_tensor(ids, device=device), MAX_NGRAM_LENGTH, bucket_count, torch)
    if np.array_equal(actual.cpu().numpy(), expected):
        return None
    return _(
        "torch {version} computes the int64 n-gram hash incorrectly on {device}. "
        "Upgrade torch, or use --device cpu."
    ).format(version=torch.__version__, device=device)
