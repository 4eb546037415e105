"""What differs between two compiled dbt projects only because of where and when dbt ran."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import product

from dateutil import parser
from sqlglot import exp

from lineage.readers.dbt.jinja_branches import bare, pieces
from lineage.readers.dbt.node_state import NodeState

Pair = tuple[NodeState, NodeState]

_PART = r'(?:"[^"\n]+"|`[^`\n]+`|\[[^\]\n]+\]|\w+)'
_RELATION = re.compile(rf"{_PART}(?:\.{_PART}){{1,2}}")
_LITERAL = re.compile(r"(?<=')[^'\n]*\d[^'\n]*(?=')|(?<=\")\d[^\"\n]*(?=\")|\b\d{4,}(?:\.\d+)?\b")
_DIGITS = re.compile(r"\d+|[A-Z][a-z]{2,8}\b")
"""What varies in a time: numbers, and the names of months and days."""
_STRING_OR_NUMBER = re.compile(r"'[^']*'|\b\d+\b")
_ASKS_THE_TARGET = re.compile(
    r"\btarget(?!\.type\b)[.\[]|\benv_var\s*\(|\bthis\.(schema|database)\b|\bflags\."
)
_ASKS_THE_WAREHOUSE = re.compile(
    r"\b(run_query|statement|get_columns_in_relation|get_relation|load_(cached_)?relation)\s*\("
)
_ASKS_THE_TIME = re.compile(r"\brun_started_at\b|\bmodules\.datetime\b")
_ZONES = timedelta(hours=14)
_LATE = timedelta(hours=1)
"""Older manifests do not say when the run began."""
_FIRST, _LAST = datetime(1, 1, 1), datetime(1, 12, 31, 23, 59, 59, 999_999)


class Environment:
    """Says in the new side's terms what the old side's SQL says of its own run."""

    def __init__(self, unmoved: Iterable[Pair]) -> None:
        """`unmoved` has the nodes whose authors have not put them in another place."""
        pairs = list(unmoved)
        self._relations = {was.relation_name: now.relation_name for was, now in pairs}
        self.names = {
            before: after
            for was, now in pairs
            for before, after in zip(was.relation[:2], now.relation[:2], strict=True)
            if before != after
        }
        """Databases and schemas."""
        self.differs = any(was.relation != now.relation for was, now in pairs)

    def compiles_alike(self, was: NodeState, now: NodeState) -> bool:
        """For unedited code. False if a variable has changed its SQL."""
        if was.compiled == now.compiled or not (was.compiled and now.compiled):
            return True
        if self.differs and any(map(_ASKS_THE_TARGET.search, _codes(now))):
            return True
        if "macro.dbt.is_incremental" in now.macros and _branch(was) != _branch(now):
            return True
        before = self.translation(was, now).of_text(was.compiled)
        # With `--defer`, the new side names some of the old side's relations.
        after = _replaced(now.compiled, self._relations)
        if _STRING_OR_NUMBER.sub("", before) == _STRING_OR_NUMBER.sub("", after):
            return before == after
        return any(map(_ASKS_THE_WAREHOUSE.search, _codes(now)))

    def translation(self, was: NodeState, now: NodeState) -> "Translation":
        return Translation(was, now, self._relations, self.names)


class Translation:
    """For one node."""

    def __init__(
        self, was: NodeState, now: NodeState, relations: Mapping[str, str], names: Mapping[str, str]
    ) -> None:
        self._was, self._now, self._relations, self._names = was, now, relations, names

    def of_text(self, sql: str) -> str:
        moved = _replaced(sql, self._relations)
        return _LITERAL.sub(lambda found: self._literals.get(found[0], found[0]), moved)

    def of_tree(self, node: exp.Expr) -> None:
        """Rewrites a literal, or a part of a function's name."""
        if isinstance(node, exp.Literal):
            text = self._literals.get(node.name) or _replaced(node.name, self._relations)
            node.set("this", text if self._is_written(text) else self._names.get(text, text))
        elif isinstance(node, exp.Identifier) and isinstance(node.parent, exp.Dot):
            node.set("this", self._names.get(node.name, node.name))

    def _is_written(self, text: str) -> bool:
        return text in self._names and f"'{text}'" in self._was.code

    @cached_property
    def _literals(self) -> dict[str, str]:
        """Each that holds the old run's time or id, and what stands for it in the new run."""
        was, now = self._was, self._now
        before, after = (set(_LITERAL.findall(side.compiled)) for side in (was, now))
        gone, come = _rendered(before - after, was), _rendered(after - before, now)
        ids = was.invocation.id, now.invocation.id
        found = {one: one.replace(*ids) for one in gone if all(ids) and ids[0] in one}
        for one, other in product(gone, come):
            if _DIGITS.sub("", one) == _DIGITS.sub("", other) and self._follow_clock(one, other):
                found.setdefault(one, other)
        return found

    def _follow_clock(self, one: str, other: str) -> bool:
        """Whether two times lie as far apart as the runs do, and could be taken from the clock."""
        old_run, new_run = self._was.invocation.times, self._now.invocation.times
        if not old_run or not new_run:
            return False
        least, most = new_run[0] - old_run[1] - _LATE, new_run[1] - old_run[0] + _LATE
        asks_the_time = any(map(_ASKS_THE_TIME.search, _codes(self._now)))
        return any(
            start - old_end <= most
            and least <= end - old_start
            and (asks_the_time or old_start - _ZONES <= old_run[1] <= old_end + _ZONES + _LATE)
            for (old_start, old_end), (start, end) in product(_periods(one), _periods(other))
        )


def _codes(node: NodeState) -> tuple[str, ...]:
    return node.code, *node.own_macros.values()


def _branch(node: NodeState) -> list[bool]:
    """Tells apart the two ways in which dbt compiles an incremental model."""
    compiled = bare(node.compiled)
    found = (piece for code in _codes(node) for piece in pieces(code) if piece.is_sql)
    texts = (piece.text for piece in found if "is_incremental" in piece.conditions)
    return [node.relation_name in node.compiled, *(text in compiled for text in texts)]


def _replaced(text: str, relations: Mapping[str, str]) -> str:
    return _RELATION.sub(lambda found: relations.get(found[0], found[0]), text)


def _rendered(literals: Iterable[str], node: NodeState) -> list[str]:
    """Those that Jinja made, in order."""
    return sorted(one for one in literals if not any(one in code for code in _codes(node)))


def _periods(text: str) -> Iterator[tuple[datetime, datetime]]:
    """The first and the last moment of each time that the text could mean."""
    if re.fullmatch(r"\d{10}(\.\d+)?", text):
        moment = datetime.fromtimestamp(float(text), UTC)
        yield moment, moment + timedelta(seconds=1)
    text = re.sub(r"^(\d{4})(\d\d)$", r"\1-\2", text)
    for dayfirst in (False, True):
        with suppress(ValueError, OverflowError):
            first, last = (
                parser.parse(text, default=default, dayfirst=dayfirst, fuzzy=True, ignoretz=True)
                for default in (_FIRST, _LAST)
            )
            if first.year > _FIRST.year:
                yield first.replace(tzinfo=UTC), last.replace(tzinfo=UTC)
