import ast
import codecs

from rich import _wrap
from rich.console import Console
from rich.text import Text
from textual._ansi_sequences import ANSI_SEQUENCES_KEYS
from textual._xterm_parser import XTermParser
from textual.drivers import linux_driver

from rnn_tui.tui import textual_compat
from tests.helpers import REPOSITORY_ROOT


def test_alt_and_a_digit_is_parsed_as_that_key(monkeypatch):
    for digit in "0123456789":  # so that they are restored afterwards
        sequence = f"\x1b{digit}"
        monkeypatch.setitem(ANSI_SEQUENCES_KEYS, sequence, ANSI_SEQUENCES_KEYS[sequence])
    textual_compat.enable_alt_digit_keys()
    parser = XTermParser()
    events = [*parser.feed("\x1b1\x1b[A")]
    assert [event.key for event in events] == ["alt+1", "up"]


def test_a_line_breaks_between_han_characters_but_not_before_punctuation(monkeypatch):
    monkeypatch.setattr(_wrap, "re_word", _wrap.re_word)  # so that it is restored afterwards
    textual_compat.enable_cjk_line_breaks()

    def wrap_text(text):
        return [line.plain.rstrip() for line in Text(text).wrap(Console(), 10)]

    assert wrap_text("按 m 关闭循环的连接，记忆") == ["按 m 关闭", "循环的连", "接，记忆"]
    assert wrap_text("whole words remain") == ["whole", "words", "remain"]


def test_the_terminal_driver_looks_up_the_replaced_decoder(monkeypatch):
    monkeypatch.setattr(linux_driver, "getincrementaldecoder", linux_driver.getincrementaldecoder)
    decoder_class = codecs.getincrementaldecoder("latin-1")
    textual_compat.set_input_decoder(decoder_class)
    assert linux_driver.getincrementaldecoder("utf-8") is decoder_class
    assert "getincrementaldecoder" in linux_driver.LinuxDriver.run_input_thread.__code__.co_names


def test_no_other_module_uses_a_private_attribute_that_the_app_does_not_define():
    files = [
        file for file in (REPOSITORY_ROOT / "tui").rglob("*.py") if file.name != "textual_compat.py"
    ]
    assert files
    defined_names = set()
    used_names = set()
    for file in files:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                defined_names.add(node.name)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                defined_names.add(node.id)
            elif isinstance(node, ast.Attribute):
                names = defined_names if isinstance(node.ctx, ast.Store) else used_names
                names.add(node.attr)
    private_names = {name for name in used_names if name.startswith("_") and name[1] != "_"}
    assert private_names - defined_names <= {"_asdict", "_replace", "_exit"}  # standard library
