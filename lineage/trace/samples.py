"""Showing the first few of some rows, with the columns that tell them apart."""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from lineage.compiler.incoming import origin_of
from lineage.model import Project, Table
from lineage.model.quality import SCORECARD_KEY
from lineage.trace.plan.rows import Rows
from lineage.trace.plan.variables import Variable
from lineage.trace.results import Values
from lineage.trace.workspace import Workspace

SAMPLE_SIZE = 20


def key_of(table: Table, project: Project) -> list[str]:
    """The columns by which a person would name a row."""
    origin = origin_of(table, project)
    if table.primary_key and not table.loading:
        return list(table.primary_key)
    if table.routing:
        return list(table.routing.entity.key)
    if table.scorecard:
        return list(SCORECARD_KEY)
    if grouped := _group_keys(table):
        return grouped
    if all(origin) or table.primary_key:
        return [*table.primary_key, *filter(None, origin)]
    return [column.name for column in table.columns if not column.hidden][:3]


def _group_keys(table: Table) -> list[str]:
    keys = [
        key for rule in table.row_rules if rule.keyword == "GROUP BY" for key in rule.expressions
    ]
    return [
        column.name
        for column in table.columns
        if any(way.expression in keys for way in column.derivations)
    ]


def sample(
    workspace: Workspace, rows: Rows, columns: dict[str, Variable], where: Sequence[exp.Expr] = ()
) -> tuple[int, tuple[Values, ...]]:
    """How many rows match, and the first of them in the order of these columns."""
    shown = list(columns.values())
    found = workspace.keep(rows, shown, where, distinct=False)
    first = workspace.texts(found, shown, shown, SAMPLE_SIZE) if found.size else []
    return found.size, tuple(dict(zip(columns, row, strict=False)) for row in first)


def named(columns: dict[str, Variable], names: Iterable[str]) -> dict[str, Variable]:
    return {name: columns[name] for name in names}
