"""What one row of a table stands for."""

from typing import NamedTuple

from sqlglot import exp

from lineage.graph.column_graph import Graph
from lineage.graph.infer_layers import aggregates
from lineage.graph.shown_sql import is_plain_copy, sql_text
from lineage.model import Table
from lineage.model.loading import EachValue
from lineage.sql.explicit import explicit_query
from lineage.sql.names import name_of
from lineage.sql.trees import conjuncts


class Grain(NamedTuple):
    text: str
    columns: tuple[str, ...] = ()
    """The columns that tell its rows apart, if they are known."""


def grains(graph: Graph) -> dict[str, Grain]:
    """The grain of each table for which it is declared or certain."""
    found: dict[str, Grain] = {}
    for name, table in graph.project.tables.items():
        grain = _declared(table) or _of_files(table) or _of_query(graph, table, found)
        if grain:
            found[name] = grain
    return found


def _per(columns: tuple[str, ...]) -> Grain:
    return Grain(f"one row per {', '.join(columns)}", columns)


def _declared(table: Table) -> Grain | None:
    if table.grain:
        return Grain(table.grain, table.primary_key)
    if table.journal_of:
        return Grain(f"one row per rejected row of {table.journal_of}")
    return _per(table.primary_key) if table.primary_key else None


def _of_files(table: Table) -> Grain | None:
    if table.loading is None:
        return None
    spread = [f" and {c.name}" for c in table.columns if isinstance(c.source, EachValue)]
    return Grain(f"one row per record of its files{''.join(spread)}")


def _of_query(graph: Graph, table: Table, known: dict[str, Grain]) -> Grain | None:
    query = table.query and table.query.unnest()
    if isinstance(query, exp.Union):
        row = "distinct row" if query.args.get("distinct") else "row"
        return Grain(f"one row per {row} of the queries that it unites")
    if not isinstance(query, exp.Select) or any(
        rule.keyword == "SELECT" for rule in table.row_rules
    ):
        return None
    distinct, group = query.args.get("distinct"), query.args.get("group")
    if distinct:
        on = distinct.args.get("on")
        return _of_keys(table, query, on.expressions) if on else _per(table.outputs)
    if group:
        plain = not group.args.get("all") and not group.find(exp.Rollup, exp.Cube, exp.GroupingSets)
        return _of_keys(table, query, group.expressions) if plain else None
    source = query.args.get("from_")
    if query.args.get("with_") or not source or not isinstance(source.this, exp.Table):
        return None
    if aggregates(table, graph.row_sources[table.name]):
        return Grain("a single row")
    first = name_of(source.this)
    if query.args.get("laterals") or first not in graph.row_sources[table.name]:
        return None
    if query.args.get("joins"):
        joins = explicit_query(table, graph.project).unnest().args["joins"]
        if not all(_finds_one_row(join, first, known) for join in joins):
            return None
    return _of_source(table, first, known)


def _finds_one_row(join: exp.Join, first: str, known: dict[str, Grain]) -> bool:
    """Whether an inner or left join fixes the whole key of another table."""
    joined, test = join.this, join.args.get("on")
    if not isinstance(joined, exp.Table) or not test or join.side not in ("", "LEFT"):
        return False
    name = name_of(joined)
    fixed = {
        side.name
        for part in (conjunct.unnest() for conjunct in conjuncts(test))
        if isinstance(part, exp.EQ)
        for side, other in ((part.left, part.right), (part.right, part.left))
        if isinstance(side, exp.Column) and side.table == joined.alias
        if all(column.table != joined.alias for column in other.find_all(exp.Column))
    }
    key = known[name].columns if name in known and name != first else ()
    return bool(key) and fixed.issuperset(key)


def _of_keys(table: Table, query: exp.Select, keys: list[exp.Expr]) -> Grain:
    """Each key goes by the name of the output that shows it, or else by its SQL."""
    names = {}
    if not query.is_star:
        for position, (output, name) in enumerate(zip(query.selects, table.outputs, strict=False)):
            names[sql_text(output, table)] = names[str(position + 1)] = name
    shown = tuple(names.get(text, text) for text in (sql_text(key, table) for key in keys))
    grain = _per(shown)
    return grain if all(name in table.by_name for name in shown) else Grain(grain.text)


def _of_source(table: Table, source: str, known: dict[str, Grain]) -> Grain:
    copies = {
        column.reads[0].column: column.name
        for column in reversed(table.columns)
        if is_plain_copy(column) and column.reads[0].table == source
    }
    key = known[source].columns if source in known else ()
    if key and all(name in copies for name in key):
        return _per(tuple(copies[name] for name in key))
    selects = any(not rule.keyword.endswith("LEFT JOIN") for rule in table.row_rules)
    return Grain(f"one row per {'selected ' * selects}row of {source}")
