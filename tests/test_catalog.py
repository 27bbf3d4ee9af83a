"""The Chinese catalog is complete, and the source code has no message that bypasses it.

After a change to a message: python -m tests.catalog
"""

import ast
import re
import string

import pytest
from rich.cells import cell_len

from rnn_tui.engine.translation import CHINESE_CATALOG_PATH
from tests.catalog import (
    KEYWORDS,
    SOURCE_DIRECTORIES,
    compile_catalog,
    extract_messages,
    get_translation,
    list_untranslated_messages,
    load_catalog,
)
from tests.helpers import REPOSITORY_ROOT

HAN = "[\u4e00-\u9fff]"
# By function: the positions and keywords of the arguments that it displays.
DISPLAYED_ARGUMENTS = {
    "UserError": [0],
    "Binding": [2, "description", "tooltip"],
    "HelpOnlyBinding": [2, "description", "tooltip"],
    "FieldSpec": [1, 3, "placeholder", "help"],
    "SettingSpec": [2, "help"],
    "create_frame": [0, 1],
    "notify": [0],
    "notify_error": [1],
    "notify_info": [1],
    "print_stderr": [0],
    "show_message": [0],
}
UNTRANSLATED_PREFIXES = (
    "English / 中文",
    "rnn-tui: ",
    ". See --help.",  # follows a usage error from Typer, which has no translation
    # These two are raised before the language is set.
    "Native Windows",
    " must be en or zh",
)
MAX_WIDTHS_BY_CONTEXT = {"axis": 4, "diagram": 7}


@pytest.fixture(scope="module")
def catalog():
    return load_catalog()


@pytest.fixture(scope="module")
def translations(catalog):
    """Pairs of an English message, in the plural if it has one, and its translation."""
    return [
        (message.id[1] if message.pluralizable else message.id, get_translation(message))
        for message in catalog
        if message.id and get_translation(message)
    ]


@pytest.fixture(scope="module")
def source_trees():
    return {
        str(file.relative_to(REPOSITORY_ROOT)): ast.parse(file.read_text())
        for directory in SOURCE_DIRECTORIES
        for file in (REPOSITORY_ROOT / directory).rglob("*.py")
    }


def get_format_fields(template):
    return {field[1:] for field in string.Formatter().parse(template) if field[1] is not None}


def get_function_name(node):
    if not isinstance(node, ast.Call):
        return None
    return getattr(node.func, "id", None) or getattr(node.func, "attr", None)


def iter_literals(node, assignments):
    """Yield the untranslated strings that are part of the value of `node`."""
    match node:
        case ast.Constant(value=str(text)):
            yield text
        case ast.Name(id=name):
            for value in assignments.get(name, ()):
                yield from iter_literals(value, {})
        case ast.Call(func=ast.Attribute(value=template, attr="format")):
            yield from iter_literals(template, assignments)
        case ast.JoinedStr(values=parts) | ast.BoolOp(values=parts):
            for part in parts:
                yield from iter_literals(part, assignments)
        case ast.BinOp(left=first, right=second) | ast.IfExp(body=first, orelse=second):
            yield from iter_literals(first, assignments)
            yield from iter_literals(second, assignments)


def find_untranslated_literals(tree):
    """Return the English literals that `tree` displays, directly or through one variable."""
    assignments = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            assignments.setdefault(node.targets[0].id, []).append(node.value)
    literals = set()
    for node in ast.walk(tree):
        for key in DISPLAYED_ARGUMENTS.get(get_function_name(node), ()):
            arguments = dict(enumerate(node.args)) | {
                item.arg: item.value for item in node.keywords
            }
            literals.update(iter_literals(arguments.get(key), assignments))
    return {
        text
        for text in literals
        if re.search("[A-Za-z]{2}", text) and not text.startswith(UNTRANSLATED_PREFIXES)
    }


def test_catalog_has_exactly_the_messages_of_the_source_code(catalog):
    expected = {(message.context, message.id) for message in extract_messages()}
    actual = {(message.context, message.id) for message in catalog}
    assert actual == expected, "Run `python -m tests.catalog`."


def test_every_message_is_translated(catalog):
    assert [message.id for message in list_untranslated_messages(catalog)] == []


def test_compiled_catalog_is_up_to_date(catalog):
    assert CHINESE_CATALOG_PATH.read_bytes() == compile_catalog(catalog)


def test_translations_have_the_same_format_fields_and_options(translations):
    for english, chinese in translations:
        assert get_format_fields(chinese) == get_format_fields(english), english
        pattern = r"--[a-z][a-z-]*|[A-Z]+_[A-Z_]+"
        assert set(re.findall(pattern, chinese)) == set(re.findall(pattern, english)), english


def test_translations_use_chinese_punctuation(translations):
    for _english, chinese in translations:
        assert not re.search(rf"{HAN}([,.;:?!]( |$)|\()", chinese), chinese


def test_chart_and_diagram_labels_fit_their_columns(catalog):
    messages = [message for message in catalog if message.context in MAX_WIDTHS_BY_CONTEXT]
    assert messages
    for message in messages:
        assert cell_len(message.string) <= MAX_WIDTHS_BY_CONTEXT[message.context], message.id


def test_no_message_is_built_before_its_translation(source_trees):
    """A formatted string is not a key of the catalog."""
    for file_name, tree in source_trees.items():
        for node in ast.walk(tree):
            if get_function_name(node) in KEYWORDS:
                is_built = isinstance(node.args[0], ast.JoinedStr | ast.BinOp | ast.Call)
                assert not is_built, f"{file_name}:{node.lineno}"


def test_no_error_binding_or_notification_has_an_untranslated_literal(source_trees):
    literals = {name: find_untranslated_literals(tree) for name, tree in source_trees.items()}
    assert {name: texts for name, texts in literals.items() if texts} == {}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("UserError(f'No {name}')", {"No "}),
        ("message = 'No {name}'; UserError(message.format(name=name) + hint)", {"No {name}"}),
        ("Binding('q', 'quit', 'leave', tooltip=_('Quit'))", {"leave"}),
        ("notify_info(self, _('Saved') if is_saved else 'Failed')", {"Failed"}),
        ("UserError(_('No {flag}').format(flag='--name'))", set()),
    ],
)
def test_untranslated_literals_are_detected(code, expected):
    assert find_untranslated_literals(ast.parse(code)) == expected


def test_chinese_readme_has_the_links_and_figures_of_the_english_one():
    english, chinese = (
        (REPOSITORY_ROOT / name).read_text() for name in ("README.md", "README.zh-CN.md")
    )
    link_pattern = r"\]\((?!README)([^)]+)\)"
    expected_links = re.findall(link_pattern, english.replace("app.png", "app.zh-CN.png"))
    assert re.findall(link_pattern, chinese) == expected_links
    figure_pattern = r"\d+(?:[.,]\d+)*"
    assert set(re.findall(figure_pattern, chinese)) >= set(re.findall(figure_pattern, english))
