"""The pace of Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS = 100_000


@contextmanager
def rarely_collecting() -> Iterator[None]:
    """A model is a great many objects that stay alive, and each full collection walks them all."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], _ALLOCATIONS))
    try:
        yield
    finally:
        gc.set_threshold(*usual)
