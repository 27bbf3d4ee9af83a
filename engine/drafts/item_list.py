"""A batch of generated items that can be filtered, sorted and starred. Stars are stored by model."""

import hashlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from rnn_tui.engine.drafts import store
from rnn_tui.engine.drafts.records import ModelSource
from rnn_tui.engine.inference.completions import Novelty
from rnn_tui.engine.serialization import read_json, write_json


class Item(NamedTuple):
    text: str
    novelty: Novelty | None  # None if the model has no corpus


class ItemOrder(Enum):
    GENERATED = auto()
    ALPHABETICAL = auto()
    LENGTH = auto()


@dataclass
class _StarredItems:
    items: list[Item] = field(default_factory=list)


@dataclass
class ItemList:
    generated: Sequence[Item] = ()
    starred: dict[str, Item] = field(default_factory=dict)  # by text, oldest first
    order: ItemOrder = ItemOrder.GENERATED
    novel_only: bool = False
    starred_only: bool = False

    def get_visible_items(self) -> list[Item]:
        """`starred_only` includes the starred items of earlier batches."""
        items = list(self.starred.values() if self.starred_only else self.generated)
        if self.novel_only:
            items = [item for item in dict.fromkeys(items) if item.novelty is Novelty.NEW]
        if self.order is not ItemOrder.GENERATED:
            items.sort(key=lambda item: unicodedata.normalize("NFKD", item.text).casefold())
        if self.order is ItemOrder.LENGTH:
            items.sort(key=lambda item: len(item.text))
        return items


def read_starred_items(source: ModelSource) -> dict[str, Item]:
    try:
        items = read_json(_get_stars_file(source), _StarredItems).items
    except FileNotFoundError:
        return {}
    return {item.text: item for item in items}


def store_star(source: ModelSource, item: Item, *, is_starred: bool) -> None:
    """Add or remove one star, and keep those that other terminals have stored."""
    with store.lock_directory():
        starred = read_starred_items(source)
        starred.pop(item.text, None)
        if is_starred:
            starred[item.text] = item
        write_json(_get_stars_file(source), _StarredItems(list(starred.values())))


def _get_stars_file(source: ModelSource) -> Path:
    key = hashlib.sha256(ascii((source.run_created, source.file)).encode()).hexdigest()
    return store.get_drafts_directory() / f"{key[:16]}.stars"
