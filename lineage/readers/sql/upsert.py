"""ON CONFLICT and ON DUPLICATE KEY: what an INSERT does with a row whose key is taken."""

from sqlglot import exp

from lineage.model.versions import Effect
from lineage.readers.sql.add_writes import Rows, add_change, add_write, from_items
from lineage.readers.sql.change_rows import (
    RETURNS,
    has_column,
    new_values,
    read_assignments,
    star_of,
)
from lineage.readers.sql.child_tables import read_key
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import Conflict, ScriptTable, Write
from lineage.readers.sql.splice_clauses import clause, listed, spliced
from lineage.readers.sql.step_tables import new_step
from lineage.readers.sql.table_queries import rows_where
from lineage.sql import trees
from lineage.sql.names import call_name


def read_upsert(
    write: Write, query: exp.Select, modifier: object, cursor: Cursor, script: Script
) -> None:
    """For a run, which judges all rows against the table as it was. `query` reads the table."""
    constraint = cursor.identifier() if cursor.take("ON CONFLICT ON CONSTRAINT") else ""
    keys = frozenset(() if modifier else read_conflict(cursor, None))
    target, values = from_items(query)[0], {}
    if cursor.take("DO UPDATE SET"):
        assignments = read_assignments(clause(cursor, RETURNS | {"WHERE"}))
        outputs = listed(",", [one.value for one in assignments])
        own = spliced(cursor, "SELECT", *outputs, clause(cursor, RETURNS)).query()
        for node in (n for part in own.iter_expressions() for n in trees.own_nodes(part)):
            if (
                isinstance(node, exp.Column)
                and not node.table
                and has_column(target, node.name, script)
            ):
                node.set("table", trees.identifier(target.alias))
        for node in (node for node in own.find_all(exp.Column) if node.table == target.alias):
            node.args |= {"db": None, "catalog": None}
        assert isinstance(own, exp.Select)
        values = new_values(assignments, own, [target], script)[0]
        query.set("expressions", list(values.values()))
        query.set("where", own.args.get("where"))
    write.new_rows = new_step("the new rows", cursor, script)
    query.set("from_", exp.From(this=trees.table(write.new_rows.name.relation, "excluded")))
    query.set("joins", [exp.Join(this=target)])
    with script.order.together(write.place.moment):
        update = script.new_write(query, write.location, tuple(values))
    write.references += update.references
    write.conflict = Conflict(keys, constraint, modifier == "OR REPLACE", update)


def read_conflict(cursor: Cursor, table: ScriptTable | None) -> list[str]:
    """The columns on which rows may conflict."""
    cursor.take("ON CONFLICT", "ON DUPLICATE KEY")
    named = [item.until(("COLLATE",)) for item in cursor.bracketed_items()]
    clause(cursor, RETURNS | {"DO", "UPDATE"})
    cursor.take("DO NOTHING")
    keys = [node.name for item in named for node in read_key(item).find_all(exp.Column)]
    if table and not keys:
        keys += table.primary_key
        keys += (name for index in table.indexes if index.unique for name in index.columns)
        keys += (name for one in table.constraints if one.keys for name in one.columns)
    return list(dict.fromkeys(keys))


def keep_one_of_each(
    name: Name, keys: list[str], verb: str, cursor: Cursor, script: Script
) -> None:
    if keys or verb == "REPLACE":
        query = rows_where(name, None)
        write = script.new_write(query.group_by(*map(trees.column, keys), copy=False), cursor.start)
        write.verb, write.effect, write.is_idle = verb, Effect.DELETE, verb == "INSERT"
        add_write(name, write, cursor, script)


def update_existing(
    name: Name,
    alias: str,
    keys: list[str],
    columns: tuple[str, ...],
    source: exp.Query,
    new_rows: Rows,
    cursor: Cursor,
    script: Script,
) -> None:
    """It follows the INSERT, since a row may conflict with another of the same statement."""
    assignments = read_assignments(clause(cursor, RETURNS | {"WHERE", "ON"}))
    outputs = listed(",", [one.value for one in assignments])
    query = spliced(cursor, "SELECT", *outputs, clause(cursor, RETURNS | {"ON"})).query()
    if not isinstance(query, exp.Select):
        raise cursor.unexpected("one condition")
    target = from_items(rows_where(name, None, alias))[0]
    row, renamed = _row_alias(cursor.restarted(), columns)
    sees_source = False
    for node in list(query.find_all(exp.Column, exp.Anonymous)):
        if call_name(node) == "values":
            node.replace(trees.column(node.expressions[0].name, "excluded"))
        elif isinstance(node, exp.Column) and (
            node.table.lower() in ("excluded", row) or (not node.table and node.name in renamed)
        ):
            node.replace(trees.column(renamed.get(node.name, node.name), "excluded"))
        elif isinstance(node, exp.Column):
            sees_source |= any(_is_of(node, item, target, script) for item in from_items(source))
    values = new_values(assignments, query, [target], script)[0]
    if not query.args.get("where") and all(_is_inserted(*pair) for pair in values.items()):
        return
    query.set("expressions", list(values.values()))
    query.set("from_", exp.From(this=target))
    same = (trees.equals(trees.column(key, alias), trees.column(key, "excluded")) for key in keys)
    # From outside the query, the new row gives no column that is named without `excluded`.
    rows = trees.select_from(trees.table(new_rows("new").name.relation, "excluded"))
    for item in from_items(source.copy()) if sees_source else ():
        rows.append("joins", exp.Join(this=item))
    result = exp.TableAlias(this=trees.identifier("result"))
    changed = exp.Lateral(this=exp.Subquery(this=query.where(*same, copy=False)), alias=result)
    rows.append("joins", exp.Join(this=changed))
    rows.set("expressions", [star_of(changed)])
    add_change(name, rows, list(values), "INSERT", cursor, script)


def _row_alias(statement: Cursor, columns: tuple[str, ...]) -> tuple[str, dict[str, str]]:
    """MySQL's `VALUES (...) AS new (a, b)`: the row's name, and the column that each name means."""
    statement.until(("VALUES", "SET", "SELECT"))
    rest = statement.until(("ON",)) if statement.peek() != "SELECT" else statement.part(0, 0)
    rest.until(("AS",))
    row = rest.identifier().lower() if rest.take("AS") else "excluded"
    return row, dict(zip(rest.names() if rest else (), columns, strict=False))


def _is_of(column: exp.Column, item: exp.Expr, target: exp.Expr, script: Script) -> bool:
    """In MySQL, a new value may name the tables of the INSERT's query."""
    if column.table:
        return column.table == item.alias_or_name != target.alias_or_name
    return has_column(item, column.name, script) and not has_column(target, column.name, script)


def _is_inserted(name: str, value: exp.Expr) -> bool:
    value = trees.without_parentheses(value)
    return isinstance(value, exp.Column) and (value.table, value.name) == ("excluded", name)
