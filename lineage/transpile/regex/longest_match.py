"""Deciding whether PostgreSQL and the other engines always take the same text for a pattern.

They take the first match that trying the alternatives in order finds. PostgreSQL takes the longest,
or the shortest if the first repeat is lazy, and shares it out among the groups in the same way.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product

from lineage.transpile.regex.parse_regex import (
    ANY,
    BOUNDARIES,
    SAMPLES,
    WORD,
    Characters,
    Group,
    Node,
    Repeat,
    can_be_empty,
    captures,
    walk,
)

_MOST_STEPS = 20_000
_NOT_YET = _MOST_STEPS

_Threads = tuple[tuple[int, int], ...]
"""The ways to go on, best first: a state, and the rank of the place where the head ended."""


def disagreements(tree: Group, wanted: Collection[int]) -> Iterator[str]:
    """Reasons why the match, or one of the `wanted` groups, may differ."""
    for node in walk(tree):
        if (
            isinstance(node, Repeat)
            and node.most not in (1, node.least)
            and can_be_empty(node.body)
        ):
            yield "it repeats what can be empty"
    yield from _cuts([tree], [Repeat(ANY, 0, None, False)], _is_lazy([tree]), followers=[""])
    yield from _inside(tree, wanted)


def _preferences(nodes: Iterable[Node]) -> Iterator[bool]:
    """For each choice, whether it is lazy. To PostgreSQL alternatives are a greedy one."""
    for part in (part for node in nodes for part in walk(node)):
        if isinstance(part, Group) and part.branches[1:]:
            yield False
        elif isinstance(part, Repeat) and part.is_lazy is not None and part.most != 0:
            yield part.is_lazy


def _is_lazy(nodes: Iterable[Node]) -> bool:
    return next(_preferences(nodes), False)


def _inside(node: Node, wanted: Collection[int]) -> Iterator[str]:
    """Given the text that the node matches."""
    if captures(node).isdisjoint(wanted):
        return
    if isinstance(node, Group):
        for branch in node.branches:
            yield from _in_sequence(branch, wanted)
    elif isinstance(node, Repeat):
        if can_be_empty(node.body) and (node.most != 1 or any(_preferences([node]))):
            yield "it repeats a group that can be empty"
        if node.most != 1:
            if any(not captures(part).isdisjoint(wanted) for part in _optional(node.body)):
                yield "a group takes part in only some rounds of a repeat"
            for is_lazy in (False, True):
                yield from _cuts([node.body], [Repeat(node.body, 0, None, False)], is_lazy)
        yield from _inside(node.body, wanted)


def _optional(node: Node) -> Iterator[Node]:
    for part in walk(node):
        if isinstance(part, Repeat) and not part.least:
            yield part
        elif isinstance(part, Group) and part.branches[1:]:
            yield Group(part.branches)


def _in_sequence(rest: Sequence[Node], wanted: Collection[int]) -> Iterator[str]:
    """PostgreSQL cuts around each part that captures, or that goes against the parts before it."""
    while any(not captures(node).isdisjoint(wanted) for node in rest):
        size = next(
            at
            for at, node in enumerate(rest)
            if captures(node) or len(set(_preferences(rest[: at + 1]))) > 1
        )
        yield from _cuts(rest[:size], rest[size:], _is_lazy(rest[:size]))
        part, rest = rest[size], rest[size + 1 :]
        yield from _cuts([part], rest, _is_lazy([part]))
        yield from _inside(part, wanted)


def _cuts(
    head: Sequence[Node],
    tail: Sequence[Node],
    is_lazy: bool,
    followers: Sequence[str] = ("", "a", " "),
) -> Iterator[str]:
    """Searches all texts, shortest first, for one that the two rules cut at different places."""
    if not tail or not list(_preferences(head)):
        return
    machine = _Machine(head, tail)
    start: _Threads = ((machine.start, _NOT_YET),)
    texts = {(before, start, start): "" for before in ("", "a", " ")}
    waiting = deque(texts)
    while waiting and len(texts) < _MOST_STEPS:
        before, ours, theirs = state = waiting.popleft()
        theirs = tuple(sorted(theirs, key=lambda thread: thread[1], reverse=not is_lazy))
        for after in ("", "a", " "):
            both = [machine.spread(threads, before, after) for threads in (ours, theirs)]
            if after in followers and both[0].get(0) != both[1].get(0):
                yield f"PostgreSQL would take another part of {texts[state]!r}"
                return
            for one in machine.alphabet[after]:
                new = (after, *machine.step(both, one))
                if new[1] and new not in texts:
                    texts[new] = texts[state] + one
                    waiting.append(new)
    if waiting:
        yield "it is too intricate to tell which text it takes"


class _Machine:
    """An automaton for the head and then the tail, which accepts in state 0."""

    def __init__(self, head: Sequence[Node], tail: Sequence[Node]) -> None:
        self._states: list[tuple[Characters | str | None, list[int]]] = [(None, [])]
        after_head = self._sequence(tail, 0)
        self._first_of_head = len(self._states)
        self.start = self._sequence(head, after_head)
        tests = {test for test, _ in self._states}
        sets = [test for test in tests if isinstance(test, Characters)]
        words = Characters() if tests.isdisjoint(BOUNDARIES) else WORD
        everything = sorted(SAMPLES.union(*(s.listed for s in sets)), key=_plainness)
        kinds = {tuple(one in s for s in (words, *sets)): one for one in everything}
        self.alphabet: dict[str, list[str]] = {"": [], "a": [], " ": []}
        """A character of each kind that it tells apart, under `a` for those of words."""
        for one in kinds.values():
            self.alphabet["a" if one in words else " "].append(one)

    def _add(self, test: Characters | str | None, *following: int) -> int:
        self._states.append((test, list(following)))
        return len(self._states) - 1

    def _sequence(self, nodes: Sequence[Node], following: int) -> int:
        for node in reversed(nodes):
            if isinstance(node, Group):
                following = self._add(None, *(self._sequence(b, following) for b in node.branches))
            elif isinstance(node, Repeat):
                following = self._repeat(node, following)
            else:
                following = self._add(node, following)
        return following

    def _repeat(self, node: Repeat, end: int) -> int:
        following = end
        for _ in range(1 if node.most is None else node.most - node.least):
            choice = self._add(None)
            again = self._sequence([node.body], choice if node.most is None else following)
            self._states[choice][1].extend((end, again) if node.is_lazy else (again, end))
            following = choice
        return self._sequence([node.body] * node.least, following)

    def spread(self, threads: _Threads, before: str, after: str) -> dict[int, int]:
        """The states that they reach between two characters. The best thread keeps each."""
        is_boundary = (before == "a") != (after == "a")
        holds = {"^": not before, "$": not after, r"\b": is_boundary, r"\B": not is_boundary}
        reached: dict[int, int] = {}
        stack = list(reversed(threads))
        while stack:
            state, cut = stack.pop()
            if state not in reached:
                reached[state] = cut
                test, following = self._states[state]
                if test is None or (isinstance(test, str) and holds[test]):
                    stack += product(reversed(following), [cut])
        return reached

    def step(self, both: list[dict[int, int]], one: str) -> tuple[_Threads, _Threads]:
        """Places become ranks, so that the search has an end."""
        moved = [
            [
                (following[0], cut if state >= self._first_of_head else min(cut, _NOT_YET - 1))
                for state, cut in reached.items()
                for test, following in [self._states[state]]
                if isinstance(test, Characters) and one in test
            ]
            for reached in both
        ]
        cuts = sorted({cut for threads in moved for _, cut in threads})
        ranks = {cut: rank for rank, cut in enumerate(cuts)} | {_NOT_YET: _NOT_YET}
        ours, theirs = (tuple((state, ranks[cut]) for state, cut in t) for t in moved)
        return ours, theirs


def _plainness(one: str) -> tuple[bool, ...]:
    """For the text in a message."""
    return one.isprintable(), one.isascii(), one.isalnum(), one.islower(), one in "x1"
