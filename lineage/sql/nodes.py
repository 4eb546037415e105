"""Small things that many passes do with sqlglot's nodes."""

from collections.abc import Container, Sequence
from typing import TypeVar

from sqlglot import exp

_Node = TypeVar("_Node", bound=exp.Expr)
_LEAVES = frozenset({type(None), bool, str, exp.Column, exp.Identifier, exp.Literal})


def nodes_of(
    tree: exp.Expr, kind: type[_Node] | tuple[type[_Node], ...], outside: Container[str] = ()
) -> list[_Node]:
    """As `find_all`, in reading order, but looking into no name, constant or `outside` clause."""
    found, stack = [], [tree]
    while stack:
        node = stack.pop()
        if isinstance(node, kind):
            found.append(node)
        for value in reversed(node.args.values()):
            if type(value) in _LEAVES:
                continue
            for child in reversed(value) if type(value) is list else (value,):
                is_inner = type(child) not in _LEAVES and isinstance(child, exp.Expr)
                if is_inner and child.arg_key not in outside:
                    stack.append(child)
    return found


def line_of(node: exp.Expr) -> int | None:
    """The line of the node's first name or constant, since few other nodes have one."""
    return next(filter(None, (part.meta_get("line") for part in node.dfs())), None)


def union_all(queries: Sequence[exp.Query]) -> exp.Query:
    """Balanced, so that hundreds of branches stay shallow."""
    if len(queries) == 1:
        return queries[0]
    middle = (len(queries) + 1) // 2
    right = union_all(queries[middle:])
    right = exp.Subquery(this=right) if isinstance(right, exp.Union) else right
    return exp.Union(this=union_all(queries[:middle]), expression=right, distinct=False)
