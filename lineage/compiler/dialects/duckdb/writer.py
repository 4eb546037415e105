"""Writing templates for DuckDB, and keeping track of the macros that they call."""

import re
from collections.abc import Iterable, Mapping, Sequence
from textwrap import indent
from typing import ClassVar

from sqlglot import exp
from sqlglot.generator import Generator

from lineage.compiler.dialects.base import HELPER_SCHEMA, Support
from lineage.compiler.dialects.duckdb import numerics, stops
from lineage.compiler.dialects.duckdb.binding import bound, renamed, without_invoke
from lineage.compiler.dialects.duckdb.from_items import from_item
from lineage.compiler.dialects.duckdb.row_membership import rows_in
from lineage.compiler.dialects.rewriting.helpers import helpers
from lineage.compiler.dialects.rewriting.queries import row_limit
from lineage.compiler.dialects.rewriting.rules import Rules
from lineage.compiler.dialects.rewriting.templates import (
    QUOTED,
    holes_of,
    is_in_lambda,
    leaf,
    repeated,
)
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


def _is_constant(node: exp.Expr) -> bool:
    return isinstance(node, (exp.Literal, exp.Null, exp.Boolean)) or bool(node.meta_get("constant"))


def _limit(_: Writer, node: exp.Expr) -> exp.Expr:
    """SQLMesh cannot read LIMIT ALL."""
    return exp.Limit(expression=row_limit(node) or exp.Null())


class MacroWriter(Writer):
    rules = Rules(numerics.RULES, stops.RULES)
    rewrites: ClassVar[Rewrites] = {
        **dict.fromkeys((exp.Lateral, exp.Table, exp.Unnest), from_item),
        **dict.fromkeys((exp.Fetch, exp.Limit), _limit),
        **numerics.REWRITES,
        exp.In: rows_in,
    }

    def __init__(self, generator: Generator, *, standalone: bool) -> None:
        super().__init__(generator)
        self._standalone = standalone
        self._used: dict[str, None] = {}

    def _to_bind(self, linked: str, operands: Sequence[exp.Expr]) -> list[int]:
        """Inside a lambda, DuckDB 1 does not find the columns of an outer query."""
        varying = [n for n in holes_of(linked) if not _is_constant(operands[n - 1])]
        has_lambda = repeated(linked, operands) or any(is_in_lambda(linked, n) for n in varying)
        return varying if has_lambda else []

    def _bind(self, values: Mapping[str, str], body: str) -> str:
        return bound(values, body)

    def own_conversion(self, value: exp.Expr, target: DataType) -> exp.Expr | None:
        return numerics.converted(self, value, target)

    def attempt(self, template: str, value: exp.Expr) -> exp.Expr:
        """A leaf that is NULL where the template fails. TRY refuses to hold a call of `error`."""
        inlined = MacroWriter(self._generator, standalone=True).link(template).replace("$1", "_1")
        lenient = _ERROR.sub(lambda found: "nullif(NULL, " if found[1] else found[0], inlined)
        return leaf(bound({"_1": self.write(value)}, f"TRY({lenient})"))

    def window_key(self, key: exp.Expr) -> exp.Expr:
        """DuckDB 2 refuses one that can call `error`, so there a cast of the message fails."""
        key = numerics.window_key(self, key)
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
        linked = _CALL.sub(lambda c: self._call(c[1]) if c[1] else c[0], without_invoke(template))
        return without_invoke(linked)

    def _call(self, name: str) -> str:
        _, parameters, body = _MACROS[name]
        if self._standalone:
            # Under these names, none is taken for a word of the macros that the body calls.
            own = {name: f"_given_{name}" for name in re.findall(r"\w+", parameters)}
            body = self.link(renamed(without_invoke(body), own))
            return f"invoke(lambda {', '.join(own.values())}: {body}, " if own else f"({body}"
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
