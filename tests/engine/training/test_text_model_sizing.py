"""The architecture for plain text, on simulated corpus sizes and devices."""

import itertools
import random
import string
from dataclasses import replace

import pytest
import torch

from rnn_tui.engine import load
from rnn_tui.engine.enums import DeviceType
from rnn_tui.engine.model.char_rnn import CharRNN
from rnn_tui.engine.runs.preparation import prepare_run
from rnn_tui.engine.settings import RunSettings
from rnn_tui.engine.training.autoconfig import resolve_train_config
from rnn_tui.engine.training.cpu_parallel import ShardExecutor
from rnn_tui.engine.training.dataset_stats import DatasetStats
from rnn_tui.engine.training.throughput import HardwareProfile, count_block_weights
from rnn_tui.engine.training.train_step import Batch, TrainStep
from tests.helpers import train_in_process, write_file

CPU = HardwareProfile(DeviceType.CPU, 2, memory_bytes=16e9)
H100 = HardwareProfile(DeviceType.CUDA, 16, memory_bytes=80e9, gpu_peak_flops=1e15)
T4 = HardwareProfile(DeviceType.CUDA, 4, memory_bytes=16e9, gpu_peak_flops=65e12)
BUDGETS = [3, 30, 300, 3600, 8 * 3600]


@pytest.fixture(scope="module")
def resolve_config(tmp_path_factory):
    corpus = prepare_run(
        "latex", RunSettings(device="cpu"), tmp_path_factory.mktemp("latex")
    ).corpus
    spans = corpus.split(0, seed=0).train

    def resolve_for_size(token_count, hardware, **settings):
        stats = DatasetStats(corpus, spans, scale=token_count / spans.token_count)
        return resolve_train_config(RunSettings.parse(**settings), stats, hardware)

    return resolve_for_size


@pytest.mark.parametrize("hardware", [CPU, T4, H100], ids=["cpu", "t4", "h100"])
@pytest.mark.parametrize("token_count", [1e4, 1e6, 9e7])
def test_network_never_shrinks_with_the_budget(resolve_config, hardware, token_count):
    sizes = [
        count_block_weights(resolve_config(token_count, hardware, time=t).model) for t in BUDGETS
    ]
    assert all(smaller <= larger for smaller, larger in itertools.pairwise(sizes))


def test_long_gpu_run_on_a_large_corpus_is_deep_and_has_larger_steps(resolve_config):
    short, long = (resolve_config(9e7, H100, time=time) for time in (30, 8 * 3600))
    assert long.model.layer_count > short.model.layer_count
    assert count_block_weights(long.model) > 100e6
    assert long.batch_size > short.batch_size
    assert long.sequence_length > short.sequence_length


def test_slower_or_smaller_gpu_gets_a_smaller_network(resolve_config):
    def get_weight_count(hardware, time):
        return count_block_weights(resolve_config(9e7, hardware, time=time).model)

    assert get_weight_count(T4, 300) < get_weight_count(H100, 300)
    assert get_weight_count(replace(H100, memory_bytes=4e9), 8 * 3600) * 48 < 4e9


def test_small_corpus_has_the_same_first_cycle_for_every_long_budget(resolve_config):
    first, second = (resolve_config(1e5, CPU, time=time) for time in (60, 3600))
    assert first.first_cycle_steps > 0
    assert replace(first, budget_seconds=3600, expected_steps=second.expected_steps) == second


@pytest.mark.parametrize("settings", [{"ngrams": 0}, {"cell": "rnn"}], ids=str)
def test_plain_cells_have_no_extra_inputs_or_mlp(resolve_config, settings):
    model = resolve_config(9e7, H100, time=3600, **settings).model
    assert (model.max_ngram_length, model.match_orders, model.mlp_size) == (0, (), 0)


def test_explicit_sizes_are_kept(resolve_config):
    config = resolve_config(9e7, H100, time=8 * 3600, hidden=200, batch=12, window=9)
    assert (str(config.model), config.batch_size, config.sequence_length) == ("LSTM 1×200", 12, 9)
    assert resolve_config(9e7, H100, time=8 * 3600, layers=2).model.layer_count == 2


@pytest.mark.parametrize("time", [3, 8 * 3600])
def test_gpu_config_runs_a_step_without_a_host_sync(resolve_config, time):
    config = replace(resolve_config(9e7, H100, time=time), sequence_length=2)
    with torch.device("meta"):
        model = CharRNN(config.model)
    shapes = {name: tuple(tensor.shape) for name, tensor in model.state_dict().items()}
    assert shapes == config.model.get_parameter_shapes()
    shape = (sum(Batch.get_row_counts(config)), config.batch_size)
    TrainStep(model, config, ShardExecutor(1))(torch.zeros(shape, dtype=torch.int64), 1)


def test_trained_model_copies_a_word_that_is_not_in_its_corpus(tmp_path):
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=10)) for _ in range(3000)]
    path = write_file(tmp_path, "".join(f"{word} {word}\n" for word in words))
    model = load(train_in_process(path, format="text", steps=80, hidden=32).name)
    assert next(model.sample("background bac", length=7, temperature=0)) == "background background"


def test_small_corpus_gets_input_dropout_and_no_mlp(resolve_config):
    small, large = (resolve_config(count, H100, time=8 * 3600) for count in (4e5, 9e7))
    assert (small.model.mlp_size, small.input_dropout) == (0, 0.21)
    assert large.model.mlp_size > 0
    assert large.input_dropout < small.input_dropout
    assert resolve_config(4e5, CPU, steps=100).input_dropout == 0


def test_network_grows_later_while_the_text_is_new(resolve_config):
    repeated, new = (resolve_config(count, CPU, steps=1000).model for count in (1e6, 9e7))
    assert (repeated.hidden_size, new.hidden_size) == (128, 64)


def test_only_a_small_corpus_loses_chrono_initialization_over_many_epochs(resolve_config):
    small, large = (resolve_config(count, CPU, steps=10_000) for count in (1e5, 1e6))
    assert (small.chrono_max_time_constant, large.chrono_max_time_constant) == (0, 48)
