"""The order in which writes run, and the branches, loops and routines in which they stand."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from lineage.model import Location

_NUMBER_ON = re.compile(r"\d[^/]*")


class Step(Protocol):
    @property
    def name(self) -> object: ...


class Place(NamedTuple):
    """Where a statement runs. It need not be where it was written."""

    number: int = 0
    moment: int = 0
    """The number of the last write that it sees."""
    file: str = ""
    routine: str = ""
    scheduled: int = 0
    """Counts the routines that nothing calls. Zero outside them."""
    guard: str = ""
    """The step whose rows decide whether it runs."""
    branches: tuple[int, ...] = ()
    """Those in which it stands, outermost first."""
    is_in_block: bool = False
    is_plain: bool = True
    """It stands alone in its file, where `run` can follow it."""
    calls: tuple[Location, ...] = ()

    @property
    def session(self) -> str:
        """Files whose paths differ only from a number on, as `01_a` and `02_b` do, share one."""
        if self.scheduled:
            return f"~routine {self.scheduled}"  # which sorts after the files
        return _NUMBER_ON.sub("#", self.file)

    def is_sure_after(self, earlier: "Place") -> bool:
        """Whether it runs whenever an earlier statement has run."""
        is_around = earlier.branches[: len(self.branches)] == self.branches
        return is_around and self.scheduled == earlier.scheduled


class Join(NamedTuple):
    place: Place
    moments: list[int]

    @property
    def number(self) -> int:
        return self.place.number


@dataclass
class RunOrder:
    now: int = 0
    """The number of the last write."""
    here: Place = field(default_factory=Place)
    joins: list[Join] = field(default_factory=list)
    _count: int = 0
    _held: int | None = None

    @property
    def is_plain(self) -> bool:
        return self.here.is_plain

    def start_file(self, name: str) -> None:
        self.here = Place(file=name)

    def next_place(self) -> Place:
        moment = self.now if self._held is None else self._held
        self.now += 1
        return Place(self.now, moment, *self.here[2:])

    def next_count(self) -> int:
        self._count += 1
        return self._count

    def join(self, *moments: int) -> Join:
        """From here on, each table is as it was at any of these moments. A loop adds one later."""
        self.joins.append(Join(self.next_place(), list(moments)))
        return self.joins[-1]

    @contextmanager
    def guarded(self, step: Step | None) -> Iterator[None]:
        """A branch or a loop's body, which runs if the step has a row."""
        guard = str(step.name) if step else self.here.guard
        branches = (*self.here.branches, self.next_count())
        with self._at(self.here._replace(guard=guard, branches=branches)):
            yield

    @contextmanager
    def inside(self, routine: str, is_called: bool = True) -> Iterator[None]:
        """The body of a routine or, without a name, of a block."""
        scheduled = self.here.scheduled if is_called else self.next_count()
        place = self.here._replace(routine=routine or self.here.routine, scheduled=scheduled)
        with self._at(place._replace(is_in_block=True)):
            yield

    @contextmanager
    def called(self, at: Location) -> Iterator[None]:
        with self._at(self.here._replace(calls=(*self.here.calls, at))):
            yield

    @contextmanager
    def together(self, moment: int | None = None) -> Iterator[None]:
        """The parts of one statement. All see the tables as they are now, or were at a moment."""
        outside = self._held
        self._held = next(at for at in (moment, outside, self.now) if at is not None)
        try:
            with self._at(self.here):
                yield
        finally:
            self._held = outside

    @contextmanager
    def _at(self, place: Place) -> Iterator[None]:
        outside, self.here = self.here, place._replace(is_plain=False)
        try:
            yield
        finally:
            self.here = outside
