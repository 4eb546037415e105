"""Trino's SQL, for `lineage compile`."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from sqlglot import exp

from lineage.sql.annotations import set_type, type_of
from lineage.sql.trees import when
from lineage.sql.types.infer_type import branches
from lineage.sql.types.operator_calls import as_call
from lineage.transpile.expressions.casts import convert, kind_of
from lineage.transpile.expressions.engine_writer import Rewrites, Writer
from lineage.transpile.expressions.function_calls import Rule
from lineage.transpile.expressions.query_parts import own_references
from lineage.transpile.expressions.rule_tables import Rules, family
from lineage.transpile.inline import FORMS, SAME, InlineDialect, InlineWriter, macros
from lineage.transpile.inline.expand_macros import Vocabulary
from lineage.transpile.inline.inline_rules import RULES
from lineage.transpile.prepare import is_lowered, native
from lineage.transpile.queries import Pass
from lineage.transpile.queries.column_owners import clause_nodes
from lineage.transpile.unsupported import Unsupported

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
    for node in list(clause_nodes(select)):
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
        chosen = when(node.expression.this, value.copy())
        value.replace(set_type(chosen, type_of(value)))
        node.replace(node.this)


def _hashed_keys(select: exp.Select) -> None:
    """Trino joins by IS NOT DISTINCT FROM in a nested loop, so a look-up compares texts."""
    for test in list(clause_nodes(select, "where", "joins")):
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


_TYPES = {
    **{name: name for name in "BIGINT BOOLEAN DATE DOUBLE INTEGER SMALLINT".split()},
    **dict.fromkeys(("JSON", "UUID", "VARCHAR"), "VARCHAR"),
    "BLOB": "VARBINARY",
    "FLOAT": "REAL",
    "INTERVAL": "ARRAY(BIGINT)",
    "TIMESTAMP": "TIMESTAMP(6)",
    "TIMESTAMPTZ": "TIMESTAMP(6) WITH TIME ZONE",
}


def _is_constant(value: exp.Expr) -> bool:
    """Whether it is the cast of a written number, and so is not NaN."""
    return bool(value.meta_get("constant") or value.meta_get("is_number"))


def _extreme(writer: Writer, node: exp.Expr) -> exp.Expr:
    """GREATEST and LEAST."""
    if family(datatype := type_of(node)) == "float":
        for value in branches(node):
            number = convert(writer, value.copy(), datatype)
            value.replace(writer.fill("lineage.ordered($1)", number, datatype=datatype))
    return InlineWriter.rewrites[type(node)](writer, node)


class TrinoWriter(InlineWriter):
    rewrites: ClassVar[Rewrites] = {
        **InlineWriter.rewrites,
        **dict.fromkeys((exp.Greatest, exp.Least), _extreme),
    }
    vocabulary = Vocabulary(
        macros("trino"),
        SAME | {"bitwise_and", "bitwise_or", "ceil", "floor", "starts_with", "strpos", "week"},
        FORMS,
        _TYPES,
        array_type="ARRAY({})",
        array="ARRAY[{}]",
        first="{}[1]",
    )

    def comparable(self, operands: list[exp.Expr]) -> list[exp.Expr]:
        return [
            self.fill("lineage.ordered($1)", operand)
            if family(kind_of(operand)) == "float" and not _is_constant(operand)
            else operand
            for operand in super().comparable(operands)
        ]

    def _bind(self, values: Mapping[str, str], body: str) -> str:
        """An aggregate may not be inside a lambda, as a third value would be."""
        if len(values) < 3:
            return super()._bind(values, body)
        fields = {name: f"_all[{at}]" for at, name in enumerate(values, 1)}
        row = f"ROW({', '.join(values.values())})"
        return super()._bind({"_all": row}, super()._bind(fields, body))

    def _rows(self, lists: Sequence[str], is_numbered: bool) -> str:
        return f"UNNEST({', '.join(lists)})" + " WITH ORDINALITY" * is_numbered


class Trino(InlineDialect):
    name = "trino"
    writer = TrinoWriter
    passes = PASSES
    rules = Rules[Rule]({"max: float": "max{lineage.ordered($1)}"}, otherwise=RULES)
