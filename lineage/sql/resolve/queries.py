"""Any query: SELECT, a set operation, VALUES, or one of them in parentheses."""

from dataclasses import replace

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, Diagnostics, Function, Table
from lineage.model.table import HIDDEN_OUTPUTS
from lineage.sql.catalog import Catalog
from lineage.sql.coercion import common_type
from lineage.sql.resolve.ctes import with_ctes
from lineage.sql.resolve.expressions import value_of
from lineage.sql.resolve.relation import Field, Relation, either
from lineage.sql.resolve.scope import Bindings, Context, Scope, Slot, Source
from lineage.sql.resolve.selects import add_order_and_limit, resolve_select
from lineage.sql.resolve.set_operations import resolve_set_operation

_VALUES_NAMES = {"duckdb": ("col", 0), "spark": ("col", 1), "trino": ("_col", 0)}


def context_of(
    owner: Table | Function,
    catalog: Catalog,
    diagnostics: Diagnostics,
    bindings: Bindings | None = None,
) -> Context:
    return Context(
        catalog,
        owner.name,
        owner.location,
        owner.dialect,
        owner.search_path,
        diagnostics,
        resolve_query,
        bindings,
    )


def resolve_query(query: exp.Expr, scope: Scope) -> Relation:
    """Faults go to the context's diagnostics, and resolution goes on.

    Raises RecursionError where the work would grow exponentially.
    """
    scope.context.count(query)
    if clause := query.args.get("with_"):
        scope = with_ctes(clause, scope)
    if isinstance(query, exp.Select):
        return resolve_select(query, scope)
    if isinstance(query, exp.SetOperation):
        relation = resolve_set_operation(query, scope)
        if hidden := query.meta_get(HIDDEN_OUTPUTS):
            fields = [replace(one, hidden=one.name in hidden) for one in relation.fields]
            relation = replace(relation, fields=fields)
    elif isinstance(query, exp.Values):
        relation = _values(query, scope)
    elif isinstance(query, exp.Subquery):
        relation = resolve_query(query.this, scope)
    else:
        message = f"uses {query.key.upper()} as a query, which we cannot follow"
        scope.context.error(query, message, "write it as a SELECT")
        return Relation([Field(UNKNOWN_COLUMNS)])
    if any(query.args.get(key) for key in ("order", "limit", "offset")):
        relation = replace(relation, rules=dict(relation.rules))
        outputs = [Slot(one) for one in relation.fields]
        add_order_and_limit(relation, query, outputs, scope.inner([Source("", relation)]))
    return relation


def _values(values: exp.Values, scope: Scope) -> Relation:
    rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in values.expressions]
    if len({len(row) for row in rows}) > 1:
        scope.context.error(values, "has VALUES rows of different lengths", "make them equal")
    fields = []
    for number, column in enumerate(zip(*rows, strict=False)):
        cells = [value_of(cell, scope) for cell in column]
        merged = either(cells, common_type(one.type for one in cells))
        prefix, first = _VALUES_NAMES.get(scope.context.dialect, ("column", 1))
        fields.append(replace(merged, name=f"{prefix}{first + number}", stored_as=""))
    return Relation(fields)
