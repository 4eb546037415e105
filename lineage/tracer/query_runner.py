"""Running the tracer's queries on one snapshot of the database."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import count

from sqlglot import exp

from lineage.compiler.incoming_rows import origin_of
from lineage.compiler.statements import RESERVED
from lineage.db import Engine
from lineage.db.engine import Row
from lineage.model import DataType, Project, Table
from lineage.model.datatype import TEXT
from lineage.sql import trees
from lineage.sql.annotations import set_type
from lineage.sql.dialects import traits_of
from lineage.sql.explicit import explicit_query
from lineage.tracer.implied_conditions import FEW
from lineage.tracer.operators.kinds import Projection, Source, length
from lineage.tracer.operators.rows_and_columns import (
    ANY_ROW,
    Definition,
    Rows,
    Variable,
    selecting_as,
    stability,
    substituted,
    variables,
)
from lineage.tracer.pushdown import Pushdown
from lineage.tracer.results import Paging, Values
from lineage.tracer.row_identity import identifying, printed
from lineage.tracer.rowsets import RowSet, Where, as_text, is_listable, spell_out
from lineage.tracer.stored_tables import Warehouse
from lineage.transpile import get_dialect

SAMPLE_SIZE = 20
_SMALL = 32
_DOUBLE = DataType("double precision")
_NUMBERS = count()


class QueryRunner:
    """Has the engine remember what it finds, so that each step starts from the last one's rows."""

    def __init__(
        self,
        engine: Engine,
        project: Project,
        held: Warehouse | None = None,
        paging: Paging | None = None,
    ) -> None:
        self.engine, self.paging = engine, paging
        self.warehouse = held or Warehouse(engine, project)
        self.dialect = get_dialect(engine.dialect, project, standalone=True)
        self.current_table: Table | None = None
        """The table whose SQL the questions are about."""
        self._stored: dict[str, RowSet] = {}
        dialects = {table.dialect for table in project.tables.values() if table.query}
        self.pushdown = Pushdown(
            engine, self.keep, opens_views=len(dialects) == 1, deep=self.warehouse.deep
        )
        self._whole_step = cache(self._remembered_step)

    @property
    def has_many_rows(self) -> bool:
        """Whether a walk has met so many that one more query can be worth a simpler test."""
        return any(rows.size > FEW for rows in self._stored.values())

    def keep(
        self,
        rows: Rows,
        columns: Iterable[Variable],
        where: Sequence[exp.Expr] = (),
        context: RowSet | None = None,
        *,
        distinct: bool = True,
        limit: int | None = None,
    ) -> RowSet:
        """Store these columns of the matching rows, for each row of the `context` around them."""
        held = tuple(dict.fromkeys(columns))
        values, as_texts = self._kept(held)
        query = self._select(values, rows, held, where, context)
        query.set("distinct", exp.Distinct() if distinct else None)
        is_plain = not (limit or rows.mixes_rows or rows.is_superset or any(map(stability, where)))
        is_repeatable = is_plain and not any(one.stability or one.is_looked_up for one in held)
        query = query.limit(limit, copy=False) if limit else query
        return self._store(query, held, as_texts, distinct, is_repeatable)

    def page(
        self,
        rows: Rows,
        columns: Sequence[Variable],
        start: int,
        size: int,
        largest: Variable | None = None,
    ) -> RowSet:
        """Store some of the rows, in the order of these columns, but with the `largest` first."""
        values, as_texts = self._kept(columns)
        query = self._ordered(values, rows, columns, columns, size, largest)
        return self._store(query.offset(start, copy=False), tuple(columns), as_texts, True)

    def _kept(self, held: Sequence[Variable]) -> tuple[dict[str, exp.Expr], frozenset[Variable]]:
        as_texts = frozenset(variable for variable in held if self.lacks_equality(variable.type))
        values = (as_text(one.node()) if one in as_texts else one.node() for one in held)
        return {f"k{at}": value for at, value in enumerate(values)}, as_texts

    def inputs_of(self, rows: Projection, where: Sequence[exp.Expr]) -> RowSet | None:
        """What the matching rows are computed from, if that is far quicker to ask for than they."""
        asked = [substituted(condition, rows.values) for condition in where]
        is_own = not rows.free and variables(where) <= {*rows.columns}
        if is_own and rows.is_long and length(asked) > 2 * length(where):
            return self.pushdown.few(rows, sorted(variables(asked)), tuple(where))
        return None

    def sharing_keys(self, rows: Rows, keys: Sequence[exp.Expr]) -> Where:
        """Conditions that hold at least where these keys have the values of one of the rows."""
        stable = [key for key in keys if not stability(key)]
        test = stable and not rows.free and self.pushdown.having_keys(rows, (), stable, stable)
        return (test,) if isinstance(test, exp.Expr) else ()

    def union(self, sets: Sequence[RowSet], without: RowSet | None = None) -> RowSet:
        """The rows of sets whose columns correspond, under the first one's variables."""
        if len(sets) == 1 and not without:
            return sets[0]
        whole: exp.Query = trees.select_from(sets[0].table())
        for other in sets[1:]:
            whole = whole.union(trees.select_from(other.table()), copy=False)
        if without:
            whole = whole.except_(trees.select_from(without.table()), copy=False)
        return self._store(whole, sets[0].held, sets[0].as_text, True, True)

    def count(
        self, rows: Rows, where: Sequence[exp.Expr] = (), context: RowSet | None = None
    ) -> int:
        query = self._select({"size": trees.count_rows()}, rows, (), where, context)
        return int(self.engine.value(self._sql(query)))

    def texts(
        self,
        rows: Rows,
        columns: Sequence[Variable],
        order: Sequence[Variable],
        limit: int | None,
        largest: Variable | None = None,
        start: int = 0,
    ) -> list[Row]:
        """These columns as PostgreSQL would print them."""
        texts = (printed(self.dialect, one.node(), one.type) for one in columns)
        values = {f"k{at}": text for at, text in enumerate(texts)}
        query = self._ordered(values, rows, columns, order, limit, largest)
        return self.engine.rows(self._sql(query.offset(start, copy=False) if start else query))

    def first(self, rows: Rows, columns: Sequence[Variable], order: Sequence[Variable]) -> Row:
        """The first row's values as the engine's driver gives them; empty if there is none."""
        values = {f"k{at}": variable.node() for at, variable in enumerate(columns)}
        query = self._ordered(values, rows, columns, order, 1)
        return next(iter(self.engine.rows(self._sql(query))), ())

    def hidden_rows(self, tables: Iterable[str]) -> list[str]:
        """A gap for each of these tables that the role sees only a part of."""
        hiding = self.engine.hiding_rows()
        return [
            f"row security may hide rows of {n}" for n in tables if self.engine.key(n) in hiding
        ]

    def lacks_equality(self, datatype: DataType | None) -> bool:
        core = datatype and (datatype.element or datatype)
        return bool(core and core.name in traits_of(self.engine.dialect).types_without_equality)

    def _is_enum(self, datatype: DataType | None) -> bool:
        """One that is held as text cannot be put in order."""
        core = datatype and (datatype.element or datatype)
        return bool(core and self.dialect.project.types.get(core.name, core).labels)

    def _ordered(
        self,
        values: dict[str, exp.Expr],
        rows: Rows,
        columns: Sequence[Variable],
        order: Sequence[Variable],
        limit: int | None,
        largest: Variable | None = None,
    ) -> exp.Select:
        query = self._select(values, rows, (*columns, *order, *filter(None, [largest])), (), None)
        keys = [
            exp.Ordered(this=variable.node(), nulls_first=False)
            for variable in order
            if not (self.lacks_equality(variable.type) or self._is_enum(variable.type))
        ]
        if largest:
            is_text = largest.type and largest.type.is_text
            number = (trees.try_cast if is_text else trees.cast)(largest.node(), _DOUBLE)
            size = set_type(exp.Abs(this=set_type(number, _DOUBLE)), _DOUBLE)
            keys.insert(0, exp.Ordered(this=size, desc=True, nulls_first=False))
        query.set("order", exp.Order(expressions=keys) if keys else None)
        return query.limit(limit, copy=False) if limit else query

    def _sql(self, query: exp.Expr) -> str:
        held = self.warehouse.as_held(spell_out(query), self._whole_step)
        return self.dialect.sql(held, self.current_table, is_scratch=True)

    def _remembered_step(self, name: str) -> exp.Expr:
        project = self.warehouse.project
        table = project.tables[name]
        names = {Variable(column.stored_type): column.name for column in table.columns}
        source = Source(Definition({}), explicit_query(table, project), names, is_whole=False)
        found = self.keep(source, names, distinct=False)
        return found.select_as({name: variable.node() for variable, name in names.items()})

    def _store(
        self,
        query: exp.Query,
        held: tuple[Variable, ...],
        as_texts: frozenset[Variable],
        are_keys: bool,
        is_repeatable: bool = False,
    ) -> RowSet:
        """The same question is often asked twice: for the records, and for the supplier."""
        sql = self._sql(query)
        if sql not in self._stored:
            rows = self._create(sql, held, as_texts, is_repeatable)
            is_listed = are_keys and 0 < rows.size <= FEW
            self._stored[sql] = replace(rows, values=self._listed(rows)) if is_listed else rows
        return self._stored[sql].renamed(held)

    def _create(
        self,
        sql: str,
        held: tuple[Variable, ...],
        as_texts: frozenset[Variable],
        is_repeatable: bool,
    ) -> RowSet:
        name = f"{RESERVED}set_{next(_NUMBERS)}_"
        columns = [f"k{at}" for at in range(len(held))] or [ANY_ROW]
        size, *filled = self.engine.remember(name, sql, columns, is_repeatable)
        with_nulls = frozenset(v for v, some in zip(held, filled, strict=False) if some < size)
        is_slow = size > _SMALL and not self.engine.hashes_nulls
        mixed = (v for v, some in zip(held, filled, strict=False) if is_slow and 0 < some < size)
        return RowSet(name, held, size, as_texts, with_nulls, to_hash=frozenset(mixed))

    def _listed(self, rows: RowSet) -> dict[Variable, list[str]]:
        columns = {
            f"k{at}": variable
            for at, variable in enumerate(rows.held)
            if variable not in rows.with_nulls and is_listable(variable.type)
        }
        types = {name: variable.type or TEXT for name, variable in columns.items()}
        found = self.engine.remembered_texts(rows.name, types) if columns else {}
        return {columns[name]: sorted(some) for name, some in found.items() if len(some) <= _SMALL}

    def _select(
        self,
        values: dict[str, exp.Expr],
        rows: Rows,
        columns: Sequence[Variable],
        where: Sequence[exp.Expr],
        context: RowSet | None,
    ) -> exp.Select:
        own = set(rows.columns)
        found = self.pushdown.narrowed(rows, tuple(where), columns)
        if not (context and (rows.free or (variables(where) | set(columns)) - own)):
            return found.select_as(values)
        inner = found.select(variable for variable in dict.fromkeys(columns) if variable in own)
        query = selecting_as(values, trees.aliased(context.sql(), "lineage_context"))
        alias = exp.TableAlias(this=trees.identifier("lineage_found"))
        lateral = exp.Lateral(this=exp.Subquery(this=inner), alias=alias)
        query.set("joins", [exp.Join(this=lateral, kind="CROSS")])
        return query


def key_of(table: Table, project: Project) -> list[str]:
    """The columns by which a person would name a row."""
    origin = origin_of(table, project)
    if table.primary_key and not table.loading:
        return list(table.primary_key)
    if table.grain_columns:
        return list(table.grain_columns)
    if grouped := group_keys(table):
        return grouped
    if all(origin) or table.primary_key:
        return [*table.primary_key, *filter(None, origin)]
    return [column.name for column in table.columns if not column.hidden][:3]


def group_keys(table: Table) -> list[str]:
    keys = [
        key for rule in table.row_rules if rule.keyword == "GROUP BY" for key in rule.expressions
    ]
    return [
        column.name
        for column in table.columns
        if any(way.expression in keys for way in column.derivations)
    ]


def sample(
    runner: QueryRunner,
    rows: Rows,
    columns: dict[str, Variable],
    where: Sequence[exp.Expr] = (),
    largest: str = "",
    page: tuple[int, int] = (0, SAMPLE_SIZE),
) -> tuple[int, tuple[Values, ...]]:
    """How many rows match, and the first of them in the order of these columns."""
    shown, (start, size) = list(columns.values()), page
    found = runner.keep(rows, shown, where, distinct=False)
    by_size = columns.get(largest)
    first = runner.texts(found, shown, shown, size, by_size, start) if found.size else []
    return found.size, tuple(dict(zip(columns, row, strict=False)) for row in first)


def listed_rows(
    runner: QueryRunner,
    table: Table,
    rows: Rows,
    columns: dict[str, Variable],
    where: Sequence[exp.Expr] = (),
    wanted: Sequence[str] = (),
    largest: str = "",
) -> tuple[int, tuple[Values, ...]]:
    """A `sample` of a table's rows for a reader. A story links to each, so it names them fully."""
    paging, page = runner.paging, (0, SAMPLE_SIZE)
    if paging and paging.only == ("rows", table.name):
        page = paging.start, paging.size
    names = identifying(table) if paging and paging.is_story else []
    more = (n for n in names if not (columns[n].is_looked_up or columns[n].stability))
    shown = named(columns, [*key_of(table, runner.warehouse.project), *wanted, *more])
    return sample(runner, rows, shown, where, largest, page)


def named(columns: dict[str, Variable], names: Iterable[str]) -> dict[str, Variable]:
    return {name: columns[name] for name in names}
