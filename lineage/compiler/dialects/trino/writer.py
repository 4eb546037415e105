"""Trino's vocabulary, and what it spells in its own way."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from sqlglot import exp

from lineage.compiler.dialects.inlining.rules import TABLES
from lineage.compiler.dialects.inlining.translating import Vocabulary
from lineage.compiler.dialects.inlining.writer import FORMS, SAME, InlineWriter, macros
from lineage.compiler.dialects.rewriting.conversion import convert, kind_of
from lineage.compiler.dialects.rewriting.rules import Rules, family
from lineage.compiler.dialects.rewriting.site import Rule
from lineage.compiler.dialects.rewriting.writer import Rewrites, Writer
from lineage.sql.annotations import type_of
from lineage.sql.inference import branches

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
    return bool(re.fullmatch(r"CAST\('?[-+.\de]+'? AS \w+\)", value.name))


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
    rules = Rules[Rule](*TABLES, {"max: float": "max{lineage.ordered($1)}"})
    vocabulary = Vocabulary(
        macros(__package__),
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
