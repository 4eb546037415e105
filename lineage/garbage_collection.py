"""The pace of Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_RARELY = 1000


@contextmanager
def rarely_collecting(allocations: int = 100_000) -> Iterator[None]:
    """A model is a great many objects that stay alive, and each full collection walks them all.

    Work that drops most of its trees wants fewer `allocations` between collections of the young
    objects, which are then still in the processor's cache.
    """
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young and max(young, allocations), middle, max(old, _RARELY))
    try:
        yield
    finally:
        gc.set_threshold(young, middle, old)
