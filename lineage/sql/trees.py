"""Walking and building SQL trees. Users' text only ever fills a hole, so it never becomes SQL.

A builder takes over the nodes that it is given.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Reversible, Sequence
from typing import Any, TypeVar

from sqlglot import exp

from lineage.model import DataType, Table
from lineage.sql.annotations import set_type, type_of
from lineage.sql.types import to_sqlglot

Values = Mapping[str, exp.Expr]
BUILT_BY_US = "compiler"
"""Marks a SELECT that we built, from which an output can be removed without changing its rows."""
_RESERVED_WORDS = """
    all analyse analyze and any array as asc asymmetric authorization binary both case cast check
    collate collation column concurrently constraint create cross current_catalog current_date
    current_role current_schema current_time current_timestamp current_user default deferrable desc
    distinct do else end except false fetch for foreign freeze from full grant group having ilike in
    initially inner intersect into is isnull join lateral leading left like limit localtime
    localtimestamp natural not notnull null offset on only or order outer overlaps placing primary
    references returning right select session_user similar some symmetric table tablesample then to
    trailing true union unique user using variadic verbose when where window with
"""
RESERVED = frozenset(_RESERVED_WORDS.split())
_Node = TypeVar("_Node", bound=exp.Expr)
_PLACES = frozenset({"line", "col", "start", "end"})
_LEAVES = frozenset({type(None), bool, str, exp.Column, exp.Identifier, exp.Literal})


def nodes_of(
    tree: exp.Expr, kind: type[_Node] | tuple[type[_Node], ...], outside: Container[str] = ()
) -> list[_Node]:
    """As `find_all`, in reading order, but looking into no name or constant.

    The clauses `outside` are left out of each query and each join.
    """
    found, stack = [], [tree]
    while stack:
        node = stack.pop()
        if isinstance(node, kind):
            found.append(node)
        values: Reversible[Any] = node.args.values()
        if outside and isinstance(node, (exp.Query, exp.Join)):
            values = [value for key, value in node.args.items() if key not in outside]
        for value in reversed(values):
            if type(value) in _LEAVES:
                continue
            for child in reversed(value) if type(value) is list else (value,):
                if type(child) not in _LEAVES and isinstance(child, exp.Expr):
                    stack.append(child)
    return found


def line_of(node: exp.Expr) -> int | None:
    """The line of the node's first name or constant, since few other nodes have one."""
    return next(filter(None, (part.meta_get("line") for part in node.dfs())), None)


def is_same_tree(one: exp.Expr | None, other: exp.Expr | None) -> bool:
    """In all but their places. sqlglot's `==` overlooks some letter case, and our annotations."""
    return _plain_parts(one) == _plain_parts(other)


def _plain_parts(tree: exp.Expr | None) -> list[object]:
    found: list[object] = []
    for node in tree.dfs() if tree else ():
        found.append(type(node))
        found += (pair for pair in (node._meta or {}).items() if pair[0] not in _PLACES)
        for key, value in node.args.items():
            parts = value if type(value) is list else (value,)
            found += (key, *[... if isinstance(part, exp.Expr) else part for part in parts])
    return found


def size(tree: exp.Expr) -> int:
    """The number of its nodes."""
    return sum(1 for _ in tree.walk())


def own_nodes(tree: exp.Expr) -> Iterator[exp.Expr]:
    """Its nodes, down to its subqueries."""
    return tree.dfs(prune=lambda node: isinstance(node, exp.Query))


def without_parentheses(node: exp.Expr) -> exp.Expr:
    """Unlike `unnest`, it leaves a subquery whole."""
    return node.unnest() if isinstance(node, exp.Paren) else node


def conjuncts(condition: exp.Expr | None) -> list[exp.Expr]:
    """What AND joins in a condition, or in a WHERE, HAVING or QUALIFY clause.

    >>> [part.sql() for part in conjuncts(exp.condition("a AND (b AND (c OR d))"))]
    ['a', 'b', '(c OR d)']
    """

    def joins(node: exp.Expr) -> bool:
        return isinstance(without_parentheses(node), (exp.And, exp.Where, exp.Having, exp.Qualify))

    nodes = condition.dfs(prune=lambda node: not joins(node)) if condition else ()
    return [node for node in nodes if not joins(node)]


def identifier(name: str) -> exp.Identifier:
    """The node for a folded name, quoted only where it must be."""
    plain = name.isascii() and name.isidentifier() and name == name.lower()
    return exp.Identifier(this=name, quoted=not plain or name in RESERVED)


def table_node(schema: str | None, relation: str, catalog: str | None = None) -> exp.Table:
    return exp.Table(
        this=exp.to_identifier(relation, quoted=True),
        db=exp.to_identifier(schema, quoted=True) if schema else None,
        catalog=exp.to_identifier(catalog, quoted=True) if catalog else None,
    )


def literal(value: str | int) -> exp.Expr:
    return exp.Literal.string(str(value)) if isinstance(value, str) else exp.Literal.number(value)


def column(name: str, of: str | None = None, datatype: DataType | None = None) -> exp.Column:
    node = exp.Column(this=identifier(str(name)), table=identifier(of) if of else None)
    return set_type(node, datatype) if datatype else node


def columns(names: Iterable[str], of: str | None = None) -> dict[str, exp.Expr]:
    return {name: column(name, of) for name in names}


def cast(value: exp.Expr, to: DataType) -> exp.Expr:
    return exp.Cast(this=value, to=to_sqlglot(to))


def typed_cast(value: exp.Expr, to: DataType) -> exp.Cast:
    return set_type(exp.Cast(this=value, to=to_sqlglot(to)), to)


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


def select_from(source: exp.Expr, outputs: Sequence[exp.Expr] | None = None) -> exp.Select:
    """These outputs as they are, or a star."""
    listed = [exp.Star()] if outputs is None else list(outputs)
    return exp.Select(expressions=listed, from_=exp.From(this=source))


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


def with_steps(query: _Node, steps: Mapping[str, exp.Query]) -> _Node:
    ctes = [exp.CTE(this=q, alias=exp.TableAlias(this=identifier(n))) for n, q in steps.items()]
    query.set("with_", exp.With(expressions=ctes))
    return query


def stored(table: Table) -> exp.Table:
    return table_node(table.schema, table.relation)


def aliased(rows: exp.Query | exp.Table, alias: str) -> exp.Expr:
    """A FROM item. It takes over a query, and copies a table."""
    item = rows.copy() if isinstance(rows, exp.Table) else exp.Subquery(this=rows)
    item.set("alias", exp.TableAlias(this=identifier(alias)))
    return item


def typed_select(values: Mapping[str, exp.Expr], source: exp.Expr) -> exp.Select:
    """For an explicit tree, in which every output has a name and a type."""
    outputs = [
        set_type(exp.Alias(this=value, alias=identifier(alias)), type_of(value))
        for alias, value in values.items()
    ]
    query = exp.Select(expressions=outputs, from_=exp.From(this=source))
    query.meta[BUILT_BY_US] = True
    return query


def substitute(expression: exp.Expr, values: Mapping[str, exp.Expr]) -> exp.Expr:
    """A copy of an expression over one row, with these values in the place of its columns."""

    def replaced(node: exp.Expr) -> exp.Expr:
        is_given = isinstance(node, exp.Column) and not node.table and node.name in values
        return values[node.name].copy() if is_given else node

    return expression.transform(replaced)


def union_all(queries: Sequence[exp.Query]) -> exp.Query:
    """Balanced, so that hundreds of branches stay shallow."""
    if len(queries) == 1:
        return queries[0]
    middle = (len(queries) + 1) // 2
    right = union_all(queries[middle:])
    right = exp.Subquery(this=right) if isinstance(right, exp.Union) else right
    return exp.Union(this=union_all(queries[:middle]), expression=right, distinct=False)
