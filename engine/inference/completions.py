"""Generated texts that record whether the length limit truncated them."""

import warnings
from enum import StrEnum


class Novelty(StrEnum):
    KNOWN = "known"  # the corpus contains the item
    NEW = "new"
    TRUNCATED = "truncated"  # incomplete, so neither


class Completion(str):
    """A generated text, list item or prediction."""

    __slots__ = ()
    truncated = False


class TruncatedCompletion(Completion):
    """An item or a prediction that reached the length limit before its EOS token."""

    __slots__ = ()
    truncated = True


def prepend_prompt(prompt: str, completion: Completion) -> Completion:
    return type(completion)(prompt + completion)


def warn_truncated(length: int) -> None:
    warnings.warn(
        f"An output was truncated at the default length={length}. Pass a larger `length`.",
        stacklevel=2,
    )
