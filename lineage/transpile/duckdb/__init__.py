"""DuckDB, where each operation is rewritten to give PostgreSQL's answer, or is refused.

The dialect is here, with the model's SQL functions as macros. macro_writer.py fills its templates.
"""

from collections import Counter
from dataclasses import replace
from functools import cache

from sqlglot import exp

from lineage.model import DataType, Function, Project
from lineage.sql.annotations import set_type
from lineage.sql.calls import given_arguments
from lineage.sql.names import call_name
from lineage.sql.resolve.operand_roles import aggregates_rows
from lineage.transpile import functions
from lineage.transpile.dialect import Dialect, Support
from lineage.transpile.duckdb import macro_writer, numerics
from lineage.transpile.duckdb.macro_writer import MacroWriter, bound, macro_support
from lineage.transpile.expressions.casts import convert
from lineage.transpile.expressions.function_calls import Rule
from lineage.transpile.expressions.rewriter import Rewriter
from lineage.transpile.expressions.rule_tables import Rules
from lineage.transpile.expressions.stored_types import type_sql
from lineage.transpile.functions import hll_functions
from lineage.transpile.prepare import bottom_up
from lineage.transpile.queries.filter_first import branch_first, filter_first
from lineage.transpile.queries.jsonb import compare_by_value
from lineage.transpile.queries.nest_select import group_before_windows
from lineage.transpile.quoting import quoted_name
from lineage.transpile.sql_text import called_names, has_query, split_name_token, tokens
from lineage.transpile.templates import leaf
from lineage.transpile.unsupported import Unsupported
from lineage.transpile.user_functions import (
    Definition,
    UsedFunctions,
    called_function,
    check_call,
    held_type,
    rename_aliases,
    returned_rows,
    returned_value,
    split_name,
)

RULES = Rules[Rule](numerics.RULES, macro_writer.RULES, otherwise=functions.RULES)


class DuckDB(Dialect):
    name = "duckdb"

    def __init__(self, project: Project, *, standalone: bool = False) -> None:
        super().__init__(project, standalone=standalone)
        self._writer = MacroWriter(self.generator(), standalone=standalone)
        self._macros = FunctionMacros(self, self._writer)
        self._stores_sketches = False

    def support(self) -> list[Support]:
        public = []
        if self._stores_sketches or any(s.name.startswith("hll_") for s in self._writer.support()):
            defined = {function.name for function in self.project.functions}
            public = [
                macro_support(
                    None, name, name, [f"({parameters}) AS {self._writer.translate(body)}"]
                )
                for name, (parameters, body) in hll_functions.PUBLIC.items()
                if name not in defined
            ]
        return [*self._writer.support(), *public, *self._macros.support()]

    def _type_sql(self, datatype: DataType) -> str:
        self._stores_sketches |= datatype.name in ("hll", "hll_hashval")
        return type_sql(datatype)

    def _rewrite(self, tree: exp.Expr) -> None:
        branch_first(tree, self.project)
        filter_first(tree)
        compare_by_value(tree)
        group_before_windows(tree)
        Rewriter(self._writer, RULES, self._macros.call).rewrite(tree)
        numerics.check_estimates(tree)

    def _adopt(self, tree: exp.Expr) -> None:
        for function in filter(None, map(called_function, bottom_up(tree))):
            self._macros.used.use(function)


_OF_NO_COLUMN = {(name, "(", operand, ")") for name in ("count", "sum") for operand in "*1"}


class FunctionMacros:
    def __init__(self, dialect: Dialect, writer: MacroWriter) -> None:
        self._dialect = dialect
        self._writer = writer
        self.used = UsedFunctions(dialect.project, self._define, lowers=True)

    def call(self, node: exp.Expr, function: Function) -> exp.Expr:
        check_call(node, function, self._dialect.project)
        definition = self.used.use(function)
        arguments = self._arguments(node, function)
        if has_query(definition.text) and any(map(_is_bound_to_query, arguments)):
            what = f"count(*) or a window function as an argument of {function.name}"
            raise Unsupported(what, "compute the argument in a subquery")
        result = leaf(
            f"{self._full_name(function)}({', '.join(map(self._writer.write, arguments))})"
        )
        result.meta["table"] = function.returns_set
        return result

    def support(self) -> list[Support]:
        """One macro for each name, with the overloads that are called."""
        named: dict[str, list[Definition]] = {}
        for definition in self.used:
            named.setdefault(self._full_name(definition.function), []).append(definition)
        return [self._support(full_name, named[full_name]) for full_name in self._in_order(named)]

    def _in_order(self, named: dict[str, list[Definition]]) -> list[str]:
        calls = {
            name: {call for definition in own for call in called_names(definition.text)}
            for name, own in named.items()
        }
        ordered: dict[str, None] = {}

        def visit(name: str, path: tuple[str, ...]) -> None:
            for other in named:
                if other in calls[name] and other not in path and other not in ordered:
                    visit(other, (*path, other))
            ordered[name] = None

        for name in named:
            visit(name, (name,))
        return list(ordered)

    def _support(self, full_name: str, overloads: list[Definition]) -> Support:
        function = overloads[0].function
        schema, name = self._name(function)
        support = macro_support(schema, name, full_name, dict.fromkeys(d.text for d in overloads))
        tables = tuple(dict.fromkeys(table for d in overloads for table in d.tables))
        if function.returns_set:
            drop = f"DROP MACRO TABLE IF EXISTS {full_name}"
            support = replace(support, kind="table macro", drop=drop)
        return replace(support, tables=tables)

    def _name(self, function: Function) -> tuple[str | None, str]:
        """A function's own name, numbered where DuckDB could not tell it from another."""
        schema, name = split_name(function.name)
        family = self._family(function)
        shapes = {(*map(self._type_sql, (p.type for p in f.parameters)),) for f in family}
        calls_itself = any(f.lowering and f.name in f.calls for f in family) and len(family) > 1
        calls_itself |= any(
            call_name(call) == function.name
            for f in family
            if f.body
            for call in f.body.find_all(exp.Anonymous)
        )
        is_mixed = len({f.returns_set for f in family}) > 1
        is_unclear = len(shapes) < len(family) or calls_itself or is_mixed
        if not self._is_native(function) and (
            is_unclear or (not schema and name in _own_functions())
        ):
            name = f"{name}_{family.index(function) + 1}"
        return schema, name

    def _is_native(self, function: Function) -> bool:
        """Whether the model wrote it for this engine."""
        return function.dialect == self._dialect.name

    def _family(self, function: Function) -> list[Function]:
        return [other for other in self._dialect.project.functions if other.name == function.name]

    def _full_name(self, function: Function) -> str:
        return quoted_name(*self._name(function))

    def _type(self, datatype: DataType | None) -> DataType | None:
        return held_type(datatype, self._dialect.project)

    def _type_sql(self, datatype: DataType | None) -> str:
        held = self._type(datatype)
        return f" {self._dialect.type_sql(held)}" if held else ""

    def _arguments(self, node: exp.Expr, function: Function) -> list[exp.Expr]:
        arguments = []
        for parameter, given in zip(
            function.parameters, given_arguments(node, function), strict=True
        ):
            wanted = self._type(parameter.type)
            value = given[0] if given else None
            if parameter.variadic and value and not isinstance(value, exp.Variadic):
                items = [convert(self._writer, v, wanted and wanted.element) for v in given]
                value = self._writer.fill("[$*]", *items, datatype=wanted)
            elif isinstance(value, exp.Variadic):
                value = value.this
            value = value or self._dialect.lower(parameter.default or exp.Null(), function)
            arguments.append(convert(self._writer, value, wanted))
        return arguments

    def _define(self, definition: Definition) -> str:
        function, body = definition.function, definition.body
        if not body:
            raise Unsupported(f"{function.name}, a macro that we cannot read")
        # A column of the same name would be taken for the parameter.
        prefix = "" if self._is_native(function) else "_"
        names = [
            quoted_name(f"{prefix}{p.name or at}") for at, p in enumerate(function.parameters, 1)
        ]
        is_overloaded = len(self._family(function)) > 1
        for parameter in list(body.find_all(exp.Parameter)):
            at = int(parameter.name) - 1
            value = leaf(names[at], simple=True)
            if is_overloaded and _is_beside_aggregate(parameter):
                value = leaf(f"(SELECT {names[at]})")
            parameter.replace(set_type(value, self._type(function.parameters[at].type)))
        rename_aliases(body, function)
        typed = [
            name + self._type_sql(parameter.type) * is_overloaded
            for name, parameter in zip(names, function.parameters, strict=True)
        ]
        if self._is_native(function):
            typed = [
                f"{text} := {self._dialect.sql(p.default, function)}" if p.default else text
                for text, p in zip(typed, function.parameters, strict=True)
            ]
        write = self._rows if function.returns_set else self._value
        return f"({', '.join(typed)}) AS {write(function, body, names)}"

    def _value(self, function: Function, body: exp.Query, names: list[str]) -> str:
        text = self._dialect.sql(returned_value(function, body, self._dialect.project), function)
        if function.strict and names:
            text = f"CASE WHEN {_all_given(names)} THEN {text} END"
        uses = Counter(split_name_token(token)[0] for token in tokens(text))
        if not has_query(text) and any(uses[name] > 1 for name in names):
            # DuckDB would copy each argument into every place that names it.
            return bound({name: name for name in names}, f"\n{text}")
        return f"(\n{text}\n)"

    def _rows(self, function: Function, body: exp.Query, names: list[str]) -> str:
        if not self._is_native(function):
            body = returned_rows(function, body, self._dialect.project)
        text = self._dialect.sql(body, function)
        if function.strict and names:
            text = f"SELECT * FROM ({text}) WHERE {_all_given(names)}"
        return f"TABLE\n{text}"


def _all_given(names: list[str]) -> str:
    return " AND ".join(f"{name} IS NOT NULL" for name in names)


def _is_beside_aggregate(parameter: exp.Expr) -> bool:
    """There DuckDB takes a typed parameter for a column that is not grouped."""
    select = parameter.parent_select
    if not select or parameter.find_ancestor(exp.Where, exp.Join, exp.Select) is not select:
        return False
    return bool(select.args.get("group")) or any(map(aggregates_rows, select.expressions))


def _is_bound_to_query(argument: exp.Expr) -> bool:
    """Inside a subquery, these would belong to that subquery."""
    found = tokens(argument.sql("duckdb").lower())
    calls = zip(found, found[1:], found[2:], found[3:], strict=False)
    return "select" not in found and ("over" in found or not _OF_NO_COLUMN.isdisjoint(calls))


@cache
def _own_functions() -> frozenset[str]:
    """DuckDB's functions, which a macro of the same name would hide."""
    import duckdb

    with duckdb.connect() as connection:
        names = connection.execute("SELECT DISTINCT function_name FROM duckdb_functions()")
        return frozenset(name for (name,) in names.fetchall())
