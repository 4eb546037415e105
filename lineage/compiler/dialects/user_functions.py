"""The model's own functions, as every dialect needs them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from sqlglot import exp

from lineage.compiler.dialects.refusal import Unsupported
from lineage.model import Function, Project
from lineage.sql.annotations import function_of
from lineage.sql.explicit import explicit_body
from lineage.sql.names import name_of, table_references


def split_name(name: str) -> tuple[str | None, str]:
    """The schema and the rest of a function's name."""
    if name.endswith('"'):
        schema, _, rest = name[:-1].rpartition('"')
        return schema.removesuffix(".").strip('"') or None, rest
    schema, _, rest = name.rpartition(".")
    return schema.strip('"') or None, rest


@dataclass
class Definition:
    """A function, with its explicit body and what that body needs."""

    function: Function
    body: exp.Query | None
    tables: dict[str, None] = field(default_factory=dict)
    text: str = ""
    """What the dialect made of it."""


class UsedFunctions:
    """The functions that rendered SQL calls, each after those that it calls."""

    def __init__(self, project: Project, write: Callable[[Definition], str]) -> None:
        self._project = project
        self._write = write
        self._done: dict[Function, Definition] = {}
        self._open: list[Definition] = []

    def __iter__(self) -> Iterator[Definition]:
        return iter(self._done.values())

    def is_open(self, function: Function) -> bool:
        """Whether a call of it, met now, is recursive."""
        return any(definition.function is function for definition in self._open)

    def use(self, function: Function) -> Definition:
        if self.is_open(function):
            raise Unsupported(f"the recursive function {function.name}")
        if function not in self._done:
            self._define(function)
        definition = self._done[function]
        if self._open:
            self._open[-1].tables.update(definition.tables)
        return definition

    def _define(self, function: Function) -> None:
        body = explicit_body(function, self._project) if function.body else None
        read = map(name_of, table_references(body, function.dialect)) if body else ()
        definition = Definition(function, body, dict.fromkeys(read))
        self._open.append(definition)
        try:
            definition.text = self._write(definition)
        finally:
            self._open.pop()
        self._done[function] = definition


def called_function(node: exp.Expr) -> Function | None:
    return function_of(node) if isinstance(node, exp.Anonymous) else None


def without_schema(call: exp.Expr) -> exp.Expr:
    """Take `s.` off `s.f(x)`, in place."""
    parent = call.parent
    if isinstance(parent, exp.Dot) and call.arg_key == "expression":
        parent.replace(call)
    elif isinstance(parent, exp.Table) and call.arg_key == "this":
        parent.set("db", None)
    return call
