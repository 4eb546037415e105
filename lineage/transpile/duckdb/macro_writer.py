"""Writing templates for DuckDB, and keeping track of the macros that they call.

Templates write that as `invoke(lambda a: ..., value)`, a function that only DuckDB 2 has. Every
version can map a list of one item:

>>> without_invoke("invoke(lambda a: a * a, x + 1)")
'list_transform([x + 1], lambda _v1: _v1 * _v1)[1:1][1]'
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from textwrap import indent
from typing import ClassVar, NamedTuple

from sqlglot import exp
from sqlglot.generator import Generator

from lineage.model import DataType
from lineage.model.dbt_meta import IMPLIED_CAST
from lineage.sql.annotations import set_type, type_of
from lineage.transpile.dialect import HELPER_SCHEMA, Support
from lineage.transpile.duckdb import numerics, range_checks
from lineage.transpile.expressions.comparisons import in_list, members
from lineage.transpile.expressions.query_parts import listed_calls, row_limit
from lineage.transpile.expressions.rule_tables import Rules
from lineage.transpile.expressions.stored_types import type_sql
from lineage.transpile.expressions.template_writer import Aggregate, Rewrites, Writer
from lineage.transpile.expressions.templates import (
    QUOTED,
    helpers,
    holes_of,
    is_in_lambda,
    is_simple,
    leaf,
    repeated,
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
    if not (query and left) or _only_filters(node) or not _are_of_one_row(node, left):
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


def _only_filters(node: exp.Expr) -> bool:
    """There NULL and false are alike."""
    while isinstance(node.parent, (exp.And, exp.Or, exp.Paren)):
        node = node.parent
    return isinstance(node.parent, (exp.Where, exp.Having, exp.Join))


def _are_of_one_row(node: exp.Expr, values: list[exp.Expr]) -> bool:
    """An aggregate or a window function cannot move into a subquery."""
    return all(map(is_simple, values)) or bool(node.find_ancestor(exp.Where, exp.Join))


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
    rules = Rules(numerics.RULES, range_checks.RULES)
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


_TOKEN = re.compile(
    rf"{QUOTED}|(?P<open>\binvoke\(\s*lambda (?P<names>[\w, ]+):|[(\[{{])"
    r"|(?P<close>[)\]}])|(?P<comma>,)|\w+|.",
    re.DOTALL,
)
_NAME = re.compile(rf"(\.?(?:{QUOTED}|\$?\w+)\(?)(?:(?<!\()\.(\w+)\b(?!\())?")
"""A word and its field. After a dot, or before a parenthesis, the word is no variable."""
_VARIABLE = re.compile(r"\b_v(\d+)\b")


def bound(values: Mapping[str, str], body: str) -> str:
    """A term in which the names stand for their values. Those stay outside the lambda.

    >>> bound({"a": "x", "b": "y"}, "a + b")
    'list_transform([row(x, y)], lambda _v1: _v1[1] + _v1[2])[1:1][1]'
    """
    variable = f"_v{max(map(int, _VARIABLE.findall(body)), default=0) + 1}"
    item, places = "".join(values.values()), dict.fromkeys(values, variable)
    if len(values) > 1:
        # In a correlated subquery, DuckDB 1 can lose the names of a struct's fields.
        item = f"row({', '.join(values.values())})"
        places = {name: f"{variable}[{n}]" for n, name in enumerate(values, 1)}
    # The slice tells DuckDB 1 that this can fail, or it would compute it before an earlier filter.
    return f"list_transform([{item}], lambda {variable}: {renamed(body, places)})[1:1][1]"


def renamed(body: str, terms: Mapping[str, str]) -> str:
    def term(name: re.Match[str]) -> str:
        # In HAVING, DuckDB would take `variable.field` for a column.
        field = f"['{name[2]}']" if name[2] else ""
        return terms[name[1]] + field if name[1] in terms else name[0]

    return _NAME.sub(term, body)


class _Brackets(NamedTuple):
    opening: str
    names: list[str]
    """A lambda's parameters, if these are the brackets of `invoke`."""
    items: list[list[str]]

    def closed(self, closing: str) -> str:
        items = ["".join(item) for item in self.items]
        if not self.names:
            return self.opening + ",".join(items) + closing
        body, *values = (item.strip() for item in items)
        return bound(dict(zip(self.names, values, strict=True)), body)


def without_invoke(template: str) -> str:
    if "invoke(" not in template:
        return template
    stack = [_Brackets("", [], [[]])]
    for token in _TOKEN.finditer(template):
        if token["open"]:
            stack.append(_Brackets(token[0], re.findall(r"\w+", token["names"] or ""), [[]]))
        elif token["comma"]:
            stack[-1].items.append([])
        else:
            text = stack.pop().closed(token[0]) if token["close"] else token[0]
            stack[-1].items[-1].append(text)
    return stack[0].closed("")
