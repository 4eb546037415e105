"""Following links from some items to all that they lead to."""

from collections.abc import Callable, Iterable, Mapping
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
_Thing = TypeVar("_Thing")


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


class Gathered(Generic[_Item, _Thing]):
    """For all items at once, the things that lie at each or at any item that it leads to.

    A set of things is an integer with a bit for each. Links may form cycles, but the work is
    least when each item comes after those that it leads to.

    >>> found = Gathered({1: [], 2: [1], 3: [2]}, [(1, "a"), (3, "b")])
    >>> found.count(3), found.last(3, 5), found.last(2, 5)
    (2, ['b', 'a'], ['a'])
    """

    def __init__(
        self, links: Mapping[_Item, Iterable[_Item]], things: Iterable[tuple[_Item, _Thing]]
    ) -> None:
        numbers: dict[_Thing, int] = {}
        self._bits: dict[_Item, int] = {}
        bits = self._bits
        for item, thing in things:
            bits[item] = bits.get(item, 0) | 1 << numbers.setdefault(thing, len(numbers))
        self._things = list(numbers)
        has_grown = bool(numbers)
        while has_grown:
            has_grown = False
            for item, targets in links.items():
                before = after = bits.get(item, 0)
                for target in targets:
                    after = after | bits.get(target, 0) if after else bits.get(target, 0)
                if after != before:
                    bits[item], has_grown = after, True

    def count(self, item: _Item) -> int:
        return self._bits.get(item, 0).bit_count()

    def last(self, item: _Item, most: int) -> list[_Thing]:
        """Some of the item's things, starting from the one that was given last."""
        found: list[_Thing] = []
        bits = self._bits.get(item, 0)
        while bits and len(found) < most:
            place = bits.bit_length() - 1
            found.append(self._things[place])
            bits ^= 1 << place
        return found
