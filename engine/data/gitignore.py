"""Git's ignore rules, as they apply below a corpus directory."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rnn_tui.engine.data.compression import report_read_errors

if TYPE_CHECKING:
    from dulwich.ignore import Pattern

type _Rules = list[tuple[Path, "Pattern"]]  # each with the directory that it is relative to


class IgnoreRules:
    """Decides each entry by itself. The caller descends from `root`, which is never ignored."""

    def __init__(self, root: Path, *, use_repository: bool = True) -> None:
        """`root` is a resolved path. Without `use_repository`, only the rules below it apply."""
        self._base_directory = root
        self._tracked_paths: set[Path] = set()
        self._base_rules: _Rules = []
        self._rules_by_directory: dict[Path, _Rules] = {}
        for directory in (root, *root.parents):
            if use_repository and (directory / ".git").exists():
                self._load_repository(directory, root)
                break

    def is_ignored(self, path: Path, *, is_directory: bool) -> bool:
        """Whether the last matching pattern excludes `path`, whether or not it is tracked."""
        for directory, pattern in reversed(self._get_rules(path.parent)):
            relative_path = os.fsencode(path)[len(os.fsencode(directory)) :].lstrip(b"/")
            if pattern.matches(relative_path, is_directory):
                return pattern.is_exclude
        return False

    def is_tracked(self, path: Path) -> bool:
        """Whether `path` is, or contains, a file in git's index, to which no pattern applies."""
        return path in self._tracked_paths

    def _get_rules(self, directory: Path) -> _Rules:
        """Return the rules in increasing order of precedence."""
        if directory not in self._rules_by_directory:
            is_base = directory == self._base_directory
            inherited_rules = self._base_rules if is_base else self._get_rules(directory.parent)
            own_rules = _read_rules(directory / ".gitignore", directory)
            self._rules_by_directory[directory] = inherited_rules + own_rules
        return self._rules_by_directory[directory]

    def _load_repository(self, work_tree: Path, root: Path) -> None:
        from dulwich.config import ConfigFile, StackedConfig
        from dulwich.ignore import default_user_ignore_filter_path
        from dulwich.index import Index

        self._base_directory = work_tree
        git_directory = work_tree / ".git"
        with report_read_errors(str(git_directory)):
            configs = StackedConfig.default_backends()
            with suppress(OSError):
                configs.insert(0, ConfigFile.from_path(git_directory / "config"))
            user_file = Path(default_user_ignore_filter_path(StackedConfig(configs))).expanduser()
            for file in (user_file, git_directory / "info" / "exclude"):
                self._base_rules += _read_rules(file, work_tree)
            if not (git_directory / "index").is_file():
                return
            for name in Index(git_directory / "index"):
                path = work_tree / os.fsdecode(name)
                while path not in self._tracked_paths and root in path.parents:
                    self._tracked_paths.add(path)
                    path = path.parent


def _read_rules(file: Path, directory: Path) -> _Rules:
    if not file.is_file():
        return []
    from dulwich.ignore import IgnoreFilter

    with report_read_errors(str(file)):
        return [(directory, pattern) for pattern in IgnoreFilter.from_path(file).patterns]
