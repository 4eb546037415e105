"""Finding the one row that `--where` names."""

from sqlglot import exp

from lineage.compiler import trees
from lineage.model import Diagnostics, LineageError, Location, Project, Table, fault
from lineage.runtime.engines import EngineError
from lineage.sql.catalog import Catalog
from lineage.sql.explicit import explicit_expression
from lineage.sql.parsing import parse_expression
from lineage.sql.resolve.expressions import value_of
from lineage.sql.resolve.queries import context_of
from lineage.sql.resolve.tables import own_columns
from lineage.trace.plan.operators import Source
from lineage.trace.results import Values
from lineage.trace.samples import by_name, key_of, named, sample
from lineage.trace.workspace import Workspace

_PLACE = Location("--where")
_CANDIDATES = 5


def parse_where(text: str, table: Table, project: Project) -> exp.Expr:
    """One condition on the table's own columns, as an explicit tree. Raises LineageError."""
    try:
        condition = parse_expression(text, _PLACE, table.dialect)
    except LineageError as error:
        fix = "write one SQL condition, such as \"id = 7 AND state = 'MA'\""
        raise fault(error.diagnostics[0].message, _PLACE, fix) from None
    if condition.find(exp.Query, exp.Window, exp.AggFunc):
        message = "the condition has a subquery, an aggregate or a window"
        raise fault(message, _PLACE, f"compare the columns of {table.name} with values")
    diagnostics = Diagnostics()
    context = context_of(table, Catalog(project.tables, project.functions), diagnostics)
    context.subject = "the condition"
    datatype = value_of(condition, own_columns(table, context)).type
    if found := next(iter(diagnostics), None):
        raise fault(found.message, _PLACE, found.fix)
    if datatype and datatype.name != "boolean":
        raise fault(f"this is a value of type {datatype}", _PLACE, "compare it with something")
    return explicit_expression(condition, table, project)


def find_row(
    workspace: Workspace, source: Source, project: Project, column: str, condition: exp.Expr
) -> tuple[exp.Expr, str | None]:
    """The condition in the source's variables, and the cell's value. Raises LineageError."""
    table, columns = source.definition.table, by_name(source)
    assert table is not None
    where = trees.substitute(condition, {name: one.node() for name, one in columns.items()})
    key = key_of(table, project)
    try:
        size, rows = sample(workspace, source, named(columns, [*key, column]), [where])
    except EngineError as error:
        raise fault(error.message, _PLACE, "check the condition's values and types") from None
    if size == 1:
        return where, rows[0][column]
    if size == 0:
        size, rows = sample(workspace, source, named(columns, key))
        if size == 0:
            raise fault(f"{table.name} has no rows", _PLACE, "load data with `lineage run`")
        problem = f"no row of {table.name} matches"
    else:
        problem = f"{size:,} rows of {table.name} match"
    choices = dict.fromkeys(_condition(row, key, source) for row in rows)
    listed = "".join(f"\n      {choice}" for choice in list(choices)[:_CANDIDATES])
    raise fault(problem, _PLACE, f"name one row, as these conditions do:{listed}")


def _condition(row: Values, key: list[str], source: Source) -> str:
    tests = []
    for name in key:
        value, datatype = row[name], by_name(source)[name].type
        column = exp.column(name, quoted=name != name.lower() or None)
        if value is None:
            tests.append(trees.is_null(column))
        else:
            literal = exp.Literal(this=value, is_string=not (datatype and datatype.is_integer))
            tests.append(trees.equals(column, literal))
    return trees.all_of(tests).sql("postgres")
