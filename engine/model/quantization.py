"""A compact encoding of a weight matrix, for the checkpoints that a run keeps many of.

The bytes are a zlib stream of one int8 exponent per row, followed by the int8 elements in row-major
order. An element's value is `element * 2**exponent`, so encoding a decoded matrix changes nothing.
"""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAX_ELEMENT = 127
_MIN_STEP = 2.0**-100
_ROWS_PER_BLOCK = 2048  # so that the temporary arrays stay in the cache


def encode_matrix(matrix: NDArray[Any], min_step: float = 0) -> NDArray[np.uint8]:
    """Round each row to 8 bits, or to a multiple of about `min_step` if that is coarser."""
    exponents = np.empty((len(matrix), 1), np.int8)
    elements = np.empty(matrix.shape, np.int8)
    for start in range(0, len(matrix), _ROWS_PER_BLOCK):
        rows = slice(start, start + _ROWS_PER_BLOCK)
        block = matrix[rows].astype(np.float32, copy=False)
        magnitudes = np.abs(block)
        steps = magnitudes.max(keepdims=True) / _MAX_ELEMENT
        if steps.item() > min_step:  # otherwise no row needs its own maximum, which is slow to find
            steps = magnitudes.max(1, keepdims=True) / _MAX_ELEMENT
        exponents[rows] = np.ceil(np.log2(np.maximum(steps, max(min_step, _MIN_STEP))))
        elements[rows] = np.rint(block * np.exp2(-exponents[rows].astype(np.float32)))
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)  # the elements have no longer repeats
    data = compressor.compress(exponents.data) + compressor.compress(elements.data)
    return np.frombuffer(data + compressor.flush(), np.uint8)


def decode_matrix(data: NDArray[Any], shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Raise `ValueError` if `data` is not the encoding of a matrix of `shape`."""
    row_count, column_count = shape
    try:
        content = zlib.decompressobj().decompress(data.tobytes(), row_count * (column_count + 1))
    except zlib.error as error:
        raise ValueError(error) from None
    exponents, elements = np.split(np.frombuffer(content, np.int8), [row_count])
    steps = np.exp2(exponents.astype(np.float32)).reshape(row_count, 1)
    matrix: NDArray[np.float32] = elements.reshape(shape) * steps
    return matrix
