"""Matrix products on several threads, for a model whose weights do not fit in the cache.

One core cannot saturate the memory bandwidth. BLAS's own threads are disabled by the app and the
commands, because they spin-wait, which slows a training run on the same cores.
"""

__lazy_modules__ = ["concurrent.futures", "rnn_tui.engine.hardware"]

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from rnn_tui.engine.hardware import get_cpu_core_count
from rnn_tui.engine.inference.backend import FloatArray

_MIN_PARALLEL_SIZE = 2**22  # weights; a smaller product takes about as long as waking a thread
_BLOCK_COUNT = 4  # fixed, so that rounding does not depend on the number of cores


def multiply(x: FloatArray, weight: FloatArray) -> FloatArray:
    """Return `x @ weight`. A large `weight` is split by column, if its columns are contiguous."""
    if weight.size < _MIN_PARALLEL_SIZE or not weight.flags.f_contiguous:
        product: FloatArray = x @ weight
        return product
    first_block, *other_blocks = np.array_split(weight, _BLOCK_COUNT, axis=1)
    products = _get_executor().map(x.dot, other_blocks)  # `@` keeps the GIL for a small result
    return np.concatenate([x.dot(first_block), *products], axis=1)


@cache
def _get_executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(_BLOCK_COUNT, get_cpu_core_count()), "matmul")
