"""Import rules that import-linter cannot check. Its contracts are in pyproject.toml."""

import ast
import subprocess
import sys
import tomllib

import pytest

from tests.helpers import REPOSITORY_ROOT

PYTHON_3_12_PATHS = ["engine", "corpora", "tests/gpu", "tests/benchmarks", "tests/helpers.py"]


def list_source_files(relative_path):
    path = REPOSITORY_ROOT / relative_path
    files = [path] if path.is_file() else sorted(path.rglob("*.py"))
    assert files, f"no Python files in {path}"
    return files


def list_imported_modules(code):
    """Return the modules that a new interpreter has imported after it runs `code`."""
    script = f"{code}\nimport sys; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-P", "-c", script], text=True)
    modules = set(output.splitlines()[-1].split())
    assert "rnn_tui.engine" in modules
    return modules


def test_every_source_directory_is_an_installed_and_linted_package():
    tools = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["tool"]
    root_directories = tools["setuptools"]["package-dir"]
    assert set(tools["importlinter"]["root_packages"]) == set(root_directories)
    for root_directory in root_directories.values():
        for directory in {file.parent for file in list_source_files(root_directory)}:
            package = ".".join(["rnn_tui", *directory.relative_to(REPOSITORY_ROOT).parts])
            assert package in tools["setuptools"]["packages"]
            assert (directory / "__init__.py").exists()


def test_engine_does_not_call_print():
    for file in list_source_files("engine"):
        nodes = ast.walk(ast.parse(file.read_text()))
        assert "print" not in {node.id for node in nodes if isinstance(node, ast.Name)}, file


@pytest.mark.parametrize("relative_path", PYTHON_3_12_PATHS)
def test_gpu_machine_code_parses_as_python_3_12(relative_path):
    for file in list_source_files(relative_path):
        assert ast.parse(file.read_text(), file, feature_version=(3, 12))


def test_inference_and_preview_do_not_import_torch(finished_runs):
    modules = list_imported_modules(
        "from rnn_tui.engine import *\n"
        "from rnn_tui.engine.runs.preparation import preview_run\n"
        "list_runs()\n"
        "list(load('prose').generate('a'))\n"
        "preview_run('latex', open_run('prose').settings)"
    )
    assert not modules & {"torch", "textual", "rich"}


def test_runs_command_imports_no_slow_library(finished_runs):
    modules = list_imported_modules("from rnn_tui.tui.cli.app import dispatch; dispatch(['runs'])")
    assert not modules & {"torch", "textual", "numpy", "pydantic"}


def test_app_starts_without_torch_or_numpy():
    modules = list_imported_modules("from rnn_tui.tui.app import RnnApp; RnnApp()")
    assert not modules & {"torch", "numpy"}
