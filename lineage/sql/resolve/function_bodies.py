"""Following a call into the body of a user-defined function."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from lineage.graph_search import reachable
from lineage.model import DataType, EdgeKind, Function, Parameter, Read, RowRule
from lineage.model.versions import STEP_MARK
from lineage.sql.annotations import CALLED, set_function
from lineage.sql.calls import by_parameter, named_arguments, parameter_places
from lineage.sql.dialects import traits_of
from lineage.sql.names import call_name
from lineage.sql.resolve.relation import (
    BUILT_IN_TYPES,
    Catalog,
    Field,
    Reads,
    Relation,
    distinct,
    either,
    uncertain,
    used_as,
)
from lineage.sql.resolve.scope import Context, Scope, Source
from lineage.sql.resolve.structs import ValueOf
from lineage.sql.types.builtin_functions import is_builtin, resolve
from lineage.sql.types.coercion import PREFERRED, UNKNOWN, can_coerce

_ARGUMENT = ""
"""In a resolved body, the table whose columns "0", "1", ... are the function's parameters."""
EVERY_COLUMN = ""
"""In a read of a table that a function only names. Linking lists the columns."""


class Overload(NamedTuple):
    function: Function
    arguments: list[list[Field]]
    """For each parameter: no value for a default, several for a variadic one."""
    body: Relation | None


Call = list[Overload]
"""The overload that a call means, or each of those that its types cannot tell apart."""


def resolve_call(node: exp.Anonymous, scope: Scope, value_of: ValueOf) -> Call | None:
    """None when the model does not define the function."""
    context, name = scope.context, call_name(node) or ""
    overloads = context.catalog.overloads(name, context.search_path)
    if not overloads:
        return None
    context.count(node)
    given = named_arguments(node)
    values = [value_of(arg, scope) for _, arg in given]
    base_type = context.catalog.base_type
    types = [base_type(value.type) for value in values]
    fits = {}
    for function in overloads:
        if (places := parameter_places(function, [keyword for keyword, _ in given])) is not None:
            wanted = [base_type(_wanted(function.parameters[place])) for place in places]
            fits[function] = places, [_fit(*pair) for pair in zip(types, wanted, strict=True)]
    fitting = {f: fit for f, fit in fits.items() if 0 not in fit[1]}
    if not fitting and (is_builtin(name) or not fits):
        return None
    scores = {function: sum(fit[1]) for function, fit in (fitting or fits).items()}
    best = [function for function, score in scores.items() if score == max(scores.values())]
    node.meta[CALLED] = best[0]
    if context.bindings:
        set_function(node, best[0])
    return [
        Overload(
            function, by_parameter(function, fits[function][0], values), _body(function, context)
        )
        for function in best
    ]


def takes_row(name: str, context: Context) -> bool:
    """Whether a function of this name could be called with a whole row."""
    own = context.catalog.overloads(name, context.search_path)
    wanted = [context.catalog.base_type(f.parameters[0].type) for f in own if f.parameters]
    is_own = any(not datatype or datatype.name not in BUILT_IN_TYPES for datatype in wanted)
    return is_own or resolve(name, [DataType("record")]) is not None


def _wanted(parameter: Parameter) -> DataType | None:
    return parameter.type.element if parameter.variadic and parameter.type else parameter.type


def _fit(given: DataType | None, wanted: DataType | None) -> int:
    """How well a value suits a parameter: 0 when no implicit cast leads there."""
    if given is None or wanted is None or wanted.name.startswith("any"):
        return 1
    if given.name == "array" and wanted.name == "array":
        return _fit(given.element, wanted.element)
    if given.name == wanted.name:
        return 100
    if given.name == UNKNOWN.name:
        return 2 + wanted.is_text + (wanted.name == "text")
    return 2 + (wanted.name in PREFERRED) if can_coerce(given, wanted) else 0


def parameter_scope(function: Function, context: Context) -> Scope:
    """The outermost scope of a function's body."""
    fields = [
        Field(
            one.name,
            one.type,
            (Read(_ARGUMENT, str(at), EdgeKind.IDENTITY),),
            stored_as=f"${at + 1}",
        )
        for at, one in enumerate(function.parameters)
    ]
    return Scope(context, items=[Source(function.name.rpartition(".")[2], Relation(fields))])


def _body(function: Function, caller: Context) -> Relation | None:
    bodies = caller.catalog.bodies
    if function.steps and caller.catalog.versions_of and not bodies.get(function):
        bodies[function] = _from_steps(function.steps, caller.catalog)
    if function.body and function not in bodies:
        bodies[function] = None  # a call of itself depends on its arguments
        context = replace(
            caller,
            subject=f"the function {function.name}",
            location=function.location,
            dialect=function.dialect,
            search_path=function.search_path,
            bindings=None,
        )
        bodies[function] = caller.resolve_query(function.body, parameter_scope(function, context))
    return bodies.get(function)


def _from_steps(steps: Sequence[Sequence[str]], catalog: Catalog) -> Relation | None:
    """A procedural body reads its arguments, and its result's steps, which the graph folds away."""
    results, *parameters = steps
    places = {step: str(at) for at, own in enumerate(parameters) for step in own}

    def inputs(read: Read) -> Iterator[Read]:
        is_step = STEP_MARK.search(read.table)
        for version in catalog.versions_of(read.table) if catalog.versions_of and is_step else ():
            rows = version.rows
            own = rows and rows.by_name.get(read.column or "")
            yield from used_as(read.kind, own.reads if own else ())
            guard = [Read(version.guard, None, EdgeKind.CONDITIONAL)] if version.guard else []
            yield from used_as(read.kind, (*(rows.row_reads if rows else ()), *guard))

    def with_arguments(reads: Iterable[Read]) -> Reads:
        own = list(reads)
        behind = (read for read in reachable(own, inputs) if read.table in places)
        return distinct([*own, *(Read(_ARGUMENT, places[r.table], r.kind) for r in behind)])

    known = [step for step in results if step in catalog.tables]
    outputs = {step: [c for c in catalog.tables[step].columns if not c.hidden] for step in known}
    if not outputs:
        return None
    fields = []
    for columns in zip(*outputs.values(), strict=False):
        reads = (Read(s, c.name, EdgeKind.IDENTITY) for s, c in zip(outputs, columns, strict=True))
        fields.append(Field(columns[0].name, columns[0].type, with_arguments(reads)))
    rows = with_arguments(Read(step, None, EdgeKind.FILTER) for step in outputs)
    return Relation(fields, {results[0]: RowRule("RETURN", (exp.Var(this="rows"),), rows)})


def _with_arguments(reads: Iterable[Read], arguments: list[list[Field]]) -> Reads:
    found: list[Read] = []
    for read in reads:
        if read.table != _ARGUMENT:
            found.append(read)
            continue
        for value in arguments[int(read.column or 0)]:
            passed = used_as(read.kind, value.reads)
            found += uncertain(passed) if read.uncertain else passed
    return distinct(found)


def _result(overload: Overload) -> Relation:
    """The columns and rows that one overload gives for the call's arguments."""
    function, arguments, body = overload
    values = [value for argument in arguments for value in argument]
    names = (function.name, *dict.fromkeys(name for value in values for name in value.functions))
    if body is None:
        kind = EdgeKind.AGGREGATION if function.aggregate else EdgeKind.TRANSFORMATION
        reads = distinct(read for value in values for read in used_as(kind, value.reads))
        for table in function.reads:
            reads += (
                Read(table, EVERY_COLUMN, kind, True),
                Read(table, None, EdgeKind.FILTER, True),
            )
        return Relation([Field("", function.returns, reads, functions=names)])
    # A strict function gives NULL for a NULL argument, even one that its body ignores.
    used = {r.column for one in body.fields for r in one.reads if r.table == _ARGUMENT}
    used |= {read.column for read in body.row_reads() if read.table == _ARGUMENT}
    tests = [
        Read(_ARGUMENT, str(at), EdgeKind.CONDITIONAL)
        for at in range(len(arguments))
        if function.strict and str(at) not in used
    ]
    fields = [
        Field(
            one.name,
            one.type,
            _with_arguments([*one.reads, *tests], arguments),
            functions=(*names, *one.functions),
        )
        for one in body.fields
    ]
    rules = {
        key: replace(rule, reads=_with_arguments(rule.reads, arguments))
        for key, rule in body.rules.items()
    }
    return Relation(fields, rules, body.tables)


def call_rows(call: Call) -> Relation:
    """The call as an item of FROM."""
    return _result(call[0]) if len(call) == 1 else Relation([call_value(call)])


def _members(result: Relation, returns: DataType | None) -> tuple[Field, ...]:
    """The columns of a function that returns a row, each with its own inputs."""
    if not returns or len(returns.fields) != len(result.fields):
        return ()
    members = []
    for one, (name, datatype) in zip(result.fields, returns.fields, strict=True):
        reads = distinct([*used_as(EdgeKind.TRANSFORMATION, one.reads), *result.row_reads()])
        members.append(Field(name, datatype, reads, functions=one.functions))
    return tuple(members)


def call_value(call: Call) -> Field:
    """The call as a value. It transforms, even when its body only copies."""
    values = []
    for overload in call:
        result = _result(overload)
        reads = [read for one in result.fields for read in one.reads]
        reads = [*used_as(EdgeKind.TRANSFORMATION, reads), *result.row_reads()]
        reads += result.unnamed_tables(reads, EdgeKind.FILTER)
        function, returns = overload.function, overload.function.returns
        if returns and len(returns.fields) == 1:  # TABLE (a int) gives values, not rows
            returns = returns.fields[0][1]
        is_sized = returns and (returns.is_text or returns.name == "numeric")
        keeps_sizes = function.has_sized_result or not traits_of(function.dialect).native
        if returns and is_sized and not keeps_sizes:
            returns = DataType(returns.name)
        is_polymorphic = returns is None or returns.name.startswith("any")
        values.append(
            Field(
                type=result.fields[0].type if is_polymorphic and result.fields else returns,
                reads=distinct(reads),
                functions=tuple(name for one in result.fields for name in one.functions),
                members=_members(result, returns),
            )
        )
    if len(values) == 1:
        return values[0]
    merged = either(values, values[0].type if len({v.type for v in values}) == 1 else None)
    sure = set.intersection(*(set(value.reads) for value in values))
    doubted = (read if read in sure else read._replace(uncertain=True) for read in merged.reads)
    return Field(type=merged.type, reads=distinct(doubted), functions=merged.functions)
