"""Selecting the language, and the app, the commands and their workers in Chinese."""

import ast
import json
import os
import re
import socket
import subprocess
import sys

import pytest

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs.store import open_run
from rnn_tui.tui.language import resolve_language
from tests.helpers import CLI_EXECUTABLE, POEMS, REPOSITORY_ROOT, run_cli, write_file
from tests.terminal import Terminal

LANGUAGE_VARIABLES = ("RNN_TUI_LANGUAGE", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
CHINESE_LOCALE = {"LANG": "zh_CN.UTF-8"}
F2 = "\x1bOQ"
F7 = "\x1b[18~"
CTRL_Q = "\x11"
ALLOWED_WORDS_BY_KIND = {
    "keys": "alt ctrl del end enter esc pgdn shift tab",
    "terms": "chrono dropout gram logit mlp softmax tanh hh hy xh top",
    "names": "adam cpu english fp gb gpu gru kb lstm mb rmsprop rnn sgd tensorboard tui hello",
    "file types": "csv html onnx safetensors svg toml txt utf",
    "bundled corpora": "names poems shakespeare tang",
    "options and their values": "cell config device format hidden lines lr steps text time train",
    "default file names": "layer sample unit",
    "examples": "ton",
}


@pytest.fixture(autouse=True)
def unset_language(monkeypatch):
    for name in LANGUAGE_VARIABLES:
        monkeypatch.delenv(name, raising=False)


def list_screen_class_names():
    """Return the names of the screens and dialogs that have no subclass."""
    classes = [
        node
        for file in (REPOSITORY_ROOT / "tui").rglob("*.py")
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.ClassDef) and node.name.endswith(("Screen", "Modal"))
    ]
    base_names = {ast.unparse(base).partition("[")[0] for node in classes for base in node.bases}
    return {node.name for node in classes} - base_names


@pytest.mark.parametrize(
    ("environment", "stored_choice", "expected"),
    [
        ({}, None, "en"),
        (CHINESE_LOCALE, None, "zh"),
        ({"LANG": "zh_SG.utf8"}, None, "zh"),
        ({"LANG": "de_DE.UTF-8"}, None, "en"),
        ({"LANG": "zh_CN.GBK"}, None, "en"),
        ({"LC_ALL": "", "LC_MESSAGES": "zh_CN.UTF-8", "LANG": "en_US.UTF-8"}, None, "zh"),
        ({"LC_ALL": "en_US.UTF-8", **CHINESE_LOCALE}, None, "en"),
        ({"LANGUAGE": "fr:zh_CN:en", "LANG": "en_US.UTF-8"}, None, "zh"),
        ({"LANGUAGE": "zh_CN", "LC_ALL": "C"}, None, "en"),
        ({}, b"zh\n", "zh"),
        (CHINESE_LOCALE, b"en", "en"),
        (CHINESE_LOCALE, b"\xff\x00", "zh"),
        ({"RNN_TUI_LANGUAGE": "en", **CHINESE_LOCALE}, b"zh", "en"),
        ({"RNN_TUI_LANGUAGE": "zh-CN"}, b"en", "zh"),
        ({"RNN_TUI_LANGUAGE": "", **CHINESE_LOCALE}, None, "zh"),
    ],
)
def test_variable_overrides_stored_choice_which_overrides_locale(
    monkeypatch, data_directory, environment, stored_choice, expected
):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    if stored_choice:
        write_file(data_directory, stored_choice, "app/language")
    assert resolve_language() == expected


def test_unsupported_language_is_an_error(monkeypatch):
    monkeypatch.setenv("RNN_TUI_LANGUAGE", "fr")
    with pytest.raises(UserError, match="RNN_TUI_LANGUAGE must be en or zh, not 'fr'"):
        resolve_language()


@pytest.mark.parametrize(
    ("environment", "expected"), [({}, "There is no run"), ({"RNN_TUI_LANGUAGE": "zh"}, "没有名为")]
)
def test_python_api_ignores_the_locale(environment, expected):
    script = "from rnn_tui.engine.runs.store import open_run; open_run('missing')"
    environment = os.environ | CHINESE_LOCALE | environment
    result = subprocess.run(
        [sys.executable, "-P", "-c", script], capture_output=True, env=environment
    )
    assert f"UserError: {expected}" in result.stderr.decode()


def test_system_error_is_translated(tmp_path):
    result = run_cli("train", "--config", "missing.toml", env=CHINESE_LOCALE, cwd=tmp_path)
    assert result.stderr == "rnn-tui: missing.toml：文件或目录不存在。\n"


def test_command_help_is_entirely_english():
    output = run_cli("train", "--help", env=CHINESE_LOCALE).stdout
    assert "Peak learning rate" in output
    assert output.isascii()


def test_detached_worker_writes_notes_in_the_language_of_the_command(tmp_path):
    corpus = write_file(tmp_path, POEMS * 10)
    options = ["--name", "poems", "--steps", 1, "--hidden", 8, "--val", 0, "--device", "cpu"]
    result = run_cli("train", corpus, *options, env=CHINESE_LOCALE)
    assert "poems 已完成：第 1 步。" in result.stderr
    state = open_run("poems").state
    assert any(note.startswith("未划分验证集") for note in state.notes)
    assert (
        json.loads(run_cli("runs", "--json", env=CHINESE_LOCALE).stdout)[0]["status"] == "finished"
    )


def test_language_key_restarts_on_the_same_tab_and_stores_the_choice():
    with Terminal([CLI_EXECUTABLE], size=(80, 24)) as terminal:
        terminal.wait_for_text("plain text", "中文")
        terminal.send_keys(F2)
        terminal.wait_for_text("There is no run yet.")
        terminal.send_keys(F7)
        terminal.wait_for_text("神经元：查看激活值")
        terminal.send_keys(CTRL_Q)
        assert terminal.wait_for_exit() == 0
    assert resolve_language() == "zh"


def test_every_screen_in_chinese_has_no_english_word():
    output = subprocess.check_output(
        [sys.executable, "-m", "tests.tui.screen_tour"],
        cwd=REPOSITORY_ROOT,
        env=os.environ | {"RNN_TUI_LANGUAGE": "zh"},
    )
    tour = json.loads(output)
    assert {screen["class"] for screen in tour["screens"].values()} >= list_screen_class_names()
    allowed_words = set(" ".join(ALLOWED_WORDS_BY_KIND.values()).split())
    machine_names = f"{socket.gethostname()} {tour['directory']}".lower()
    english_words = {}
    for name, screen in tour["screens"].items():
        text = re.sub("拼出 [helo]+", "", screen["text"]).lower()  # the lesson's output
        words = set(re.findall("[a-z]{2,}", text)) - allowed_words
        if words := {word for word in words if word not in machine_names}:
            english_words[name] = words
    assert english_words == {}
