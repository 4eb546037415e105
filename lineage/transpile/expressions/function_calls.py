"""Rewriting a call of a built-in function or operator by the rule for its overload."""

import re

from sqlglot import exp

from lineage.model import DataType
from lineage.sql.annotations import set_type, type_of
from lineage.sql.calls import returns_rows
from lineage.sql.types.builtin_functions import is_builtin, resolve
from lineage.sql.types.operator_calls import OPERATORS, Call
from lineage.transpile.expressions.apply_casts import kind_of, unify
from lineage.transpile.expressions.call_site import SAME, Rule, Site
from lineage.transpile.expressions.query_parts import rows_of
from lineage.transpile.expressions.stored_types import type_sql
from lineage.transpile.expressions.template_writer import Aggregate, Writer
from lineage.transpile.expressions.templates import QUOTED, leaf, substitute
from lineage.transpile.functions import RULES, aggregate_functions
from lineage.transpile.unsupported import Inexpressible, Unsupported

WRAPPERS = (exp.Escape, exp.Filter, exp.Window, exp.WithinGroup)
"""Syntax that follows a call, and that belongs to it."""

_AGGREGATE = re.compile(rf"{QUOTED}|(\w+)\{{([^{{}}]*)\}}")
_WORD = re.compile(rf"{QUOTED}|\$type|\$\*|@")
_FOR_ANY_TYPE = frozenset({"+", "-", "*", "max", "min", "sum"})
"""What keeps its meaning, or fails, when we do not know the types of its operands."""
_SORTED = ("array_agg", "string_agg")
"""PostgreSQL finds their distinct values by sorting them, and people rely on that."""
_KEYWORD_CALLS = frozenset({"make_interval"})


def rewrite_call(writer: Writer, whole: exp.Expr, core: exp.Expr, call: Call) -> exp.Expr:
    """What replaces `whole`, which is the call `core` with its wrappers."""
    given = [kind_of(operand) for operand in call.operands]
    signature = resolve(call.name, given)
    if not signature and None in given and call.name in _FOR_ANY_TYPE:
        return whole
    rule = signature and rule_for(writer, call.name, signature.overload.parameters)
    if not (signature and rule) or _has_special_operand(call):
        raise _unknown(call, given)
    has_null = any(map(_has_null, call.operands))
    escape = whole.expression if isinstance(whole, exp.Escape) else None
    result = type_of(whole) or signature.result
    site = Site(writer, core, *call, given, list(signature.parameters), result, escape)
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


def _applied(rule: Rule, site: Site, whole: exp.Expr) -> exp.Expr:
    template = rule if isinstance(rule, str) else rule(site)
    core, operands = site.node, site.converted()
    if template == SAME and type(core) in OPERATORS:
        core.set("this", operands[0])
        core.set("expression", operands[1] if operands[1:] else None)
        return whole
    holes = ", ".join(f"${number}" for number in range(1, len(operands) + 1))
    words = {"$type": type_sql(site.result), "@": site.name, "$*": holes}
    template = _WORD.sub(lambda w: words.get(w[0], w[0]), "@($*)" if template == SAME else template)
    template = _with_aggregates(site.writer, template, operands, whole, core)
    return site.writer.fill(f"NOT ({template})" if core.args.get("negate") else template, *operands)


def rule_for(writer: Writer | type[Writer], name: str, parameters: tuple[str, ...]) -> Rule | None:
    return writer.rules.find(name, parameters) or RULES.find(name, parameters)


def _has_null(operand: exp.Expr) -> bool:
    """Whether it is a written NULL, or a call of one."""
    operand = operand.unnest() if isinstance(operand, exp.Paren) else operand
    is_cast = isinstance(operand, exp.Var) and operand.name.startswith("CAST(NULL AS")
    return is_cast or isinstance(operand, exp.Null) or bool(operand.meta_get("has_null"))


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
    holes: dict[str, str] = {}
    own = list(operands)

    def aggregate(found: re.Match[str]) -> str:
        if found[1] and found[0] not in holes:
            inside = substitute(writer.link(found[2]), own, writer.write)
            call = _modified(found[1], inside, core, _clauses(writer, whole, core))
            if (
                aggregate_functions.own(core, exp.Distinct)
                and not call.order
                and call.name in _SORTED
            ):
                key = set_type(leaf(substitute("$1", own, writer.write)), kind_of(own[0]))
                operands.append(leaf(writer.sorted_aggregate(call, key)))
            else:
                operands.append(leaf(writer.aggregate(call)))
            holes[found[0]] = f"${len(operands)}"
        return holes.get(found[0], found[0])

    return _AGGREGATE.sub(aggregate, template)


def _modified(name: str, inside: str, core: exp.Expr, clauses: str) -> Aggregate:
    operands, order = inside.removeprefix("DISTINCT "), aggregate_functions.own(core, exp.Order)
    is_distinct = operands != inside or aggregate_functions.own(core, exp.Distinct) is not None
    return Aggregate(name, operands, is_distinct, order.expressions if order else [], clauses)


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
