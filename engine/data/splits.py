"""The ways to split a corpus into training and validation sequences."""

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rnn_tui.engine.data.spans import SequenceSpans, find_token, repeat_indices
from rnn_tui.engine.data.special_tokens import EOS_ID, SEP_ID
from rnn_tui.engine.data.tokenizer import IntArray

_MIN_PASSAGE_LENGTH = 2000  # in a shorter one, the loss is dominated by the lack of context
_MIN_SAMPLED_FILE_COUNT = 10
_MIN_VALIDATION_FILE_COUNT = 4
_HASH_CHUNK_LENGTH = 1 << 16  # hashing needs about 50 bytes of temporary memory per token
# The increment and the multipliers of SplitMix64. Changing them changes stored runs' splits.
_SEED_INCREMENT = 0x9E3779B97F4A7C15
_MIX_MULTIPLIERS = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)


class DatasetSplit(NamedTuple):
    train: SequenceSpans
    validation: SequenceSpans


def get_file_spans(file_ends: list[int]) -> SequenceSpans:
    ends = np.array(file_ends)
    return SequenceSpans.from_bounds(np.concatenate([[0], ends[:-1]]), ends)


def split_at(spans: SequenceSpans, validation_start: int) -> DatasetSplit:
    is_validation = spans.starts >= validation_start
    return DatasetSplit(spans[~is_validation], spans[is_validation])


def split_by_position(file_ends: list[int], validation_fraction: float) -> DatasetSplit:
    """Use the last `validation_fraction` of each file for validation."""
    files = get_file_spans(file_ends)
    train_lengths = (files.lengths * (1 - validation_fraction)).astype(np.int64)
    return _split_files(files, train_lengths.clip(1, files.lengths))


def split_by_file(
    ids: IntArray, file_ends: list[int], validation_fraction: float, seed: int
) -> DatasetSplit:
    """Like `split_by_position`, unless the ends would be too short to give the model context.

    Then randomly chosen files supply the same number of tokens: a small file whole, and a
    larger one as a passage from its end. Equal files are in the same split.
    """
    files = get_file_spans(file_ends).drop_empty()
    is_small = files.lengths * validation_fraction < _MIN_PASSAGE_LENGTH
    if not validation_fraction or is_small.sum() < _MIN_SAMPLED_FILE_COUNT:
        return split_by_position(file_ends, validation_fraction)
    train_lengths = (files.lengths * (1 - validation_fraction)).astype(np.int64)
    train_lengths[is_small] = files.lengths[is_small]
    budget = validation_fraction * files[is_small].token_count
    max_whole_length = max(_MIN_PASSAGE_LENGTH, budget / _MIN_VALIDATION_FILE_COUNT)
    groups: dict[bytes, list[int]] = {}
    for index in np.flatnonzero(is_small).tolist():
        content = ids[files.starts[index] :][: files.lengths[index]]
        key = hashlib.blake2b(content.data, digest_size=8, salt=seed.to_bytes(8)).digest()
        groups.setdefault(key, []).append(index)
    if len(groups) == 1:
        return split_by_position(file_ends, validation_fraction)
    for rank, key in enumerate(sorted(groups)[:-1]):  # one file is always left for training
        length = int(files.lengths[groups[key][0]])
        passage_length = length if length <= max_whole_length else _MIN_PASSAGE_LENGTH
        if rank and 2 * budget < passage_length * len(groups[key]):
            break
        train_lengths[groups[key]] -= passage_length
        budget -= passage_length * len(groups[key])
    return _split_files(files, train_lengths)


def split_by_hash(
    items: SequenceSpans, hashes: NDArray[np.uint64], validation_fraction: float
) -> DatasetSplit:
    """Use the items with the lowest hashes for validation, so that duplicates stay together."""
    rank = min(round(len(hashes) * validation_fraction), len(hashes) - 1)
    is_validation = hashes < np.partition(hashes, rank)[rank]
    return DatasetSplit(items[~is_validation], items[is_validation])


def hash_items(ids: IntArray, seed: int = 0, *, skip_prefixes: bool = False) -> NDArray[np.uint64]:
    """Hash each EOS-terminated item to 64 bits, as the sum of its (offset, token id) hashes.

    With `skip_prefixes`, every item has one SEP, and only what follows that is hashed.
    """
    ends = find_token(ids, EOS_ID) + 1
    hashes = np.empty(len(ends), np.uint64)
    first_item = 0
    while first_item < len(ends):
        start = int(ends[first_item - 1]) if first_item else 0
        end_item = int(np.searchsorted(ends, np.int32(start + _HASH_CHUNK_LENGTH)))
        end_item = max(first_item + 1, end_item)
        chunk = ids[start : ends[end_item - 1]]
        lengths = np.diff(ends[first_item:end_item], prepend=start)
        item_starts = np.cumsum(lengths) - lengths
        item_indices, offsets = repeat_indices(lengths)
        if skip_prefixes:
            offsets -= (find_token(chunk, SEP_ID) + 1 - item_starts)[item_indices]
        token_hashes = _mix_bits(((offsets << 16) + chunk).astype(np.uint64), seed)
        token_hashes[offsets < 0] = 0
        hashes[first_item:end_item] = np.add.reduceat(token_hashes, item_starts)
        first_item = end_item
    return hashes


def _split_files(files: SequenceSpans, train_lengths: IntArray) -> DatasetSplit:
    positions = files.starts + train_lengths
    train = SequenceSpans.from_bounds(files.starts, positions)
    validation = SequenceSpans.from_bounds(positions, files.starts + files.lengths)
    return DatasetSplit(train[train.lengths > 0], validation[validation.lengths > 1])


def _mix_bits(keys: NDArray[np.uint64], seed: int) -> NDArray[np.uint64]:
    keys = keys + np.uint64((seed + 1) * _SEED_INCREMENT % 2**64)
    for multiplier in _MIX_MULTIPLIERS:
        keys = (keys ^ (keys >> 29)) * np.uint64(multiplier)
    return keys ^ (keys >> 32)
