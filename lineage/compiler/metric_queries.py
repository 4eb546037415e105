"""A request for metrics, as one query on one mart."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlglot import exp

from lineage.compiler.incoming_rows import bytewise
from lineage.model import DataType, Project, Table, did_you_mean, fault
from lineage.model.datatype import TEXT
from lineage.model.error_classes import UnknownMember
from lineage.model.quality import TIME_GRAINS, Mart, Metric
from lineage.process_settings import our_settings
from lineage.sql import trees
from lineage.sql.annotations import type_of
from lineage.sql.explicit import explicit_query
from lineage.transpile import get_dialect

METRIC_TIME = "metric_time"
"""Stands for the mart's first date role."""


@dataclass(frozen=True, slots=True)
class Predicate:
    dimension: str
    op: str
    """One of OPERATORS."""
    values: Sequence[object] = ()


@dataclass(frozen=True, slots=True)
class MetricRequest:
    metrics: Sequence[str]
    dimensions: Sequence[str] = ()
    filters: Sequence[Predicate] = ()
    """A row must meet them all."""
    time_grain: str | None = None
    """Puts each dimension of a date role at this grain."""
    order_by: Sequence[str] = ()
    """Requested names, with `-` before those to descend. Then come the dimensions."""
    limit: int | None = None


class MetricColumn(NamedTuple):
    name: str
    type: DataType | None


class MetricQuery(NamedTuple):
    sql: str
    mart: str
    columns: tuple[MetricColumn, ...]
    """The dimensions and then the metrics, in the order of the request."""


def _compared(kind: type[exp.Expr]) -> Callable[..., exp.Expr]:
    return lambda column, value: kind(this=column, expression=value)


_Operator = tuple[Callable[..., exp.Expr], int | None]
OPERATORS: Mapping[str, _Operator] = {
    "eq": (_compared(exp.EQ), 1),
    "ne": (_compared(exp.NEQ), 1),
    "gt": (_compared(exp.GT), 1),
    "gte": (_compared(exp.GTE), 1),
    "lt": (_compared(exp.LT), 1),
    "lte": (_compared(exp.LTE), 1),
    "in": (lambda column, *values: exp.In(this=column, expressions=[*values]), None),
    "not_in": (lambda column, *values: exp.In(this=column, expressions=[*values]).not_(), None),
    "is_null": (trees.is_null, 0),
    "like": (_compared(exp.Like), 1),
    "ilike": (_compared(exp.ILike), 1),
}
"""Each with the number of values that it takes; None for one or more."""


@our_settings()
def plan_metrics(project: Project, request: MetricRequest, dialect: str = "duckdb") -> MetricQuery:
    """The SQL that answers a request. Needs no database. Raises LineageError."""
    mart = _mart_for(project, request)
    table = project.tables[mart.table]
    names = [_dimension(mart, name, request.time_grain) for name in request.dimensions]
    values: dict[str, exp.Expr] = {name: trees.column(name, "mart") for name in names}
    for name in dict.fromkeys(request.metrics):
        if name in values:
            raise fault(f'"{name}" is both a metric and a dimension', fix="rename the metric")
        values[name] = _measure(project.metrics[name], project)
    query = trees.typed_select(values, trees.aliased(trees.stored(table), "mart"))
    query.where(*(_condition(one, mart, table) for one in request.filters), copy=False)
    query.group_by(*(trees.column(name, "mart") for name in dict.fromkeys(names)), copy=False)
    spelt = dict(zip(request.dimensions, names, strict=True))
    if order := _order(request.order_by, spelt, values, table):
        query.order_by(*order, copy=False)
    if request.limit is not None:
        if request.limit < 0:
            raise fault("the limit is negative", fix="give a number of rows")
        query.limit(int(request.limit), copy=False)
    tree = explicit_query(replace(table, query=query), project)
    columns = tuple(MetricColumn(one.alias, type_of(one.unalias())) for one in tree.selects)
    return MetricQuery(get_dialect(dialect, project, standalone=True).sql(tree), mart.name, columns)


def _mart_for(project: Project, request: MetricRequest) -> Mart:
    listed = f"name one of: {', '.join(project.metrics)}" if project.metrics else _NO_METRICS
    if not request.metrics:
        raise fault("no metric is named", fix=listed)
    for name in (name for name in request.metrics if name not in project.metrics):
        fix = did_you_mean(name, project.metrics, listed)
        raise UnknownMember.of(f'there is no metric "{name}"', None, fix)
    able = [mart for mart in project.marts.values() if set(request.metrics) <= set(mart.measures)]
    if not able:
        fix = "ask for the metrics of one entity at a time"
        raise fault(f"no mart has all of {', '.join(request.metrics)}", fix=fix)
    wanted = [*request.dimensions, *(one.dimension for one in request.filters)]

    def lacking(mart: Mart) -> list[str]:
        return [name for name in wanted if _dimension(mart, name) not in mart.dimensions]

    mart = min(able, key=lambda one: (len(lacking(one)), not one.is_declared, one.cost, one.name))
    for name in lacking(mart):
        fix = did_you_mean(name, mart.dimensions, f"name one of: {', '.join(mart.dimensions)}")
        raise UnknownMember.of(f'{mart.table} has no dimension "{name}"', None, fix)
    grain = request.time_grain
    if grain and grain not in TIME_GRAINS:
        fix = f"use one of: {', '.join(TIME_GRAINS)}"
        raise UnknownMember.of(f'there is no time grain "{grain}"', None, fix)
    if grain and not any(_role(mart, name) for name in request.dimensions):
        fix = f"add one to the dimensions, such as {next(iter(mart.date_roles), 'a role')}_day"
        raise fault("a time grain needs a dimension of a date role", fix=fix)
    return mart


_NO_METRICS = "this model has none; add a quality rule, or a metrics document"


def _role(mart: Mart, name: str) -> str | None:
    role, _, grain = name.rpartition("_")
    if name == METRIC_TIME:
        return next(iter(mart.date_roles), None)
    return role if role in mart.date_roles and grain in TIME_GRAINS else None


def _dimension(mart: Mart, name: str, grain: str | None = None) -> str:
    role = _role(mart, name := name.lower())
    return f"{role}_{grain or 'day'}" if role and (grain or name == METRIC_TIME) else name


def _measure(metric: Metric, project: Project) -> exp.Expr:
    if metric.ratio:
        over, under = (
            exp.cast(_measure(project.metrics[name], project), exp.DType.DOUBLE)
            for name in metric.ratio
        )
        return exp.Div(this=over, expression=exp.Nullif(this=under, expression=exp.convert(0)))
    value = metric.expression.copy() if metric.expression else exp.Star()
    return _AGGREGATES[metric.aggregate or ""](this=value)


_AGGREGATES: Mapping[str, type[exp.Expr]] = {
    "sum": exp.Sum,
    "count": exp.Count,
    "min": exp.Min,
    "max": exp.Max,
}


def _condition(predicate: Predicate, mart: Mart, table: Table) -> exp.Expr:
    op, values, name = predicate.op, predicate.values, _dimension(mart, predicate.dimension)
    if op not in OPERATORS:
        fix = f"use one of: {', '.join(OPERATORS)}"
        raise fault(f'there is no operator "{op}"', fix=fix)
    build, count = OPERATORS[op]
    column: exp.Expr = trees.column(name, "mart")
    if op == "is_null" and list(values) in ([True], [False]):
        return build(column) if values[0] else trees.is_set(column)
    if (
        isinstance(values, str)
        or None in values
        or not (len(values) == count or (values and count is None))
    ):
        fix = f"give it a list of {'one or more' if count is None else count}, none of them None"
        raise fault(f"the filter on {name} has the wrong values for {op}", fix=fix)
    datatype = table.by_name[name].type or TEXT
    if op.endswith("like"):
        column, datatype = trees.cast(column, TEXT), TEXT
    is_number = datatype.is_integer or datatype.name == "numeric"
    wanted = DataType("numeric") if is_number else datatype  # so that no bound is rounded
    return build(column, *(trees.cast(trees.literal(str(v)), wanted) for v in values))


def _order(
    asked: Sequence[str], spelt: Mapping[str, str], values: Mapping[str, exp.Expr], table: Table
) -> list[exp.Expr]:
    keys: dict[str, exp.Expr] = {}
    for written in (*asked, *spelt):
        name = spelt.get(written.removeprefix("-"), written.removeprefix("-"))
        if name not in values:
            fix = f"order by one of: {', '.join(values)}"
            raise UnknownMember.of(f'"{name}" is not in the request', None, fix)
        value = values[name].copy()
        if isinstance(value, exp.Column) and table.by_name[name].type == TEXT:
            value = bytewise(value)
        keys.setdefault(name, exp.Ordered(this=value, desc=written[0] == "-", nulls_first=False))
    return list(keys.values())
