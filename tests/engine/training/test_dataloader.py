import itertools
import random

import numpy as np
import pytest
import torch

from rnn_tui.engine.data.formats import FORMAT_HANDLERS
from rnn_tui.engine.data.special_tokens import EOS_ID, IGNORE_INDEX, SEP_ID, SPECIAL_TOKEN_COUNT
from rnn_tui.engine.enums import DataFormat, OptimizerName
from rnn_tui.engine.inference.match_state import MatchState, advance_matches
from rnn_tui.engine.training import dataloader
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.dataloader import BatchLoader, LoaderState
from rnn_tui.engine.training.train_step import Batch
from tests.helpers import make_random_checkpoint


def generate_consecutive_ids(data_format, rng):
    """Return a corpus whose non-special ids are consecutive, so that each identifies a position."""
    unused_ids = itertools.count(SPECIAL_TOKEN_COUNT)
    ids = []
    for _ in range(rng.randint(20, 60)):
        input_length = rng.randint(1, 30)
        ids += itertools.islice(unused_ids, input_length)
        if data_format in (DataFormat.PAIRS, DataFormat.TAGS):
            target_length = input_length if data_format is DataFormat.TAGS else 3
            ids += [SEP_ID, *itertools.islice(unused_ids, target_length)]
        if data_format is not DataFormat.TEXT:
            ids.append(EOS_ID)
    return np.array(ids)


def collect_target_ids(ids, spans):
    starts = spans.target_starts + spans.prefix_lengths
    ends = spans.target_starts + spans.lengths
    target_ids = set()
    for start, end in zip(starts, ends, strict=True):
        target_ids.update(ids[start:end].tolist())
    return target_ids - {EOS_ID}


@pytest.mark.parametrize("data_format", DataFormat)
@pytest.mark.parametrize("seed", range(8))
def test_batches_cover_the_training_split_and_exclude_validation(data_format, seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(dataloader, "_WINDOWS_PER_PARTITION", rng.choice([40, 10**6]))
    ids = generate_consecutive_ids(data_format, rng)
    sequence_length = rng.randint(1, 12)
    context_length = rng.randint(0, 3)
    handler = FORMAT_HANDLERS[data_format]
    split = handler.split(ids, [len(ids)], 0.2, seed)
    config = TrainConfig(
        model=make_random_checkpoint(max_ngram_length=context_length + 1).config,
        optimizer=OptimizerName.ADAM,
        learning_rate=0.01,
        batch_size=rng.randint(1, 7),
        sequence_length=sequence_length,
        seed=seed,
    )
    state = LoaderState(batch_size=config.batch_size)
    loader = BatchLoader(ids, split.train, config, state, is_continuous=handler.is_continuous)
    step_count = 2 * loader.steps_per_epoch + 60
    batches, end_position = loader.read_batches((0, 0), step_count)
    inputs = batches[:, context_length : context_length + sequence_length]
    targets = batches[:, -1 - sequence_length : -1]
    carry_state_mask = batches[:, -1]

    batch_target_ids = set(targets.ravel().tolist()) - {IGNORE_INDEX, EOS_ID}
    assert batch_target_ids == collect_target_ids(ids, split.train)
    assert not collect_target_ids(ids, split.validation) & set(batches[:, :-1].ravel().tolist())
    if data_format in (DataFormat.TEXT, DataFormat.LINES):
        # Each target is the token after its input, and a carried state continues the last window.
        is_regular = (inputs >= SPECIAL_TOKEN_COUNT) & (targets >= SPECIAL_TOKEN_COUNT)
        assert (targets[is_regular] == inputs[is_regular] + 1).all()
        is_carried = carry_state_mask[1:].astype(bool)
        assert (inputs[1:, 0][is_carried] == targets[:-1, -1][is_carried]).all()

    # The batches do not depend on how the steps are divided into calls, or on prefetching.
    first_count = rng.randint(1, step_count - 1)
    first_batches = loader.get_batches(first_count)
    loader.prefetch(rng.choice([1, step_count - first_count]))
    remaining_batches = loader.get_batches(step_count - first_count)
    assert state.position == end_position
    assert np.array_equal(np.concatenate([first_batches, remaining_batches]), batches)


def test_match_ids_are_those_of_inference_on_the_same_inputs():
    ids = np.random.default_rng(0).integers(SPECIAL_TOKEN_COUNT, 8, 9000)
    orders = (1, 3, 5)
    config = TrainConfig(
        model=make_random_checkpoint(max_ngram_length=0, match_orders=orders).config,
        optimizer=OptimizerName.ADAM,
        learning_rate=1,
        batch_size=3,
        sequence_length=20,
    )
    spans = FORMAT_HANDLERS[DataFormat.TEXT].build_spans(ids)
    loader = BatchLoader(ids, spans, config, LoaderState(batch_size=3), is_continuous=True)
    states = [None] * config.batch_size
    compared_count = 0
    for _ in range(30):  # across several blocks, and into the second epoch
        for packed in loader.get_batches(7):
            batch = Batch.unpack(torch.from_numpy(packed), config)
            for row in range(config.batch_size):
                inputs = batch.inputs[:, row, None].numpy()
                if not batch.carry_state_mask[row]:  # a partition's rows may start mid-sequence
                    states[row] = MatchState.create_empty(1) if inputs[0] == EOS_ID else None
                if states[row] is not None:
                    expected, states[row] = advance_matches(inputs, states[row], np.uint8(orders))
                    is_scored = batch.targets[:, row] != IGNORE_INDEX
                    actual = batch.match_ids[is_scored, row]
                    np.testing.assert_array_equal(actual, expected[is_scored.numpy(), 0])
                    compared_count += len(actual)
    assert compared_count > 9000
