"""The query that defines a table or a view, with what the rest of its statement does to it."""

from collections.abc import Collection, Iterable, Sequence

from sqlglot import exp

from lineage.model import Column, TableKind
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import ScriptTable, Write
from lineage.sql import trees
from lineage.sql.names import name_key, qualify_tables
from lineage.sql.parse.tokens import word_of

_TAILS = (
    "WITH NO DATA",
    "WITH DATA",
    "WITH CHECK OPTION",
    "WITH CASCADED CHECK OPTION",
    "WITH LOCAL CHECK OPTION",
    "WITH NO SCHEMA BINDING",
    "WITH READ ONLY",
)


def read_definition(
    cursor: Cursor,
    table: ScriptTable,
    script: Script,
    modifiers: Collection[str],
    conditions: Sequence[exp.Expr] = (),
    last: Sequence[str] = (),
) -> None:
    """What follows AS. Rows must meet the `conditions`, and the columns `last` move to the end."""
    rest, traits = cursor.rest(), script.traits
    if rest.peek(len(rest.tokens) - 2) == "CONSTRAINT":
        del rest.tokens[-2:]
    elif traits.table_engines and rest.peek(len(rest.tokens) - 2) == "COMMENT":
        table.description = rest.tokens.pop().text
        rest.tokens.pop()
    words = " ".join(word_of(token) for token in rest.tokens[-5:])
    tail = next((tail for tail in _TAILS if words.endswith(f" {tail}")), "")
    query = rest.part(0, len(rest.tokens) - len(tail.split())).query()
    columns = table.own_columns
    names = tuple(column.name for column in columns)
    is_view = table.kind is not TableKind.TABLE
    table.is_kept_current = is_view or not {"DYNAMIC", "LIVE", "STREAMING"}.isdisjoint(modifiers)
    by_name = traits.typed_columns_match_by_name and (is_view or not traits.table_engines)
    if by_name and any(column.declared_type for column in columns):
        query, names = _by_name(query, columns, table.is_kept_current, script.dialect), ()
    if "RECURSIVE" in modifiers:
        query = _recursive(query, table.name.relation, names)
    if last and not names and list(last) != query.named_selects[-len(last) :]:
        moved = list(map(trees.column, last))
        query = _around(query, [exp.Star(except_=[one.copy() for one in moved]), *moved])
    is_empty = tail == "WITH NO DATA" and not is_view
    if is_empty or conditions:
        query = _around(query, alias="shape" if is_empty else "expected")
        query.where(*conditions or [exp.false()], copy=False)
    outside = script.search_path
    if traits.views_read_own_schema and table.is_kept_current:
        qualify_tables(query, table.name.database, table.name.schema, script.dialect)
        table.search_path = (table.name.schema,)
    elif traits.views_try_own_schema and is_view and table.name.schema != "public":
        table.search_path = script.search_path = (table.name.schema, *outside)
    try:
        table.definition = script.new_write(query, table.location, names)
    finally:
        script.search_path = outside
    table.definition.is_empty = is_empty


def _around(
    query: exp.Query, outputs: Sequence[exp.Expr] | None = None, alias: str = "given"
) -> exp.Select:
    return trees.select_from(query.subquery(alias, copy=False), outputs)


def _recursive(query: exp.Query, relation: str, names: Sequence[str]) -> exp.Query:
    name = exp.to_identifier(relation, quoted=True)
    alias = exp.TableAlias(this=name, columns=[exp.to_identifier(n, True) for n in names])
    outer = exp.select("*").from_(exp.Table(this=name.copy()))
    outer.set("with_", exp.With(expressions=[exp.CTE(this=query, alias=alias)], recursive=True))
    return outer


def _by_name(query: exp.Query, columns: Sequence[Column], is_all: bool, dialect: str) -> exp.Query:
    """A column that the query lacks has its default. Unless the list `is_all`, those come first."""
    given = [name_key(name, dialect) for name in query.named_selects]
    stored = [column for column in columns if not column.generated]
    lacking = {
        c.name: exp.Alias(this=(c.default or exp.null()).copy(), alias=trees.identifier(c.name))
        for c in stored
        if name_key(c.name, dialect) not in given and (c.default or not query.is_star)
    }
    if is_all and given != [name_key(c.name, dialect) for c in stored]:
        return _around(query, [lacking.get(c.name) or trees.column(c.name) for c in stored])
    return _around(query, [*lacking.values(), exp.Star()]) if lacking else query


def add_flow(table: ScriptTable, flow: Write, dialect: str) -> None:
    """A pipeline's table has the rows of all its flows, whose columns match by name."""
    columns = table.own_columns
    if any(column.declared_type for column in columns):
        flow.query = _by_name(flow.query, columns, True, dialect)
    if earlier := table.definition:
        sides = _around(earlier.query), _around(flow.query)
        flow.query = exp.Union(this=sides[0], expression=sides[1], by_name=True)
        flow.references += earlier.references
    table.definition, table.declared, table.is_kept_current = flow, True, True


def all_rows(name: Name, outputs: Iterable[exp.Expr] = ()) -> exp.Select:
    """`SELECT outputs FROM name`, with a star if there are no outputs."""
    database, schema, relation = (part or None for part in name)
    table = exp.table_(relation or "", schema, database, quoted=True)
    return trees.select_from(table, list(outputs) or None)


def rows_where(name: Name, test: exp.Expr | None, alias: str | None = None) -> exp.Select:
    node = exp.table_(name.relation, name.schema or None, name.database or None, True, alias)
    return trees.select({"found": trees.literal(1)}, node, test)


def define_as_synonym(table: ScriptTable, other: Name, script: Script) -> None:
    """Reading it, or writing it, reads or writes the other table."""
    table.kind, query = TableKind.VIEW, all_rows(other, map(trees.column, table.stored_names))
    table.definition = script.new_write(query, table.location)
