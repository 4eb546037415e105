"""Fingerprints of a query, equal for two texts that differ only in layout and aliases.

Each column and the row set get their own. A reference stands for what it refers to, so a change
inside a CTE alters the fingerprints of just the outputs that use it. They are made from trees,
never from generated SQL. compiler/table_fingerprints.py puts them together for a table.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import Enum
from hashlib import blake2b, sha256
from typing import NamedTuple

from sqlglot import exp

from lineage.model import Function
from lineage.sql.annotations import function_of
from lineage.sql.calls import named_arguments, parameter_places, returns_rows
from lineage.sql.names import name_of
from lineage.sql.resolve.operand_roles import aggregates_rows
from lineage.sql.trees import own_nodes


def checksum(*parts: object) -> str:
    """Of plain values: texts, numbers, and lists and tuples of those."""
    return sha256(repr(parts).encode()).hexdigest()


class Fingerprint(NamedTuple):
    digest: bytes
    calls: frozenset[str]
    """The user-defined functions that it calls, by signature."""


def combine(*parts: Fingerprint | str | int) -> Fingerprint:
    calls: frozenset[str] = frozenset()
    for part in parts:
        if isinstance(part, Fingerprint) and part.calls:
            calls |= part.calls
    keys = [part.digest if isinstance(part, Fingerprint) else part for part in parts]
    return Fingerprint(blake2b(ascii(keys).encode(), digest_size=16).digest(), calls)


def signature(function: Function) -> str:
    types = (one.type and str(replace(one.type, sizes=())) for one in function.parameters)
    return f"{function.name}({', '.join(name or 'any' for name in types)})"


def spelling_of(*trees: exp.Expr | None) -> Fingerprint:
    """Of trees as they are written, with their aliases and parentheses."""
    parts: list[str | int] = []
    for node in (node for tree in trees if tree for node in tree.dfs()):
        parts.append(node.key)
        for key, value in node.args.items():
            if isinstance(value, list):
                parts += (key, len(value), *(v for v in value if isinstance(v, str)))
            elif value is not None:
                parts += (key,) if isinstance(value, exp.Expr) else (key, _plain(value))
    return combine(*parts)


def _plain(value: object) -> str:
    return value.name if isinstance(value, Enum) else str(value)


def _of_node(node: exp.Expr, done: Mapping[int, Fingerprint]) -> Fingerprint:
    """For one node, given those of its children by their ids."""
    parts: list[Fingerprint | str] = [node.key]
    for key, value in sorted(node.args.items()):
        if key in ("quoted", "alias", "joins") or value is None or value is False or value == []:
            continue
        values = [
            done[id(one)] if isinstance(one, exp.Expr) else _plain(one)
            for one in (value if isinstance(value, list) else [value])
        ]
        if isinstance(node, (exp.Anonymous, exp.Var)) and isinstance(value, str):
            values = [value.lower()]
        if isinstance(node, exp.Unnest) and key == "offset":
            values = []
        parts += (key, *(sorted(values) if isinstance(node, exp.Group) else values))
    function = function_of(node)
    if function and (arguments := _by_parameter(node, function, done)):
        parts = [signature(function), *arguments]
    found = combine(*parts)
    return found._replace(calls=found.calls | {signature(function)}) if function else found


def _by_parameter(
    call: exp.Expr, function: Function, done: Mapping[int, Fingerprint]
) -> list[Fingerprint]:
    """If some arguments are named: each with its parameter's place, since names may be swapped."""
    given = named_arguments(call)
    keywords = [keyword for keyword, _ in given]
    places = parameter_places(function, keywords) if any(keywords) else None
    pairs = zip(places or (), given, strict=False)
    return [combine(place, done[id(value)]) for place, (_, value) in pairs]


_Outputs = tuple[tuple[str, Fingerprint], ...]


class Shape(NamedTuple):
    """A query, or an item of FROM."""

    rows: Fingerprint
    outputs: _Outputs = ()
    tables: frozenset[str] = frozenset()
    """Those behind it. Two items of FROM with the same tables are told apart by their order."""

    def whole(self) -> Fingerprint:
        return combine(self.rows, *(output for _, output in self.outputs))


class _Source(NamedTuple):
    columns: Mapping[str, Fingerprint]
    stored: Fingerprint
    """What any other column name belongs to."""
    level: int
    occurrence: int


class _Earlier(NamedTuple):
    """What the items of one FROM have offered so far."""

    tables: list[frozenset[str]]
    values: Counter[Fingerprint]


class _Scope(NamedTuple):
    ctes: dict[str, Shape]
    sources: dict[str, _Source]
    level: int


def shape_of(query: exp.Expr, *, is_final: bool = True) -> Shape:
    """For an explicit query. The rows of a final one leave out its order and compared values."""
    return _query(query, _Scope({}, {}, 0), is_final=is_final)


def fingerprint_of(expression: exp.Expr) -> Fingerprint:
    return _expression(expression, _Scope({}, {}, 0))


def _query(query: exp.Expr, outer: _Scope, *, is_final: bool = False) -> Shape:
    scope = _with_ctes(query, outer)
    if isinstance(query, exp.Select):
        return _select(query, scope, is_final)
    if isinstance(query, exp.SetOperation):
        shape = _set_operation(query, scope, is_final)
    elif isinstance(query, (exp.Subquery, exp.Lateral)):
        shape = _query(query.this, scope, is_final=is_final and not _cuts(query))
    else:
        return _opaque(query, scope)
    scope.sources[""] = _Source(dict(shape.outputs), shape.rows, scope.level, 0)
    keys = (*_CUTS, "order") if _cuts(query) or not is_final else ()
    clauses = [_expression(query.args[key], scope) for key in keys if query.args.get(key)]
    if keys and (order := query.args.get("order")):
        clauses += _sorted_by_position(order, shape.outputs)
    return shape._replace(rows=combine(shape.rows, *clauses)) if clauses else shape


def _sorted_by_position(order: exp.Order, outputs: _Outputs) -> Iterator[Fingerprint]:
    """The outputs that `ORDER BY 2` and `ORDER BY ALL` stand for."""
    for key in (one.this.unnest() for one in order.expressions):
        if key.is_int:
            yield from (output for _, output in outputs[int(key.name) - 1 : int(key.name)])
        elif isinstance(key, exp.Var):
            yield from (output for _, output in outputs)


_CUTS = ("limit", "offset")


def _cuts(query: exp.Expr) -> bool:
    return any(query.args.get(key) for key in _CUTS)


def _with_ctes(query: exp.Expr, outer: _Scope) -> _Scope:
    scope = _Scope(dict(outer.ctes), dict(outer.sources), outer.level)
    with_ = query.args.get("with_")
    for cte in with_.expressions if with_ else ():
        names = cte.alias_column_names
        recurs = any(t.name == cte.alias and not t.db for t in cte.this.find_all(exp.Table))
        if recurs:
            names = names or cte.this.named_selects
            own = tuple((name, combine("recursive", at)) for at, name in enumerate(names))
            scope.ctes[cte.alias] = Shape(combine("recursive"), own)
        shape = _renamed(_query(cte.this, scope), names)
        if recurs:  # any of its columns may feed any other in the next round
            whole = shape.whole()
            outputs = tuple((name, combine(whole, one)) for name, one in shape.outputs)
            shape = Shape(whole, outputs, shape.tables)
        scope.ctes[cte.alias] = shape
    return scope


def _renamed(shape: Shape, names: list[str]) -> Shape:
    renamed = zip(names, (output for _, output in shape.outputs), strict=False)
    return shape._replace(outputs=(*renamed, *shape.outputs[len(names) :]))


def _set_operation(root: exp.SetOperation, scope: _Scope, is_final: bool) -> Shape:
    """Goes along the left edge in a loop: a thousand branches are a tree a thousand deep."""
    chain = [root]
    while isinstance(left := chain[-1].this, exp.SetOperation):
        if _cuts(left) or left.args.get("with_"):
            break
        chain.append(left)
    is_final = is_final and all(isinstance(step, exp.Union) for step in chain)
    first = _query(chain[-1].this, scope, is_final=is_final)
    rows, outputs, tables = first.rows, list(first.outputs), set(first.tables)
    for step in reversed(chain):
        right = _query(step.expression, scope, is_final=is_final)
        tables |= right.tables
        outputs = _stacked(outputs, right.outputs, by_name=bool(step.args.get("by_name")))
        compares = bool(step.args.get("distinct")) or not isinstance(step, exp.Union)
        compared = (output for _, output in outputs if compares and not is_final)
        rows = combine(rows, step.key, bool(step.args.get("distinct")), right.rows, *compared)
    return Shape(rows, tuple(outputs), frozenset(tables))


def _stacked(
    left: list[tuple[str, Fingerprint]],
    right: _Outputs,
    *,
    by_name: bool,
) -> list[tuple[str, Fingerprint]]:
    if by_name:
        upper, lower = dict(left), dict(right)
        return [(name, combine(upper.get(name, ""), lower.get(name, ""))) for name in upper | lower]
    if len(left) != len(right):  # a star over an unknown table
        return [(name, combine(one, *(other for _, other in right))) for name, one in left]
    return [
        (name, combine(one, other)) for (name, one), (_, other) in zip(left, right, strict=True)
    ]


def _select(select: exp.Select, outer: _Scope, is_final: bool) -> Shape:
    scope = outer._replace(level=outer.level + 1)
    behind = _Earlier([], Counter())
    start = select.args.get("from_")
    items = [*([start.this] if start else ()), *(select.args.get("joins") or ())]
    parts = _from_items([*items, *(select.args.get("laterals") or ())], scope, behind)
    outputs = tuple((one.output_name, _expression(one, scope)) for one in select.expressions)

    unique = select.args.get("distinct")
    keeps_order = not is_final or _cuts(select) or (unique and unique.args.get("on"))
    skipped = {"expressions", "from_", "joins", "laterals", "with_", "hint"}
    for key, value in sorted(select.args.items()):
        if value and key not in skipped and (keeps_order or key != "order"):
            clauses = value if isinstance(value, list) else [value]
            parts += (_expression(c, scope) if isinstance(c, exp.Expr) else c for c in clauses)
    if keeps_order and (order := select.args.get("order")):
        parts += _sorted_by_position(order, outputs)
    if unique and not unique.args.get("on") and not is_final:
        parts += sorted(output for _, output in outputs)
    if not select.args.get("group") and any(map(aggregates_rows, select.expressions)):
        parts.append(combine("one group"))
    parts += sorted({_expression(call, scope) for call in _row_makers(select)})
    return Shape(combine("select", *parts), outputs, frozenset().union(*behind.tables))


def _row_makers(select: exp.Select) -> Iterable[exp.Expr]:
    for output in select.expressions:
        yield from filter(returns_rows, own_nodes(output))


def _from_items(items: list[exp.Expr], scope: _Scope, behind: _Earlier) -> list[Fingerprint]:
    """Adds each item to the scope, and returns what each adds to the rows."""
    parts = []
    for item in items:
        if isinstance(item, exp.Join):
            parts += _from_items([item.this], scope, behind)
            kind = "" if item.kind in ("INNER", "OUTER", "CROSS") else item.kind
            tests = (_expression(t, scope) for t in item.iter_expressions() if t is not item.this)
            parts.append(combine("join", item.method, item.side, kind, *tests))
        elif isinstance(item, exp.Subquery) and not item.alias:  # a join in parentheses
            parts.append(combine(*_from_items([item.this], scope, behind)))
        else:
            shape = _source(item, scope)
            scope.sources[item.alias] = _told_apart(shape, scope.level, behind)
            parts.append(shape.rows)
        if not isinstance(item, exp.Join):
            parts += _from_items(item.args.get("joins") or [], scope, behind)
    return parts


def _told_apart(shape: Shape, level: int, behind: _Earlier) -> _Source:
    """Two items may offer one expression, such as `COUNT(*)`, over different rows."""
    columns = {
        name: combine(value, behind.values[value]) if value in behind.values else value
        for name, value in shape.outputs
    }
    occurrence = behind.tables.count(shape.tables)
    behind.tables.append(shape.tables)
    behind.values.update({value for _, value in shape.outputs})
    return _Source(columns, combine(*sorted(shape.tables)), level, occurrence)


def _source(item: exp.Expr, scope: _Scope) -> Shape:
    if isinstance(item, exp.Table) and isinstance(item.this, exp.Identifier):
        name = name_of(item)
        shape = scope.ctes.get(name) or Shape(
            combine("table", name, item.name), (), frozenset({name})
        )
    elif isinstance(item, (exp.Subquery, exp.Lateral)) and isinstance(item.this, exp.Query):
        shape = _query(item, scope)
    else:
        return _opaque(item, scope)
    options = [
        item.args[key] for key in ("sample", "only", "version", "when") if item.args.get(key)
    ]
    options += item.args.get("pivots") or ()
    rows = combine(shape.rows, *(_expression(o, scope) if o is not True else 1 for o in options))
    # The level at which a value is computed matters: before or after a filter or an outer join.
    outputs = tuple((name, combine("inner", one)) for name, one in shape.outputs)
    return Shape(rows, outputs, shape.tables)


def _opaque(item: exp.Expr, scope: _Scope) -> Shape:
    """VALUES or a function. Its columns go by position, or by name if they are given types."""
    alias = item.args.get("alias")
    typed = [_expression(one, scope) for one in alias.find_all(exp.ColumnDef)] if alias else []
    whole = combine(_expression(item, scope), *typed)
    names = list(item.alias_column_names)
    if isinstance(ordinal := item.args.get("offset"), exp.Identifier):
        names.append(ordinal.name)
    return Shape(whole, tuple((name, combine(whole, at)) for at, name in enumerate(names)))


def _expression(root: exp.Expr, scope: _Scope) -> Fingerprint:
    """Children first, without recursion: a sum of a thousand terms is a thousand deep."""
    done: dict[int, Fingerprint] = {}
    nodes = root.dfs(prune=lambda node: isinstance(node, (exp.Query, exp.Column)))
    for node in reversed(list(nodes)):
        if isinstance(node, exp.Query):
            done[id(node)] = _query(node, scope).whole()
        elif isinstance(node, exp.Column):
            done[id(node)] = _column(node, scope)
        elif isinstance(node, exp.Alias) and node is not root:  # as in a STRUCT or a PIVOT
            done[id(node)] = combine(done[id(node.this)], node.alias)
        elif isinstance(node, (exp.Paren, exp.Alias)):
            done[id(node)] = done[id(node.this)]
        elif isinstance(node, (exp.And, exp.Or)):  # a AND (b AND c) is (a AND b) AND c
            found = done[id(node.this)]
            for operand in _operands(node.expression, type(node)):
                found = combine(node.key, found, done[id(operand)])
            done[id(node)] = found
        else:
            done[id(node)] = _of_node(node, done)
    return done[id(root)]


def _operands(root: exp.Expr, kind: type[exp.Expr]) -> Iterator[exp.Expr]:
    inner = (kind, exp.Paren)
    nodes = root.dfs(prune=lambda node: not isinstance(node, inner))
    return (node for node in nodes if not isinstance(node, inner))


def _column(column: exp.Column, scope: _Scope) -> Fingerprint:
    source = scope.sources.get(column.table)
    if source is None:
        return combine("column", column.table, column.name)
    value = source.columns.get(column.name) or combine(source.stored, column.name)
    place = (scope.level - source.level, source.occurrence)
    return value if place == (0, 0) else combine(value, *place)
