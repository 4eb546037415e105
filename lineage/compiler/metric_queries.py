"""A request for metrics, as one query on the marts that have them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlglot import exp

from lineage.compiler.incoming_rows import bytewise
from lineage.model import DataType, Project, Table, did_you_mean, fault
from lineage.model.datatype import BIGINT, TEXT
from lineage.model.error_classes import UnknownMember
from lineage.model.quality import TIME_GRAINS, VALID_TO, Mart, Metric, MetricInput
from lineage.model.quality import Predicate as Predicate
from lineage.process_settings import our_settings
from lineage.sql import trees
from lineage.sql.annotations import type_of
from lineage.sql.explicit import explicit_query
from lineage.sql.parse.parser import sql
from lineage.transpile import get_dialect

METRIC_TIME = "metric_time"
"""Stands for the mart's first date role."""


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
    return plan_with_tables(project, request, dialect)[0]


class _Part(NamedTuple):
    """An aggregate that a request needs, with the offsets of the formulas that lead to it."""

    metric: Metric
    offsets: tuple[str, ...]


def plan_with_tables(
    project: Project, request: MetricRequest, dialect: str
) -> tuple[MetricQuery, list[str]]:
    """Also gives the tables that it reads."""
    _check_names(project, request)
    parts: dict[_Part, str] = {}
    formulas = {name: _formula(project, name, (), parts) for name in request.metrics}
    is_together = any({*request.metrics} <= {*one.measures} for one in project.marts.values())
    marts = [
        _mart_for(project, request, request.metrics if is_together else [part.metric.name])
        for part in parts
    ]
    mart, table = marts[0], project.tables[marts[0].table]
    names = [_dimension(mart, name, request.time_grain) for name in request.dimensions]
    keys = trees.columns(names, "mart")
    for name in keys.keys() & formulas:
        raise fault(f'"{name}" is both a metric and a dimension', fix="rename the metric")
    read = [one.table for one in marts]
    if is_together and not any(offsets or one.picks or one.filters for one, offsets in parts):
        found = {alias: _aggregate(part.metric) for part, alias in parts.items()}
        rows: exp.Table | exp.Query = trees.stored(table)
        tests = [condition(one, mart, table) for one in request.filters] + _current(mart)
    else:  # each is aggregated by itself, and a union pairs their groups, NULL with NULL
        _check_shared(request, marts)
        homes = dict(zip(parts, marts, strict=True))
        read += (one.calendar for part, one in homes.items() if part.offsets or part.metric.span)
        grouped = {parts[part]: _by_group(part, homes[part], project, request) for part in parts}
        found = {alias: sql("max(x)", x=trees.column(alias)) for alias in parts.values()}
        rows, tests = _side_by_side(grouped, names, table, project), []
    values = keys | {name: trees.substitute(tree, found) for name, tree in formulas.items()}
    query = trees.typed_select(values, trees.aliased(rows, "mart"))
    query.where(*tests, copy=False).group_by(*(key.copy() for key in keys.values()), copy=False)
    spelt = dict(zip(request.dimensions, names, strict=True))
    if order := _order(request.order_by, spelt, values, table):
        query.order_by(*order, copy=False)
    if request.limit is not None:
        if request.limit < 0:
            raise fault("the limit is negative", fix="give a number of rows")
        query.limit(int(request.limit), copy=False)
    tree = explicit_query(replace(table, query=query), project)
    columns = tuple(MetricColumn(one.alias, type_of(one.unalias())) for one in tree.selects)
    text = get_dialect(dialect, project, standalone=True).sql(tree)
    return MetricQuery(text, mart.name, columns), list(dict.fromkeys(read))


def _check_names(project: Project, request: MetricRequest) -> None:
    listed = f"name one of: {', '.join(project.metrics)}" if project.metrics else _NO_METRICS
    if not request.metrics:
        raise fault("no metric is named", fix=listed)
    for name in (name for name in request.metrics if name not in project.metrics):
        fix = did_you_mean(name, project.metrics, listed)
        raise UnknownMember.of(f'there is no metric "{name}"', None, fix)


def _mart_for(project: Project, request: MetricRequest, metrics: Sequence[str]) -> Mart:
    able = [mart for mart in project.marts.values() if set(metrics) <= set(mart.measures)]
    if not able:
        fix = 'list it under the "measures" of a mart that has its columns and a date role'
        raise fault(f"no mart has {metrics[0]}", fix=fix)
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


def _side_by_side(
    grouped: Mapping[str, exp.Select], names: Sequence[str], table: Table, project: Project
) -> exp.Query:
    """A column for each query's `_value`, which is NULL in the rows of the others."""
    values = {name: trees.column(f"_key_{at}") for at, name in enumerate(names)}
    blanks = {}
    for alias, query in grouped.items():
        value = explicit_query(replace(table, query=query), project).selects[-1].unalias()
        kind = type_of(value) or TEXT  # a numeric NULL would give each sum 20 places on DuckDB
        blanks[alias] = trees.cast(exp.null(), BIGINT if kind.name == "numeric" else kind)
    branches = [
        trees.select(
            values | blanks | {alias: trees.column("_value")}, trees.aliased(query, "part")
        )
        for alias, query in grouped.items()
    ]
    return trees.union_all([branch.copy() for branch in branches])


def _check_shared(request: MetricRequest, marts: Sequence[Mart]) -> None:
    for name in (*request.dimensions, *(one.dimension for one in request.filters)):
        meanings = {dict(mart.origins).get(name.lower(), mart.name) for mart in marts}
        if name != METRIC_TIME and len(meanings) > 1:
            message = f'"{name}" means {" and ".join(sorted(meanings))} in these metrics\' marts'
            raise fault(message, fix=f"group by {METRIC_TIME}, or ask for one metric at a time")


def _formula(
    project: Project, name: str, offsets: tuple[str, ...], parts: dict[_Part, str]
) -> exp.Expr:
    """Over a column for each aggregate, which is added to `parts`."""
    metric = project.metrics[name]
    if metric.ratio:
        over, under = (_formula(project, part, offsets, parts) for part in metric.ratio)
        ratio = "CAST(a AS double precision) / NULLIF(CAST(b AS double precision), 0)"
        return sql(ratio, a=over, b=under)
    if metric.inputs:

        def value(one: MetricInput) -> exp.Expr:
            return _formula(project, one.metric, (*offsets, *filter(None, [one.offset])), parts)

        return metric_formula(metric, value)
    return trees.column(parts.setdefault(_Part(metric, offsets), f"_part_{len(parts)}"))


def metric_formula(metric: Metric, value: Callable[[MetricInput], exp.Expr]) -> exp.Expr:
    """A division of two counts is not rounded."""
    assert metric.expression
    tree = exp.Paren(this=metric.expression.copy())
    for division in list(tree.find_all(exp.Div)):
        division.set("this", exp.cast(division.this.pop(), exp.DType.DOUBLE, copy=False))
    return trees.substitute(tree.this, {one.alias: value(one) for one in metric.inputs})


def _aggregate(metric: Metric) -> exp.Expr:
    is_distinct = metric.aggregate == "count_distinct"
    template = "count(DISTINCT x)" if is_distinct else f"{metric.aggregate}(x)"
    return sql(template, x=metric.expression or exp.Star())


def _current(mart: Mart) -> list[exp.Expr]:
    return [trees.is_null(trees.column(VALID_TO, "mart"))] * mart.has_history


def _truncated(grain: str, day: exp.Expr) -> exp.Expr:
    return sql("CAST(date_trunc(grain, CAST(x AS timestamp)) AS date)", grain=grain, x=day)


def _earlier(day: exp.Expr, offset: str) -> exp.Expr:
    if offset in TIME_GRAINS:
        return _truncated(offset, day)
    count, unit = offset.removesuffix("s").split()
    length = f"{int(count) * 3} month" if unit == "quarter" else offset
    return sql("CAST(x - CAST(length AS interval) AS date)", x=day, length=length)


def _by_group(part: _Part, mart: Mart, project: Project, request: MetricRequest) -> exp.Select:
    """The columns `_key_0` and so on, and `_value`."""
    metric, table = part.metric, project.tables[mart.table]
    names = [_dimension(mart, name, request.time_grain) for name in request.dimensions]
    filtered = [_dimension(mart, one.dimension) for one in request.filters]
    values = trees.columns((*names, *filtered), "mart")
    query = trees.select({}, trees.aliased(trees.stored(table), "mart"))
    if part.offsets or metric.span:
        values |= _join_calendar(query, part, mart, names, filtered)
    tests = (condition(one, mart, table, values) for one in (*request.filters, *metric.filters))
    query.where(*tests, *_current(mart), copy=False)
    keys = {f"_key_{at}": values[name] for at, name in enumerate(names)}
    if metric.picks:
        keys["_day"] = trees.column(metric.over, "mart") if metric.over else _DAY.copy()
    value = _aggregate(metric)
    query.select(*trees.select(keys | {"_value": value}).expressions, copy=False)
    query.group_by(*(key.copy() for key in keys.values()), copy=False)
    if not metric.picks:
        return query
    groups = trees.columns(list(keys)[:-1])
    if metric.picks not in ("first", "last"):
        picked = sql(f"{metric.picks}(_value)")
    else:  # a level is read on one day for all groups, so that the groups add up to the whole
        within = [
            key.copy()
            for name, key in zip(names, groups.values(), strict=True)
            if not metric.over or _field_behind(mart, name) == _field_behind(mart, metric.over)
        ]
        end = trees.over(sql("max(_day)" if metric.picks == "last" else "min(_day)"), within)
        dated = trees.select(
            trees.columns((*keys, "_value")) | {"_end": end}, trees.aliased(query, "days")
        )
        return trees.select(
            trees.columns((*groups, "_value")), trees.aliased(dated, "dated"), sql("_day = _end")
        )
    picking = trees.select(groups | {"_value": picked}, trees.aliased(query, "days"))
    return picking.group_by(*map(trees.column, groups), copy=False)


def _field_behind(mart: Mart, dimension: str) -> str:
    return dict(mart.origins).get(dimension, "").partition(" as ")[0]


_DAY = trees.column("_date", "calendar")


def _join_calendar(
    query: exp.Select, part: _Part, mart: Mart, names: list[str], filtered: list[str]
) -> dict[str, exp.Expr]:
    """Pairs each row with the periods that count it. Gives the new values of its date role."""
    metric, roles = part.metric, {_role(mart, name) for name in names} - {None}
    if len(roles) != 1 or not mart.calendar:
        fix = f"group by one date role, such as {METRIC_TIME}; the catalog needs a date_dimension"
        raise fault(f"{metric.name} is read at other times than its rows' own", fix=fix)
    (role,) = roles
    grains = {f"{role}_{grain}": grain for grain in TIME_GRAINS}
    own = next(name for name in grains if name in names or metric.span)
    if next(name for name in grains if name in (*names, *filtered, own)) != own:
        raise fault("this filter would cut the periods that are compared", fix=f"filter on {own}")
    day: exp.Expr = _DAY
    for offset in part.offsets:
        day = _truncated(grains[own], _earlier(day, offset))
    test = "own = moment"
    if metric.span:
        test = f"own <= moment AND own {'>=' if metric.span in TIME_GRAINS else '>'} start"
    start = _earlier(day, metric.span or "day")
    on = sql(test, own=trees.column(own, "mart"), moment=day, start=start)
    periods = trees.select({"_date": trees.column(f"date_{grains[own]}")}, mart.calendar)
    query.append("joins", exp.Join(this=trees.aliased(periods.distinct(), "calendar"), on=on))
    return {name: _truncated(grain, _DAY) for name, grain in grains.items()}


def condition(
    predicate: Predicate, mart: Mart, table: Table, stand_ins: trees.Values | None = None
) -> exp.Expr:
    op, values, name = predicate.op, predicate.values, _dimension(mart, predicate.dimension)
    if op not in OPERATORS:
        fix = f"use one of: {', '.join(OPERATORS)}"
        raise fault(f'there is no operator "{op}"', fix=fix)
    build, count = OPERATORS[op]
    column: exp.Expr = (stand_ins or {}).get(name, trees.column(name, "mart")).copy()
    if predicate.other:
        return build(column, trees.column(predicate.other, "mart"))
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
