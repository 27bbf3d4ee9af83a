"""The examples in the docs run, and their relative links resolve."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import CLI_EXECUTABLE, REPOSITORY_ROOT

PAGES = [REPOSITORY_ROOT / "README.md", *sorted(REPOSITORY_ROOT.glob("docs/*.md"))]
RELATIVE_LINK_PATTERN = r"\]\((?!http)([^)#]*)#?([^)]*)\)"  # captures the path and the anchor


def read_code_blocks(page, language):
    text = (REPOSITORY_ROOT / page).read_text()
    blocks = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert blocks, f"no {language} blocks in {page}"
    return "".join(blocks)


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text().lower())
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    ("page", "language", "interpreter"),
    [
        ("docs/python.md", "python", [sys.executable]),
        ("docs/writing.md", "python", [sys.executable]),
        ("docs/commands.md", "sh", ["bash", "-e"]),
    ],
    ids=["python", "writing", "commands"],
)
def test_examples_run(tmp_path, page, language, interpreter):
    search_path = f"{Path(CLI_EXECUTABLE).parent}:{os.environ['PATH']}"
    result = subprocess.run(
        [*interpreter, "-c", read_code_blocks(page, language)],
        cwd=tmp_path,
        env=os.environ | {"PATH": search_path},
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        timeout=150,
    )
    assert result.returncode == 0, result.stderr
    assert "finished" in result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for relative_path, anchor in re.findall(RELATIVE_LINK_PATTERN, page.read_text()):
        target = page.parent / (relative_path or page.name)
        assert target.exists()
        if anchor:
            assert anchor in list_anchors(target)
