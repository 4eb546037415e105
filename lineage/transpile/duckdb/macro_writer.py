"""Writing templates for DuckDB, and keeping track of the macros that they call."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from textwrap import indent
from typing import ClassVar

from sqlglot import exp
from sqlglot.generator import Generator

from lineage.model import DataType
from lineage.model.dbt_meta import IMPLIED_CAST
from lineage.sql.annotations import set_type, type_of
from lineage.transpile.dialect import HELPER_SCHEMA, Support
from lineage.transpile.duckdb import numerics
from lineage.transpile.duckdb.lambdas import HELPERS, bound, without_invoke, without_macros
from lineage.transpile.expressions.comparisons import in_list, members
from lineage.transpile.expressions.query_parts import clause_of, listed_calls, row_limit
from lineage.transpile.expressions.stored_types import type_sql
from lineage.transpile.expressions.template_writer import Aggregate, Rewrites, Writer
from lineage.transpile.macros import Macro
from lineage.transpile.sql_text import called_names, replace_calls
from lineage.transpile.templates import (
    hole_counts,
    holes_in_lambda,
    is_simple,
    leaf,
    repeated,
    within,
)
from lineage.transpile.unsupported import Unsupported


def from_item(writer: Writer, node: exp.Expr) -> exp.Expr:
    """Calls in FROM become a subquery, in whose select list they advance together."""
    calls, is_numbered = listed_calls(writer, node)
    if not calls:
        return node
    columns = [text for call in calls for text in _columns(call)]
    if is_numbered:
        lengths = ", ".join(f"len({call.meta_get('items') or '[1]'})" for call in calls)
        columns.append(f"unnest(range(1, greatest({lengths}) + 1))")
    source = f" FROM {calls[0].name}" if calls[0].meta_get("table") else ""
    if source and len(columns) > 1:
        raise Unsupported("a SQL function that returns rows, WITH ORDINALITY or in ROWS FROM")
    rows = exp.Subquery(
        this=leaf(f"SELECT {', '.join(columns)}{source}"), alias=node.args.get("alias")
    )
    rows.set("joins", node.args.get("joins"))
    return rows


def _columns(call: exp.Expr) -> list[str]:
    datatype = type_of(call)
    if call.meta_get("table"):
        return ["*"]
    if datatype and datatype.fields:
        items = call.meta_get("items")
        return [f"unnest({items}, max_depth := 2)" if items else f"unnest({call.name})"]
    return [call.name]


def rows_in(writer: Writer, node: exp.Expr) -> exp.Expr:
    """It is NULL only if a row differs in nothing but NULLs, of its own or on the left."""
    result, query = in_list(writer, node), node.args.get("query")
    left = members(node.this)
    only_filters = isinstance(clause_of(node), (exp.Where, exp.Having, exp.Join))
    if not (query and left) or only_filters or not _are_of_one_row(node, left):
        return result
    values = [f"({writer.write(value)})" for value in left]
    names = [f"_item{number}" for number in range(len(left))]
    same = " AND ".join(f"{value} = {name}" for value, name in zip(values, names, strict=True))
    # Asked apart, each compares only its few rows that have a NULL with all of the other side.
    unknown = " OR ".join(
        f"EXISTS (SELECT 1 FROM {writer.write(query)} AS _rows({', '.join(names)})"
        f" WHERE ({' OR '.join(f'{one} IS NULL' for one in side)}) AND ({same}) IS NULL)"
        for side in (names, values)
    )
    return leaf(f"CASE WHEN {writer.write(result)} THEN true WHEN NOT ({unknown}) THEN false END")


def _are_of_one_row(node: exp.Expr, values: list[exp.Expr]) -> bool:
    """An aggregate or a window function cannot move into a subquery."""
    return all(map(is_simple, values)) or bool(node.find_ancestor(exp.Where, exp.Join))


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


def _without_error(text: str, new: Callable[[str], str]) -> str:
    """Each call of `error` gives way to what `new` makes of its message."""
    return replace_calls(text, lambda name, operands: new(*operands) if name == "error" else None)


class MacroWriter(Writer):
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

    def _to_bind(self, translated: str, operands: Sequence[exp.Expr]) -> list[int]:
        """Inside a lambda, DuckDB 1 does not find the columns of an outer query."""
        varying = [n for n in hole_counts(translated) if not _is_constant(operands[n - 1])]
        has_lambda = repeated(translated, operands) or holes_in_lambda(translated).intersection(
            varying
        )
        return varying if has_lambda else []

    def _bind(self, values: Mapping[str, str], body: str) -> str:
        return bound(values, body)

    def own_conversion(self, value: exp.Expr, target: DataType) -> exp.Expr | None:
        return numerics.converted(self, value, target)

    def attempt(self, template: str, value: exp.Expr) -> exp.Expr:
        """A leaf that is NULL where the template fails. TRY refuses to hold a call of `error`."""
        inlined = without_macros(within(template, "_1"))
        lenient = _without_error(inlined, lambda message: f"nullif(NULL, {message})")
        return leaf(bound({"_1": self.write(value)}, f"TRY({lenient})"))

    def window_key(self, key: exp.Expr) -> exp.Expr:
        """DuckDB 2 refuses one that can call `error`, so there a cast of the message fails."""
        key = numerics.window_key(self, key)
        inlined = without_macros(self.write(key))
        if "error" not in called_names(inlined):
            return key
        failing = "CASE WHEN CAST(_why AS BOOLEAN) THEN NULL END"
        return leaf(_without_error(inlined, lambda message: bound({"_why": message}, failing)))

    # With these three, the SQL has the model's edges when it is read back from dbt's manifest.

    def sorted_aggregate(self, call: Aggregate, key: exp.Expr) -> str:
        is_text = call.name == "string_agg"
        value = self.write(key) if is_text else call.operands[0]
        items = f"list_sort(array_agg(DISTINCT {value}){call.clauses}, 'ASC', 'NULLS LAST')"
        return f"list_aggr({items}, 'string_agg', {call.operands[1]})" if is_text else items

    def idle_cast(self, column: exp.Expr, datatype: DataType) -> exp.Expr:
        if datatype.name == "record" or datatype.fields:
            return column
        cast = leaf(f"CAST({self.write(column)} AS {type_sql(datatype)})", simple=True)
        return set_type(cast, type_of(column))

    def implied_cast(self, converted: exp.Expr) -> exp.Expr:
        return set_type(leaf(f"{self.write(converted)} /* {IMPLIED_CAST} */"), type_of(converted))

    def translate(self, template: str) -> str:
        """Note the macros that a template calls, or write them in place."""
        if self._standalone:
            return without_macros(template)
        self._use(template)
        return without_invoke(template)

    def _use(self, text: str) -> None:
        for name in called_names(text):
            if name in HELPERS and name not in self._used:
                self._use(HELPERS[name].body)
                self._used[name] = None

    def support(self) -> list[Support]:
        return [_helper_support(HELPERS[name]) for name in self._used]


def _helper_support(macro: Macro) -> Support:
    # DuckDB copies a macro's arguments into its body; through a lambda they are computed once.
    # Parameters that begin with `_` are copied: that is quicker to plan, where it costs little.
    values = {name: f"_{name}" for name in macro.parameters if not name.startswith("_")}
    term = "\n" + indent(without_invoke(macro.body), "  ")
    term = bound(values, term) if values else term
    text = f"({', '.join(values.values() or macro.parameters)}) AS {term}"
    return macro_support(HELPER_SCHEMA, macro.name.partition(".")[2], macro.name, [text])
