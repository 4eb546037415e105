"""What every dialect does to a tree before its own rewrites."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

from sqlglot import exp

from lineage.model import DataType
from lineage.sql.annotations import set_type, type_of
from lineage.sql.trees import typed_cast, without_parentheses
from lineage.sql.types import from_sqlglot, to_sqlglot
from lineage.sql.types.coercion import settled
from lineage.sql.types.infer_type import infer
from lineage.transpile.quoting import needs_parentheses, needs_quotes
from lineage.transpile.unsupported import Unsupported

_ORDERING = (
    *(exp.Between, exp.Greatest, exp.GT, exp.GTE, exp.Least),
    *(exp.LT, exp.LTE, exp.Max, exp.Min, exp.Ordered),
)


def bottom_up(tree: exp.Expr) -> list[exp.Expr]:
    """The nodes that are still to rewrite, each after its operands. Names never are."""
    nodes = reversed(list(tree.dfs()))
    return [one for one in nodes if type(one) is not exp.Identifier and not one.meta_get("native")]


def quote_names(tree: exp.Expr) -> None:
    for name in tree.find_all(exp.Identifier, bfs=False):
        if (is_quoted := needs_quotes(name.name)) != name.args.get("quoted"):
            name.set("quoted", is_quoted)


def prepare(tree: exp.Expr, types: Mapping[str, DataType]) -> None:
    """Give each expression a built-in type, and undo what sqlglot does to subscripts and `/`."""
    node: exp.Expr
    for node in reversed(list(tree.find_all(exp.Bracket, bfs=False))):
        if not (is_lowered(node) or node.args.get("offset")):
            written = exp.apply_index_offset(node.this, node.expressions, 1, dialect="postgres")
            node.set("expressions", written)
            node.set("offset", 1)
    for node in bottom_up(tree):
        if isinstance(node, exp.Div):
            node.set("typed", True)
        if datatype := type_of(node) or _infer(node):
            if datatype.name in types and types[datatype.name].name == "enum":
                _check_unordered(node, datatype)
            set_type(node, underlying(datatype, types) if types else datatype)
        if needs_parentheses(node):
            holder = node.replace(set_type(exp.Paren(), type_of(node)))
            holder.set("this", node)


def _check_unordered(node: exp.Expr, enum: DataType) -> None:
    """An enum is stored as text, which has another order."""
    if isinstance(node.parent, _ORDERING):
        raise Unsupported(f"the order of the enum {enum}", "rank its values with CASE", node)


def _infer(node: exp.Expr) -> DataType | None:
    if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Query) and node.this.selects:
        return settled(type_of(node.this.selects[0]))
    return infer(node, type_of)


def underlying(datatype: DataType, types: Mapping[str, DataType]) -> DataType:
    """A type in which the model's enums, domains and composites are what they stand for."""
    if datatype.name in types:
        others = {name: meant for name, meant in types.items() if name != datatype.name}
        return underlying(types[datatype.name], others)
    if datatype.name == "enum":
        return DataType("text")
    if datatype.element:
        return replace(datatype, element=underlying(datatype.element, types))
    fields = tuple((name, kind and underlying(kind, types)) for name, kind in datatype.fields)
    return replace(datatype, fields=fields) if fields else datatype


def target_of(cast: exp.Expr) -> DataType:
    return type_of(cast) or from_sqlglot(cast.args["to"])


_LONG = 64
_NUMBERS = ("smallint", "integer", "bigint", "numeric", "real", "double precision")
_SUMS = (exp.Add, exp.Sub)
_REGROUPED: dict[type[exp.Expr], tuple[str, ...]] = {
    **dict.fromkeys((*_SUMS, exp.Mul), _NUMBERS),
    exp.DPipe: ("text",),
}
"""For each operator, the types of result for which brackets make no difference."""


def halve_long_chains(tree: exp.Expr) -> None:
    """`a + b - c + d` becomes `a + (b - (c - d))`. The tree must have its types."""
    seen: set[int] = set()
    for top in list(tree.find_all(*_REGROUPED)):
        chain, node = [], top
        while type(node) in _REGROUPED and id(node) not in seen:
            seen.add(id(node))
            chain.append(node)
            node = without_parentheses(node.this)
        for (_, datatype), run in groupby(chain, _kind) if len(chain) > _LONG else ():
            steps = list(run)[::-1]
            if len(steps) > _LONG and datatype in _REGROUPED[type(steps[0])]:
                first = steps[0]
                first.set("expression", _halved(steps, DataType(datatype)))
                steps[-1].replace(set_type(first, type_of(steps[-1])))


def _kind(step: exp.Expr) -> tuple[object, str]:
    datatype = type_of(step)
    return isinstance(step, _SUMS) or type(step), datatype.name if datatype else ""


def _halved(steps: list[exp.Expr], datatype: DataType) -> exp.Expr:
    """The steps' right operands as one, for the first step's operator to apply."""
    if len(steps) == 1:
        term: exp.Expr = steps[0].expression
        if (own := type_of(term)) and own.name == datatype.name:
            return term
        cast = exp.Cast(this=term, to=to_sqlglot(datatype))
        return set_type(cast, infer(cast, type_of))
    left, right = steps[: len(steps) // 2], steps[len(steps) // 2 :]
    operator = type(left[0])
    if operator in _SUMS:
        operator = exp.Add if operator is type(right[0]) else exp.Sub
    joined = operator(this=_halved(left, datatype), expression=_halved(right, datatype))
    set_type(joined, infer(joined, type_of))
    return set_type(exp.Paren(this=joined), type_of(joined))


_Node = TypeVar("_Node", bound=exp.Expr)


def native(node: _Node) -> _Node:
    """Mark a node as the engine's own, to be written as it is. Its operands are still rewritten."""
    node.meta["native"] = True
    return node


def is_lowered(node: exp.Expr) -> bool:
    return bool(node.meta_get("native"))


def assignment(value: exp.Expr, to: DataType) -> exp.Cast:
    """`value` as a column of this type stores it: a cast, but too long a text is an error."""
    cast = typed_cast(value, to)
    cast.meta["assignment"] = True
    return cast


def is_assignment(node: exp.Expr) -> bool:
    return bool(node.meta_get("assignment"))
