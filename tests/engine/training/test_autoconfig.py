import pytest

from rnn_tui.engine import gpus, hardware
from rnn_tui.engine.enums import DeviceType
from rnn_tui.engine.runs.preparation import preview_run
from rnn_tui.engine.settings import RunSettings


@pytest.fixture(autouse=True)
def mock_hardware(monkeypatch):
    """Two cores with bf16, and whichever device type is requested."""
    monkeypatch.setattr(hardware, "get_cpu_core_count", lambda: 2)
    monkeypatch.setattr(hardware, "has_bf16_instructions", lambda: True)
    monkeypatch.setattr(gpus, "resolve_device_type", DeviceType)


def resolve_config(corpus, device="cpu", **settings):
    return preview_run(corpus, RunSettings.parse(device=device, **settings)).config


@pytest.mark.parametrize("corpus", ["poem-forms", "tang-poems"])
def test_long_time_budget_does_not_raise_the_hidden_size_with_a_large_vocabulary(corpus):
    expected = resolve_config(corpus, steps=10**6).model.hidden_size
    assert resolve_config(corpus, time=36_000).model.hidden_size == expected


def test_long_time_budget_raises_the_hidden_size_with_a_small_vocabulary():
    step_budget_size = resolve_config("names", steps=10**6).model.hidden_size
    assert resolve_config("names", time=36_000).model.hidden_size > step_budget_size


def test_cpu_without_bf16_gets_a_smaller_network(monkeypatch):
    bf16_size = resolve_config("names", time=30).model.hidden_size
    monkeypatch.setattr(hardware, "has_bf16_instructions", lambda: False)
    assert resolve_config("names", time=30).model.hidden_size < bf16_size


def test_large_hidden_size_doubles_the_default_cpu_batch_size():
    small_model_batch_size = resolve_config("shakespeare", hidden=384, time=300).batch_size
    assert (
        resolve_config("shakespeare", hidden=512, time=300).batch_size == 2 * small_model_batch_size
    )
    assert resolve_config("shakespeare", hidden=512, batch=24).batch_size == 24


def test_short_run_on_plain_text_halves_the_batch_size():
    assert [resolve_config("shakespeare", time=time).batch_size for time in (2, 30)] == [32, 64]


def test_cuda_steps_have_shorter_sequences_and_larger_batches():
    cpu_config = resolve_config("shakespeare", hidden=128)
    cuda_config = resolve_config("shakespeare", "cuda", hidden=128)
    assert (cpu_config.sequence_length, cpu_config.batch_size) == (48, 64)
    assert (cuda_config.sequence_length, cuda_config.batch_size) == (32, 256)


def test_large_hidden_size_does_not_change_the_cuda_batch_size():
    assert resolve_config("shakespeare", "cuda", hidden=512, window=64).batch_size == 128


@pytest.mark.parametrize("corpus", ["latex", "names", "tang-poems", "dates", "word-starts"])
@pytest.mark.parametrize("budget", [{}, {"steps": 1}], ids=["default budget", "one step"])
def test_cuda_layer_sizes_are_multiples_of_128(corpus, budget):
    model = resolve_config(corpus, "cuda", **budget).model
    assert model.hidden_size % 128 == 0
    assert model.embedding_size == 128


def test_cuda_fits_a_larger_model_in_the_same_time():
    cpu_size = resolve_config("shakespeare", time=10).model.hidden_size
    assert resolve_config("shakespeare", "cuda", time=10).model.hidden_size > cpu_size


def test_overlong_cuda_budget_starts_with_a_shorter_cycle():
    config = resolve_config("latex", "cuda", time="1h")
    assert config.budget_seconds == 3600
    assert 0 < config.first_cycle_steps < config.expected_steps / 2
    assert resolve_config("latex", "cuda", steps=10**7).first_cycle_steps == 0
