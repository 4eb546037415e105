"""Rewrites are written as SQL with holes, which are filled with whole, rendered operands.

`$1` is the first operand and `$*` all of them. The result is a leaf of the tree.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from textwrap import dedent
from typing import NamedTuple

from sqlglot import exp

from lineage.sql.types.infer_type import STRINGS
from lineage.transpile.quoting import is_operation

QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*\""""
_HOLE = re.compile(rf"{QUOTED}|\$(\d+|\*)")
_NESTED = re.compile(rf"{QUOTED}|\([^()'\"]*\)|\[[^][()'\"]*\]")
_OPENS = re.compile(r"(?:^|[(\[,:]|\b(?:WHEN|THEN|ELSE|DISTINCT))\s*$")
_CLOSES = re.compile(r"\s*(?:$|[)\],]|(?:AS|WHEN|THEN|ELSE|END|ORDER)\b)")
_SIMPLE = (exp.Column, exp.Literal, exp.Null, exp.Boolean)


def constant(node: exp.Expr) -> str | None:
    """The text of a quoted literal."""
    while isinstance(node, exp.Paren):
        node = node.this
    return node.name if node.is_string or isinstance(node, STRINGS) else None


def leaf(text: str, *, simple: bool = False) -> exp.Expr:
    """Finished SQL that needs no parentheses. A `simple` one costs nothing to repeat."""
    node = exp.Var(this=text)
    node.meta["simple"] = simple
    return node


def is_simple(node: exp.Expr) -> bool:
    return isinstance(node, _SIMPLE) or bool(node.meta_get("simple"))


def is_loose(node: exp.Expr) -> bool:
    """Whether it needs parentheses to be an operand."""
    return is_operation(node) or bool(node.meta_get("loose"))


def holes_of(template: str) -> Counter[int]:
    """How often the template names each operand."""
    return Counter(int(hole[1]) for hole in _HOLE.finditer(template) if hole[1] not in (None, "*"))


def repeated(template: str, operands: Sequence[exp.Expr]) -> list[int]:
    """The operands that the template would compute more than once, or inside a lambda."""
    return [
        number
        for number, count in holes_of(template).items()
        if not is_simple(operands[number - 1]) and (count > 1 or is_in_lambda(template, number))
    ]


def is_in_lambda(template: str, number: int) -> bool:
    before = template[: template.rfind(f"${number}")]
    return "lambda" in before or " -> " in before


def substitute(
    template: str, operands: Sequence[exp.Expr], write: Callable[[exp.Expr], str]
) -> str:
    def operand(hole: re.Match[str]) -> str:
        if not hole[1]:
            return hole[0]
        if hole[1] == "*":
            return ", ".join(map(write, operands))
        node = operands[int(hole[1]) - 1]
        is_enclosed = _CLOSES.match(template, hole.end()) and _OPENS.search(
            template, max(hole.start() - 12, 0), hole.start()
        )
        return f"({write(node)})" if is_loose(node) and not is_enclosed else write(node)

    return _HOLE.sub(operand, template)


def is_term(template: str) -> bool:
    """Whether a template has no operator outside its parentheses."""
    count = 1
    while count:
        template, count = _NESTED.subn("", template)
    is_case = template.startswith("CASE ") and template.endswith(" END")
    return (is_case and " END " not in template) or bool(re.fullmatch(r"[\w.$]*", template))


def text_literal(text: str) -> str:
    """Text as SQL on one line, so that indenting it changes nothing."""
    quoted = "'" + text.replace("'", "''") + "'"
    if "\n" not in text:
        return quoted
    return "(" + quoted.replace("\n", "' || chr(10) || '") + ")"


_MACRO = re.compile(r"^([\w.]+)\(([\w, .]*)\) AS\s(.*?);$", re.MULTILINE | re.DOTALL)


class Macro(NamedTuple):
    name: str
    parameters: str
    body: str


@cache
def macros_of(package: str) -> tuple[Macro, ...]:
    folder = files(package).joinpath("macros")
    text = "".join(file.read_text(encoding="utf-8") for file in folder.iterdir())
    text = re.sub(r"(?m)^ *--.*\n", "", text)
    return tuple(Macro(m[1], m[2], dedent(m[3]).strip()) for m in _MACRO.finditer(text))


def helpers() -> tuple[Macro, ...]:
    """Those that templates call as `lineage.name(...)`."""
    return macros_of(__package__)
