"""The statements that create and fill one table, on one engine."""

import re
from collections.abc import Iterable
from functools import cached_property

from sqlglot import exp

from lineage.compiler import keys, trees
from lineage.compiler.abilities import ABILITIES
from lineage.compiler.dependencies import checksum
from lineage.compiler.dialects import Dialect
from lineage.compiler.dialects.base import HELPER_SCHEMA
from lineage.compiler.incoming import Incoming, stored_kind
from lineage.model import UNKNOWN_COLUMNS, Column, Table, TableKind, fault
from lineage.sql.names import table_node

FILE_ROWS = "lineage_file_rows"
"""The relation under which an engine receives a file's rows."""
JUDGED = "lineage_judged"
"""The temporary table of judged rows."""

_HAS_LAMBDA = re.compile(rf"\blambda |\b{HELPER_SCHEMA}\.")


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
        self.abilities = ABILITIES[dialect.name]
        self.incoming = Incoming(table, dialect.project)
        self.declares_key = declare_key and self.abilities.constraints and bool(table.primary_key)
        self.kind = stored_kind(table)
        is_materialized = self.kind == TableKind.MATERIALIZED_VIEW
        if stored or (is_materialized and not self.abilities.materialized_views):
            self.kind = TableKind.TABLE
        self._check_names()
        self.name = self.table_sql(table)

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

    @property
    def members(self) -> list["Statements"]:
        """A table and its journal are created, emptied and filled together."""
        return [self, self.journal] if self.journal else [self]

    @cached_property
    def create(self) -> list[str]:
        """A real table starts empty."""
        if self.kind != TableKind.TABLE:
            return [f"CREATE {self.kind.upper()} {self.name} AS\n{self.rows_sql}"]
        is_typed = all(self.incoming.types.values()) and self.table.dialect == "postgres"
        if not is_typed and self.table.query:
            return self._create_from_query()
        lines = [self._definition(column) for column in self.table.columns]
        lines += [self._primary_key] if self.declares_key else []
        body = ",\n".join(f"  {line}" for line in lines)
        return [f"CREATE TABLE {self.name} (\n{body}\n)"]

    @cached_property
    def checksum(self) -> str:
        has_rows = self.table.query and not self.table.journal_of
        return checksum(self.create, has_rows and self.rows_sql)

    @property
    def drop(self) -> str:
        return f"DROP {self.kind.upper()} {self.name}"

    def source(self) -> exp.Query | exp.Table:
        return self.incoming.query() if self.table.query else table_node(None, FILE_ROWS)

    @cached_property
    def rows_sql(self) -> str:
        """The complete rows. Only those of a real table have the borrowed columns."""
        rows = self.incoming.complete(self.source())
        rows = rows if self.kind == TableKind.TABLE else _only(rows, self.table.by_name)
        return self.dialect.sql(rows, self.table)

    @cached_property
    def insert_unchecked(self) -> str:
        completed = (
            self.incoming.typed if self.abilities.generated_columns else self.incoming.complete
        )
        return self.insert(completed(self.source()))

    def insert(self, rows: exp.Query) -> str:
        """Add rows that have the table's columns among theirs."""
        names = [column.name for column in self.table.columns if not self._computes(column)]
        listed = "" if len(names) == len(self.table.columns) else f" ({self.names_sql(names)})"
        return f"INSERT INTO {self.name}{listed}\n{self.sql(_only(rows, names))}"

    def judge(self, rows: keys.Rows, *, beside_stored: bool = False) -> str:
        judged = keys.judged_rows(self.incoming, rows, beside_stored=beside_stored)
        return f"CREATE TEMPORARY TABLE {JUDGED} AS\n{self.sql(judged)}"

    def route(self) -> list[str]:
        """Send each judged row to the table or to its journal."""
        judged = table_node(None, JUDGED)
        routed = [self.insert(keys.kept_rows(self.incoming, judged))]
        if self.journal:
            routed.append(self.journal.insert(keys.journaled_rows(self.incoming, judged)))
        return routed

    def flag(self, condition: exp.Expr) -> list[str]:
        """Mark the rows of the table, named `held`, that have turned out to have duplicates."""
        changes = [
            f"{self.dialect.identifier(name)} = {self.sql(value)}"
            for name, value in keys.flagged_values(self.incoming, "held").items()
            if not self._computes(self.table.by_name[name])
        ]
        update = f"UPDATE {self.name} AS held SET {', '.join(changes)}"
        return [f"{update} WHERE {self.sql(condition)}"] if changes else []

    def sql(self, tree: exp.Expr) -> str:
        return self._passing.sql(tree, self.table)

    def names_sql(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.dialect.identifier, names))

    def table_sql(self, table: Table) -> str:
        return self.qualified(table.schema, table.relation)

    def qualified(self, schema: str | None, name: str) -> str:
        parts = (name,) if schema in (None, "public") else (schema, name)
        return ".".join(self.dialect.identifier(part) for part in parts if part)

    def short(self, name: str) -> str:
        """A name of our own making, cut so that the engine does not cut two to the same."""
        limit = self.abilities.longest_name
        if not limit or len(name.encode()) <= limit:
            return name
        return f"{name.encode()[: limit - 9].decode(errors='ignore')}_{checksum(name)[:8]}"

    def _computes(self, column: Column) -> bool:
        """A journal stores the values as they were judged."""
        is_computed = self.abilities.generated_columns and not self.table.journal_of
        return is_computed and column.generated is not None

    @property
    def _primary_key(self) -> str:
        return f"PRIMARY KEY ({self.names_sql(self.table.primary_key)})"

    def _definition(self, column: Column) -> str:
        datatype = self.incoming.types[column.name]
        words = [self.dialect.identifier(column.name)]
        words.append(self.dialect.type_sql(datatype) if datatype else "TEXT")
        if self._computes(column):
            value = self.dialect.sql(self.incoming.generated[column.name], self.table)
            words.append(f"GENERATED ALWAYS AS ({value}) STORED")
        return " ".join((*words, *self._constraints(column)))

    def _constraints(self, column: Column) -> list[str]:
        words = []
        if column.default and self.abilities.constraints and not self.table.journal_of:
            value = self.dialect.sql(self.incoming.default(column), self.table)
            # DuckDB allows no lambda here, and our macros use them. Our own rows come complete.
            if self.abilities.generated_columns or not _HAS_LAMBDA.search(value):
                words.append(f"DEFAULT ({value})")
        if (
            column.not_null
            and self.abilities.not_null
            and column.name not in self.table.primary_key
        ):
            words.append("NOT NULL")
        return words

    def _create_from_query(self) -> list[str]:
        """Where we cannot tell every type, the engine does."""
        checked = self.dialect.project.tables[self.table.journal_of or self.table.name]
        incoming = Incoming(checked, self.dialect.project)
        rows = incoming.complete(incoming.query())
        if self.table.journal_of:
            rows = keys.journaled_rows(incoming, keys.judged_rows(incoming, rows))
        plain = [column for column in self.table.columns if not self._computes(column)]
        values = {column.name: trees.column(column.name, "shape") for column in plain}
        shape = trees.select(values, trees.aliased(rows, "shape")).limit(0, copy=False)
        changes = [
            f"ALTER COLUMN {self.dialect.identifier(column.name)} SET {constraint}"
            for column in plain
            for constraint in self._constraints(column)
        ]
        changes += [
            f"ADD COLUMN {self._definition(c)}" for c in self.table.columns if self._computes(c)
        ]
        changes += [f"ADD {self._primary_key}"] if self.declares_key else []
        altered = [f"ALTER TABLE {self.name} {change}" for change in changes]
        return [f"CREATE TABLE {self.name} AS\n{self.sql(shape)}", *altered]

    def _check_names(self) -> None:
        table = self.table
        if (table.schema or "").lower() == HELPER_SCHEMA:
            message = (
                f'{table.name} is in the schema "{HELPER_SCHEMA}", which holds our own objects'
            )
            raise fault(message, table.location, "give it another schema")
        if UNKNOWN_COLUMNS in table.by_name:
            raise fault(
                f"{table.name} selects every column of a table whose columns are not known",
                table.location,
                "list the columns, or add that table's CREATE TABLE statement to the model",
            )
        for name in (table.schema or "", table.relation, *table.by_name):
            if self.short(name) != name:
                raise fault(
                    f'the name "{name}" in {table.name} is longer than the '
                    f"{self.abilities.longest_name} bytes that {self.dialect.name} keeps",
                    table.location,
                    "shorten it",
                )


def _only(rows: exp.Query, wanted: Iterable[str]) -> exp.Query:
    names = list(wanted)
    if rows.named_selects == names:
        return rows
    if rows.meta_get(trees.OURS):
        outputs = {output.alias: output for output in rows.selects}
        rows.set("expressions", [outputs[name] for name in names])
        return rows
    values = {name: trees.column(name, "complete") for name in names}
    return trees.select(values, trees.aliased(rows, "complete"))
