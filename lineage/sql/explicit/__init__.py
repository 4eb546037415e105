"""Trees that leave nothing to scoping rules, for the compiler and the tracer.

Stars and whole rows are spelt out, USING is ON, no alias or CTE hides another name, every column
is `alias.column`, every output is aliased, keys are expressions, named windows are written in
place, and each expression carries its type (see `annotations`).
"""

from functools import lru_cache

from sqlglot import exp

from lineage.model import Diagnostics, Function, Project, Table
from lineage.sql.explicit.spell_out import rewrite
from lineage.sql.resolve.catalog import Catalog
from lineage.sql.resolve.expressions import value_of
from lineage.sql.resolve.function_bodies import parameter_scope
from lineage.sql.resolve.queries import context_of, resolve_query
from lineage.sql.resolve.scope import Bindings, Context, Scope
from lineage.sql.resolve.table_columns import own_columns
from lineage.sql.trees import identifier


def explicit_query(table: Table, project: Project) -> exp.Query:
    """A new tree for the table's query, whose outputs are named as `table.outputs`."""
    assert table.query is not None
    query = table.query.copy()
    context, bindings = _recording(table, project)
    resolve_query(query, Scope(context))
    rewrite(query, bindings)
    for output, name in zip(_first_select(query).selects, table.output_names, strict=False):
        if isinstance(output, exp.Alias):
            output.set("alias", identifier(name))
    return query


def explicit_expression(expression: exp.Expr, table: Table, project: Project) -> exp.Expr:
    """A new tree for an expression over the table's own columns, which stay unqualified."""
    holder = exp.Paren(this=expression.copy())
    context, bindings = _recording(table, project)
    value_of(holder, own_columns(table, context))
    rewrite(holder, bindings)
    result: exp.Expr = holder.this.pop()
    return result


def explicit_body(function: Function, project: Project) -> exp.Query:
    """A new tree for a SQL function's query, in which parameters are `$1`, `$2`, ..."""
    assert function.body is not None
    query = function.body.copy()
    context, bindings = _recording(function, project)
    resolve_query(query, parameter_scope(function, context))
    rewrite(query, bindings)
    return query


def _first_select(query: exp.Query) -> exp.Query:
    while isinstance(query, (exp.SetOperation, exp.Subquery)):
        query = query.this
    return query


@lru_cache(maxsize=2)
def _catalog(project: Project) -> Catalog:
    return Catalog(project.tables, project.functions, project.types)


def _recording(owner: Table | Function, project: Project) -> tuple[Context, Bindings]:
    bindings = Bindings()
    return context_of(owner, _catalog(project), Diagnostics(), bindings), bindings
