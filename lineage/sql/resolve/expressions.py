"""What one expression reads, and its type."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import repeat

from sqlglot import exp

from lineage.model import DataType, Derivation, EdgeKind, Read
from lineage.sql.annotations import set_type
from lineage.sql.names import call_name
from lineage.sql.resolve.find_column import (
    all_columns,
    at_position,
    find_column,
    find_row,
    narrowed,
    whole_row,
)
from lineage.sql.resolve.function_bodies import call_value, resolve_call, takes_row
from lineage.sql.resolve.operand_roles import is_aggregate, keeps_first, only_transforms, operands
from lineage.sql.resolve.relation import Field, Relation, distinct, through, used_as
from lineage.sql.resolve.scope import Scope, Slot, Source, possible
from lineage.sql.resolve.stored_fields import row_type
from lineage.sql.resolve.structs import SPECIAL_FORMS, kept_members, member, row_of
from lineage.sql.types.builtin_functions import is_builtin
from lineage.sql.types.coercion import settled, whole_number
from lineage.sql.types.infer_type import infer

_SAME, _CHANGED = EdgeKind.IDENTITY, EdgeKind.TRANSFORMATION
_OWN_RULES: tuple[type, ...] = (
    *(exp.Query, exp.Values, exp.Anonymous, exp.Dot, exp.Parameter, exp.PositionalColumn, exp.Star),
    *SPECIAL_FORMS,
)


def reads_of(expression: exp.Expr, scope: Scope) -> Field:
    """Resolve a condition or a key, of which only the reads are wanted."""
    if named := plain_column(expression, scope):
        return named
    walk = _Walk(scope)
    visited = walk.visit(expression)
    if scope.context.bindings:
        walk.infer_types(visited)
    return Field(reads=distinct(walk.reads))


def value_of(expression: exp.Expr, scope: Scope) -> Field:
    """Resolve an expression. A bare column keeps the derivations of the column that it names."""
    core = expression.unalias()
    if named := plain_column(core, scope):
        return copied(named, core)
    walk = _Walk(scope)
    walk.infer_types(walk.visit(expression))
    if isinstance(core, exp.PositionalColumn) and walk.values:
        return walk.values[id(core)]
    if isinstance(core, exp.Column) and walk.named and walk.named[0].ways and walk.is_copy:
        return walk.named[0]
    reads, functions = distinct(walk.reads), tuple(dict.fromkeys(walk.functions))
    way = Derivation(core, reads, _steps(walk.values.values()))
    datatype = walk.types.get(id(expression))
    members: tuple[Field, ...] = ()
    has_structs = any(value.members for value in walk.values.values())
    if has_structs or row_type(datatype, scope.context.catalog.types) or _is_new_row(core):
        members = kept_members(expression, reads, walk.values, scope)
    return Field("", datatype, reads, (way,), functions, members=members)


def _is_new_row(node: exp.Expr) -> bool:
    return isinstance(node, exp.Tuple) or call_name(node) in ("struct_insert", "struct_update")


def copied(column: Field, node: exp.Expr) -> Field:
    """The value of a node that names this column."""
    if column.ways:
        return column
    ways = (Derivation(node, column.reads),)
    return Field("", column.type, column.reads, ways, column.functions, members=column.members)


def plain_column(node: exp.Expr, scope: Scope) -> Field | None:
    """Most expressions are one column, and need no walk."""
    if type(node) is not exp.Column or scope.context.bindings or node.is_star:
        return None
    found = find_column(scope, node)
    return found[0].field if isinstance(found, tuple) and not found[1] else None


@cache
def _is_inert(kind: type) -> bool:
    return issubclass(kind, (exp.Identifier, exp.DataType, exp.Var, exp.JSONPath))


@cache
def _is_operator(kind: type) -> bool:
    return only_transforms(kind) and not issubclass(kind, (exp.Column, *_OWN_RULES))


def _steps(values: Iterable[Field]) -> tuple[tuple[str, exp.Expr], ...]:
    """The computed columns of CTEs and subqueries behind these values."""
    steps: dict[int, tuple[str, exp.Expr]] = {}
    for value in values:
        for way in value.ways:
            is_copy = isinstance(way.expression, exp.Column) and way.expression.name == value.name
            if value.name and not is_copy:
                steps.setdefault(id(way.expression), (value.name, way.expression))
            for step in way.steps:
                steps.setdefault(id(step[1]), step)
    return tuple(steps.values())


class _Walk:
    """Visits with a stack, since a chain of a thousand ORs is a tree a thousand deep."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.context = scope.context
        self.reads: list[Read] = []
        self.functions: list[str] = []
        self.types: dict[int, DataType | None] = {}
        self.values: dict[int, Field] = {}
        self.named: list[Field] = []
        self.is_copy = True

    def visit(self, root: exp.Expr) -> list[exp.Expr]:
        """Returns the nodes, each before its operands."""
        visited = []
        stack = [(root, _SAME)]
        while stack:
            node, kind = stack.pop()
            node_type: type = type(node)
            if node_type is exp.Literal:
                visited.append(node)
                continue
            if _is_inert(node_type):
                if self.scope.parameters and (value := self._lambda_parameter(node)):
                    self._add(node, value, kind)
                continue
            visited.append(node)
            if named := node_type is exp.Column and plain_column(node, self.scope):
                self.named.append(named)
                self._add(node, named, kind)
            elif _is_operator(node_type):
                kind = _CHANGED if kind is _SAME else kind
                stack += zip(node.iter_expressions(reverse=True), repeat(kind))
            elif value := self._whole_value(node):
                self._add(node, value, kind)
            else:
                self._note_call(node, kind)
                parts = operands(node)
                if isinstance(node, exp.Window):
                    parts += self._inherited_window(node)
                stack += [(child, through(kind, part)) for child, part in reversed(parts)]
        self.context.kinds.update(map(type, visited))
        return visited

    def _add(self, node: exp.Expr, value: Field, kind: EdgeKind) -> None:
        self.values[id(node)] = value
        self.reads += used_as(kind, value.reads)
        self.functions += value.functions

    def infer_types(self, visited: list[exp.Expr]) -> None:
        catalog, types, values = self.context.catalog, self.types, self.values

        def type_of(operand: exp.Expr) -> DataType | None:
            found = types.get(id(operand))
            return catalog.base_type(found) if catalog.types else found

        for node in reversed(visited):
            value = values.get(id(node))
            types[id(node)] = value.type if value else infer(node, type_of)
        for node in visited if self.context.bindings else ():
            set_type(node, types[id(node)])

    def _whole_value(self, node: exp.Expr) -> Field | None:
        """The value of a node that is not simply a function of its operands."""
        if isinstance(node, exp.Column):
            return self._column(node)
        if not isinstance(node, _OWN_RULES):
            return None
        if isinstance(node, (exp.Query, exp.Values)):
            relation = self.context.resolve_query(node, self.scope)
            return _subquery_value(node, relation, self.scope)
        if isinstance(node, exp.Anonymous):
            return self._column_as_call(node) or self._user_call(node)
        if isinstance(node, exp.Dot):
            return self._column_of_row(node) or self._member(node) or self._special(node)
        if isinstance(node, (exp.Parameter, exp.PositionalColumn)):
            position = whole_number(node.this)
            return None if position is None else self._parameter(node, position)
        if isinstance(node, exp.Star):
            if is_aggregate(node.parent or node):
                return None
            return self._row(node, narrowed(node, all_columns(self.scope), self.scope))
        return self._special(node)

    def _user_call(self, node: exp.Anonymous) -> Field | None:
        call = resolve_call(node, self.scope, value_of)
        if call is None:
            return None
        value, steps = call_value(call), _steps(v for given in call[0].arguments for v in given)
        return replace(value, name="", ways=(Derivation(node, value.reads, steps),))

    def _special(self, node: exp.Expr) -> Field | None:
        if not self.context.traits.structs or type(node) not in SPECIAL_FORMS:
            return None
        return SPECIAL_FORMS[type(node)](node, self.scope, value_of)

    def _member(self, node: exp.Dot) -> Field | None:
        if not isinstance(node.expression, exp.Identifier):
            return None
        if isinstance(node.this, exp.Identifier):
            row = self._lambda_parameter(node.this) or Field()
        else:
            row = value_of(node.this, self.scope)
        return replace(member(row, node.name, self.scope), ways=row.ways)

    def _lambda_parameter(self, node: exp.Expr) -> Field | None:
        is_label = isinstance(node.parent, exp.PropertyEQ) and node.arg_key == "this"
        is_name = isinstance(node, exp.Identifier) and not is_label and node.arg_key != "alias"
        return self.scope.parameters.get(node.name) if is_name else None

    def _column(self, node: exp.Column) -> Field:
        found = find_row(self.scope, node) if node.is_star else find_column(self.scope, node)
        if found is None:
            return Field()
        if isinstance(found, exp.Expr):
            return value_of(found, self.scope)
        if isinstance(found, Source):
            return self._row(node, narrowed(node.this, found.star(), self.scope))
        slot, members = found
        value = self._bound(node, slot, *members)
        self.named.append(value)
        for name in members:
            self.is_copy = False
            value = replace(member(value, name, self.scope), name=value.name, ways=value.ways)
        return value

    def _row(self, node: exp.Expr, slots: list[Slot]) -> Field:
        if self.context.bindings:
            self.context.bindings.rows[id(node)] = node, slots
        fields = [slot.field for slot in slots]
        return fields[0] if is_scalar_function(slots) else row_of(fields, self.scope)

    def _column_of_row(self, node: exp.Dot) -> Field | None:
        """`(t).a` reads one column, not the whole row of t."""
        source = isinstance(node.expression, exp.Identifier) and whole_row(self.scope, node.this)
        if not source:
            return None
        slots = source.find(node.name, self.context.exact) or possible(source, node.name)
        return self._bound(node, slots[0]) if slots else None

    def _column_as_call(self, node: exp.Anonymous) -> Field | None:
        """In PostgreSQL `a(t)` is `t.a`, unless a function of that name takes a row."""
        if not self.context.traits.native or len(node.expressions) != 1 or is_aggregate(node):
            return None
        name, source = call_name(node) or "", whole_row(self.scope, node.expressions[0])
        slots = source.find(name, exact=True) if source else []
        return self._bound(node, slots[0]) if slots and not takes_row(name, self.context) else None

    def _bound(self, node: exp.Expr, slot: Slot, *members: str) -> Field:
        if self.context.bindings:
            self.context.bindings.columns[id(node)] = node, slot, list(members)
        return slot.field

    def _parameter(self, node: exp.Expr, position: int) -> Field:
        """`$1`: a function's parameter, which the outermost scope holds, or a column of FROM."""
        *_, outermost = self.scope.outward()
        is_parameter = outermost.items and isinstance(node, exp.Parameter)
        slot = at_position(all_columns(outermost if is_parameter else self.scope), position)
        if slot is None:
            self.context.error(node, f"reads ${node.name}, which nothing gives", "name a column")
            return Field()
        return slot.field if is_parameter else self._bound(node, slot)

    def _note_call(self, node: exp.Expr, kind: EdgeKind) -> None:
        if (name := call_name(node)) and not is_builtin(name):
            self.functions.append(name)
        counts_rows = is_aggregate(node) and not isinstance(node.parent, exp.WithinGroup)
        is_unkeyed_window = isinstance(node, exp.Window) and not node.args.get("alias")
        if (counts_rows or is_unkeyed_window) and not _names_column(node):
            part = through(kind, EdgeKind.AGGREGATION if counts_rows else EdgeKind.WINDOW)
            self.reads += [Read(table, None, part) for table in self.scope.tables]

    def _inherited_window(self, window: exp.Window) -> list[tuple[exp.Expr, EdgeKind]]:
        """The operands of the named windows that this one builds on."""
        chain: list[exp.Window] = []
        name = "" if keeps_first(window) else window.alias
        while name and len(chain) <= len(self.scope.windows):
            if name not in self.scope.windows:
                fix = "define it in a WINDOW clause"
                self.context.error(window, f'names the unknown window "{name}"', fix)
                break
            chain.append(self.scope.windows[name])
            name = chain[-1].alias
        if chain and self.context.bindings:
            self.context.bindings.windows[id(window)] = window, chain
        return [part for definition in chain for part in operands(definition)]


def _names_column(node: exp.Expr) -> bool:
    return isinstance(node.this, exp.Column) or exp.Column in map(type, node.dfs())


def is_scalar_function(row: list[Slot]) -> bool:
    """The row of a function that returns one column is that column's value."""
    if len(row) != 1 or len(row[0].origins) != 1:
        return False
    node = row[0].origins[0][0].node
    inner = node.this if node else None
    return isinstance(node, exp.Func) or isinstance(inner, (exp.Func, exp.Dot))


def _subquery_value(node: exp.Expr, relation: Relation, scope: Scope) -> Field:
    """A subquery's value depends on its select list and on all that decides its rows."""
    outputs = [] if isinstance(node.parent, exp.Exists) else relation.fields
    is_array = isinstance(node.parent, exp.Array) and not isinstance(node, exp.Subquery)
    steering = [*relation.row_reads(), *(relation.order if is_array else ())]
    flowing = [read for one in outputs for read in one.reads]
    steering += relation.unnamed_tables(flowing + steering, EdgeKind.FILTER)
    part = EdgeKind.AGGREGATION if is_array else EdgeKind.IDENTITY

    def steered(value: Field) -> Field:
        result = value.used_as(part, tuple(steering))
        return Field(
            "", settled(value.type), result.reads, (), value.functions, members=result.members
        )

    if len(outputs) == 1 and node.unnest().args.get("kind") != "STRUCT":
        return steered(outputs[0])
    row = row_of(outputs, scope)
    return steered(row if node.unnest().args.get("kind") else replace(row, reads=tuple(flowing)))
