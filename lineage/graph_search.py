"""Following links from some items to all that they lead to."""

from collections.abc import Callable, Iterable, Iterator, Mapping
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


def deepest_first(
    starts: Iterable[_Item], following: Callable[[_Item], Iterable[_Item]]
) -> Iterator[_Item]:
    """The same, each after all that follows from it, except where they form a cycle.

    >>> list(deepest_first([1], lambda number: [number * 2 % 7]))
    [4, 2, 1]
    """
    seen: set[_Item] = set()
    path: list[_Item] = []
    waiting = [iter(starts)]
    while waiting:
        for item in waiting[-1]:
            if item not in seen:
                seen.add(item)
                path.append(item)
                waiting.append(iter(following(item)))
                break
        else:
            waiting.pop()
            if path:
                yield path.pop()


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
        self._numbers: dict[_Thing, int] = {}
        self._things: list[_Thing] = []
        self._bits: dict[_Item, int] = {}
        self.add(links, things)

    def add(
        self, links: Mapping[_Item, Iterable[_Item]], things: Iterable[tuple[_Item, _Thing]]
    ) -> None:
        """Further items, to which no earlier one leads."""
        numbers, bits = self._numbers, self._bits
        for item, thing in things:
            if thing not in numbers:
                numbers[thing] = len(numbers)
                self._things.append(thing)
            bits[item] = bits.get(item, 0) | 1 << numbers[thing]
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
        return self.listed(self.bits(item), most)

    def bits(self, item: _Item) -> int:
        return self._bits.get(item, 0)

    def listed(self, bits: int, most: int) -> list[_Thing]:
        found: list[_Thing] = []
        while bits and len(found) < most:
            place = bits.bit_length() - 1
            found.append(self._things[place])
            bits ^= 1 << place
        return found
