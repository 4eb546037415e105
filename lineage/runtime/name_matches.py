"""Naming the rows that match one row of an UPDATE or a MERGE, by the lines that they come from."""

from collections.abc import Sequence
from contextlib import suppress

from sqlglot import exp

from lineage.compiler.incoming_rows import as_text, origin_of
from lineage.compiler.working_tables import StepStatements, from_items
from lineage.db import Engine
from lineage.model import LineageError, Project
from lineage.model.datatype import TEXT
from lineage.model.versions import RowEdit
from lineage.sql import trees
from lineage.sql.annotations import set_type
from lineage.sql.explicit import explicit_query
from lineage.sql.names import name_of, table_references

_LINES = "_lineage_lines"
_MOST_SHOWN, _MOST_EXPANDED, _LONGEST_VALUE = 4, 40, 80


def name_matches(
    engine: Engine, own: StepStatements, edits: Sequence[RowEdit], row: str
) -> list[str]:
    """Each by FILE and RECORD. If it has none, by the values that the statement reads of it."""

    def ask(query: exp.Select, shown: list[exp.Expr]) -> list[tuple[object, ...]]:
        query.where(as_text(query.selects[-1].unalias()).eq(trees.literal(row)), copy=False)
        query.set("expressions", [*map(as_text, shown)])
        return list(engine.rows(own.sql.sql(query.limit(_MOST_SHOWN))))

    by_values, by_lines = [], list[object]()
    for query in map(own.touched, edits):
        aliases = {item.alias for item in from_items(query)[:-1]}
        read = {c.name: c.copy() for c in query.find_all(exp.Column) if c.table in aliases}
        for values in ask(query, [*read.values()] or [trees.literal(1)]):
            texts = (str("NULL" if one is None else one)[:_LONGEST_VALUE] for one in values)
            by_values.append(f"({', '.join(read)}) = ({', '.join(texts)})")
    with suppress(LineageError):  # the run is about to stop, with the values if need be
        for query in map(own.touched, edits):
            if _expand(query, own):
                shown = _lines(from_items(query)[:-1], own.project)
                by_lines += (lines for (lines,) in ask(query, [shown]))
    return sorted(map(str, by_lines) if by_lines[1:] and all(by_lines) else by_values)


def _expand(query: exp.Query, own: StepStatements) -> bool:
    """Put their queries in the place of tables that keep no lines, and of steps that are gone."""
    project, at_hand = own.project, {*own.table.inputs}
    for _ in range(_MOST_EXPANDED):
        for node in table_references(query):
            table = project.tables.get(name_of(node))
            if not (table and table.query) or table.name == own.table.name:
                continue
            is_gone = table.name in project.script_steps and table.name not in at_hand
            if is_gone or not all(origin_of(table, project)):
                rows = explicit_query(table, project)
                alias = exp.TableAlias(this=trees.identifier(node.alias_or_name))
                alias.set("columns", [*map(trees.identifier, table.outputs)])
                node.replace(exp.Subquery(this=rows, alias=alias))
                break
        else:
            return True
    return False


def _lines(items: Sequence[exp.Expr], project: Project) -> exp.Expr:
    """The text that names the lines of one row of these items of its FROM."""
    parts: list[exp.Expr] = []
    for item in items:
        rows = item.this if isinstance(item, exp.Subquery) else _cte_of(item)
        table = project.tables.get(name_of(item)) if isinstance(item, exp.Table) else None
        if isinstance(rows, exp.Query):
            _pass_lines_on(rows, project)
            parts.append(trees.column(_LINES, item.alias_or_name, TEXT))
        elif table and all(origin := origin_of(table, project)):
            file, record = (trees.column(n, item.alias, table.by_name[n].type) for n in origin if n)
            parts.append(_joined(":", file, record))
    return _joined(" with ", *parts)


def _joined(between: str, *parts: exp.Expr) -> exp.Expr:
    first, *others = (trees.typed_cast(part, TEXT) for part in parts or [exp.null()])
    for part in others:
        for more in (trees.typed_cast(trees.literal(between), TEXT), part):
            first = trees.typed_cast(exp.DPipe(this=first, expression=more), TEXT)
    return first


def _cte_of(item: exp.Expr) -> exp.Expr | None:
    ctes = item.root().find_all(exp.CTE) if not item.args.get("db") else ()
    return next((cte.this for cte in ctes if cte.alias == item.name), None)


def _pass_lines_on(query: exp.Expr, project: Project) -> None:
    """As a further output. A group is named by one of its lines."""
    query = query.unnest()
    if isinstance(query, exp.SetOperation):
        for side in (query.left, query.right):
            _pass_lines_on(side, project)
    elif isinstance(query, exp.Select) and _LINES not in query.named_selects:
        query.append("expressions", output := exp.null().as_(_LINES))
        lines = _lines(from_items(query), project)
        first = _joined(
            " ", trees.literal("the group of"), set_type(exp.Min(this=lines.copy()), TEXT)
        )
        output.set("this", first if query.args.get("group") else lines)
