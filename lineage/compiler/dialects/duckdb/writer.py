"""Filling templates with DuckDB's SQL, and keeping track of the macros that they call."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from textwrap import dedent, indent
from typing import NamedTuple

from sqlglot import exp
from sqlglot.generator import Generator

from lineage.compiler.dialects.base import HELPER_SCHEMA, Support
from lineage.compiler.dialects.templates import QUOTED, is_term, leaf, repeated, substitute
from lineage.model import DataType
from lineage.sql.annotations import set_type

_CALL = re.compile(rf"{QUOTED}|\b{HELPER_SCHEMA}\.(\w+)\(")
_ERROR = re.compile(rf"{QUOTED}|\b(error)\(")
_MACRO = re.compile(r"^(\w+)\(([\w, ]+)\) AS\s(.*?);$", re.MULTILINE | re.DOTALL)


class Macro(NamedTuple):
    parameters: str
    body: str


@cache
def macros() -> Mapping[str, Macro]:
    """Our helpers, from macros/*.sql."""
    folder = files(__package__).joinpath("macros")
    text = "".join(file.read_text(encoding="utf-8") for file in folder.iterdir())
    text = re.sub(r"(?m)^ *--.*\n", "", text)
    return {m[1]: Macro(m[2], dedent(m[3]).strip()) for m in _MACRO.finditer(text)}


def text_literal(text: str) -> str:
    """Text as SQL on one line, so that indenting it changes nothing."""
    quoted = "'" + text.replace("'", "''") + "'"
    if "\n" not in text:
        return quoted
    return "(" + quoted.replace("\n", "' || chr(10) || '") + ")"


def macro_support(
    schema: str | None, name: str, full_name: str, overloads: Iterable[str]
) -> Support:
    create = f"CREATE OR REPLACE MACRO {full_name}" + ",\n".join(overloads)
    return Support("macro", schema, name, create, f"DROP MACRO IF EXISTS {full_name}")


class Writer:
    def __init__(self, generator: Generator, *, standalone: bool) -> None:
        self._generator = generator
        self._standalone = standalone
        self._used: dict[str, None] = {}

    def write(self, node: exp.Expr) -> str:
        return self._generator.sql(node).strip()

    def fill(
        self, template: str, *operands: exp.Expr, datatype: DataType | None = None
    ) -> exp.Expr:
        """A leaf for the template, which computes each operand once however often it names it."""
        if template == "$1":
            result = operands[0]
            return set_type(result, datatype) if datatype else result
        given = list(operands)
        bound = repeated(template, given)
        for number in bound:
            given[number - 1] = leaf(f"_{number}")
        text = substitute(self.link(template), given, self.write)
        if bound:
            names = ", ".join(f"_{number}" for number in bound)
            values = ", ".join(self.write(operands[number - 1]) for number in bound)
            text = f"invoke(lambda {names}: {text}, {values})"
        result = leaf(text)
        result.meta["loose"] = not (bound or is_term(template))
        return set_type(result, datatype)

    def attempt(self, template: str, value: exp.Expr) -> exp.Expr:
        """A leaf that is NULL where the template fails. TRY refuses to hold a call of `error`."""
        inlined = Writer(self._generator, standalone=True).link(template).replace("$1", "_1")
        lenient = _ERROR.sub(lambda found: "nullif(NULL, " if found[1] else found[0], inlined)
        return leaf(f"invoke(lambda _1: TRY({lenient}), {self.write(value)})")

    def link(self, template: str) -> str:
        """Note the macros that a template calls, or write them in place."""
        return _CALL.sub(lambda call: self._call(call[1]) if call[1] else call[0], template)

    def _call(self, name: str) -> str:
        parameters, body = macros()[name]
        if self._standalone:
            return f"invoke(lambda {parameters}: {self.link(body)}, "
        if name not in self._used:
            self.link(body)
            self._used[name] = None
        return f"{HELPER_SCHEMA}.{name}("

    def support(self) -> list[Support]:
        return [self._support(name) for name in self._used]

    def _support(self, name: str) -> Support:
        # DuckDB copies a macro's arguments into its body; through a lambda they are computed once.
        parameters, body = macros()[name]
        outer = re.sub(r"\w+", r"_\g<0>", parameters)
        text = f"({outer}) AS invoke(lambda {parameters}:\n{indent(body, '  ')},\n  {outer})"
        return macro_support(HELPER_SCHEMA, name, f"{HELPER_SCHEMA}.{name}", [text])
