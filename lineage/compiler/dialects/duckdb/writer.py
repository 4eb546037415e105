"""Writing templates for DuckDB, and keeping track of the macros that they call."""

import re
from collections.abc import Iterable, Mapping
from textwrap import indent

from sqlglot import exp
from sqlglot.generator import Generator

from lineage.compiler.dialects.base import HELPER_SCHEMA, Support
from lineage.compiler.dialects.duckdb.from_items import from_item
from lineage.compiler.dialects.rewriting.helpers import helpers
from lineage.compiler.dialects.rewriting.templates import QUOTED, leaf
from lineage.compiler.dialects.rewriting.types import type_sql
from lineage.compiler.dialects.rewriting.writer import Aggregate, Writer
from lineage.model import DataType
from lineage.model.dbt_meta import IMPLIED_CAST
from lineage.sql.annotations import set_type, type_of

_CALL = re.compile(rf"{QUOTED}|\b{HELPER_SCHEMA}\.(\w+)\(")
_ERROR = re.compile(rf"{QUOTED}|\b(error)\(")
_MACROS = {macro.name: macro for macro in helpers()}


def macro_support(
    schema: str | None, name: str, full_name: str, overloads: Iterable[str]
) -> Support:
    create = f"CREATE OR REPLACE MACRO {full_name}" + ",\n".join(overloads)
    return Support("macro", schema, name, create, f"DROP MACRO IF EXISTS {full_name}")


class MacroWriter(Writer):
    rewrites = dict.fromkeys((exp.Lateral, exp.Table, exp.Unnest), from_item)

    def __init__(self, generator: Generator, *, standalone: bool) -> None:
        super().__init__(generator)
        self._standalone = standalone
        self._used: dict[str, None] = {}

    def _bind(self, values: Mapping[str, str], body: str) -> str:
        return f"invoke(lambda {', '.join(values)}: {body}, {', '.join(values.values())})"

    def attempt(self, template: str, value: exp.Expr) -> exp.Expr:
        """A leaf that is NULL where the template fails. TRY refuses to hold a call of `error`."""
        inlined = MacroWriter(self._generator, standalone=True).link(template).replace("$1", "_1")
        lenient = _ERROR.sub(lambda found: "nullif(NULL, " if found[1] else found[0], inlined)
        return leaf(f"invoke(lambda _1: TRY({lenient}), {self.write(value)})")

    # With these three, the SQL has the model's edges when it is read back from dbt's manifest.

    def sorted_aggregate(self, call: Aggregate, key: exp.Expr) -> str:
        is_text = call.name == "string_agg"
        value = self.write(key) if is_text else call.operands
        items = f"list_sort(array_agg(DISTINCT {value}){call.clauses}, 'ASC', 'NULLS LAST')"
        separator = call.operands.removeprefix(value)
        return f"list_aggr({items}, 'string_agg'{separator})" if is_text else items

    def idle_cast(self, column: exp.Expr, datatype: DataType) -> exp.Expr:
        if datatype.name == "record" or datatype.fields:
            return column
        cast = leaf(f"CAST({self.write(column)} AS {type_sql(datatype)})", simple=True)
        return set_type(cast, type_of(column))

    def implied_cast(self, converted: exp.Expr) -> exp.Expr:
        return set_type(leaf(f"{self.write(converted)} /* {IMPLIED_CAST} */"), type_of(converted))

    def link(self, template: str) -> str:
        """Note the macros that a template calls, or write them in place."""
        return _CALL.sub(lambda call: self._call(call[1]) if call[1] else call[0], template)

    def _call(self, name: str) -> str:
        _, parameters, body = _MACROS[name]
        if self._standalone:
            return f"invoke(lambda {parameters}: {self.link(body)}, "
        if name not in self._used:
            self.link(body)
            self._used[name] = None
        return f"{HELPER_SCHEMA}.{name}("

    def support(self) -> list[Support]:
        return [self._support(name) for name in self._used]

    def _support(self, name: str) -> Support:
        # DuckDB copies a macro's arguments into its body; through a lambda they are computed once.
        _, parameters, body = _MACROS[name]
        outer = re.sub(r"\w+", r"_\g<0>", parameters)
        text = f"({outer}) AS invoke(lambda {parameters}:\n{indent(body, '  ')},\n  {outer})"
        return macro_support(HELPER_SCHEMA, name, f"{HELPER_SCHEMA}.{name}", [text])
