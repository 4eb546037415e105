"""Following links from some items to all that they lead to."""

from collections.abc import Callable, Iterable
from typing import TypeVar

_Item = TypeVar("_Item")


def reachable(
    starts: Iterable[_Item], following: Callable[[_Item], Iterable[_Item]]
) -> dict[_Item, None]:
    """The starts and all that follows from them, nearest first.

    >>> list(reachable([1], lambda number: [number * 2 % 7]))
    [1, 2, 4]
    """
    reached = dict.fromkeys(starts)
    queue = list(reached)
    for item in queue:
        for target in following(item):
            if target not in reached:
                reached[target] = None
                queue.append(target)
    return reached
