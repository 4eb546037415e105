"""Builders for SQL trees. Users' text only ever fills a hole, so it never becomes SQL.

A builder takes over the nodes that it is given; only `sql` copies them.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from sqlglot import exp

from lineage.model import DataType, Location
from lineage.sql.names import identifier
from lineage.sql.parse.parser import parse_expression
from lineage.sql.types import to_sqlglot

Values = Mapping[str, exp.Expr]
_LOOSE = (exp.Binary, exp.Not, exp.Predicate, exp.Neg)
_ENCLOSING = (exp.Func, exp.Paren, exp.Window, exp.Ordered)


@cache
def _parsed(template: str) -> exp.Expr:
    tree = parse_expression(template, Location(""))
    for node in tree.walk():
        node.meta.pop("line", None)
    return tree


def sql(template: str, **holes: exp.Expr | str | int) -> exp.Expr:
    """An expression, with a copy of each hole's value in the place of the column of its name.

    >>> sql("length(x) > n", x=column("code"), n=3).sql()
    'LENGTH(code) > 3'
    """
    holder = exp.Paren(this=_parsed(template).copy())
    for node in list(holder.find_all(exp.Column)):
        if node.name in holes and not node.table:
            given = holes[node.name]
            value = given.copy() if isinstance(given, exp.Expr) else literal(given)
            is_operand = isinstance(node.parent, _LOOSE) or not isinstance(node.parent, _ENCLOSING)
            is_loose = is_operand and isinstance(value, _LOOSE)
            node.replace(exp.Paren(this=value) if is_loose else value)
    filled: exp.Expr = holder.this.pop()
    return filled


def size(tree: exp.Expr) -> int:
    """The number of its nodes."""
    return sum(1 for _ in tree.walk())


def literal(value: str | int) -> exp.Expr:
    return exp.Literal.string(str(value)) if isinstance(value, str) else exp.Literal.number(value)


def column(name: str, of: str | None = None) -> exp.Expr:
    return exp.Column(this=identifier(str(name)), table=identifier(of) if of else None)


def columns(names: Iterable[str], of: str | None = None) -> dict[str, exp.Expr]:
    return {name: column(name, of) for name in names}


def cast(value: exp.Expr, to: DataType) -> exp.Expr:
    return exp.Cast(this=value, to=to_sqlglot(to))


def try_cast(value: exp.Expr, to: DataType) -> exp.Expr:
    return exp.TryCast(this=value, to=to_sqlglot(to))


def call(name: str, *arguments: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=list(arguments))


def count_rows() -> exp.Expr:
    return exp.Count(this=exp.Star())


def equals(left: exp.Expr, right: exp.Expr) -> exp.Expr:
    return exp.EQ(this=left, expression=right)


def is_null(value: exp.Expr) -> exp.Expr:
    return exp.Is(this=value, expression=exp.null())


def is_set(value: exp.Expr) -> exp.Expr:
    return exp.Is(this=value, expression=exp.null(), negate=True)


def is_in(value: exp.Expr, members: Iterable[exp.Expr]) -> exp.Expr:
    return exp.In(this=value, expressions=list(members))


def case(*branches: tuple[exp.Expr, exp.Expr], otherwise: exp.Expr | None = None) -> exp.Expr:
    if not branches:
        return otherwise or exp.null()
    ifs = [exp.If(this=test, true=then) for test, then in branches]
    return exp.Case(ifs=ifs, default=otherwise)


def when(condition: exp.Expr, then: exp.Expr, otherwise: exp.Expr | None = None) -> exp.Expr:
    return case((condition, then), otherwise=otherwise)


def all_of(conditions: Iterable[exp.Expr]) -> exp.Expr:
    listed = list(conditions)
    return exp.and_(*listed, copy=False) if listed else exp.true()


def any_of(conditions: Iterable[exp.Expr]) -> exp.Expr:
    listed = list(conditions)
    return exp.or_(*listed, copy=False) if listed else exp.false()


def table(name: str, alias: str | None = None) -> exp.Table:
    schema, _, relation = name.rpartition(".")
    return exp.Table(
        this=identifier(relation),
        db=identifier(schema) if schema else None,
        alias=exp.TableAlias(this=identifier(alias)) if alias else None,
    )


def subquery(query: exp.Query, alias: str) -> exp.Expr:
    return exp.Subquery(this=query, alias=exp.TableAlias(this=identifier(alias)))


def output(value: exp.Expr, name: exp.Identifier) -> exp.Expr:
    """`value AS name`, or only the value where that is its name already."""
    is_named = isinstance(value, exp.Column) and value.name == name.name
    return value if is_named else exp.Alias(this=value, alias=name)


def select(
    values: Values, source: exp.Expr | str | None = None, where: exp.Expr | None = None
) -> exp.Select:
    rows = table(source) if isinstance(source, str) else source
    return exp.Select(
        expressions=[output(value, identifier(str(name))) for name, value in values.items()],
        from_=rows and exp.From(this=rows),
        where=where and exp.Where(this=where),
    )


def exists(source: exp.Expr, where: exp.Expr) -> exp.Expr:
    return exp.Exists(this=select({"found": literal(1)}, source, where))


def grouped(query: exp.Select, keys: Iterable[exp.Expr]) -> exp.Select:
    query.set("group", exp.Group(expressions=list(keys)))
    return query


def left_join(query: exp.Select, source: exp.Expr, on: exp.Expr) -> exp.Select:
    query.append("joins", exp.Join(this=source, side="LEFT", on=on))
    return query


def over(function: exp.Expr, partition: list[exp.Expr], order: Sequence[exp.Expr] = ()) -> exp.Expr:
    ordering = exp.Order(expressions=list(order)) if order else None
    return exp.Window(this=function, partition_by=partition, order=ordering, over="OVER")


def with_steps(query: exp.Select, steps: Mapping[str, exp.Query]) -> exp.Select:
    ctes = [exp.CTE(this=q, alias=exp.TableAlias(this=identifier(n))) for n, q in steps.items()]
    query.set("with_", exp.With(expressions=ctes))
    return query
