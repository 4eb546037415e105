"""The rows that break a table's constraints, as SELECT trees that any engine can run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from lineage.compiler.incoming_rows import Incoming, Origin, as_text, as_type, bytewise
from lineage.compiler.key_queries import Rows
from lineage.model import Column, Function, LineageError, Table, fault
from lineage.model.datatype import BIGINT, BOOLEAN, TEXT
from lineage.model.table import OURS, THEIRS, Constraint
from lineage.sql import trees
from lineage.sql.annotations import set_type, type_of
from lineage.sql.dependencies import functions_called, with_query
from lineage.sql.explicit import explicit_expression
from lineage.sql.names import call_name
from lineage.sql.types.coercion import CATEGORIES, settled
from lineage.transpile import Dialect

PLACE = ("_lineage_at_file", "_lineage_at_record")
RIVAL = ("_lineage_rival_file", "_lineage_rival_record")
"""FILE and RECORD of the earlier row with which a row conflicts."""
BROKEN = "_lineage_broken"
"""The number of the first check that a row fails."""

_RANK, _IS_NEW = "_lineage_rank", "_lineage_is_new"
_DISCRETE_RANGES = ("daterange", "int4range", "int8range")
_RANGES = (*_DISCRETE_RANGES, "numrange", "tsrange", "tstzrange")


def with_bound_checks(constraints: Sequence[Constraint]) -> Iterator[Constraint]:
    """Each, and for a range that it builds, the check that it does not end before it starts."""
    for one in constraints:
        yield one
        for span in filter(None, (_Span.of(one, at) for at in range(len(one.keys)))):
            ends = [exp.paren(bound) for bound in (span.lower, span.upper)]
            is_reversed = exp.and_(one.condition, exp.GT(this=ends[0], expression=ends[1]))
            yield replace(one, keys=(), clashes=(), condition=exp.not_(is_reversed))


def later_rows(incoming: Incoming, constraint: Constraint) -> exp.Query | None:
    """For a constraint that is not validated, the complete rows of the query that it holds of."""
    if not (query := constraint.later_rows):
        return None
    table = replace(incoming.table, query=query, output_names=(), outputs=(*query.named_selects,))
    later = Incoming(table, incoming.project)
    return later.complete(later.query())


class Violators:
    """Each query has PLACE and the columns that its constraints name. Rows given are copied."""

    def __init__(self, incoming: Incoming, origin: Origin = (None, None)) -> None:
        self._incoming, self._origin = incoming, origin
        self._table, self._project = incoming.table, incoming.project

    def written(self, constraint: Constraint, dialect: Dialect) -> str:
        """The SQL that enforces it. Raises LineageError, naming it, if the engine has none."""
        try:
            self._require_readable(constraint)
            return dialect.sql(self.of(constraint, trees.stored(self._table)), self._table)
        except LineageError as error:
            cause = error.diagnostics[0]
            message = f"cannot enforce {constraint} of {self._table.name}: {cause.message}"
            found = replace(cause, message=message, location=constraint.location)
            raise LineageError(found) from None

    def functions(self, constraint: Constraint) -> list[Function]:
        return functions_called(self._as_table(constraint), self._project)

    def explicit(self, expression: exp.Expr) -> exp.Expr:
        return explicit_expression(expression, self._table, self._project)

    def of(self, constraint: Constraint, rows: Rows, held: Rows | None = None) -> exp.Select:
        """Those of `rows` that break it, perhaps together with a row of `held`."""
        if not constraint.keys:
            return self.of_checks([constraint], rows)
        compared = [self._compared(constraint, rows, is_new=True)]
        compared += [self._compared(constraint, held, is_new=False)] if held else []
        find = self._clashing if constraint.clashes else self._repeating
        return find(constraint, compared)

    def of_checks(self, checks: Sequence[Constraint], rows: Rows) -> exp.Select:
        """All in one pass, with BROKEN. As in PostgreSQL, NULL passes."""
        failures = [
            (_typed(exp.not_(exp.paren(self._value(check.condition)))), exp.Literal.number(at))
            for at, check in enumerate(checks)
            if check.condition
        ]
        values = self._shown([name for check in checks for name in check.columns])
        values[BROKEN] = trees.case(*failures)
        judged = trees.typed_select(values, trees.aliased(rows.copy(), "candidate"))
        found = trees.typed_select(_outputs(judged, "judged"), trees.aliased(judged, "judged"))
        return found.where(trees.is_set(trees.column(BROKEN, "judged")), copy=False)

    def _require_readable(self, constraint: Constraint) -> None:
        drop = "correct it, or drop it with ALTER TABLE"
        if constraint.unread:
            raise fault("its syntax is not known here", fix=drop)
        for name in constraint.columns:
            if name not in self._table.by_name:
                raise fault(f'the table has no column "{name}"', fix=drop)
        order = list(self._project.tables) if self._project.functions else []
        for name in self._as_table(constraint).inputs if order else ():
            if order.index(name) > order.index(self._table.name):
                raise fault(f"it reads {name}, which is built later", fix="use a foreign key")

    def _as_table(self, constraint: Constraint) -> Table:
        query = exp.Select(expressions=[tree.copy() for tree in constraint.expressions])
        return with_query(self._table, query, self._project)

    def _value(self, expression: exp.Expr) -> exp.Expr:
        row = self._incoming.columns("candidate", self._table.by_name)
        return trees.substitute(self.explicit(expression), row)

    def _shown(self, names: Sequence[str]) -> dict[str, exp.Expr]:
        place = {
            alias: self._incoming.columns("candidate", [name])[name]
            if name
            else as_type(exp.null(), kind)
            for alias, name, kind in zip(PLACE, self._origin, (TEXT, BIGINT), strict=True)
        }
        return place | self._incoming.columns("candidate", names)

    def _compared(self, constraint: Constraint, rows: Rows, *, is_new: bool) -> exp.Select:
        """The rows that it picks, with the values that it compares."""
        values = self._shown(constraint.columns) | {_IS_NEW: exp.Literal.number(int(is_new))}
        where = constraint.condition
        picked: list[exp.Expr] = [exp.paren(self._value(where))] if where else []
        for at, key in enumerate(constraint.keys):
            if span := _Span.of(constraint, at):
                values |= {span.names[0]: self._value(span.lower)}
                values |= {span.names[1]: self._value(span.upper)}
            else:
                values[_key(at)] = value = self._value(key)
                picked += [_is_known(value.copy())] * constraint.nulls_distinct
        compared = trees.typed_select(values, trees.aliased(rows.copy(), "candidate"))
        return compared.where(trees.all_of(picked), copy=False) if picked else compared

    def _repeating(self, constraint: Constraint, compared: list[exp.Select]) -> exp.Select:
        values = _outputs(compared[0], "compared")
        keys = [values.pop(_key(at)) for at in range(len(constraint.keys))]
        order = _arrival(values)
        values[_RANK] = _over(exp.RowNumber(), keys, order)
        for rival, own in zip(RIVAL, PLACE, strict=True):
            first = _over(exp.FirstValue(this=values[own].copy()), keys, order)
            values[rival] = set_type(first, type_of(values[own]))
        ranked = trees.typed_select(values, trees.aliased(trees.union_all(compared), "compared"))
        found = trees.typed_select(_outputs(ranked, "ranked"), trees.aliased(ranked, "ranked"))
        is_later = exp.GT(this=trees.column(_RANK, "ranked"), expression=exp.Literal.number(1))
        return found.where(is_later, copy=False)

    def _clashing(self, constraint: Constraint, compared: list[exp.Select]) -> exp.Select:
        values = _outputs(compared[0], "compared")
        # The rows are numbered once for each side, so only equal rows may tie.
        ties = [_sortable(values[name]) for name in constraint.columns]
        values[_RANK] = set_type(_over(exp.RowNumber(), [], [*_arrival(values), *ties]), BIGINT)
        ranked = trees.typed_select(values, trees.aliased(trees.union_all(compared), "compared"))
        ours, theirs = _outputs(ranked, OURS), _outputs(ranked, THEIRS)
        tests: list[exp.Expr] = [exp.GT(this=ours[_RANK], expression=theirs[_RANK])]
        for at, clash in enumerate(constraint.clashes):
            span = _Span.of(constraint, at)
            names = span.names if span else (_key(at),)
            pair = {
                f"{side}{suffix}": row[name]
                for side, row in ((OURS, ours), (THEIRS, theirs))
                for suffix, name in zip(("", "_end"), names, strict=False)
            }
            tests.append(exp.paren(self._between(span.overlap() if span else clash.test, pair)))
        shown = {name: ours[name] for name in (*PLACE, *constraint.columns)}
        shown |= {rival: theirs[own] for rival, own in zip(RIVAL, PLACE, strict=True)}
        found = trees.typed_select(shown, trees.aliased(ranked.copy(), OURS))
        found.append("joins", exp.Join(this=trees.aliased(ranked, THEIRS), on=trees.all_of(tests)))
        return found.where(trees.equals(ours[_IS_NEW], exp.Literal.number(1)), copy=False)

    def _between(self, test: exp.Expr, pair: dict[str, exp.Expr]) -> exp.Expr:
        """A test of two rows' values, typed."""
        at = self._table.location
        columns = tuple(Column(name, at, settled(type_of(value))) for name, value in pair.items())
        typed = explicit_expression(test, replace(self._table, columns=columns), self._project)
        return trees.substitute(typed, pair)


class _Span:
    """A range that is built from two bounds, tested for overlap. Only PostgreSQL has ranges."""

    def __init__(self, call: exp.Expr, at: int, bounds: str) -> None:
        self.lower, self.upper = call.expressions[:2]
        self.names = (_key(at), f"{_key(at)}_end")
        self._step = " + 1" if bounds == "()" and call_name(call) in _DISCRETE_RANGES else ""
        self._before = "<=" if bounds == "[]" else "<"

    @classmethod
    def of(cls, constraint: Constraint, at: int) -> "_Span | None":
        call = constraint.keys[at].unnest()
        is_overlap = constraint.clashes and constraint.clashes[at].operator == "&&"
        if not is_overlap or call_name(call) not in _RANGES or not call.expressions[1:]:
            return None
        bounds = (*call.expressions[2:], exp.Literal.string("[)"))[0]
        bounds = bounds.this if isinstance(bounds, exp.Cast) else bounds
        return cls(call, at, bounds.name) if bounds.is_string else None

    def overlap(self) -> exp.Expr:
        """Each starts before each ends, itself included, or it is empty. NULL is no bound."""
        sides = (OURS, THEIRS)
        tests = (f"{a}{self._step} {self._before} {b}_end" for a in sides for b in sides)
        return exp.and_(*(f"COALESCE({test}, TRUE)" for test in tests), dialect="postgres")


def _key(at: int) -> str:
    return f"_lineage_key_{at}"


def _typed(test: exp.Expr) -> exp.Expr:
    return set_type(test, BOOLEAN)


def _is_known(value: exp.Expr) -> exp.Expr:
    return trees.is_set(set_type(exp.paren(value, copy=False), type_of(value)))


def _outputs(query: exp.Select, alias: str) -> dict[str, exp.Expr]:
    return {one.alias: trees.column(one.alias, alias, type_of(one)) for one in query.selects}


def _arrival(row: dict[str, exp.Expr]) -> list[exp.Expr]:
    file, record = (row[name] for name in PLACE)
    return [row[_IS_NEW], bytewise(file.copy()), record]


def _sortable(value: exp.Expr) -> exp.Expr:
    datatype = type_of(value)
    is_plain = datatype and datatype.name in CATEGORIES
    return value if is_plain else as_text(value)


def _over(call: exp.Expr, peers: Sequence[exp.Expr], order: Sequence[exp.Expr]) -> exp.Expr:
    keys = [exp.Ordered(this=key.copy(), nulls_first=False) for key in order]
    return trees.over(call, [peer.copy() for peer in peers], keys)
