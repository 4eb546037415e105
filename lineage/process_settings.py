"""Settings of the whole Python process, which we change only while one of our calls runs."""

import gc
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Generic, TypeVar

_Value = TypeVar("_Value")

_FRAMES = 2500
"""Enough for what `sql/parse/depth_limits.py` lets pass. The usual 1,000 hold 45 subqueries."""
_RARELY = 1000


class _Setting(Generic[_Value]):
    """Calls in several threads may end in any order, so only the last to end restores it."""

    def __init__(self, read: Callable[[], _Value], write: Callable[[_Value], None]) -> None:
        self._read, self._write = read, write
        self._lock = threading.Lock()
        self._calls = 0

    @contextmanager
    def changed(self, change: Callable[[_Value], _Value]) -> Iterator[None]:
        with self._lock:
            if not self._calls:
                self._usual = self._read()
            self._write(change(self._read()))
            self._calls += 1
        try:
            yield
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    self._write(self._usual)


_SQLGLOT = logging.getLogger("sqlglot")
_LOG_LEVEL = _Setting(lambda: _SQLGLOT.level, _SQLGLOT.setLevel)
_RECURSION_LIMIT = _Setting(sys.getrecursionlimit, sys.setrecursionlimit)
_GC_THRESHOLDS = _Setting(gc.get_threshold, lambda thresholds: gc.set_threshold(*thresholds))


@contextmanager
def our_settings(allocations: int = 0) -> Iterator[None]:
    """Room for deep SQL, and no warnings from sqlglot: we report its faults with their places.

    It decorates each way into the package. With `allocations`, the garbage collector waits for so
    many: a model is a great many objects that stay alive, and each full collection walks them all.
    Work that drops most of its trees wants fewer, so that they are still in the processor's cache.
    """

    def rarely(thresholds: tuple[int, int, int]) -> tuple[int, int, int]:
        young, middle, old = thresholds
        return young and max(young, allocations), middle, max(old, _RARELY)

    with ExitStack() as stack:
        stack.enter_context(_RECURSION_LIMIT.changed(lambda limit: max(limit, _FRAMES)))
        stack.enter_context(_LOG_LEVEL.changed(lambda level: max(level, logging.ERROR)))
        if allocations:
            stack.enter_context(_GC_THRESHOLDS.changed(rarely))
        yield
