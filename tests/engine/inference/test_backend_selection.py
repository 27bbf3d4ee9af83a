"""Which jobs use a GPU. The torch backend on the CPU is the mock of one."""

import itertools
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

from rnn_tui.engine import Model, Unit, UserError, load
from rnn_tui.engine.inference import backend_selection
from rnn_tui.engine.inference.backend_selection import JobSize, is_gpu_faster
from rnn_tui.engine.model.char_rnn import CharRNN
from rnn_tui.engine.runs import model_loader
from rnn_tui.tui.cli import model_commands
from tests.engine.gpu_mocks import install_mock_nvml
from tests.engine.inference.model_helpers import generate_text, make_checkpoint
from tests.helpers import make_random_checkpoint, write_file

SMALL_CONFIG = replace(make_random_checkpoint().config, layer_count=1, hidden_size=192)
LARGE_CONFIG = replace(SMALL_CONFIG, layer_count=3, hidden_size=1536, mlp_size=6144)


@pytest.fixture
def select_device(monkeypatch):
    install_mock_nvml(monkeypatch)
    select = mock.Mock(return_value=SimpleNamespace(torch_device=torch.device("cpu")))
    monkeypatch.setattr(model_loader, "select_device", select)
    return select


@pytest.fixture
def prefer_gpu(monkeypatch):
    monkeypatch.setattr(backend_selection, "is_gpu_faster", lambda *_, **__: True)


def save_checkpoint(directory, data_format="text"):
    path = directory / "model.safetensors"
    make_checkpoint(data_format).save(path)
    return path


def inject_out_of_memory(monkeypatch, method_name, failing_call_index):
    method = getattr(CharRNN, method_name)
    call_indices = itertools.count()

    def call_or_fail(*arguments, **options):
        if next(call_indices) >= failing_call_index:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return method(*arguments, **options)

    monkeypatch.setattr(CharRNN, method_name, call_or_fail)


@pytest.mark.parametrize(
    ("config", "job", "expected"),
    [
        (SMALL_CONFIG, JobSize(10**7, 10**7), False),
        (SMALL_CONFIG, JobSize(10**6, 10**4), False),
        (LARGE_CONFIG, JobSize(200, 200), False),
        (LARGE_CONFIG, JobSize(5000, 5000), True),
        (LARGE_CONFIG, JobSize(10**5, 1024), True),
    ],
)
def test_gpu_is_chosen_only_if_it_repays_its_startup(config, job, expected):
    assert is_gpu_faster(config, job, is_started=False) == expected


def test_small_job_does_not_start_the_gpu(tmp_path, select_device):
    load(save_checkpoint(tmp_path)).score("abc")
    select_device.assert_not_called()


def test_gpu_is_not_started_for_device_cpu_or_if_hidden(
    tmp_path, monkeypatch, select_device, prefer_gpu
):
    path = save_checkpoint(tmp_path)
    load(path, device="cpu").score("abc")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    load(path).score("abc")
    select_device.assert_not_called()


@pytest.mark.parametrize(
    ("data_format", "run_job"),
    [
        ("text", lambda model: model.score("abc")),
        ("text", lambda model: generate_text(model, length=3)),
        ("lines", lambda model: list(model.sample(count=2, length=3))),
        ("pairs", lambda model: list(model.predict(["ab"], length=3))),
        ("tags", lambda model: list(model.predict(iter(["ab"])))),
    ],
)
def test_large_jobs_use_the_gpu_and_start_it_once(
    tmp_path, select_device, prefer_gpu, data_format, run_job
):
    model = load(save_checkpoint(tmp_path, data_format))
    run_job(model)
    with mock.patch.object(
        CharRNN, "forward", autospec=True, side_effect=CharRNN.forward
    ) as forward:
        run_job(model)
    assert forward.called
    select_device.assert_called_once()


def test_clamped_model_keeps_its_clamp_in_a_large_job(tmp_path, select_device, prefer_gpu):
    expected = Model(make_checkpoint("text"), "").holding(Unit(1, 3), 2).score("abc")
    assert load(save_checkpoint(tmp_path)).holding(Unit(1, 3), 2).score("abc") == expected


@pytest.mark.parametrize(
    ("method_name", "call_index"), [("to", 0), ("forward", 5), ("compute_logits", 5)]
)
def test_out_of_memory_continues_on_numpy_unless_the_gpu_was_requested(
    tmp_path, monkeypatch, select_device, prefer_gpu, method_name, call_index
):
    path = save_checkpoint(tmp_path)
    expected = generate_text(load(path, device="cpu"), length=20, seed=0)
    inject_out_of_memory(monkeypatch, method_name, call_index)
    with pytest.warns(UserWarning, match="Continuing on the CPU.*out of memory"):
        assert generate_text(load(path), length=20, seed=0) == expected
    with pytest.raises(UserError, match=r"CUDA out of memory\. Use --device cpu"):
        generate_text(load(path, device="cuda:1"), length=20)


@pytest.mark.filterwarnings("always")
def test_command_reports_an_unusable_gpu_in_one_line(tmp_path, capsys, select_device, prefer_gpu):
    select_device.side_effect = UserError("torch has no kernels for cuda:0.")
    model_commands.score(str(save_checkpoint(tmp_path)), str(write_file(tmp_path, "abc")))
    output = capsys.readouterr()
    assert "over 3 characters" in output.out
    assert output.err == "Continuing on the CPU. torch has no kernels for cuda:0.\n"


@pytest.mark.parametrize("command", ["sample", "score", "predict"])
@pytest.mark.parametrize(
    ("device", "message"), [("gpu", "--device must be"), ("cuda:7", "no device cuda:7")]
)
def test_commands_reject_an_invalid_device(tmp_path, select_device, command, device, message):
    arguments = [str(save_checkpoint(tmp_path))]
    if command != "sample":
        arguments.append("-")
    with pytest.raises(UserError, match=message):
        getattr(model_commands, command)(*arguments, device=device)
