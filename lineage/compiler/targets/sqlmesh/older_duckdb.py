"""SQL for DuckDB 1, which SQLMesh requires. For `invoke`, it can map a list of one item.

>>> for_duckdb_1("invoke(lambda a: a * a, x + 1)")
'list_transform([x + 1], lambda a: a * a)[1]'
"""

import re
from typing import NamedTuple

from sqlglot import exp

from lineage.compiler import trees
from lineage.compiler.dialects import Support, native
from lineage.compiler.dialects.base import HELPER_SCHEMA
from lineage.compiler.dialects.duckdb import DuckDB
from lineage.compiler.dialects.refusal import Owner
from lineage.compiler.dialects.rewriting.templates import QUOTED
from lineage.sql.annotations import function_of, set_type, type_of
from lineage.sql.names import call_name

QUOTES = rf"\b[eE]'(?:[^'\\]|\\.|'')*'|{QUOTED}"
_TOKEN = re.compile(
    rf"{QUOTES}"
    rf"""|(?P<open>\binvoke\(\s*lambda (?P<names>(?:{QUOTED}|[\w, ])+):|[(\[{{])"""
    r"|(?P<close>[)\]}])|(?P<comma>,)|\w+|.",
    re.DOTALL,
)
_NAME = re.compile(rf"{QUOTED}|\w+")
_RESPELT = {"decimal_division(": "lineage.decimal_division(", "LIMIT ALL": "LIMIT NULL"}
_RESPELLING = re.compile(rf"{QUOTES}|(?<![\w.])(?:{'|'.join(map(re.escape, _RESPELT))})", re.DOTALL)

# As our SQL calls it: for 20 places, and with room in the dividend for the divisor's places.
DIVISION = """\
CREATE OR REPLACE MACRO lineage.decimal_division(_a, _b, _places) AS invoke(lambda a, b, written:
  invoke(lambda units, divisor, shift:
    CAST(sign(a) * sign(b) * ((units * shift + divisor // 2) // divisor) AS DECIMAL(38, 0))
      * 0.00000000000000000001,
    CAST(replace(CAST(CAST(abs(a) AS DECIMAL(38, 20)) AS VARCHAR), '.', '') AS HUGEINT),
    CAST(replace(written, '.', '') AS HUGEINT),
    CAST('1' || repeat('0', length(split_part(written, '.', 2))) AS HUGEINT)),
  _a, _b, CAST(abs(_b) AS VARCHAR))"""


class OlderDuckDB(DuckDB):
    """Its text still has to go through `for_duckdb_1`."""

    def support(self) -> list[Support]:
        supports = super().support()
        if not any(support.name in ("quotient", "divide") for support in supports):
            return supports
        name = "decimal_division"
        drop = f"DROP MACRO IF EXISTS {HELPER_SCHEMA}.{name}"
        return [Support("macro", HELPER_SCHEMA, name, DIVISION, drop), *supports]

    def _lower(self, tree: exp.Expr, owner: Owner) -> exp.Expr:
        if not owner or owner.dialect == "postgres":
            tree = tree.copy()
            for node in reversed(list(tree.find_all(exp.Div, exp.Mod, exp.IntDiv, exp.Anonymous))):
                _guard_division(node)
        return super()._lower(tree, owner)


def _guard_division(node: exp.Expr) -> None:
    """DuckDB 1 gives NULL for a division by zero, where a run stops."""
    operands = [node.this, node.expression] if isinstance(node, exp.Binary) else node.expressions
    if isinstance(node, exp.Anonymous) and (
        call_name(node) not in ("div", "mod") or function_of(node)
    ):
        return
    dividend, divisor = operands
    if divisor.is_string or (divisor.is_number and divisor.to_py()):
        return
    is_zero = trees.equals(divisor.copy(), exp.Literal.number(0))
    fails = trees.all_of([is_zero, trees.is_set(dividend.copy())])
    error = native(exp.Anonymous(this="error", expressions=[trees.text("division by zero")]))
    guarded = trees.case((fails, set_type(error, type_of(divisor))), otherwise=divisor.copy())
    divisor.replace(set_type(guarded, type_of(divisor)))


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
        if len(values) == 1:
            return _applied(self.names[0], body, values[0])
        # All values are computed outside any lambda, where no parameter can hide a column.
        for number, name in enumerate(self.names):
            body = _applied(name, body, f"_given.v{number}")
        fields = ", ".join(f"'v{number}': {value}" for number, value in enumerate(values))
        return _applied("_given", body, f"{{{fields}}}")


def for_duckdb_1(sql: str) -> str:
    stack = [_Brackets("", [], [[]])]
    for token in _TOKEN.finditer(_RESPELLING.sub(lambda m: _RESPELT.get(m[0], m[0]), sql)):
        if token["open"]:
            stack.append(_Brackets(token[0], _NAME.findall(token["names"] or ""), [[]]))
        elif token["comma"]:
            stack[-1].items.append([])
        else:
            text = stack.pop().closed(token[0]) if token["close"] else token[0]
            stack[-1].items[-1].append(text)
    return stack[0].closed("")


def _applied(name: str, body: str, value: str) -> str:
    return f"list_transform([{value}], lambda {name}: {body})[1]"
