"""Writing templates for DuckDB, and keeping track of the macros that they call."""

import re
from collections.abc import Iterable, Mapping
from textwrap import indent
from typing import ClassVar

from sqlglot import exp
from sqlglot.generator import Generator

from lineage.compiler.dialects.base import HELPER_SCHEMA, Support
from lineage.compiler.dialects.duckdb import division, numerics
from lineage.compiler.dialects.duckdb.binding import bound, without_invoke
from lineage.compiler.dialects.duckdb.from_items import from_item
from lineage.compiler.dialects.rewriting.helpers import helpers
from lineage.compiler.dialects.rewriting.queries import row_limit
from lineage.compiler.dialects.rewriting.rules import Rules
from lineage.compiler.dialects.rewriting.templates import QUOTED, leaf
from lineage.compiler.dialects.rewriting.types import type_sql
from lineage.compiler.dialects.rewriting.writer import Aggregate, Rewrites, Writer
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


def _limit(_: Writer, node: exp.Expr) -> exp.Expr:
    """SQLMesh cannot read LIMIT ALL."""
    return exp.Limit(expression=row_limit(node) or exp.Null())


class MacroWriter(Writer):
    rules = Rules(division.RULES, numerics.RULES)
    rewrites: ClassVar[Rewrites] = {
        **dict.fromkeys((exp.Lateral, exp.Table, exp.Unnest), from_item),
        **dict.fromkeys((exp.Fetch, exp.Limit), _limit),
        **numerics.REWRITES,
    }

    def __init__(self, generator: Generator, *, standalone: bool) -> None:
        super().__init__(generator)
        self._standalone = standalone
        self._used: dict[str, None] = {}

    def _bind(self, values: Mapping[str, str], body: str) -> str:
        return bound(values, body)

    def own_conversion(self, value: exp.Expr, target: DataType) -> exp.Expr | None:
        return numerics.converted(self, value, target)

    def attempt(self, template: str, value: exp.Expr) -> exp.Expr:
        """A leaf that is NULL where the template fails. TRY refuses to hold a call of `error`."""
        inlined = MacroWriter(self._generator, standalone=True).link(template).replace("$1", "_1")
        lenient = _ERROR.sub(lambda found: "nullif(NULL, " if found[1] else found[0], inlined)
        return leaf(bound({"_1": self.write(value)}, f"TRY({lenient})"))

    def partition_key(self, key: exp.Expr) -> exp.Expr:
        """DuckDB 2 refuses one that can call `error`, so there a cast of the message fails."""
        inlined = MacroWriter(self._generator, standalone=True).link(self.write(key))
        if not any(_ERROR.findall(inlined)):
            return key
        failing = "invoke(lambda _why: CASE WHEN CAST(_why AS BOOLEAN) THEN NULL END, "
        return leaf(without_invoke(_ERROR.sub(lambda e: failing if e[1] else e[0], inlined)))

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
        return without_invoke(_CALL.sub(lambda c: self._call(c[1]) if c[1] else c[0], template))

    def _call(self, name: str) -> str:
        _, parameters, body = _MACROS[name]
        if self._standalone:
            body = self.link(body)
            return f"invoke(lambda {parameters}: {body}, " if parameters else f"({body}"
        if name not in self._used:
            self.link(body)
            self._used[name] = None
        return f"{HELPER_SCHEMA}.{name}("

    def support(self) -> list[Support]:
        return [self._support(name) for name in self._used]

    def _support(self, name: str) -> Support:
        # DuckDB copies a macro's arguments into its body; through a lambda they are computed once.
        _, parameters, body = _MACROS[name]
        # Parameters that begin with `_` are copied: that is quicker to plan, where it costs little.
        values = {parameter: f"_{parameter}" for parameter in re.findall(r"\b[a-z]\w*", parameters)}
        term = "\n" + indent(without_invoke(body), "  ")
        term = bound(values, term) if values else term
        text = f"({', '.join(values.values()) or parameters}) AS {term}"
        return macro_support(HELPER_SCHEMA, name, f"{HELPER_SCHEMA}.{name}", [text])
