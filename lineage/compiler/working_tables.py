"""The statements that compute a script's steps, each in a temporary table.

A version is made of the one before it in place, from the same edits that its query is made of.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from lineage.compiler.checks import Check, key_checks
from lineage.compiler.incoming_rows import as_text
from lineage.compiler.statements import Statements
from lineage.db.change_statements import (
    Analyze,
    Change,
    CreateAs,
    CreateTable,
    Delete,
    Drop,
    Insert,
    Update,
)
from lineage.model import LineageError, Project, Table, TableKind, fault
from lineage.model.versions import Effect, RowEdit
from lineage.sql import trees
from lineage.sql.explicit import explicit_query
from lineage.transpile import Dialect, native

ROW = "_lineage_row"
"""The engine's name for a row of a working table, as a column of the rows that an edit touches."""
_MERGED_TWICE = "it cannot affect a row a second time"
_ARBITRARY = "a row has several matches with unlike values, so its new value would be arbitrary"


class Deleted(NamedTuple):
    """A query for the number of rows that are about to go."""

    count: str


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
        self.sql = Statements(replace(table, kind=TableKind.TABLE), dialect, declare_key=False)
        try:
            self.actions: list[Action] = list(self._actions())
        except LineageError as error:
            named = (replace(d, message=self.named(d.message)) for d in error.diagnostics)
            raise LineageError(*named) from None

    def named(self, text: str) -> str:
        """With the table that the statement names in the place of our names for it."""
        target = self.step.statement.target
        return text.replace(self.table.name, target).replace(self.step.working, target)

    def explicit(self, query: exp.Query) -> exp.Query:
        return explicit_query(replace(self.table, query=query, output_names=()), self.project)

    def _actions(self) -> Iterator[Action]:
        sql, step = self.sql, self.step
        for rows, problem in step.forbidden:
            yield Check("audit", self.table.name, self.explicit(rows), problem)
        if step.is_check:
            return
        if step.edits:
            yield from self._edited()
        elif sql.traits.temporary_tables:
            yield from self._created(sql.insert_unchecked)
        else:
            yield CreateAs(sql.name, sql.rows_sql, temporary=True)
        for check in key_checks(sql.table, sql.dialect):
            if not (check.kind == "not_null" and sql.traits.temporary_tables and not check.key):
                yield replace(check, problem=self.named(check.problem))

    def _created(self, fill: Insert) -> Iterator[Change]:
        plain = tuple(replace(column, default=None) for column in self.table.columns)
        empty = Statements(replace(self.sql.table, columns=plain, primary_key=()), self.sql.dialect)
        for change in empty.create:
            yield (
                replace(change, temporary=True)
                if isinstance(change, CreateTable | CreateAs)
                else change
            )
        yield fill
        if self.sql.traits.indexes:
            yield Analyze(self.sql.name)

    def _edited(self) -> Iterator[Action]:
        sql, step = self.sql, self.step
        if not sql.traits.row_id or sql.traits.row_id in self.table.by_name:
            what = f"{step.statement.verb} {step.statement.target}"
            fix = "run it on DuckDB or PostgreSQL"
            raise fault(
                f"{what} changes rows, which cannot be done on {sql.dialect.name}",
                step.statement.location,
                fix,
            )
        if (earlier := self.project.script_steps[step.earlier].working) != step.working:
            names = sql.identifiers(self.table.by_name)
            yield from self._created(
                Insert(sql.name, f"SELECT {', '.join(names)} FROM {earlier}", names)
            )
        first = step.edits[0]
        if step.edits[1:] or (first.effect is not Effect.INSERT and _reads_others(first)):
            yield from self._staged()
        elif first.effect is Effect.INSERT:
            yield sql.insert(self.explicit(first.rows))
        else:
            yield from self._direct(first)

    def touched(self, edit: RowEdit) -> exp.Query:
        """An explicit query of each row that the edit touches, once for each of its matches."""
        query, outputs = edit.rows.copy(), {name: v.copy() for name, v in edit.values.items()}
        query.set("expressions", trees.select(outputs or {"found": trees.literal(1)}).expressions)
        own = trees.aliased(trees.stored(self.table), self.step.alias)
        own.meta[ROW] = True
        if query.args.get("from_"):
            query.append("joins", exp.Join(this=own))
        else:
            query.set("from_", exp.From(this=own))
        return self.explicit(query)

    def with_row(self, touched: exp.Query) -> exp.Query:
        alias = next(node.alias for node in touched.find_all(exp.Table) if node.meta_get(ROW))
        touched.append("expressions", native(trees.column(self.sql.traits.row_id, alias)).as_(ROW))
        return touched

    def _direct(self, edit: RowEdit) -> Iterator[Action]:
        sql = self.sql
        query = self.touched(edit)
        alias, where = (
            sql.dialect.identifier(query.args["from_"].this.alias),
            query.args.get("where"),
        )
        test = sql.sql(where.this) if where else "TRUE"
        if edit.effect is Effect.DELETE:
            yield Deleted(f"SELECT COUNT(*) FROM {sql.name} AS {alias} WHERE {test}")
            yield Delete(sql.name, test, alias)
        else:
            values = (sql.sql(output.unalias()) for output in query.selects)
            yield Update(
                sql.name, dict(zip(sql.identifiers(edit.values), values, strict=True)), test, alias
            )

    def _staged(self) -> Iterator[Action]:
        """All edits are judged before any is made."""
        sql, edits = self.sql, self.step.edits
        staged = {edit: f"_lineage_edit_{number}" for number, edit in enumerate(edits, 1)}
        for edit, name in staged.items():
            is_new = edit.effect is Effect.INSERT
            rows = self.explicit(edit.rows) if is_new else self.with_row(self.touched(edit))
            yield CreateAs(name, sql.sql(rows), temporary=True)
        yield from self._matched(
            {e: name for e, name in staged.items() if e.effect is not Effect.INSERT}
        )
        same = f"held.{sql.traits.row_id} = edited.{ROW}"
        for edit, name in sorted(staged.items(), key=lambda pair: pair[0].effect):
            columns = sql.identifiers(edit.values or self.table.by_name)
            if edit.effect is Effect.DELETE:
                yield Deleted(f"SELECT COUNT(DISTINCT {ROW}) FROM {name}")
                yield Delete(sql.name, same, "held", f"{name} AS edited")
            elif edit.effect is Effect.UPDATE:
                values_sql = {column: f"edited.{column}" for column in columns}
                yield Update(sql.name, values_sql, same, "held", f"{name} AS edited")
            else:
                yield Insert(sql.name, f"SELECT {', '.join(columns)} FROM {name}", columns)
        yield from map(Drop, staged.values())

    def _matched(self, staged: dict[RowEdit, str]) -> Iterator[Matched]:
        edits, is_merge = list(staged), self.step.statement.verb == "MERGE"
        is_once = is_merge or len(edits) > 1
        if not edits or not (len(edits) > 1 or edits[0].rows.args.get("from_")):
            return
        if not is_once and (
            edits[0].effect is Effect.DELETE or self.step.statement.verb == "INSERT"
        ):
            return
        rows = trees.union_all(
            [trees.select(trees.columns([ROW]), name) for name in staged.values()]
        )
        offenders = _repeated(rows)
        if not is_once:
            values = {name: as_text(trees.column(name)) for name in edits[0].values}
            is_repeated = trees.column(ROW).isin(query=offenders)
            rows = trees.select(trees.columns([ROW]) | values, staged[edits[0]], is_repeated)
            offenders = _repeated(rows.distinct(copy=False))
        problem = _MERGED_TWICE if is_once else _ARBITRARY
        yield Matched(Check("audit", self.table.name, offenders, problem), edits)


def _reads_others(edit: RowEdit) -> bool:
    trees_of = (edit.rows, *edit.values.values())
    return any(
        node is not edit.rows for tree in trees_of for node in tree.find_all(exp.Query, exp.From)
    )


def _repeated(rows: exp.Query) -> exp.Select:
    query = trees.select(trees.columns([ROW]), trees.aliased(rows, "touched"))
    return trees.grouped(query, [trees.column(ROW)]).having(trees.count_rows() > 1, copy=False)


def last_uses(project: Project) -> dict[str, list[str]]:
    """By table or step: the working tables that nothing needs after it."""
    last, steps = {}, project.script_steps
    for name, table in project.tables.items():
        own = (steps[one] for one in (name, *table.inputs) if one in steps)
        last |= {step.working: name for step in own if not step.is_check}
    found: dict[str, list[str]] = {}
    for working, name in last.items():
        found.setdefault(name, []).append(working)
    return found
