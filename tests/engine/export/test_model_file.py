import os
import stat

import onnx
import pytest

from rnn_tui.engine import UserError, load, open_run
from tests.helpers import make_random_model, write_file


def assert_is_exported_model(path):
    assert load(path).score("abc") == make_random_model().score("abc")


def test_exported_model_scores_identically_and_has_no_corpus(finished_runs, tmp_path):
    path = tmp_path / "list.safetensors"
    load("list").export(path)
    assert load(path).score("kala") == load("list").score("kala")
    with pytest.raises(UserError, match="no corpus"):
        load(path).sample(novel=True)
    with pytest.raises(UserError, match="exists"):
        load("prose").export(path)


@pytest.mark.parametrize("name", ["m.onnx.gz", "m.PT", "m.gguf", "m.json", "m.safetensors.gz"])
def test_suffix_of_another_format_is_rejected(tmp_path, name):
    with pytest.raises(UserError, match=r"\.safetensors"):
        make_random_model().export(tmp_path / name)
    symlink = tmp_path / "link"
    symlink.symlink_to(name)
    with pytest.raises(UserError, match=r"\.safetensors"):
        make_random_model().export(symlink)
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("name", ["m", "m.SafeTensors", "m.bin", "poet.v2", "poet.model"])
def test_suffix_that_denotes_no_other_format_is_accepted(tmp_path, name):
    make_random_model().export(tmp_path / name)
    assert_is_exported_model(tmp_path / name)


@pytest.mark.parametrize("name", ["m.onnx", "m.ONNX"])
def test_onnx_suffix_of_a_symlink_or_its_target_selects_onnx(tmp_path, name):
    (tmp_path / "link").symlink_to(name)
    make_random_model().export(tmp_path / "link")
    onnx.checker.check_model(onnx.load_from_string((tmp_path / name).read_bytes()))
    (tmp_path / "link.safetensors").symlink_to(name)
    with pytest.raises(UserError, match=r"both \.safetensors and \.onnx"):
        make_random_model().export(tmp_path / "link.safetensors", overwrite=True)


def test_missing_directory_is_named(tmp_path):
    with pytest.raises(UserError, match=f"no directory {tmp_path}/missing"):
        make_random_model().export(tmp_path / "missing/m.onnx")


def test_overwrite_follows_a_symlink(tmp_path):
    target = write_file(tmp_path, b"old", "target")
    symlink = tmp_path / "link"
    symlink.symlink_to("target")
    make_random_model().export(symlink, overwrite=True)
    assert symlink.is_symlink()
    assert_is_exported_model(target)


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_overwrite_preserves_the_mode(tmp_path, mode):
    path = write_file(tmp_path, b"old", "model")
    path.chmod(mode)
    make_random_model().export(path, overwrite=True)
    assert stat.S_IMODE(path.stat().st_mode) == mode
    assert_is_exported_model(path)


def test_overwrite_writes_into_a_fifo(tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    model = make_random_model("rnn", layer_count=1, hidden_size=4)  # fits the smallest pipe buffer
    regular_file = tmp_path / "model"
    model.export(regular_file)
    with os.fdopen(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        model.export(fifo, overwrite=True)
        assert reader.read() == regular_file.read_bytes()
    assert fifo.is_fifo()


def test_destination_in_a_run_directory_is_rejected(finished_runs, tmp_path):
    run_directory = open_run("list").directory
    best_path = run_directory / "best.safetensors"
    expected = best_path.read_bytes()
    symlink = tmp_path / "link"
    symlink.symlink_to(best_path)
    for model in (load("list@1"), make_random_model()):
        for path in (best_path, symlink, run_directory / "step-999.safetensors"):
            with pytest.raises(UserError, match="run directory"):
                model.export(path, overwrite=True)
    assert best_path.read_bytes() == expected


@pytest.mark.parametrize("name", ["", ".", "..", "missing/"])
@pytest.mark.parametrize("overwrite", [False, True])
def test_destination_without_a_file_name_is_rejected(tmp_path, monkeypatch, name, overwrite):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="file name"):
        make_random_model().export(name, overwrite=overwrite)


def test_tilde_is_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    make_random_model().export("~/model.safetensors")
    assert_is_exported_model(tmp_path / "model.safetensors")
    with pytest.raises(UserError, match="exists"):
        make_random_model().export("~/model.safetensors")
