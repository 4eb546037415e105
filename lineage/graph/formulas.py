"""A column's SQL, for people to read and for other modules to recognise."""

from functools import cache
from typing import NamedTuple

from sqlglot import Dialect, ErrorLevel, Generator, exp

from lineage.model import Column, Derivation, EdgeKind, Function, RowRule, Table
from lineage.sql.nodes import nodes_of

_KEPT_INTACT = frozenset(
    {exp.And, exp.Or, exp.Paren, exp.Between, exp.In, exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT}
    | {exp.LTE, exp.Add, exp.Sub, exp.Mul, exp.Sum, exp.Avg, exp.Count, exp.Star, exp.Literal}
    | {exp.Case, exp.If, exp.Coalesce, exp.Nullif, exp.Null, exp.Window, exp.Order, exp.Rank}
    | {exp.Ordered, exp.Rollup, exp.Tuple, exp.Is, exp.Not, exp.Neg, exp.Max, exp.Min}
)
"""sqlglot changes some trees as it writes them. These need no copy, which is half of the work."""


class Way(NamedTuple):
    """One way in which a column is computed."""

    sql: str
    tables: tuple[str, ...]
    """The tables that it reads. Equal branches of a UNION are one way."""
    steps: tuple[tuple[str, str], ...]
    """The computed columns of CTEs and subqueries that it uses, by name."""


def expressions(table: Table, column: Column) -> list[Way]:
    ways: dict[tuple[str, tuple[tuple[str, str], ...]], dict[str, None]] = {}
    for way in column.derivations:
        steps = tuple((name, sql_text(step, table)) for name, step in way.steps)
        tables = ways.setdefault((sql_text(way.expression, table), steps), {})
        tables.update(dict.fromkeys(read.table for read in way.reads))
    return [Way(sql, tuple(tables), steps) for (sql, steps), tables in ways.items()]


def rule_text(rule: RowRule, table: Table) -> str:
    keys = ", ".join(sql_text(expression, table) for expression in rule.expressions)
    return f"{rule.keyword} {keys}".rstrip()


def sql_text(expression: exp.Expr, owner: Table | Function) -> str:
    bare = expression.unalias()
    while isinstance(bare, exp.Paren):
        bare = bare.this
    if isinstance(bare, exp.Column) and all(_is_bare_word(part) for part in bare.parts):
        return ".".join(part.name for part in bare.parts)  # most columns, and far quicker
    is_plain = owner.dialect == "postgres" and _KEPT_INTACT.issuperset(
        map(type, nodes_of(bare, exp.Expr))
    )
    shown = bare if is_plain else as_shown(bare) if owner.dialect == "postgres" else bare.copy()
    return _generator(owner.dialect).generate(shown, copy=False)


def as_shown(tree: exp.Expr) -> exp.Expr:
    """A copy to print. For PostgreSQL, sqlglot would write a TRY_CAST as a CAST, which fails."""
    holder = exp.Paren(this=tree.copy())
    for node in reversed(list(holder.find_all(exp.TryCast, bfs=False))):
        node.replace(call := exp.Anonymous(this="TRY_CAST"))
        to = exp.Var(this=node.to.sql("postgres"))
        call.append("expressions", exp.Alias(this=node.this, alias=to))
    shown: exp.Expr = holder.this.pop()
    return shown


def _is_bare_word(part: exp.Expr) -> bool:
    return isinstance(part, exp.Identifier) and not part.quoted


@cache
def _generator(dialect: str) -> Generator:
    writer = Dialect.get_or_raise(dialect)
    return writer.generator(comments=False, unsupported_level=ErrorLevel.IGNORE)


def unwrapped(expression: exp.Expr) -> exp.Expr:
    """The expression inside any alias, parentheses and casts."""
    while isinstance(expression, (exp.Alias, exp.Paren, exp.Cast)):
        expression = expression.this
    return expression


def computation(way: Derivation) -> exp.Expr:
    """What computes the column, even if a CTE does it and the query only passes it on."""
    expression = unwrapped(way.expression)
    for _, step in way.steps:
        if not isinstance(expression, exp.Column):
            break
        expression = unwrapped(step)
    return expression


def is_plain_copy(column: Column) -> bool:
    """Every value is another column's, unchanged. A branch of a UNION may lack the column."""
    return (
        bool(column.reads)
        and all(read.kind is EdgeKind.IDENTITY and not read.uncertain for read in column.reads)
        and all(way.reads or isinstance(computation(way), exp.Null) for way in column.derivations)
    )
