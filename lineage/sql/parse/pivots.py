"""PIVOT as aggregates of CASE, and UNPIVOT as a UNION ALL."""

from collections.abc import Iterable, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS
from lineage.sql.dialects import traits_of
from lineage.sql.trees import identifier, size, union_all

_MOST_COPIED = 200_000


class TooLargeError(Exception):
    """Each UNPIVOT copies what it turns, so several in a row multiply."""


def _check_copies(tree: exp.Expr, copies: int) -> None:
    if copies * size(tree) > _MOST_COPIED:
        raise TooLargeError


def as_query(pivot: exp.Pivot, dialect: str) -> None:
    """Replace the pivot, and the table that it turns, with a subquery."""
    if pivot.this:  # DuckDB's statement: PIVOT orders ON ...
        pivot.replace(_turned(pivot, pivot.this, dialect))
        return
    source = pivot.parent
    if source is None or pivot.index:
        return
    if isinstance(source, exp.Join):
        source = _joined_so_far(source)
    pivots, joins = source.args.pop("pivots"), source.args.pop("joins", None)
    result = source.replace(exp.Subquery())
    for one in pivots:
        name = identifier(source.alias_or_name or "pivoted")
        alias = one.args.get("alias") or exp.TableAlias(this=name)
        source = exp.Subquery(this=_turned(one, source, dialect), alias=alias)
    source.set("joins", joins)
    result.replace(source)


def _joined_so_far(join: exp.Join) -> exp.Expr:
    """A pivot after ON turns the whole join."""
    select = join.parent_select
    assert select is not None
    joins, count = select.args["joins"], (join.index or 0) + 1
    first = select.args["from_"].this
    whole = exp.Subquery(pivots=join.args.pop("pivots"))
    first.replace(whole)
    first.set("joins", joins[:count])
    whole.set("this", first)
    select.set("joins", joins[count:])
    return whole


def _turned(pivot: exp.Pivot, source: exp.Expr, dialect: str) -> exp.Query:
    return _unpivoted(pivot, source) if pivot.unpivot else _pivoted(pivot, source, dialect)


def _parts(node: exp.Expr) -> list[exp.Expr]:
    core = node.unalias().unnest()
    return list(core.expressions) if isinstance(core, exp.Tuple) else [core]


def _other_columns(used: Iterable[exp.Expr]) -> exp.Star:
    columns = {c.name: c for node in used for c in node.find_all(exp.Column)}
    return exp.Star(except_=[exp.Column(this=column.this.copy()) for column in columns.values()])


def _select(
    outputs: Sequence[exp.Expr], source: exp.Expr, **clauses: exp.Expr | None
) -> exp.Select:
    return exp.Select(expressions=list(outputs), from_=exp.From(this=source), **clauses)


class _Choice(NamedTuple):
    label: str
    test: exp.Expr


def _choices(field: exp.Expr, dialect: str) -> list[_Choice]:
    """The values of one pivot column. Those that only the data tells give unknown columns."""
    values = field.expressions if isinstance(field, exp.In) else []
    key = field.this if isinstance(field, exp.In) else field
    if not values or any(isinstance(value, (exp.PivotAny, exp.Query)) for value in values):
        queries = [value.copy() for value in field.find_all(exp.Subquery)][:1]
        each = exp.Anonymous(this="pivot_value", expressions=queries)
        return [_Choice(UNKNOWN_COLUMNS, exp.EQ(this=key.copy(), expression=each))]
    return [
        _Choice(
            value.alias or _label(value, dialect),
            exp.and_(*(k.eq(v) for k, v in zip(_parts(key), _parts(value), strict=False))),
        )
        for value in values
    ]


def _label(value: exp.Expr, dialect: str) -> str:
    style = traits_of(dialect).pivot_names
    if style == "literal":
        text = value.sql(dialect)
        return text.lower() if text == text.upper() else text
    text = "_".join(part.name for part in _parts(value))
    return f"_{text}" if style == "alias_value" and value.is_number else text


def _pivoted(pivot: exp.Pivot, source: exp.Expr, dialect: str) -> exp.Query:
    fields, totals = pivot.fields, pivot.expressions
    if pivot.this:
        fields, totals = totals, pivot.args.get("using") or [exp.Count(this=exp.Star())]
    group = pivot.args.get("group")
    keys = [field.this if isinstance(field, exp.In) else field for field in fields]
    outputs = (
        [key.copy() for key in group.expressions] if group else [_other_columns(keys + totals)]
    )
    values = [_choices(field, dialect) for field in fields]
    _check_copies(totals[0], prod(map(len, values)))
    for choices in product(*values):
        test = exp.and_(*(choice.test for choice in choices))
        for total in totals:
            value = _only_where(total.unalias().copy(), test)
            if default := pivot.args.get("default_on_null"):
                value = exp.Coalesce(this=value, expressions=[default.copy()])
            name = _column_name(choices, total, len(totals) > 1, dialect)
            outputs.append(exp.Alias(this=value, alias=identifier(name)))
    return _select(outputs, source, group=group or exp.Group(all=True))


def _column_name(choices: Sequence[_Choice], total: exp.Expr, several: bool, dialect: str) -> str:
    labels = [choice.label for choice in choices]
    if UNKNOWN_COLUMNS in labels:
        return UNKNOWN_COLUMNS
    suffix = total.alias or (total.sql(dialect).lower() if several else "")
    style = traits_of(dialect).pivot_names
    if style == "alias_value" and suffix:
        return "_".join([suffix, *(label.removeprefix("_") for label in labels)])
    return "_".join([*labels, suffix] if suffix and (several or style != "value") else labels)


def _only_where(total: exp.Expr, test: exp.Expr) -> exp.Expr:
    """Let each aggregate see only the rows that pass the test."""
    calls: list[exp.Expr] = list(total.find_all(exp.AggFunc))
    for call in calls or [total]:
        argument = next(call.iter_expressions())
        if isinstance(argument, exp.Distinct):
            argument = argument.expressions[0]
        value = exp.Literal.number(1) if isinstance(argument, exp.Star) else argument.copy()
        argument.replace(exp.Case(ifs=[exp.If(this=test.copy(), true=value)]))
        if isinstance(call, (exp.First, exp.Last)):
            wrapper = call.replace(exp.IgnoreNulls())
            wrapper.set("this", call)
            total = wrapper if call is total else total
    return total


def _unpivoted(pivot: exp.Pivot, source: exp.Expr) -> exp.Query:
    into = pivot.args.get("into")
    if not pivot.this:
        label, entries = pivot.fields[0].this.name, pivot.fields[0].expressions
        names = [name.name for node in pivot.expressions for name in _parts(node)]
    elif into:
        label, entries = into.this.name, pivot.expressions
        names = [name.name for name in into.expressions]
    else:
        label, entries, names = "name", pivot.expressions, ["value"]
    if any(entry.find(exp.Columns) for entry in entries):
        return _unpivoted_by_pattern(entries[0], label, names[0], source)
    _check_copies(source, len(entries))
    branches: list[exp.Query] = []
    for entry in entries:
        values = _parts(entry)
        text = entry.alias or "_".join(value.name for value in values)
        outputs = [_other_columns(entries), exp.alias_(exp.Literal.string(text), label)]
        outputs += [exp.alias_(value, name) for value, name in zip(values, names, strict=False)]
        present = exp.or_(*(value.is_(exp.null()).not_() for value in values))
        where = None if pivot.args.get("include_nulls") else exp.Where(this=present)
        branches.append(_select(outputs, source.copy(), where=where))
    return union_all(branches)


def _unpivoted_by_pattern(columns: exp.Expr, label: str, name: str, source: exp.Expr) -> exp.Query:
    """DuckDB's UNPIVOT ON COLUMNS(...), whose columns only resolution can list."""
    listed = exp.Array(expressions=[exp.Columns(this=columns.this.copy(), unpack=True)])
    outputs = [
        exp.Star(except_=[columns.copy()]),
        exp.alias_(exp.Anonymous(this="pivot_value"), label),
        exp.alias_(exp.Explode(this=listed), name),
    ]
    return _select(outputs, source)
