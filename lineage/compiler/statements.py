"""The statements that create and fill one table, on one engine."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from sqlglot import exp

from lineage.compiler import key_queries
from lineage.compiler.incoming_rows import Incoming, is_numbered, stored_kind, with_guarded_casts
from lineage.compiler.merged_rows import merge_audits
from lineage.compiler.rule_queries import RuleQueries
from lineage.db.change_statements import (
    Change,
    ColumnDefinition,
    CreateAs,
    CreateTable,
    Insert,
    SetNotNull,
    Update,
)
from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    Diagnostic,
    LineageError,
    Location,
    Table,
    TableKind,
    fault,
)
from lineage.model.datatype import TEXT
from lineage.sql import trees
from lineage.sql.annotations import function_of
from lineage.sql.dialects import traits_of
from lineage.sql.fingerprints import checksum
from lineage.sql.names import name_of, point_at, table_references
from lineage.sql.parse.parser import tokenize
from lineage.transpile import Dialect, Support
from lineage.transpile.dialect import HELPER_SCHEMA

FILE_ROWS = "_lineage_file_rows"
"""The relation under which an engine receives a file's rows."""
JUDGED = "_lineage_judged"
"""The temporary table of judged rows."""


class Statements:
    """Raises LineageError for what the engine cannot express.

    `dialect` writes `create` and `rows_sql`, and so learns what the table needs. A caller that
    asks for the other statements only later gives a standalone `passing` dialect for those.
    Without `declare_key`, the primary key is left to the caller's own check. With `stored`, a
    view becomes a table.
    """

    def __init__(
        self,
        table: Table,
        dialect: Dialect,
        passing: Dialect | None = None,
        *,
        declare_key: bool = True,
        stored: bool = False,
    ) -> None:
        self.table = table
        self.dialect = dialect
        self._passing = passing or dialect
        self.traits = traits_of(dialect.name)
        self.incoming = Incoming(table, dialect.project)
        self.declares_key = declare_key and self.traits.constraints and bool(table.primary_key)
        self.kind = stored_kind(table)
        is_materialized = self.kind == TableKind.MATERIALIZED_VIEW
        if stored or (is_materialized and not self.traits.materialized_views):
            self.kind = TableKind.TABLE
        step = dialect.project.script_steps.get(table.name)
        if not (step or (table.loading and table.loading.raw_of)):
            require_storable(table, dialect)
        if UNKNOWN_COLUMNS in table.by_name:
            raise fault(
                f"{table.name} selects every column of a table whose columns are not known",
                table.location,
                "list the columns, or add that table's CREATE TABLE statement to the model",
            )
        self.name = step.working if step else self.table_sql(table)

    @cached_property
    def journal(self) -> "Statements | None":
        name = self.table.validation.journal
        tables = self.dialect.project.tables
        return Statements(tables[name], self.dialect, self._passing) if name else None

    @cached_property
    def lasting_journal(self) -> "Statements | None":
        """Not a member: it is never emptied or dropped."""
        name, tables = self.table.lasting_journal, self.dialect.project.tables
        return Statements(tables[name], self.dialect, self._passing) if name else None

    @cached_property
    def rule_queries(self) -> RuleQueries:
        return RuleQueries(self.table, self.dialect.project)

    @property
    def members(self) -> list["Statements"]:
        """A table and its journal are created, emptied and filled together."""
        return [self, self.journal] if self.journal else [self]

    @property
    def with_journals(self) -> list["Statements"]:
        return [*self.members, self.lasting_journal] if self.lasting_journal else self.members

    @cached_property
    def create(self) -> list[Change]:
        """A real table starts empty."""
        if self.kind != TableKind.TABLE:
            return [f"CREATE {self.kind.upper()} {self.name} AS\n{self.rows_sql}"]
        is_typed = all(self.incoming.types.values()) and traits_of(self.table.dialect).native
        if not is_typed and self.table.query:
            return self._create_from_query()
        columns = [self._definition(column) for column in self.table.columns]
        key = self.identifiers(self.table.primary_key) if self.declares_key else ()
        return [CreateTable(self.name, columns, key)]

    @cached_property
    def checksum(self) -> str:
        has_rows = self.table.query and not self.table.journal_of
        audits = (audit.name for audit in merge_audits(self.table, self.dialect.project))
        return checksum(*map(str, self.create), has_rows and self.rows_sql, *audits)

    def source(self) -> exp.Query | exp.Table:
        if not self.table.query:
            return trees.table(FILE_ROWS)
        return with_guarded_casts(self.incoming.query(), self.table, self.dialect.project)

    @cached_property
    def rows_sql(self) -> str:
        """The complete rows. Only those of a real table have the borrowed columns."""
        rows = self.incoming.complete(self.source())
        rows = rows if self.kind == TableKind.TABLE else _only(rows, self.table.by_name)
        return self.dialect.sql(self._on_working_tables(rows), self.table)

    @cached_property
    def insert_unchecked(self) -> Insert:
        completed = self.incoming.typed if self.traits.generated_columns else self.incoming.complete
        return self.insert(completed(self.source()))

    def insert(self, rows: exp.Query) -> Insert:
        """Add rows that have the table's columns among theirs."""
        names = [column.name for column in self.table.columns if not self._computes(column)]
        listed = () if len(names) == len(self.table.columns) else self.identifiers(names)
        return Insert(self.name, self.sql(_only(rows, names)), listed)

    def judge(self, rows: key_queries.Rows, *, beside_stored: bool = False) -> CreateAs:
        judged = key_queries.judged_rows(self.incoming, rows, beside_stored=beside_stored)
        return CreateAs(JUDGED, self.sql(judged), temporary=True)

    def route(self) -> list[Insert]:
        """Send each judged row to the table or to its journal."""
        judged = trees.table(JUDGED)
        inserts = [self.insert(key_queries.kept_rows(self.incoming, judged))]
        if self.journal:
            inserts.append(self.journal.insert(key_queries.journaled_rows(self.incoming, judged)))
        return inserts

    def flag(self, condition: exp.Expr) -> list[Update]:
        """Mark the rows of the table, named `held`, that have turned out to have duplicates."""
        values = {
            name: value
            for name, value in key_queries.flagged_values(self.incoming, "held").items()
            if not self._computes(self.table.by_name[name])
        }
        return [self.update(self.name, values, condition, "held")] if values else []

    def append_to(self, history: "Statements") -> Insert:
        """Copy the table's rows to the journal that keeps those of every run."""
        rows = trees.select(trees.columns(self.table.by_name), trees.stored(self.table))
        return Insert(history.name, self.sql(rows), self.identifiers(self.table.by_name))

    def update(
        self, name: str, values: trees.Values, where: exp.Expr, alias: str = "", beside: str = ""
    ) -> Update:
        written = {self.dialect.identifier(column): self.sql(v) for column, v in values.items()}
        return Update(name, written, self.sql(where), alias, beside)

    def count(self, rows: exp.Expr, where: exp.Expr | None = None, by: Sequence[str] = ()) -> str:
        """A query for the number of rows of a FROM item, after the columns that group them."""
        query = trees.select(trees.columns(by) | {"_lineage_rows": trees.count_rows()}, rows, where)
        return self.sql(trees.grouped(query, map(trees.column, by)) if by else query)

    def sql(self, tree: exp.Expr) -> str:
        return self._passing.sql(self._on_working_tables(tree), self.table)

    def _on_working_tables(self, tree: exp.Expr) -> exp.Expr:
        """A script's steps are held in temporary tables."""
        steps = self.dialect.project.script_steps
        tree = tree.copy() if steps else tree
        for node in list(table_references(tree)) if steps else ():
            if step := steps.get(name_of(node)):
                point_at(node, None, step.working)
                node.set("db", None)
        return tree

    @property
    def file_column(self) -> str:
        return self.dialect.identifier(self.incoming.origin[0] or "")

    def is_from(self, files: Iterable[str]) -> str:
        """The condition that a row of a loaded table came from one of these files."""
        names = [*map(trees.literal, files)] or [exp.null()]
        return self.sql(trees.is_in(trees.column(self.incoming.origin[0] or ""), names))

    def identifiers(self, names: Iterable[str]) -> list[str]:
        return [self.dialect.identifier(name) for name in names]

    def names_sql(self, names: Iterable[str]) -> str:
        return ", ".join(self.identifiers(names))

    def table_sql(self, table: Table) -> str:
        return self.qualified(table.schema, table.relation)

    def qualified(self, schema: str | None, name: str) -> str:
        parts = (name,) if schema in (None, "public") else (schema, name)
        return ".".join(self.dialect.identifier(part) for part in parts if part)

    def short(self, name: str) -> str:
        """A name of our own making, cut so that the engine does not cut two to the same."""
        limit = self.traits.longest_name
        if not limit or len(name.encode()) <= limit:
            return name
        return f"{name.encode()[: limit - 9].decode(errors='ignore')}_{checksum(name)[:8]}"

    def _computes(self, column: Column) -> bool:
        """A journal stores the values as they were judged."""
        is_computed = self.traits.generated_columns and not self.table.journal_of
        return is_computed and column.generated is not None

    def _definition(self, column: Column) -> ColumnDefinition:
        generated = self.incoming.generated[column.name] if self._computes(column) else None
        return ColumnDefinition(
            self.dialect.identifier(column.name),
            self.dialect.type_sql(self.incoming.types[column.name] or TEXT),
            self._is_required(column),
            self._default(column),
            self.dialect.sql(generated, self.table) if generated else "",
        )

    def _is_required(self, column: Column) -> bool:
        is_key = column.name in self.table.primary_key
        return column.not_null and self.traits.not_null and not is_key

    def _default(self, column: Column) -> str:
        """It only serves other clients: our own rows come complete."""
        if not (column.default and self.traits.constraints) or self.table.journal_of:
            return ""
        if is_numbered(column):
            return ""
        tree = self.incoming.default(column)
        value = self.dialect.sql(tree, self.table)
        # DuckDB allows no lambda here, and cannot copy a database whose defaults call macros.
        calls_macro = self._calls_helper(value) or any(map(function_of, tree.find_all(exp.Func)))
        return "" if calls_macro and not self.traits.generated_columns else value

    def _calls_helper(self, value: str) -> bool:
        tokens = tokenize(value, self.table.location, self.dialect.name)
        words = (value[token.start : token.end + 1] for token in tokens)
        return any(pair[0] == "lambda" or pair == (HELPER_SCHEMA, ".") for pair in pairwise(words))

    def _create_from_query(self) -> list[Change]:
        """Where we cannot tell every type, the engine does."""
        checked = self.dialect.project.tables[self.table.journal_of or self.table.name]
        incoming = Incoming(checked, self.dialect.project)
        rows = incoming.complete(incoming.query())
        if self.table.journal_of:
            rows = key_queries.journaled_rows(incoming, key_queries.judged_rows(incoming, rows))
        plain = [column for column in self.table.columns if not self._computes(column)]
        values = {column.name: trees.column(column.name, "shape") for column in plain}
        shape = trees.typed_select(values, trees.aliased(rows, "shape")).limit(0, copy=False)
        changes: list[Change] = [CreateAs(self.name, self.sql(shape))]
        alter = f"ALTER TABLE {self.name}"
        for column in plain:
            name = self.dialect.identifier(column.name)
            if default := self._default(column):
                changes.append(f"{alter} ALTER COLUMN {name} SET DEFAULT ({default})")
            if self._is_required(column):
                changes.append(SetNotNull(self.name, name))
        computed = filter(self._computes, self.table.columns)
        changes += (f"{alter} ADD COLUMN {self._definition(column)}" for column in computed)
        if self.declares_key:
            changes.append(f"{alter} ADD PRIMARY KEY ({self.names_sql(self.table.primary_key)})")
        return changes


def _only(rows: exp.Query, wanted: Iterable[str]) -> exp.Query:
    names = list(wanted)
    if rows.named_selects == names:
        return rows
    if rows.meta_get(trees.BUILT_BY_US):
        outputs = {output.alias: output for output in rows.selects}
        rows.set("expressions", [outputs[name] for name in names])
        return rows
    values = {name: trees.column(name, "complete") for name in names}
    return trees.typed_select(values, trees.aliased(rows, "complete"))


RESERVED = "_lineage_"
"""It starts the names of our temporary tables and working columns."""


def require_storable(table: Table, dialect: Dialect) -> None:
    """Raises LineageError for a name of the table's that the engine cannot keep as it is."""
    traits, schema = traits_of(dialect.name), table.schema or ""
    if schema.lower() in (HELPER_SCHEMA, *traits.reserved_schemas):
        whose = "our" if schema.lower() == HELPER_SCHEMA else f"{dialect.name}'s"
        message = f'{table.name} is in the schema "{schema}", which holds {whose} own objects'
        raise fault(message, table.location, "give it another schema")
    for name in (schema, table.relation, *table.by_name):
        if name.lower().startswith(RESERVED):
            message = f'the name "{name}" in {table.name} starts with {RESERVED}, as only ours may'
            raise fault(message, table.location, "rename it")
        if traits.longest_name and len(name.encode()) > traits.longest_name:
            raise fault(
                f'the name "{name}" in {table.name} is longer than the '
                f"{traits.longest_name} bytes that {dialect.name} keeps",
                table.location,
                "shorten it",
            )
    columns = ((column.name, column.name, column.location) for column in table.columns)
    if clashes := [*_clashes(columns, f"columns of {table.name}", dialect)]:
        raise LineageError(*clashes)


def clashing_tables(dialect: Dialect) -> Iterator[Diagnostic]:
    """An error for each of the model's tables that the engine would take for another."""
    default = f"{traits_of(dialect.name).default_schema}."
    tables = dialect.project.tables.values()
    named = ((t.name.lower().removeprefix(default), t.name, t.location) for t in tables)
    return _clashes(named, "tables", dialect)


def _clashes(
    named: Iterable[tuple[str, str, Location]], what: str, dialect: Dialect
) -> Iterator[Diagnostic]:
    """Each comes with its name in the engine, its name in the model, and its place."""
    first: dict[str, str] = {}
    for key, name, location in () if traits_of(dialect.name).case_sensitive else named:
        if (other := first.setdefault(key.lower(), name)) != name:
            message = f'{dialect.name} cannot tell the {what} "{other}" and "{name}" apart'
            yield Diagnostic(message, location, "rename one of them")


def has_statements(table: Table) -> bool:
    """An external table is someone else's, and a journal goes with the table that it serves."""
    return table.kind != TableKind.EXTERNAL and not table.journal_of


def in_order(
    tables: Sequence[Statements], supports: Iterable[Support]
) -> Iterator[Statements | Support]:
    """The tables in their order, and each support as soon as the tables that it reads exist."""
    awaited = {member.table.name for sql in tables for member in sql.members}
    waiting = list(supports)
    for sql in tables:
        yield from (support for support in waiting if awaited.isdisjoint(support.tables))
        waiting = [support for support in waiting if not awaited.isdisjoint(support.tables)]
        yield sql
        awaited -= {member.table.name for member in sql.members}
    yield from waiting
