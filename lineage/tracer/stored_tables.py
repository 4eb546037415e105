"""A model's tables as a database holds them, whoever built it."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sqlglot import exp

from lineage.compiler.incoming_rows import is_numbered
from lineage.db import Engine, Relation
from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    DataType,
    Gap,
    Project,
    Table,
    TableKind,
    did_you_mean,
    fault,
    table_name,
)
from lineage.model.datatype import TEXT
from lineage.model.dbt_nodes import ON_LATER_RUNS
from lineage.model.loading import FileName, RecordNumber
from lineage.model.versions import Effect
from lineage.sql import trees
from lineage.sql.dialects import traits_of
from lineage.sql.explicit import explicit_query
from lineage.sql.names import name_of, table_references
from lineage.sql.parse.parser import parse_query, parse_type
from lineage.tracer.operators.rows_and_columns import Stability, origin_columns
from lineage.tracer.operators.split_tables import tables_read
from lineage.transpile.prepare import native, underlying

_BATCH_EDGE = re.compile(r"\d{4}-\d\d-\d\d \d\d:00:00\+00:00")
_VERSION, _HEAVIEST = 5, 25
"""PostgreSQL writes each version's CASE into the next one's, which doubles it."""


@dataclass
class Warehouse:
    engine: Engine
    project: Project
    unverified: Collection[str] = ()
    """The tables of which no bookkeeping says that they hold what their queries give."""
    edited: Collection[str] = ()
    """Those with rows that are known not to be what their queries or their files give."""
    stand_ins: dict[str, exp.Expr] = field(default_factory=dict)
    """What to read in the place of a table's name."""
    lacking: dict[tuple[str, str | None], Gap] = field(default_factory=dict)
    """By table and column; with None, the whole table."""
    deep: set[str] = field(default_factory=set)
    """The steps that have too many others below them to be written in the place of their names."""

    def as_held(
        self, query: exp.Expr, rows_of: Callable[[str], exp.Expr] | None = None
    ) -> exp.Expr:
        """Make a query read the stand-ins, and the `rows_of` deep steps, in place."""
        for node in list(table_references(query)) if self.stand_ins or self.deep else ():
            name = name_of(node)
            if item := rows_of(name) if rows_of and name in self.deep else self.stand_ins.get(name):
                item = item.subquery() if isinstance(item, exp.Query) else item.copy()
                item.set("alias", node.args.get("alias") or exp.TableAlias(this=node.this))
                item.set("joins", node.args.get("joins"))
                node.replace(item)
        return query

    def require(self, parts: Iterable[tuple[str, str | None]]) -> None:
        """Raises LineageError if the database lacks one of these tables or columns."""
        for gap in filter(None, map(self.lacking.get, parts)):
            raise fault(gap.reason, gap.location, gap.fix)

    def lacking_for(self, names: Collection[str]) -> dict[str, Gap]:
        """Those of these tables whose queries cannot be asked, each with what is missing."""
        found: dict[str, Gap] = {}
        for name, table in self.project.tables.items() if self.lacking else ():
            reads = table.all_reads
            needs = [(name, None), *((r.table, part) for r in reads for part in (None, r.column))]
            gaps = (*map(self.lacking.get, needs), *(found.get(read.table) for read in reads))
            if name in names and (gap := next(filter(None, gaps), None)):
                found[name] = gap
        return found

    def fit(self, found: Mapping[str, Relation], names: Collection[str]) -> None:
        """Change these tables of the project to what was `found` of them."""
        tables, keys = dict(self.project.tables), self.engine.primary_keys() if names else {}
        if names and traits_of(self.engine.dialect).native:  # its own enums need no rewriting
            held = {kind for name in found.keys() & names for _, kind in found[name].columns}
            types = {n: t for n, t in self.project.types.items() if not (t.labels and n in held)}
            self.project = replace(self.project, types=types)
        for name, table in self.project.tables.items():
            if name not in names:
                continue
            relation = found.get(name)
            table = _as_fully_built(table, relation, self.engine.dialect)
            if relation:
                key = relation.place and keys.get(self.engine.key(table_name(*relation.place[:2])))
                table = self._as_stored(table, relation, key or [])
            elif is_made_by_script(table, self.project):
                nulls = {column.name: _null(column) for column in table.columns}
                self.stand_ins[name] = trees.select(nulls, where=exp.false())
            elif not _is_unstored(table):
                others = self.engine.relation_names()
                fix = did_you_mean(name, others, "build it, or give --db the database that has it")
                self._lack(table, None, f"{self.engine.label} has no table {name}", fix)
            tables[name] = self._without_lost_order(table) if table.is_step else table
        self.project = replace(self.project, tables=tables)
        weights: dict[str, int] = {}
        for table in (t for name, t in tables.items() if name in names and _is_unstored(t)):
            tables[table.name] = replace(table, kind=TableKind.VIEW)
            self.unverified = {*self.unverified} - {table.name}
            if step := self.project.script_steps.get(table.name):
                read = table_references(table.query) if table.query else ()
                below = sum(weights.get(name_of(node), 0) for node in read)
                weights[table.name] = below + (_VERSION if step.earlier else 1)
            if weights.get(table.name, 0) > _HEAVIEST:
                self.deep.add(table.name)
            else:
                self.stand_ins[table.name] = self.as_held(explicit_query(table, self.project))

    def _without_lost_order(self, step: Table) -> Table:
        """A run numbers rows in the order of their lines, which another database has not kept."""
        inputs = (self.project.tables[name] for name in step.inputs)
        hidden = ((table.name, one) for table in inputs for one in table.columns if one.hidden)
        lost = {one.name: one for name, one in hidden if (name, one.name) in self.lacking}
        if not (lost and step.query):
            return step
        query: Any = step.query.transform(
            lambda node: (
                _unknown(lost[node.name])
                if type(node) is exp.Column and node.name in lost
                else node
            )
        )
        columns = (
            replace(one, derivations=()) if any(read.column in lost for read in one.reads) else one
            for one in step.columns
        )
        return replace(step, query=query, columns=tuple(columns))

    def _as_stored(self, table: Table, relation: Relation, key: list[str]) -> Table:
        held = {name.lower(): (name, type_) for name, type_ in relation.columns}
        held |= {name: (name, type_) for name, type_ in relation.columns}
        columns, values = [], dict[str, exp.Expr]()
        for column in table.columns:
            name, type_ = held.get(column.name) or held.get(column.name.lower(), ("", ""))
            if name:
                values[column.name] = self._value(name, column.stored_type)
                # Only in the engine's own dialect are our types to be compared with its.
                is_cast = table.query and table.dialect == self.engine.dialect
                columns.append(
                    _cast(column, parse_type(type_, table.dialect)) if is_cast else column
                )
                continue
            reason = f'{table.name} has no column "{column.name}" in {self.engine.label}'
            fix = did_you_mean(column.name, held, "build it again, or name its own model with -m")
            self._lack(table, column.name, reason, fix)
            if not column.hidden:
                values[column.name] = _null(column)
                is_origin = isinstance(column.source, FileName | RecordNumber)
                columns.append(replace(column, source=None) if is_origin else column)
        item: exp.Table | exp.Query = (
            trees.table_node(*relation.place) if relation.place else trees.stored(table)
        )
        if relation.kind == "file":
            item = parse_query(relation.query, table.location, self.engine.dialect)
        if any(isinstance(v, exp.Cast) or v.name != name for name, v in values.items()):
            item = trees.typed_select(values, trees.aliased(item, "lineage_held"))
        self.stand_ins[table.name] = item
        fixed = table.fixed_columns or tuple(columns) != table.columns
        table = replace(table, columns=tuple(columns), fixed_columns=fixed)
        spelt = {value.name: name for name, value in values.items()}
        enforced = tuple(map(spelt.__getitem__, key)) if spelt.keys() >= {*key} else ()
        if table.kind is TableKind.TABLE and not (tables_read(table) or table.journal_of):
            table = replace(table, query=None, row_rules=())  # its rows were typed in, or copied
        claimed = enforced or table.primary_key or table.grain_columns
        claimed = claimed or (table.dbt.unique_key if table.dbt else ())
        claimed = claimed if values.keys() >= {*claimed} else ()
        if _is_judged(table):
            return table
        kind = TableKind.TABLE if relation.kind == "table" and table.query else table.kind
        return replace(table, kind=kind, primary_key=enforced, grain_columns=claimed)

    def _value(self, name: str, datatype: DataType | None) -> exp.Expr:
        """Our SQL expects an enum as a run stores it, which is as text."""
        value, types = trees.column(name, "lineage_held", datatype), self.project.types
        core = datatype and (datatype.element or datatype)
        if datatype and core and types.get(core.name, core).labels:
            return native(trees.typed_cast(value, underlying(datatype, types)))
        return value

    def _lack(self, table: Table, column: str | None, reason: str, fix: str) -> None:
        self.lacking[table.name, column] = Gap(table.location, reason, fix, writes=(table.name,))


def record_columns(table: Table) -> list[str]:
    """Those that tell a table's records apart, and its key."""
    origin = origin_columns(table)
    is_seed = table.dbt and table.dbt.resource_type == "seed"  # all its values find its line
    if origin or (table.primary_key and not is_seed):
        return [*origin, *(table.primary_key or table.grain_columns)]
    return [name for name in table.by_name if name != UNKNOWN_COLUMNS]


def is_made_by_script(raw: Table, project: Project) -> bool:
    """Whether statements add its table's rows and no COPY does, so that it was likely empty."""
    loading = raw.loading
    own = (
        one for one in project.script_steps.values() if loading and one.of == loading.raw_of != ""
    )
    adds_rows = any(edit.effect is Effect.INSERT for one in own for edit in one.edits)
    return adds_rows and not (loading and loading.copies)


def _is_unstored(table: Table) -> bool:
    return bool(table.query) and (table.kind is TableKind.EPHEMERAL or table.is_step)


def _is_judged(table: Table) -> bool:
    """Whether its keys or its rules decide its rows."""
    return bool(table.ruleset or table.journal_of or table.validation.action != "stop")


def _cast(column: Column, held: DataType | None) -> Column:
    """With the type of the database's column, if storing a value there may round it."""
    own = column.stored_type
    if not (own and held) or own == held or (own.is_integer and held.is_number):
        return column
    rounds = held.is_number or held.name in ("date", "timestamp", "timestamptz", "char")
    return replace(column, declared_type=held, stored_type=held) if rounds else column


def _as_fully_built(table: Table, relation: Relation | None, dialect: str) -> Table:
    """With the query that would fill it anew. An incremental one passes over what it has seen."""
    if _is_judged(table):
        return table
    named = map(name_of, table_references(table.query)) if table.query else ()
    referred = {key.table for key in table.foreign_keys}.difference(named, tables_read(table))
    inputs = tuple(name for name in table.inputs if name not in referred)
    table = replace(table, foreign_keys=(), inputs=inputs)
    if not table.query:
        return table
    query = table.query.copy()
    if table.dbt and table.dbt.config.get("incremental_strategy") == "microbatch":
        _span_all_batches(query, str(table.dbt.config.get("begin")))
    if table.dbt and table.dbt.resource_type == "snapshot":
        for output in query.selects[1:]:  # dbt keeps these from run to run
            output.unalias().meta["stability"] = Stability.VOLATILE
    own = [node for node in table_references(query) if name_of(node) == table.name]
    ctes: set[str] = set()

    def reads_only_itself(tree: exp.Expr) -> bool:
        nodes = list(tree.find_all(exp.Table))
        others = (node for node in nodes if all(node is not one for one in own))
        return bool(nodes) and all(not node.db and node.name in ctes for node in others)

    for cte in query.find_all(exp.CTE, bfs=False) if own else ():
        ctes |= {cte.alias} if reads_only_itself(cte) else set()
    for clause in list(query.find_all(exp.Where, exp.Having, exp.Qualify)):
        for test in trees.conjuncts(clause):
            if test.meta_get(ON_LATER_RUNS) or (own and reads_only_itself(test)):
                test.replace(exp.true())
    for node in own:  # what else it reads of itself, a first run finds empty
        types = {c.name: c.stored_type or TEXT for c in table.columns}
        for name, text in relation.columns if relation else ():
            types[name if name in types else name.lower()] = parse_type(text, dialect)
        nulls = (trees.typed_cast(exp.null(), t).as_(n, quoted=True) for n, t in types.items())
        node.replace(exp.select(*nulls).where(exp.false()).subquery(node.alias_or_name))
    rules = (
        replace(rule, reads=tuple(read for read in rule.reads if read.table != table.name))
        for rule in table.row_rules
    )
    columns = tuple(map(_unnumbered, table.columns))
    return replace(table, query=query, row_rules=tuple(rules), columns=columns)


def _span_all_batches(query: exp.Expr, begin: str) -> None:
    """dbt puts `SELECT * FROM t WHERE at >= start AND at < end` in the place of each input."""
    for select in query.find_all(exp.Select):
        tests = trees.conjuncts(select.args.get("where"))
        is_batch = [type(test) for test in tests] == [exp.GTE, exp.LT] and select.is_star
        if is_batch and all(_BATCH_EDGE.fullmatch(test.expression.name) for test in tests):
            tests[0].set("expression", trees.literal(begin))
            tests[1].replace(exp.true())


def _unnumbered(column: Column) -> Column:
    """The number that a sequence gave cannot be computed again."""
    return replace(column, default=_unknown(column)) if is_numbered(column) else column


def _null(column: Column) -> exp.Expr:
    return trees.typed_cast(exp.null(), column.stored_type or TEXT)


def _unknown(column: Column) -> exp.Expr:
    unknown = _null(column)
    unknown.meta["stability"] = Stability.VOLATILE
    return unknown
