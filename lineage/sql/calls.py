"""Questions about one call: which parameter gets which argument, and what kind of result it has."""

import re
from collections.abc import Iterable
from enum import IntEnum
from typing import TypeVar

from sqlglot import exp

from lineage.model import Function
from lineage.sql.annotations import function_of
from lineage.sql.names import call_name
from lineage.sql.types.builtin_functions import SET_RETURNING
from lineage.sql.types.operator_calls import as_call

_Value = TypeVar("_Value")

GENERATORS = (exp.Explode, exp.Inline, exp.Stack)
ROW_MAKERS = (*GENERATORS, exp.Unnest, exp.ExplodingGenerateSeries)
_OTHER_SET_RETURNING = frozenset(
    {"aclexplode", "each", "flatten", "generator", "split_to_table", "strtok_split_to_table"}
)
"""Of extensions and other dialects. The model may have functions of its own with these names."""


def returns_rows(node: exp.Expr, overloads: Iterable[Function] = ()) -> bool:
    """Whether it makes several rows of one. Outside an explicit tree, give what it may call."""
    if function := function_of(node):
        return function.returns_set
    name, own = call_name(node), [function.returns_set for function in overloads]
    if isinstance(node, ROW_MAKERS) or name in SET_RETURNING:
        return True
    return any(own) if own else name in _OTHER_SET_RETURNING


class Volatility(IntEnum):
    """When a call with the same arguments may give another value."""

    NEVER = 0
    EACH_STATEMENT = 1
    EACH_CALL = 2


VOLATILITY = dict.fromkeys(
    """current_date current_time current_timestamp current_user currval lastval localtime
    localtimestamp now session_user statement_timestamp transaction_timestamp
    txid_current""".split(),
    Volatility.EACH_STATEMENT,
) | dict.fromkeys(
    """array_sample array_shuffle clock_timestamp gen_random_uuid nextval random random_normal
    setval timeofday uuid_generate_v4 uuidv4 uuidv7""".split(),
    Volatility.EACH_CALL,
)


def volatility(node: exp.Expr) -> Volatility:
    """Of the node itself. A function with a body is as volatile as the nodes of that body."""
    if function := function_of(node):
        is_unknown = function.body is None and function.volatility == "volatile"
        if is_unknown and function.lowering:  # few authors say that a function is not volatile
            words = re.findall(
                r"\w+(?=\s*\()|\bcurrent_\w+|\blocal\w+", function.definition.lower()
            )
            return max(VOLATILITY.get(word, Volatility.NEVER) for word in (*words, ""))
        return Volatility.EACH_CALL if is_unknown else Volatility.NEVER
    if isinstance(node, (exp.Rand, exp.Uuid)):
        return Volatility.EACH_CALL
    call = as_call(node) if isinstance(node, exp.Func) else None
    if call and call.name == "age" and len(call.operands) == 1:  # counted from today
        return Volatility.EACH_STATEMENT
    return VOLATILITY.get(call.name if call else "", Volatility.NEVER)


def named_arguments(call: exp.Expr) -> list[tuple[str, exp.Expr]]:
    """Each argument after the name that the call gives it, if any."""
    named = (exp.Kwarg, exp.PropertyEQ)
    return [
        (given.this.name.lower(), given.expression) if isinstance(given, named) else ("", given)
        for given in call.expressions
    ]


def parameter_places(function: Function, keywords: list[str]) -> list[int] | None:
    """The parameter that takes each argument, or None if the call does not fit."""
    parameters = function.parameters
    names = [parameter.name for parameter in parameters]
    last = len(parameters) - 1
    places = []
    for position, keyword in enumerate(keywords):
        if keyword and keyword not in names:
            return None
        if not keyword and position > last and not (parameters and parameters[last].variadic):
            return None
        places.append(names.index(keyword) if keyword else min(position, last))
    complete = all(at in places or p.default is not None for at, p in enumerate(parameters))
    return places if complete else None


def by_parameter(function: Function, places: list[int], values: list[_Value]) -> list[list[_Value]]:
    """For each parameter: no value for its default, one, or the several of a variadic one."""
    arguments: list[list[_Value]] = [[] for _ in function.parameters]
    for place, value in zip(places, values, strict=True):
        arguments[place].append(value)
    return arguments


def given_arguments(call: exp.Expr, function: Function) -> list[list[exp.Expr]]:
    """The arguments of a call that fits the function, `by_parameter`."""
    given = named_arguments(call)
    places = parameter_places(function, [keyword for keyword, _ in given])
    assert places is not None
    return by_parameter(function, places, [value for _, value in given])
