"""Rewriting a call of a built-in function or operator by the rule for its overload."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Final, TypeVar

from sqlglot import exp

from lineage.model import DataType
from lineage.sql.annotations import set_type, type_of
from lineage.sql.calls import returns_rows
from lineage.sql.trees import without_parentheses
from lineage.sql.types.builtin_functions import is_builtin, resolve
from lineage.sql.types.coercion import whole_number
from lineage.sql.types.operator_calls import OPERATORS, Call
from lineage.transpile.expressions.casts import coerce, kind_of, unify
from lineage.transpile.expressions.engine_writer import Aggregate, Writer
from lineage.transpile.expressions.query_parts import rows_of
from lineage.transpile.expressions.rule_tables import Rules
from lineage.transpile.expressions.stored_types import type_sql
from lineage.transpile.sql_text import replace_calls, replace_tokens
from lineage.transpile.templates import constant, holes, leaf, substitute, within
from lineage.transpile.unsupported import Inexpressible, Unsupported

SAME: Final = "same"
"""The rule for what DuckDB spells and computes as PostgreSQL does."""


@dataclass
class CallSite:
    """One call that is being rewritten, as its rule sees it."""

    writer: Writer
    node: exp.Expr
    name: str
    operands: list[exp.Expr]
    """Rewritten, but not yet converted."""
    given: list[DataType | None]
    wanted: list[DataType | None]
    """What each operand is converted to before the template takes it. A rule may change that."""
    result: DataType | None
    escape: exp.Expr | None = None
    finish: Callable[[exp.Expr], exp.Expr] | None = None
    """What is still to be done to the filled template. A rule may set it."""

    def converted(self) -> list[exp.Expr]:
        pairs = zip(self.operands, self.wanted, strict=True)
        return [coerce(self.writer, operand, wanted) for operand, wanted in pairs]

    def text(self, number: int) -> str:
        """The operand `$number`, which must be a quoted literal."""
        text = constant(self.operands[number - 1])
        if text is None:
            raise Unsupported(
                f"{self.name} with a computed operand {number}", "write it as a literal"
            )
        return text

    def whole(self, number: int) -> int | None:
        return whole_number(self.operands[number - 1])

    def holes(self, template: Callable[[DataType | None], str], start: int = 1) -> list[str]:
        """A template of each operand's own type, applied to that operand."""
        return [
            within(template(kind_of(operand)), f"${number}")
            for number, operand in enumerate(self.operands, 1)
            if number >= start
        ]


def refused(site: CallSite) -> str:
    """The rule for what one engine cannot do, although a shared rule exists."""
    raise Inexpressible(site.name)


Rule = str | Callable[[CallSite], str]
"""A template, or a function that picks one. `@` is the call's name and `$type` its result's type.

In `sum{$1}` the braces take the call's DISTINCT, ORDER BY, FILTER and OVER.
"""

RuleTable = Mapping[str, Rule]

WRAPPERS = (exp.Escape, exp.Filter, exp.Window, exp.WithinGroup)
"""Syntax that follows a call, and that belongs to it."""

_FOR_ANY_TYPE = frozenset({"+", "-", "*", "max", "min", "sum"})
"""What keeps its meaning, or fails, when we do not know the types of its operands."""
_SORTED = ("array_agg", "string_agg")
"""PostgreSQL finds their distinct values by sorting them, and people rely on that."""
_KEYWORD_CALLS = frozenset({"make_interval"})
_Modifier = TypeVar("_Modifier", exp.Distinct, exp.Order)


def rewrite_call(
    writer: Writer, rules: Rules[Rule], whole: exp.Expr, core: exp.Expr, call: Call
) -> exp.Expr:
    """What replaces `whole`, which is the call `core` with its wrappers."""
    given = [kind_of(operand) for operand in call.operands]
    signature = resolve(call.name, given)
    if not signature and None in given and call.name in _FOR_ANY_TYPE:
        return whole
    rule = signature and rules.find(call.name, signature.overload.parameters)
    if not (signature and rule) or _has_special_operand(call):
        raise _unknown(call, given)
    has_null = any(map(_has_null, call.operands))
    escape = whole.expression if isinstance(whole, exp.Escape) else None
    result = type_of(whole) or signature.result
    site = CallSite(writer, core, *call, given, list(signature.parameters), result, escape)
    for at, parameter in enumerate(signature.overload.parameters):
        if parameter.startswith("anycompatible"):
            site.operands[at] = unify(writer, site.operands[at], site.wanted[at])
    try:
        filled = _applied(rule, site, whole)
    except Inexpressible:
        raise _unknown(call, given) from None
    if site.finish:
        filled = site.finish(filled)
    elif has_null and result and (result.is_text or result.name in ("numeric", "bytea")):
        # DuckDB 1 would give it no type, and then not read the view.
        filled = writer.fill(f"CAST($1 AS {type_sql(result)})", filled)
        filled.meta["has_null"] = True
    if filled is whole:
        return whole
    return set_type(rows_of(writer, filled) if returns_rows(core) else filled, result)


def _applied(rule: Rule, site: CallSite, whole: exp.Expr) -> exp.Expr:
    template = rule if isinstance(rule, str) else rule(site)
    core, operands = site.node, site.converted()
    if template == SAME and type(core) in OPERATORS:
        core.set("this", operands[0])
        core.set("expression", operands[1] if operands[1:] else None)
        return whole
    words = {"$type": type_sql(site.result), "@": site.name, "$*": ", ".join(holes(len(operands)))}
    template = replace_tokens("@($*)" if template == SAME else template, words)
    template = _with_aggregates(site.writer, template, operands, whole, core)
    return site.writer.fill(f"NOT ({template})" if core.args.get("negate") else template, *operands)


def _has_null(operand: exp.Expr) -> bool:
    """Whether it is a written NULL, or a call of one."""
    operand = without_parentheses(operand)
    return isinstance(operand, exp.Null) or bool(operand.meta_get("has_null"))


def _has_special_operand(call: Call) -> bool:
    special = (exp.Variadic,) if call.name in _KEYWORD_CALLS else (exp.Variadic, exp.Kwarg)
    return any(isinstance(operand, special) for operand in call.operands)


def _unknown(call: Call, given: list[DataType | None]) -> Unsupported:
    types = [str(datatype or "?").replace("unknown", "literal") for datatype in given]
    is_operator = not call.name[0].isalpha() and call.name[0] not in '_"'
    what = f"{call.name}({', '.join(types)})"
    if is_operator:
        what = "the operator " + " ".join([*types[:-1], call.name, types[-1]])
    if not is_builtin(call.name):
        return Unsupported(what, f"define {call.name} in the model, as a SQL function")
    if None in given:
        return Unsupported(what, "cast the operand marked ?, or define the table that it is from")
    return Unsupported(what)


def _with_aggregates(
    writer: Writer, template: str, operands: list[exp.Expr], whole: exp.Expr, core: exp.Expr
) -> str:
    """Add each `name{...}` of the template to the operands, and leave a hole for it."""
    own, order = list(operands), modifier(core, exp.Order)
    has_distinct = modifier(core, exp.Distinct) is not None

    @cache
    def hole(name: str, *inside: str) -> str:
        first = inside[0].removeprefix("DISTINCT ")
        call = Aggregate(
            name,
            [substitute(writer.translate(one), own, writer.write) for one in (first, *inside[1:])],
            has_distinct or first != inside[0],
            order.expressions if order else [],
            _clauses(writer, whole, core),
        )
        if has_distinct and not order and name in _SORTED:
            key = set_type(leaf(writer.write(own[0])), kind_of(own[0]))
            operands.append(leaf(writer.sorted_aggregate(call, key)))
        else:
            operands.append(leaf(writer.aggregate(call)))
        return f"${len(operands)}"

    return replace_calls(template, lambda name, inside: hole(name, *inside), opening="{")


def modifier(call: exp.Expr, kind: type[_Modifier]) -> _Modifier | None:
    """The DISTINCT or the ORDER BY inside a call's parentheses."""
    for operand in call.iter_expressions():
        for node in (operand, operand.this if isinstance(operand, exp.Order) else None):
            if isinstance(node, kind):
                return node
    return None


def _clauses(writer: Writer, whole: exp.Expr, core: exp.Expr) -> str:
    """All that follows an aggregate's parentheses."""
    text, wrapper = "", core
    while wrapper is not whole and wrapper.parent:
        wrapper = wrapper.parent
        if isinstance(wrapper, exp.Filter):
            text += f" FILTER (WHERE {writer.write(wrapper.expression.this)})"
        elif isinstance(wrapper, exp.Window):
            clause = {key: value for key, value in wrapper.args.items() if key != "this"}
            if keys := clause.get("partition_by"):
                clause["partition_by"] = list(map(writer.window_key, keys))
            for sort in clause["order"].expressions if clause.get("order") else ():
                sort.set("this", writer.window_key(sort.this))
            text += " " + writer.write(exp.Window(this=exp.Var(this=""), **clause))
    return text
