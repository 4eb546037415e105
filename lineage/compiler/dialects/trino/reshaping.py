"""The shapes of query that only Trino needs changed."""

from sqlglot import exp

from lineage.compiler.dialects.marks import is_lowered, native
from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.reshaping import Pass
from lineage.compiler.dialects.reshaping.scopes import own_nodes
from lineage.compiler.dialects.rewriting.queries import own_references
from lineage.compiler.dialects.rewriting.rules import family
from lineage.sql.annotations import set_type, type_of
from lineage.sql.builtins.calls import as_call

_WITH_ONE_TEXT = ("boolean", "char", "date", "int", "json", "numeric", "text", "timestamp", "uuid")
"""The types whose values are equal just when they are equal as JSON."""


def _plain_unnest(select: exp.Select) -> None:
    """UNNEST reads the items before it without LATERAL, and refuses that word."""
    for join in select.args.get("joins") or ():
        if isinstance(item := join.this, exp.Lateral) and isinstance(item.this, exp.Unnest):
            item.this.set("alias", item.args.get("alias") or item.this.args.get("alias"))
            item.replace(item.this)
        is_listed = isinstance(join.this, exp.Unnest) or isinstance(join.this.this, exp.Func)
        if is_listed and join.side and join.args.get("on") != exp.true():
            what = "an outer join of a function's rows with a condition"
            raise Unsupported(what, "join ON true, and test the rows afterwards", join)


def _unfiltered_windows(select: exp.Select) -> None:
    """A window takes no FILTER, so the other rows' values become NULL, which most pass over."""
    for node in list(own_nodes(select)):
        call = (
            isinstance(node, exp.Filter)
            and isinstance(node.parent, exp.Window)
            and as_call(node.this)
        )
        if not call:
            continue
        if call.name.endswith(("array_agg", "json_agg", "jsonb_agg")):
            raise Unsupported(f"{call.name} with FILTER and OVER", node=node)
        if not call.operands:
            node.this.set("this", exp.Literal.number(1))
        value = (call.operands or [node.this.this])[0]
        chosen = exp.Case(ifs=[exp.If(this=node.expression.this, true=value.copy())])
        value.replace(set_type(chosen, type_of(value)))
        node.replace(node.this)


def _hashed_keys(select: exp.Select) -> None:
    """Trino joins by IS NOT DISTINCT FROM in a nested loop, so a look-up compares texts."""
    for test in list(own_nodes(select, "where", "joins")):
        is_lookup = isinstance(test, exp.NullSafeEQ) and is_lowered(test)
        datatype = type_of(test.expression) if is_lookup else None
        if datatype and family(datatype.element or datatype) in _WITH_ONE_TEXT:
            same = exp.EQ(this=_as_json(test.this), expression=_as_json(test.expression))
            test.replace(native(same))
        elif datatype:  # Trino would sort the keys for a filter, and cannot if an array holds NULL
            test.replace(native(exp.Coalesce(this=test.copy(), expressions=[exp.false()])))


def _as_json(value: exp.Expr) -> exp.Expr:
    """Text that is never NULL."""
    listed = exp.Array(expressions=[value.copy()])
    cast = exp.Cast(this=native(listed), to=exp.Var(this="JSON"))
    return native(exp.Anonymous(this="json_format", expressions=[native(cast)]))


def _refuse_recursion(select: exp.Select) -> None:
    """Trino writes out each step, and stops at the tenth."""
    if own_references(cte := select.find_ancestor(exp.CTE)):
        raise Unsupported("a recursive query", node=cte)


PASSES: tuple[Pass, ...] = (_refuse_recursion, _plain_unnest, _unfiltered_windows, _hashed_keys)
