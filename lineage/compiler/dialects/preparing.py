"""What every dialect does to a tree before its own rewrites."""

from collections.abc import Mapping
from dataclasses import replace

from sqlglot import exp

from lineage.compiler.dialects.marks import is_lowered
from lineage.compiler.dialects.quoting import needs_parentheses, needs_quotes
from lineage.compiler.dialects.refusal import Unsupported
from lineage.model import DataType
from lineage.sql.annotations import set_type, type_of
from lineage.sql.coercion import settled
from lineage.sql.inference import infer
from lineage.sql.types import from_sqlglot

_ORDERING = (
    *(exp.Between, exp.Greatest, exp.GT, exp.GTE, exp.Least),
    *(exp.LT, exp.LTE, exp.Max, exp.Min, exp.Ordered),
)


def bottom_up(tree: exp.Expr) -> list[exp.Expr]:
    """The nodes that are still to rewrite, each after its operands."""
    return [node for node in reversed(list(tree.dfs())) if not is_lowered(node)]


def quote_names(tree: exp.Expr) -> None:
    for name in tree.find_all(exp.Identifier):
        name.set("quoted", needs_quotes(name.name))


def prepare(tree: exp.Expr, types: Mapping[str, DataType]) -> None:
    """Give each expression a built-in type, and undo what sqlglot does to subscripts and `/`."""
    for node in bottom_up(tree):
        if isinstance(node, exp.Bracket) and not node.args.get("offset"):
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
