"""Bracketing a long sum, product or concatenation in halves, since engines limit a tree's depth."""

from itertools import groupby

from sqlglot import exp

from lineage.model import DataType
from lineage.sql.annotations import set_type, type_of
from lineage.sql.inference import infer
from lineage.sql.types import to_sqlglot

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
            node = node.this.unnest() if isinstance(node.this, exp.Paren) else node.this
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
