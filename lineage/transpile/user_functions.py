"""The model's own functions, as every dialect needs them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from sqlglot import exp

from lineage.model import DataType, Function, Project
from lineage.sql.annotations import function_of, set_type, type_of
from lineage.sql.dependencies import tables_before
from lineage.sql.dialects import traits_of
from lineage.sql.explicit import NotOneQuery, explicit_body
from lineage.sql.names import name_of, table_references
from lineage.sql.resolve.operand_roles import aggregates_rows
from lineage.transpile.expressions.query_parts import row_limit
from lineage.transpile.prepare import assignment, underlying
from lineage.transpile.unsupported import Unsupported

_CLAUSES = ("from_", "where", "group", "having", "limit", "offset", "with_")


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

    def __init__(
        self, project: Project, write: Callable[[Definition], str], *, lowers: bool = False
    ) -> None:
        """With `lowers`, procedural code is given to `write` as a query."""
        self._lowers = lowers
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
        has_query = function.body or (self._lowers and function.lowering)
        body = body_of(function, self._project) if has_query else None
        read = (
            map(name_of, table_references(body, function.dialect))
            if body
            else tables_before(function, self._project)
        )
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


def body_of(function: Function, project: Project, call: exp.Expr | None = None) -> exp.Query:
    """Raises Unsupported."""
    try:
        return explicit_body(function, project)
    except NotOneQuery as why:
        fix = "write it with only variables, IF and SELECT INTO, or run the model on PostgreSQL"
        raise Unsupported(f"{function.name}, a function with {why}", fix, call) from None


def check_call(call: exp.Expr, function: Function, project: Project) -> None:
    """Raises Unsupported for what only PostgreSQL can do with a function."""
    if function.lowering:
        body_of(function, project, call)
    elif traits_of(function.dialect).native and (not function.body or function.aggregate):
        what = f"{function.name}, a function that is not one SQL query"
        raise Unsupported(what, "write it as one SELECT, in LANGUAGE sql", call)
    if function.returns_set and not is_item(call):
        raise Unsupported(f"the rows of {function.name} in a select list", "call it in FROM", call)


def is_item(call: exp.Expr) -> bool:
    """Whether it stands in FROM."""
    return isinstance(call.parent, (exp.Table, exp.Lateral))


def held_type(datatype: DataType | None, project: Project) -> DataType | None:
    """A function ignores the sizes of its parameters and of its result."""
    if not datatype or datatype.name.startswith("any") or datatype.name in ("record", "void"):
        return None
    if datatype.name in project.tables:
        return None
    datatype = underlying(datatype, project.types)
    return replace(datatype, sizes=(), element=held_type(datatype.element, project))


def returned_value(function: Function, body: exp.Query, project: Project) -> exp.Expr:
    """What a function of one value returns, as an expression. Raises Unsupported."""
    if len(body.selects) != 1:
        what = f"{function.name}, which returns a row"
        raise Unsupported(what, "return a TABLE, and call it in FROM")
    if function.lowering and body.args.get("from_"):  # it has one row, of the right type
        return set_type(body.subquery(copy=False), type_of(body.selects[0]))
    return _as_declared(_first_value(body), function.returns, project)


def returned_rows(function: Function, body: exp.Query, project: Project) -> exp.Select:
    """A query of the body's rows, with the names and the types that the function declares."""
    returns = function.returns and underlying(function.returns, project.types)
    fields = (returns and returns.fields) or [(split_name(function.name)[1], returns)]
    if len(fields) != len(body.selects):
        fields = [(output.alias, None) for output in body.selects]
    outputs = []
    for output, (name, datatype) in zip(body.selects, fields, strict=True):
        column = set_type(exp.column(output.alias, "_rows"), type_of(output.unalias()))
        outputs.append(exp.alias_(_as_declared(column, datatype, project), name))
    return exp.select(*outputs).from_(body.subquery("_rows"))


def _as_declared(value: exp.Expr, datatype: DataType | None, project: Project) -> exp.Expr:
    held = held_type(datatype, project)
    return assignment(value, held) if held else value


def _first_value(body: exp.Query) -> exp.Expr:
    result: exp.Expr = body.selects[0].unalias()
    is_plain = isinstance(body, exp.Select) and not any(map(body.args.get, _CLAUSES))
    if is_plain and not aggregates_rows(result) and not result.find(exp.Window, exp.Explode):
        return result
    if not (aggregates_rows(result) and isinstance(body, exp.Select)) or body.args.get("group"):
        body = body.limit(_at_most_one(body.args.get("limit")))
    return set_type(body.subquery(), type_of(result))


def _at_most_one(limit: exp.Expr | None) -> exp.Expr:
    count, one = limit and row_limit(limit), exp.Literal.number(1)
    if not count or count.is_int:
        return count if count and count.name == "0" else one
    return exp.Least(this=count, expressions=[one])


def rename_aliases(body: exp.Query, function: Function) -> None:
    """An argument ends up inside the body, where an alias could capture its column."""
    prefix = re.sub(r"\W", "", split_name(function.name)[1])
    prefix += str(function.location.line) if function.lowering else ""  # it may call an overload
    aliases = [a for a in body.find_all(exp.TableAlias) if not isinstance(a.parent, exp.CTE)]
    names = [alias.this for alias in aliases] + [
        c.args.get("table") for c in body.find_all(exp.Column)
    ]
    for name in filter(None, names):
        name.set("this", f"{prefix}_{name.name}")
