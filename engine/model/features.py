"""Input features computed from token ids, with one implementation for NumPy and torch."""

from typing import Any

MAX_NGRAM_LENGTH = 8
# One odd multiplier per offset in an n-gram. Stored models depend on these values and on the shift.
HASH_MULTIPLIERS = [pow(0x9E3779B97F4A7C15, n + 1, 2**63) for n in range(MAX_NGRAM_LENGTH)]
HASH_SHIFT = 40  # the high bits of a multiplicative hash are the well-mixed ones


def hash_ngrams(ids: Any, max_length: int, bucket_count: int, array_module: Any) -> Any:
    """Return the bucket of the 2-gram, ..., `max_length`-gram that ends at each time step.

    `ids` is int64 [max_length - 1 + time, batch], and the result [max_length - 1, time, batch].
    `array_module` is `numpy` or `torch`. The hash relies on int64 wraparound.
    """
    context_length = max_length - 1
    ngram_hash = ids[context_length:] * HASH_MULTIPLIERS[0]
    hashes = []
    for offset in range(1, max_length):
        earlier_ids = ids[context_length - offset : -offset]
        ngram_hash = ngram_hash + earlier_ids * HASH_MULTIPLIERS[offset]
        hashes.append(ngram_hash[None])
    return (array_module.concatenate(hashes) >> HASH_SHIFT) & (bucket_count - 1)
