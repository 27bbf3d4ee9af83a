"""Deciding which files of a directory or an archive belong to its corpus."""

__lazy_modules__ = ["pathspec"]

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

import pathspec

from rnn_tui.engine.data.decoding import TextFile
from rnn_tui.engine.data.gitignore import IgnoreRules
from rnn_tui.engine.data.inspection import SkipReason
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _

_CREDENTIAL_SUFFIXES = {
    ".pem", ".key", ".p12", ".pfx", ".ppk", ".jks", ".kdbx", ".env", ".tfstate", ".tfvars",
    ".ovpn",
}  # fmt: skip
_CREDENTIAL_NAME_PATTERN = re.compile(
    r"id_(rsa|dsa|ecdsa|ed25519)(_\w+)?|_?netrc|kaggle\.json|(auth|token)\.json|kubeconfig"
    r"|(.*[._-])?(credentials?|api[_-]?keys?|access_?keys)(\.txt|\.csv)?"
    r"|(.*[._-])?(credentials?|secrets?|api[_-]?keys?|service[_-]?account)([._-].*)?"
    r"\.(json|ya?ml|toml|ini|cfg|conf|xml|properties)"
)
_PRIVATE_KEY_PATTERN = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\\n|\s)+[\w+/]{4}")
_PRIVATE_KEY_SEARCH_BYTES = 4096
# Written by archivers, word processors and file managers; hidden on the system that wrote them.
_SYSTEM_NAME_PATTERN = re.compile(r"\..*|__MACOSX|~\$.*|Thumbs\.db|desktop\.ini", re.DOTALL)


class FileFilter:
    """The rules that depend only on a file's relative path and its content."""

    def __init__(self, include: Sequence[str]) -> None:
        self.has_include_patterns = bool(include)
        self._include_spec = None
        if include:
            try:
                self._include_spec = pathspec.GitIgnoreSpec.from_lines(include)
            except ValueError as error:
                message = _("--include is not a valid glob: {error}.")
                raise UserError(message.format(error=error)) from None

    def get_skip_reason(self, path: PurePath) -> SkipReason | None:
        if any(is_hidden(part) for part in path.parts if part != ".."):
            return SkipReason.HIDDEN
        if self._include_spec and not self._include_spec.match_file(path):
            return SkipReason.NOT_INCLUDED
        has_credential_name = (
            path.suffix.lower() in _CREDENTIAL_SUFFIXES
            or _CREDENTIAL_NAME_PATTERN.fullmatch(path.name.lower())
        )
        if has_credential_name and not self._is_included_by_name(path):
            return SkipReason.CREDENTIALS
        return None

    def has_private_key(self, file: TextFile, path: PurePath) -> bool:
        head = file.read_bytes(_PRIVATE_KEY_SEARCH_BYTES)
        return bool(_PRIVATE_KEY_PATTERN.search(head)) and not self._is_included_by_name(path)

    def _is_included_by_name(self, path: PurePath) -> bool:
        """Whether --include selects `path` specifically: `*.pem` does, and `*.json` does not."""
        if self._include_spec is None:
            return False
        suffix = "" if path.suffix.lower() in _CREDENTIAL_SUFFIXES else path.suffix
        return not self._include_spec.match_file(path.with_name("\0" + suffix))


def is_hidden(name: str) -> bool:
    return bool(_SYSTEM_NAME_PATTERN.fullmatch(name))


def list_directory(
    directory: Path, file_filter: FileFilter
) -> list[tuple[Path, SkipReason | None]]:
    """Return each entry's relative path in a deterministic order, with any reason to skip it."""
    root = directory.resolve()
    entries = list(_DirectoryWalker(root, file_filter, IgnoreRules(root)).walk(Path()))
    reasons = {reason for _path, reason in entries}
    if None not in reasons and SkipReason.GITIGNORE in reasons:
        # Naming a directory overrides a repository's rule for all of its content, such as `data/*`.
        rules = IgnoreRules(root, use_repository=False)
        entries = list(_DirectoryWalker(root, file_filter, rules).walk(Path()))
    return entries


class _DirectoryWalker:
    def __init__(self, root: Path, file_filter: FileFilter, rules: IgnoreRules) -> None:
        self._root = root
        self._filter = file_filter
        self._rules = rules
        self._visited_targets: set[Path] = set()  # of the links that leave the root

    def walk(
        self, relative_directory: Path, *, is_ignored: bool = False
    ) -> Iterator[tuple[Path, SkipReason | None]]:
        directory = self._root / relative_directory
        with os.scandir(directory) as iterator:
            entries = sorted(iterator, key=lambda entry: entry.name)
        for entry in entries:
            path = directory / entry.name
            relative_path = relative_directory / entry.name
            is_entry_ignored = is_ignored or self._rules.is_ignored(
                path, is_directory=entry.is_dir(follow_symlinks=False)
            )
            if is_hidden(entry.name):
                yield relative_path, SkipReason.HIDDEN
            elif is_entry_ignored and not self._rules.is_tracked(path):
                yield relative_path, SkipReason.GITIGNORE
            elif entry.is_symlink() and (reason := self._check_link(path)):
                yield relative_path, reason
            elif path.is_dir():
                yield from self.walk(relative_path, is_ignored=is_entry_ignored)
            elif not path.is_file():
                yield relative_path, SkipReason.NOT_A_FILE
            else:
                yield relative_path, self._filter.get_skip_reason(relative_path)

    def _check_link(self, path: Path) -> SkipReason | None:
        target = Path(os.path.realpath(path))
        overlaps_root = target.is_relative_to(self._root) or self._root.is_relative_to(target)
        if overlaps_root or target in self._visited_targets:
            return SkipReason.DUPLICATE
        if not self._filter.has_include_patterns:
            return SkipReason.EXTERNAL_LINK
        self._visited_targets.add(target)
        return None
