"""Trino's SQL, for `lineage compile`."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from lineage.compiler.dialects.inlining import Inlining
from lineage.compiler.dialects.inlining.forms import ANY_CASE, FORMS
from lineage.compiler.dialects.inlining.layers import own_nodes
from lineage.compiler.dialects.inlining.reshaping import first_by_aggregate
from lineage.compiler.dialects.inlining.translating import Vocabulary
from lineage.compiler.dialects.inlining.writer import SAME, InlineWriter, macros
from lineage.compiler.dialects.refusal import Unsupported
from lineage.sql.annotations import set_type, type_of
from lineage.sql.builtins.calls import as_call

_TYPES = {
    **{name: name for name in "BIGINT BOOLEAN DATE DOUBLE INTEGER SMALLINT".split()},
    **dict.fromkeys(("JSON", "UUID", "VARCHAR"), "VARCHAR"),
    "BLOB": "VARBINARY",
    "FLOAT": "REAL",
    "INTERVAL": "ARRAY(BIGINT)",
    "TIMESTAMP": "TIMESTAMP(6)",
    "TIMESTAMPTZ": "TIMESTAMP(6) WITH TIME ZONE",
}


class TrinoWriter(InlineWriter):
    vocabulary = Vocabulary(
        macros(__package__),
        SAME | {"bitwise_and", "bitwise_or", "ceil", "floor", "starts_with", "strpos", "week"},
        FORMS,
        _TYPES,
        array_type="ARRAY({})",
        array="ARRAY[{}]",
        first="{}[1]",
    )

    def link(self, template: str) -> str:
        return super().link(template).replace(ANY_CASE, "(?i")

    def _bind(self, values: Mapping[str, str], body: str) -> str:
        """An aggregate may not be inside a lambda, as a third value would be."""
        if len(values) < 3:
            return super()._bind(values, body)
        fields = {name: f"_all[{at}]" for at, name in enumerate(values, 1)}
        row = f"ROW({', '.join(values.values())})"
        return super()._bind({"_all": row}, super()._bind(fields, body))

    def _rows(self, lists: Sequence[str], is_numbered: bool) -> str:
        return f"UNNEST({', '.join(lists)})" + " WITH ORDINALITY" * is_numbered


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


class Trino(Inlining):
    name = "trino"
    writer = TrinoWriter
    passes = (first_by_aggregate, _plain_unnest, _unfiltered_windows)
