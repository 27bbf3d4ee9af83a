"""The forms in which a caller can give a corpus. Importing this module loads no slow library."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rnn_tui.corpora import BUNDLED_CORPORA
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _

STDIN = "-"
BUNDLED_PREFIX = "bundled:"  # selects a bundled corpus even if a path has the same name
MEMORY_TEXT = "<text>"
MEMORY_ITEMS = "<items>"
# The location of in-memory data -> the file in the run's directory that keeps a copy of it.
MEMORY_FILES = {MEMORY_TEXT: "source.txt", MEMORY_ITEMS: "source.jsonl"}


@dataclass(frozen=True)
class InMemoryCorpus:
    """`text` is read like a file's content, and `items` like the rows of JSON Lines."""

    text: str | None = None
    items: Sequence[Any] | None = None  # strings, (input, target) pairs or dictionaries

    def iter_bytes(self) -> Iterator[bytes]:
        """Yield the content of the equivalent file, in UTF-8."""
        if self.items is None:
            try:
                yield (self.text or "").encode()
            except UnicodeEncodeError as error:
                message = _("text= has an unpaired surrogate at index {index}.")
                raise UserError(message.format(index=error.start)) from None
            return
        encoder = json.JSONEncoder(ensure_ascii=False, default=_convert_array)
        for index, item in enumerate(self.items):
            try:
                yield f"{encoder.encode(item)}\n".encode(errors="backslashreplace")
            except (TypeError, ValueError):
                message = _("items[{index}] must be a string, a pair or a dictionary of strings.")
                raise UserError(message.format(index=index)) from None


def _convert_array(value: Any) -> Any:
    """Convert a NumPy array or scalar, and a date. Any other type raises TypeError."""
    for method_name in ("tolist", "isoformat"):
        if hasattr(value, method_name):
            return getattr(value, method_name)()
    raise TypeError


type CorpusInput = str | Path | Sequence[str | Path] | InMemoryCorpus


def build_corpus_input(
    corpus: CorpusInput | None = None,
    *,
    text: str | None = None,
    items: Iterable[Any] | None = None,
) -> CorpusInput:
    """Return the one of a public function's `corpus`, `text` and `items` that was given."""
    if sum(value is not None for value in (corpus, text, items)) != 1:
        raise UserError(_("Give exactly one of a corpus, text= and items=."))
    if corpus is not None:
        return corpus if isinstance(corpus, str | os.PathLike | InMemoryCorpus) else list(corpus)
    if items is None:
        if not isinstance(text, str):
            message = _("text= must be a string, not {type}. Give a list as items=.")
            raise UserError(message.format(type=type(text).__name__))
        return InMemoryCorpus(text=text)
    # Iterating over a mapping or a data frame gives only its keys.
    is_keyed = hasattr(items, "columns") or (hasattr(items, "keys") and not hasattr(items, "dtype"))
    if isinstance(items, str | bytes) or is_keyed or not isinstance(items, Iterable):
        message = _("items= must be a list of strings, pairs or dictionaries, not {type}.")
        raise UserError(message.format(type=type(items).__name__))
    return InMemoryCorpus(items=list(items))


def list_corpus_arguments(corpus: str | Path | Sequence[str | Path]) -> list[str | Path]:
    arguments = [corpus] if isinstance(corpus, str | os.PathLike) else list(corpus)
    if not arguments:
        raise UserError(_("The list of corpus paths is empty."))
    for argument in arguments:
        if not isinstance(argument, str | os.PathLike):
            message = _("A corpus must be a path, not {type}. Give data as text= or items=.")
            raise UserError(message.format(type=type(argument).__name__))
    return arguments


def resolve_locations(corpus: CorpusInput) -> list[str]:
    """Return the origins that a run on `corpus` stores, without reading it."""
    if isinstance(corpus, InMemoryCorpus):
        return [MEMORY_TEXT if corpus.items is None else MEMORY_ITEMS]
    return list(dict.fromkeys(map(resolve_location, list_corpus_arguments(corpus))))


def resolve_location(argument: str | Path) -> str:
    """Return `-`, a bundled name or an absolute path. An existing path overrides a bundled name."""
    if isinstance(argument, str):
        name = argument.removeprefix(BUNDLED_PREFIX)
        if argument == STDIN or (name in BUNDLED_CORPORA and not os.path.lexists(argument)):
            return name
    return str(expand_user_path(argument).absolute())


def expand_user_path(path: str | Path) -> Path:
    """Expand `~` and `~user`. An unknown user is left as a literal file name."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        return Path(path)


def get_bundled_argument(name: str) -> str:
    """Return the `CORPUS` argument that selects the bundled corpus `name` in this directory."""
    return BUNDLED_PREFIX + name if os.path.lexists(name) else name
