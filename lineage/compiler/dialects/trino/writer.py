"""Trino's vocabulary, and what it spells in its own way."""

from collections.abc import Mapping, Sequence

from lineage.compiler.dialects.inlining.forms import ANY_CASE, FORMS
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

    def _bind(self, values: Mapping[str, str], body: str) -> str:
        """An aggregate may not be inside a lambda, as a third value would be."""
        if len(values) < 3:
            return super()._bind(values, body)
        fields = {name: f"_all[{at}]" for at, name in enumerate(values, 1)}
        row = f"ROW({', '.join(values.values())})"
        return super()._bind({"_all": row}, super()._bind(fields, body))

    def _rows(self, lists: Sequence[str], is_numbered: bool) -> str:
        return f"UNNEST({', '.join(lists)})" + " WITH ORDINALITY" * is_numbered
