"""Trino's SQL, for `lineage compile`."""

from collections.abc import Sequence

from sqlglot import exp

from lineage.compiler.dialects.inlining import Inlining
from lineage.compiler.dialects.inlining.forms import ANY_CASE, FORMS
from lineage.compiler.dialects.inlining.reshaping import first_by_aggregate
from lineage.compiler.dialects.inlining.translating import Vocabulary
from lineage.compiler.dialects.inlining.writer import SAME, InlineWriter, macros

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

    def _rows(self, lists: Sequence[str], is_numbered: bool) -> str:
        return f"UNNEST({', '.join(lists)})" + " WITH ORDINALITY" * is_numbered


def _plain_unnest(select: exp.Select) -> None:
    """UNNEST reads the items before it without LATERAL, and refuses that word."""
    for join in select.args.get("joins") or ():
        if isinstance(item := join.this, exp.Lateral) and isinstance(item.this, exp.Unnest):
            item.this.set("alias", item.args.get("alias") or item.this.args.get("alias"))
            item.replace(item.this)


class Trino(Inlining):
    name = "trino"
    writer = TrinoWriter
    passes = (first_by_aggregate, _plain_unnest)
