"""Computing a value once on DuckDB, by a lambda over a list of one item.

Templates write that as `invoke(lambda a: ..., value)`, a function that only DuckDB 2 has.

>>> without_invoke("invoke(lambda a: a * a, x + 1)")
'list_transform([x + 1], lambda _v1: _v1 * _v1)[1:1][1]'
"""

from collections.abc import Mapping
from functools import cache
from itertools import pairwise

from lineage.transpile.macros import helpers
from lineage.transpile.sql_text import (
    is_lambda,
    lambda_variables,
    replace_calls,
    split_name_token,
    tokens,
)

HELPERS = {macro.name: macro for macro in (*helpers(), *helpers("duckdb"))}
_VARIABLE = "_v"


def bound(values: Mapping[str, str], body: str) -> str:
    """A term in which the names stand for their values. Those stay outside the lambda.

    >>> bound({"a": "x", "b": "y"}, "a + b")
    'list_transform([row(x, y)], lambda _v1: _v1[1] + _v1[2])[1:1][1]'
    """
    variable = _free_variable(body)
    item, places = "".join(values.values()), dict.fromkeys(values, variable)
    if len(values) > 1:
        # In a correlated subquery, DuckDB 1 can lose the names of a struct's fields.
        item = f"row({', '.join(values.values())})"
        places = {name: f"{variable}[{n}]" for n, name in enumerate(values, 1)}
    # The slice tells DuckDB 1 that this can fail, or it would compute it before an earlier filter.
    return f"list_transform([{item}], lambda {variable}: {_renamed(body, places)})[1:1][1]"


def _free_variable(body: str) -> str:
    taken = (name for head in filter(is_lambda, tokens(body)) for name in lambda_variables(head))
    numbers = filter(str.isdecimal, (name.removeprefix(_VARIABLE) for name in taken))
    return f"{_VARIABLE}{max(map(int, numbers), default=0) + 1}"


def _renamed(body: str, terms: Mapping[str, str]) -> str:
    texts = []
    for token, after in pairwise((*tokens(body), "")):
        name, rest = split_name_token(token) if token.startswith(tuple(terms)) else ("", token)
        if name in terms and after != "(" and not is_lambda(token):
            # In HAVING, DuckDB would take `variable.field` for a column.
            field, further = split_name_token(rest[1:])
            token = terms[name] + (f"['{field}']{further}" if field.isidentifier() else rest)
        texts.append(token)
    return "".join(texts)


def without_invoke(template: str) -> str:
    return replace_calls(template, _invoked) if "invoke" in template else template


def _invoked(name: str, operands: list[str]) -> str | None:
    if name != "invoke":
        return None
    head, *body = tokens(operands[0])
    return bound(
        dict(zip(lambda_variables(head), operands[1:], strict=True)), "".join(body).strip()
    )


def without_macros(template: str) -> str:
    """With the body of each helper in the place of its call."""
    return replace_calls(without_invoke(template), _in_place)


def _in_place(name: str, operands: list[str]) -> str | None:
    if name not in HELPERS:
        return None
    names, body = _standalone(name)
    return bound(dict(zip(names, operands, strict=True)), body) if names else f"({body})"


@cache
def _standalone(name: str) -> tuple[tuple[str, ...], str]:
    """A helper's parameters, and a body that calls no other."""
    _, parameters, body = HELPERS[name]
    # Under these names, none is taken for a word of the macros that the body calls.
    own = {parameter: f"_given_{parameter}" for parameter in parameters}
    return tuple(own.values()), without_macros(_renamed(without_invoke(body), own))
