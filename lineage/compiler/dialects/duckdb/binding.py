"""Naming values so that each is computed once, in SQL that DuckDB 1.4 reads too.

Templates write that as `invoke(lambda a: ..., value)`, a function that only DuckDB 2 has. Every
version can map a list of one item:

>>> without_invoke("invoke(lambda a: a * a, x + 1)")
'list_transform([x + 1], lambda _v1: _v1 * _v1)[1:1][1]'
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from lineage.compiler.dialects.rewriting.templates import QUOTED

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
