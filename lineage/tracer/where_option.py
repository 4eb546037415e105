"""Finding the one row that `--where` names."""

from collections.abc import Sequence

from sqlglot import exp

from lineage.db import EngineError
from lineage.model import Diagnostics, LineageError, Location, Project, Table, did_you_mean, fault
from lineage.sql import trees
from lineage.sql.explicit import explicit_expression
from lineage.sql.parse.parser import parse_expression
from lineage.sql.resolve.catalog import Catalog
from lineage.sql.resolve.expressions import value_of
from lineage.sql.resolve.queries import context_of
from lineage.sql.resolve.table_columns import own_columns
from lineage.sql.trees import identifier
from lineage.tracer.operators.kinds import Source
from lineage.tracer.query_runner import QueryRunner, key_of, named, sample
from lineage.tracer.results import Values
from lineage.tracer.rowsets import is_listable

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
        unknown = (c.name for c in condition.find_all(exp.Column) if c.name not in table.by_name)
        hint = "name a column; text goes in 'quotes'"
        fixes = (did_you_mean(name, table.by_name, hint) for name in unknown)
        raise fault(found.message, _PLACE, next(fixes, found.fix))
    if datatype and datatype.name != "boolean":
        raise fault(f"this is a value of type {datatype}", _PLACE, "compare it with something")
    return explicit_expression(condition, table, project)


def find_row(
    runner: QueryRunner, source: Source, project: Project, column: str, condition: exp.Expr
) -> tuple[exp.Expr, str | None]:
    """The condition in the source's variables, and the cell's value. Raises LineageError."""
    table, columns = source.definition.table, source.by_name
    assert table is not None
    where = trees.substitute(condition, {name: one.node() for name, one in columns.items()})
    key = key_of(table, project)
    try:
        size, rows = sample(runner, source, named(columns, [*key, column]), [where])
    except EngineError as error:
        raise fault(error.message, _PLACE, "check the condition's values and types") from None
    if size == 1:
        return where, rows[0][column]
    plain = (n for n, one in columns.items() if is_listable(one.type) and not one.is_looked_up)
    shown = named(columns, [*key, *plain])
    rows = sample(runner, source, shown, [where] if size else [])[1]
    if not rows:
        raise fault(f"{table.name} has no rows", _PLACE, "load data with `lineage run`")
    problem = f"{size:,} rows of {table.name} match" if size else f"no row of {table.name} matches"
    telling = _telling_apart(rows, key)
    choices = dict.fromkeys(_condition(row, telling, source) for row in rows)
    listed = "".join(f"\n      {choice}" for choice in list(choices)[:_CANDIDATES])
    raise fault(problem, _PLACE, f"name one row, with a condition such as:{listed}")


def _telling_apart(rows: Sequence[Values], key: list[str]) -> list[str]:
    """The key, and where rows share it, the columns in which they differ."""

    def kinds(names: list[str]) -> int:
        return len({tuple(row[name] for name in names) for row in rows})

    names = list(key)
    for name in rows[0]:
        names += [name] if kinds([*names, name]) > kinds(names) else []
    return names


def _condition(row: Values, key: list[str], source: Source) -> str:
    tests = []
    for name in key:
        value, datatype = row[name], source.by_name[name].type
        column = exp.Column(this=identifier(name))
        if value is None:
            tests.append(trees.is_null(column))
        else:
            literal = exp.Literal(this=value, is_string=not (datatype and datatype.is_integer))
            tests.append(trees.equals(column, literal))
    return trees.all_of(tests).sql("postgres")
