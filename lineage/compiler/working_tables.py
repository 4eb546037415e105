"""The statements that compute a script's steps, each in a temporary table.

A version is made of the one before it in place, from the same edits that its query is made of.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from lineage.compiler.checks import Check, key_checks
from lineage.compiler.incoming_rows import as_text
from lineage.compiler.statements import Statements
from lineage.db import change_statements as changes
from lineage.db.change_statements import Change, CreateAs, CreateTable, Delete, Insert, Update
from lineage.model import LineageError, Project, Table, TableKind, fault
from lineage.model.versions import Effect, RowEdit
from lineage.sql import trees
from lineage.sql.annotations import type_of
from lineage.sql.explicit import explicit_query
from lineage.sql.fingerprints import checksum
from lineage.sql.names import name_of, point_at, table_references
from lineage.transpile import Dialect, native

ROW = "_lineage_row"
"""The engine's name for a row of a working table, as a column of the rows that an edit touches."""
_TWICE = "it cannot affect a row a second time"
_ARBITRARY = "a row has several matches with unlike values, so its new value would be arbitrary"


class Deleted(NamedTuple):
    """A query for the number of rows that are about to go."""

    query: str


class Matched(NamedTuple):
    """A check that no row has two matches. Its offenders are values of ROW."""

    check: Check
    edits: Sequence[RowEdit]


Action = Change | Check | Deleted | Matched


class StepStatements:
    """Raises LineageError for what the engine cannot express."""

    def __init__(self, table: Table, dialect: Dialect) -> None:
        self.table, self.project = table, dialect.project
        self.step = self.project.script_steps[table.name]
        try:
            self.sql = Statements(replace(table, kind=TableKind.TABLE), dialect, declare_key=False)
            self.actions = list(self._actions())
        except LineageError as error:
            named = (replace(one, message=self.named(one.message)) for one in error.diagnostics)
            raise LineageError(*named) from None

    def named(self, text: str) -> str:
        """With the table that the statement names in the place of our names for it."""
        target = self.step.statement.target
        return text.replace(self.table.name, target).replace(self.step.working, target)

    def _explicit(self, query: exp.Query) -> exp.Query:
        return explicit_query(replace(self.table, query=query, output_names=()), self.project)

    def _actions(self) -> Iterator[Action]:
        sql, is_typed = self.sql, self.sql.traits.temporary_tables
        for rows, problem in self.step.forbidden:
            yield Check("audit", self.table.name, self._explicit(rows), problem)
        if self.step.is_check:
            return
        if self.step.edits:
            yield from self._edited()
        elif is_typed:
            yield from self._created(sql.insert_unchecked)
        else:
            yield CreateAs(sql.name, sql.rows_sql, temporary=True)
        for check in key_checks(sql.table, sql.dialect):
            if not (is_typed and check.kind == "not_null"):
                yield replace(check, problem=self.named(check.problem))

    def _created(self, fill: Insert) -> Iterator[Change]:
        key = self.table.primary_key
        columns = (
            replace(c, default=None, not_null=c.not_null or c.name in key)
            for c in self.table.columns
        )
        bare = replace(self.sql.table, columns=tuple(columns), primary_key=())
        for one in Statements(bare, self.sql.dialect).create:
            yield replace(one, temporary=True) if isinstance(one, CreateTable | CreateAs) else one
        yield fill
        yield from [changes.Analyze(self.sql.name)] * self.sql.traits.indexes

    def _edited(self) -> Iterator[Action]:
        sql, step, (first, *others) = self.sql, self.step, self.step.edits
        if not sql.traits.row_id or sql.traits.row_id in self.table.by_name:
            message = (
                f"{sql.dialect.name} cannot run this {step.statement.verb} of {self.table.name}"
            )
            raise fault(
                message, step.statement.location, "use PostgreSQL, or DuckDB without a column rowid"
            )
        if (earlier := self.project.script_steps[step.earlier].working) != step.working:
            rows = f"SELECT {sql.names_sql(self.table.by_name)} FROM {earlier}"
            yield from self._created(Insert(sql.name, rows))
        yield from self._indexes() if sql.traits.indexes else ()
        if not others and first.effect is Effect.INSERT:
            yield sql.insert(self._explicit(first.rows))
        elif not others and _is_simple(first):
            yield from self._direct(first)
        else:
            yield from self._staged()

    def _indexes(self) -> Iterator[Change]:
        """Those of the table by which an edit looks its rows up."""
        table, sql = self.project.tables.get(self.step.of, self.table), self.sql
        tests = (test for edit in self.step.edits for test in edit.rows.find_all(exp.EQ, exp.In))
        compared = {side.name for test in tests for side in test.iter_expressions()}
        for key in (table.primary_key, *(index.columns for index in table.indexes)):
            if key and key[0] in compared and {*key} <= self.table.by_name.keys():
                name = f"{sql.name}_{checksum(key)[:8]}"
                yield f"CREATE INDEX IF NOT EXISTS {name} ON {sql.name} ({sql.names_sql(key)})"

    def touched(self, edit: RowEdit) -> exp.Select:
        """Each row that the edit touches, once for each match: its new values, and then ROW.

        The table is the last item of its FROM.
        """
        own, query = trees.aliased(trees.stored(self.table), self.step.alias), edit.rows.copy()
        values = {name: value.copy() for name, value in edit.values.items()}
        query.set("expressions", trees.select(values or {"found": trees.literal(1)}).expressions)
        if query.args.get("from_"):
            query.append("joins", exp.Join(this=own))
        else:
            query.set("from_", exp.From(this=own))
        for node in [n for n in table_references(query) if name_of(n) == self.step.earlier]:
            point_at(node, None, self.table.relation)  # so that all see the same row ids
        found = self._explicit(query)
        assert isinstance(found, exp.Select)
        row = native(trees.column(self.sql.traits.row_id, from_items(found)[-1].alias))
        return found.select(row.as_(ROW), copy=False)

    def _direct(self, edit: RowEdit) -> Iterator[Action]:
        sql, query = self.sql, self.touched(edit)
        *others, own = from_items(query)
        alias, where = sql.dialect.identifier(own.alias), query.args.get("where")
        test = sql.sql(where.this) if where else "TRUE"
        if edit.effect is Effect.DELETE:
            yield Deleted(f"SELECT COUNT(*) FROM {sql.name} AS {alias} WHERE {test}")
            yield Delete(sql.name, test, alias)
            return
        for other in others:
            yield from self._matched({edit: _with_rivals(query.copy(), other, own.alias)})
        outputs = (sql.sql(output.unalias()) for output in query.selects)
        values = dict(zip(sql.identifiers(edit.values), outputs, strict=False))
        yield Update(sql.name, values, test, alias, "".join(map(sql.sql, others)))

    def _staged(self) -> Iterator[Action]:
        """All edits are judged before any is made."""
        sql, hits = self.sql, dict[RowEdit, exp.Query]()
        staged = {edit: f"_lineage_edit_{at}" for at, edit in enumerate(self.step.edits, 1)}
        for edit, name in staged.items():
            is_new = edit.effect is Effect.INSERT
            rows = self._explicit(edit.rows) if is_new else self.touched(edit)
            hits |= {} if is_new else {edit: trees.select_from(trees.table(name))}
            yield CreateAs(name, sql.sql(rows), temporary=True)
        yield from self._matched(hits)
        same = f"held.{sql.traits.row_id} = edited.{ROW}"
        for edit, name in staged.items():
            if edit.effect is Effect.DELETE:
                yield Deleted(f"SELECT COUNT(DISTINCT {ROW}) FROM {name}")
                yield Delete(sql.name, same, "held", f"{name} AS edited")
            elif edit.effect is Effect.UPDATE:
                values = {column: f"edited.{column}" for column in sql.identifiers(edit.values)}
                yield Update(sql.name, values, same, "held", f"{name} AS edited")
            else:
                yield Insert(sql.name, f"SELECT {sql.names_sql(self.table.by_name)} FROM {name}")
        yield from map(changes.Drop, staged.values())

    def _matched(self, hits: Mapping[RowEdit, exp.Query]) -> Iterator[Matched]:
        """A plain UPDATE may match a row twice if the values agree, and a DELETE always may."""
        edits, verb = list(hits), self.step.statement.verb
        is_once = verb == "MERGE" or len(edits) > 1
        may_repeat = edits[1:] or any(edit.rows.args.get("from_") for edit in edits)
        if not may_repeat or not (is_once or (verb != "INSERT" and edits[0].values)):
            return
        items = [trees.aliased(rows, "hit") for rows in hits.values()]
        found = _repeated(trees.union_all([trees.select(_row(), item.copy()) for item in items]))
        if not is_once:
            values = {name: as_text(trees.column(name)) for name in edits[0].values}
            rows = trees.select(_row() | values, items[0], trees.column(ROW).isin(query=found))
            found = _repeated(rows.distinct(copy=False))
        yield Matched(
            Check("audit", self.table.name, found, _TWICE if is_once else _ARBITRARY), edits
        )


def from_items(query: exp.Query) -> list[exp.Expr]:
    clauses = (query.args.get("from_"), *(query.args.get("joins") or ()))
    return [clause.this for clause in clauses if clause]


def _is_simple(edit: RowEdit) -> bool:
    """Whether it has no subquery, and is an UPDATE from one table or reads none."""
    parts = (edit.rows, *edit.values.values())
    has_query = any(node is not edit.rows for part in parts for node in part.find_all(exp.Query))
    items = from_items(edit.rows)
    is_stored = all(isinstance(item.this, exp.Identifier) for item in items)
    return not has_query and is_stored and len(items) <= (edit.effect is Effect.UPDATE)


def _with_rivals(touched: exp.Select, other: exp.Expr, alias: str) -> exp.Select:
    """Only the matches that share their join keys with another. Mostly there are none."""
    keys = {
        theirs.name: theirs.copy()
        for test in trees.conjuncts(touched.args.get("where"))
        if isinstance(test, exp.EQ) and type_of(test.left) == type_of(test.right)
        for theirs, ours in ((test.left, test.right), (test.right, test.left))
        if (theirs.text("table"), ours.text("table")) == (other.alias, alias)
    }
    if not keys:
        return touched
    rivals = trees.typed_select({name: key.copy() for name, key in keys.items()}, other.copy())
    rivals = rivals.group_by(*(key.copy() for key in keys.values())).having(trees.count_rows() > 1)
    same = (trees.column(name, ROW, type_of(key)).eq(key) for name, key in keys.items())
    return touched.where(trees.exists(trees.aliased(rivals, ROW), trees.all_of(same)), copy=False)


def _row() -> dict[str, exp.Expr]:
    return trees.columns([ROW])


def _repeated(rows: exp.Query) -> exp.Select:
    query = trees.select(_row(), trees.aliased(rows, "touched"))
    return trees.grouped(query, _row().values()).having(trees.count_rows() > 1, copy=False)


def last_uses(project: Project) -> dict[str, str]:
    """For each working table, the last table or step that needs it."""
    last, steps = dict[str, str](), project.script_steps
    for name, table in project.tables.items() if steps else ():
        own = (steps[one] for one in (name, *table.inputs) if one in steps)
        last |= {step.working: name for step in own if not step.is_check}
    return last
