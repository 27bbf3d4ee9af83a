"""Making glibc's malloc reuse and release the arrays that background jobs free.

macOS and musl have neither of these C functions, so nothing is called there.
"""

import ctypes

_M_ARENA_MAX = -8  # from <malloc.h>
_LIBC = ctypes.CDLL(None)


def use_single_arena() -> None:
    """Call this before starting threads: each would get an arena that retains up to 64 MiB."""
    if hasattr(_LIBC, "mallopt"):
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def release_free_memory() -> None:
    """Return the heap's free pages to the operating system."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(ctypes.c_size_t(0))
