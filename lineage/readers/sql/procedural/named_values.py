"""Values that are each named once and may read earlier ones, put together as one query.

Writing each in the place of its name could double the query with every assignment. So a value
that is read twice becomes a column of a subquery in FROM, one level above those that it reads.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sqlglot import exp

from lineage.sql import trees
from lineage.sql.annotations import APART, GUARD, function_of
from lineage.sql.calls import Volatility, volatility
from lineage.sql.resolve.relation import unused_name

_ALIAS = "lineage_variables"
_SHORT = 600
"""In nodes. Up to this size, a function without look-ups is one plain expression."""


@dataclass
class _Named:
    value: exp.Expr
    reached: exp.Expr | None
    """True where the code gets as far as this value. Elsewhere it must not be computed."""
    is_query: bool


def _is_query(value: exp.Expr) -> bool:
    """Whether it may be a subquery, which an engine computes even in a branch that is not taken."""
    return any(isinstance(node, exp.Query) or function_of(node) for node in value.dfs())


def _references(*values: exp.Expr | None) -> list[exp.Column]:
    columns = (node for value in values if value for node in value.find_all(exp.Column))
    return [node for node in columns if node.table == _ALIAS]


class NamedValues:
    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._given: dict[str, exp.Expr] = {}
        self._named: dict[str, _Named] = {}

    def given(self, name: str, value: exp.Expr) -> exp.Expr:
        """A reference to a parameter."""
        self._given[name := unused_name(name, self._taken)] = value
        return trees.column(name, _ALIAS)

    def add(self, name: str, value: exp.Expr, reached: exp.Expr | None = None) -> exp.Expr:
        """A reference to the value."""
        name = unused_name(name, self._taken)
        self._named[name] = _Named(value, reached, _is_query(value))
        return trees.column(name, _ALIAS)

    def query(self, results: Mapping[str, exp.Expr], rows: exp.Select | None = None) -> exp.Select:
        """The results for one row, or for each of `rows`, from which the parameters are read."""
        last = _Named(exp.Tuple(expressions=[*results.values()]), None, False)
        is_plain = not rows and self._is_short(last.value)
        kept = self._kept(last, is_plain)
        outputs = {name: self._written(value, kept) for name, value in results.items()}
        query = select = trees.select(outputs)
        if is_plain:
            for node in _references(query):
                node.replace(self._given[node.name].copy())
            return query
        levels = dict.fromkeys(self._given, 0)
        by_level: dict[int, dict[str, exp.Expr]] = {}
        for name in (name for name in self._named if name in kept):
            value = self._written(self._guarded(self._named[name]), kept)
            levels[name] = 1 + max((levels[node.name] for node in _references(value)), default=0)
            by_level.setdefault(levels[name], {})[name] = value
        for level in sorted(by_level, reverse=True):
            read = dict.fromkeys(node.name for node in _references(*select.expressions))
            inner = trees.select(trees.columns(read, _ALIAS) | by_level[level])
            select.set("from_", exp.From(this=trees.aliased(inner, _ALIAS)))
            select, inner.meta[APART] = inner, True
        first = rows or exp.Select()
        first.set("expressions", trees.select(self._given or {"one": exp.true()}).expressions)
        select.set("from_", exp.From(this=trees.aliased(first, _ALIAS)))
        return query

    def _is_short(self, result: exp.Expr) -> bool:
        sizes = dict.fromkeys(self._given, 0)

        def size(value: exp.Expr) -> int:
            own = _SHORT if _is_query(value) or _is_random(value) else trees.size(value)
            return own + sum(sizes[node.name] for node in _references(value))

        for name, named in self._named.items():
            sizes[name] = size(named.value)
        return size(result) < _SHORT

    def _kept(self, last: _Named, is_plain: bool) -> set[str]:
        """The values that keep their names. Any other is written in its one place."""
        uses, kept = Counter(node.name for node in _references(last.value)), set[str]()
        for name, named in () if is_plain else reversed(self._named.items()):
            if not uses[name]:
                continue
            if uses[name] > 1 or named.is_query:
                kept.add(name)
            # Inside a subquery, a value would be computed for rows that do not get there.
            weight = 2 if named.is_query else 1
            read = _references(named.value, named.reached if name in kept else None)
            uses.update(node.name for node in read * weight)
        return kept

    def _guarded(self, named: _Named) -> exp.Expr:
        if not named.reached:
            return named.value
        if named.is_query:
            return trees.select({"value": named.value}, where=named.reached.copy()).subquery()
        guarded = trees.when(named.reached.copy(), named.value)
        guarded.meta[GUARD] = True
        return guarded

    def _written(self, value: exp.Expr, kept: Iterable[str]) -> exp.Expr:
        holder = exp.Paren(this=value.copy())
        waiting = _references(holder)
        while waiting:
            node = waiting.pop()
            if node.name in self._named and node.name not in kept:
                waiting += _references(new := self._named[node.name].value.copy())
                is_term = isinstance(new, (exp.Case, exp.Cast, exp.Column))
                node.replace(new if is_term else exp.Paren(this=new))
        written: exp.Expr = holder.this.pop()
        return written


def _is_random(value: exp.Expr) -> bool:
    return Volatility.EACH_CALL in map(volatility, value.dfs())
