"""Selection for keys that cycle through a list of options."""

from collections.abc import Sequence


def get_next_option[T](options: Sequence[T], current: T, delta: int = 1) -> T:
    """Return the option `delta` positions after `current`, wrapping around at the ends."""
    return options[(options.index(current) + delta) % len(options)]
