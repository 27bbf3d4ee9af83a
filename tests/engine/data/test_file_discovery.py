import random
import subprocess
from pathlib import Path

import pytest

from tests.engine.data.corpus_helpers import read_corpus
from tests.helpers import POEMS, write_file


def test_directory_is_read_in_sorted_order_and_skipped_files_are_counted(tmp_path):
    directory = tmp_path / "notes"
    contents = {
        "b.txt": "two",
        "a.md": "one\n",
        "sub/c.txt": POEMS.encode("gbk"),
        ".hidden": "skipped",
        "debug.log": "skipped",
        "build/d.txt": "skipped",
        "sub/keep.log": "kept",
        "empty.txt": "",
        ".gitignore": "*.log\r\nbuild/\r\n",
        "sub/.gitignore": "!keep.log",
        "logo.png": b"\x89PNG\r\n\x1a\n" + bytes(200),
    }
    for name, content in contents.items():
        write_file(directory, content, name)
    (directory / "sub" / "cycle").symlink_to(directory)
    corpus = read_corpus(directory, "text")
    assert corpus.text == f"one\ntwo\n{POEMS}kept\n"
    for expected in (
        "1 binary",
        "3 hidden",
        "2 ignored by .gitignore",
        "1 duplicate or circular symlink",
    ):
        assert expected in " ".join(corpus.metadata.notes)
    assert read_corpus(directory, "text", include=["*.md"]).text == "one\n"


def list_files(directory, **settings):
    paths = read_corpus(directory, "text", **settings).inspection.files
    return sorted(str(Path(path).relative_to(directory)) for path in paths)


def run_git(directory, *arguments):
    return subprocess.check_output(
        ["git", *arguments], cwd=directory, text=True, stderr=subprocess.DEVNULL
    )


def test_credentials_and_external_links_are_skipped_unless_included(tmp_path):
    directory = tmp_path / "notes"
    private_key = "-----BEGIN RSA PRIVATE KEY-----\nAAAA\n"
    contents = {
        "secrets.txt": "a story",
        "credentials.json": "{}",
        "a.pem": "x",
        "deploy": private_key,
    }
    for name, content in contents.items():
        write_file(directory, content, name)
    (directory / "link.txt").symlink_to(write_file(tmp_path, "private", "outside.txt"))
    summary = " ".join(read_corpus(directory).inspection.format_summary())
    for name in ("credentials.json", "a.pem", "deploy", "link.txt"):
        assert name in summary
    assert list_files(directory) == ["secrets.txt"]
    assert list_files(directory, include=["*.json", "s*"]) == ["secrets.txt"]
    assert list_files(directory, include="*") == ["link.txt", "secrets.txt"]
    names = ["a.pem", "credentials.json", "deploy", "link.txt"]
    assert list_files(directory, include=["*.pem", *names[1:]]) == names


@pytest.mark.parametrize("seed", range(15))
def test_ignore_rules_agree_with_git(tmp_path, seed):
    rng = random.Random(seed)
    patterns = [
        "*",
        "!*/",
        "!*.txt",
        "*.log",
        "sub",
        "!sub",
        "sub/",
        "/a.txt",
        "sub/*",
        "**/deep",
        "!b.log",
    ]
    repository = tmp_path / "repository"
    for directory in ("", "sub", "sub/deep", "other/sub"):
        for name in ("a.txt", "b.log", "c.md"):
            write_file(repository / directory, "x", name)
    run_git(repository, "init")
    run_git(repository, "add", "c.md", "sub/b.log")
    for file in (".gitignore", "sub/.gitignore", "other/.gitignore", ".git/info/exclude"):
        write_file(repository, "\n".join(rng.sample(patterns, rng.randrange(4))), file)
    if seed == 0:
        write_file(repository, "\n".join(patterns[:3]), ".gitignore")
    expected = run_git(repository, "ls-files", "--cached", "--others", "--exclude-standard").split()
    assert list_files(repository) == sorted(path for path in expected if ".git" not in path)


@pytest.mark.parametrize(
    ("rules", "expected"), [("data/\n*.log", ["a.txt"]), ("data/*", ["a.txt", "b.log"])]
)
def test_named_directory_is_never_ignored(tmp_path, rules, expected):
    run_git(tmp_path, "init")
    write_file(tmp_path, rules, ".gitignore")
    for name in ("a.txt", "b.log"):
        write_file(tmp_path / "data", "x", name)
    assert list_files(tmp_path / "data") == expected
