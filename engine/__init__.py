"""rnn-tui's engine. The public names are defined in `api`, which is imported on first access."""

import importlib
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rnn_tui.engine.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # `from rnn_tui.engine import limits` also calls this, and must not import the whole API.
    if name == "__all__" or not (name.startswith("_") or find_spec(f"{__name__}.{name}")):
        return getattr(importlib.import_module(f"{__name__}.api"), name)
    raise AttributeError(name)


def __dir__() -> list[str]:
    return [*__getattr__("__all__")]
