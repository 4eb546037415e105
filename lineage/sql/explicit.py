"""Trees that leave nothing to scoping rules, for the compiler and the tracer.

Stars and whole rows are spelt out, USING is ON, no alias or CTE hides another name, every column
is `alias.column`, every output is aliased, keys are expressions, named windows are written in
place, and each expression carries its type (see `annotations`).
"""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial

from sqlglot import exp

from lineage.model import DataType, Diagnostics, Function, Project, Table
from lineage.model.datatype import BOOLEAN, INTEGER, TEXT
from lineage.sql.annotations import function_of, set_type, type_of
from lineage.sql.names import call_name
from lineage.sql.resolve.expressions import is_scalar_function, value_of
from lineage.sql.resolve.function_bodies import parameter_scope
from lineage.sql.resolve.operand_roles import aggregates_rows
from lineage.sql.resolve.queries import context_of, resolve_query
from lineage.sql.resolve.relation import Catalog, Field, unused_name
from lineage.sql.resolve.scope import Bindings, Context, Scope, Slot, Source
from lineage.sql.resolve.table_columns import own_columns
from lineage.sql.resolve.table_functions import call_of
from lineage.sql.trees import cast, identifier, when


def explicit_query(table: Table, project: Project) -> exp.Query:
    """A new tree for the table's query, whose outputs are named as `table.outputs`."""
    assert table.query is not None
    query = table.query.copy()
    context, bindings = _recording(table, project)
    resolve_query(query, Scope(context))
    _Rewrite(query, bindings).apply()
    for output, name in zip(_first_select(query).selects, table.output_names, strict=False):
        if isinstance(output, exp.Alias):
            output.set("alias", identifier(name))
    return query


def explicit_expression(expression: exp.Expr, table: Table, project: Project) -> exp.Expr:
    """A new tree for an expression over the table's own columns, which stay unqualified."""
    holder = exp.Paren(this=expression.copy())
    context, bindings = _recording(table, project)
    value_of(holder, own_columns(table, context))
    _Rewrite(holder, bindings).apply()
    result: exp.Expr = holder.this.pop()
    return result


class NotOneQuery(Exception):
    """A function's code cannot be written as a query. Its text completes "it has ..."."""


def explicit_body(function: Function, project: Project) -> exp.Query:
    """A new tree for a function's query, with `$1`, `$2`... as parameters. Raises NotOneQuery."""
    query = function.body or _lowered(function, project)
    return resolved_body(function, query.copy(), project, Diagnostics())


@lru_cache(maxsize=32)
def _lowered(function: Function, project: Project) -> exp.Query:
    if not function.lowering:
        raise NotOneQuery(f"a body in {function.language} that is not one query")
    return function.lowering(function, project)


def resolved_body(
    function: Function, query: exp.Query, project: Project, faults: Diagnostics
) -> exp.Query:
    """Make a query explicit, in place, as if it were the function's body."""
    bindings = Bindings()
    context = context_of(function, _catalog(project), faults, bindings)
    resolve_query(query, parameter_scope(function, context))
    _Rewrite(query, bindings).apply()
    return query


def _first_select(query: exp.Query) -> exp.Query:
    while isinstance(query, (exp.SetOperation, exp.Subquery)):
        query = query.this
    return query


@lru_cache(maxsize=2)
def _catalog(project: Project) -> Catalog:
    return Catalog(project.tables, project.functions, project.types)


def _recording(owner: Table | Function, project: Project) -> tuple[Context, Bindings]:
    bindings = Bindings()
    return context_of(owner, _catalog(project), Diagnostics(), bindings), bindings


class _Rewrite:
    """Writes what resolution found into the tree."""

    def __init__(self, root: exp.Expr, bindings: Bindings) -> None:
        self.bindings = bindings
        self.aliases = Aliases(root, bindings)
        self.outputs: dict[int, exp.Expr] = {}
        """The aliased output for each of a select list's slots."""
        self.copying: dict[int, Callable[[], None]] = {}
        """By node: rewrites that copy another part of the tree, which must be finished first."""

    def apply(self) -> None:
        bindings = self.bindings
        for select, outputs in bindings.outputs.values():
            written = {id(item): item for item in map(self._output, outputs)}
            # Not every engine has rows without columns.
            select.set("expressions", list(written.values()) or [exp.alias_(exp.true(), "present")])
            select.set("windows", None)
            group = select.args.get("group")
            if group and group.args.get("all") and not group.expressions:
                self.copying[id(group)] = partial(self._group_by_all, select)
        for node, slot, members in bindings.columns.values():
            if slot.origins:
                _replace(node, _members(self._column(slot), members))
            elif id(slot) in self.outputs:
                self.copying[id(node)] = partial(self._copy_output, node, slot, members)
        for node, slots in bindings.rows.values():
            _replace(node, self._row(slots))
        for node, position in bindings.positions.values():
            node.replace(exp.Literal.number(position))
        for join, keys in bindings.keys.values():
            self._join_on(join, keys)
        for window, chain in bindings.windows.values():
            self.copying[id(window)] = partial(self._inline_window, window, chain)
        while self.copying:
            self.copying.popitem()[1]()

    def _column(self, slot: Slot) -> exp.Expr:
        first, *others = (
            set_type(self.aliases.column(s, one), one.type) for s, one in slot.origins
        )
        if not others:
            return first
        return set_type(exp.Coalesce(this=first, expressions=others), slot.field.type)

    def _output(self, slot: Slot) -> exp.Expr:
        if slot.expression and isinstance(slot.expression.parent, exp.Aliases):
            return slot.expression.parent
        value = slot.expression or (self._column(slot) if slot.origins else exp.Null())
        if slot.field.is_open:
            return value
        alias = exp.Alias(this=value, alias=identifier(slot.field.stored_as))
        self.outputs[id(slot)] = alias
        return set_type(alias, slot.field.type)

    def _row(self, slots: list[Slot]) -> exp.Expr:
        if is_scalar_function(slots):
            return self._column(slots[0])
        named = [(_name_in_row(slot), slot) for slot in slots if slot.origins]
        fields = [exp.PropertyEQ(this=identifier(n), expression=self._column(s)) for n, s in named]
        datatype = DataType("record", fields=tuple((n, s.field.type) for n, s in named))
        row = set_type(exp.Struct(expressions=fields), datatype if fields else None)
        sources = {source for slot in slots for source, _ in slot.origins}
        if not fields or not all(source.is_optional for source in sources):
            return row
        # Where an outer join finds no match, the row is NULL, and not a row of NULLs.
        tests = [set_type(field.expression.is_(exp.null()), BOOLEAN) for field in fields]
        missing = set_type(exp.and_(*tests, copy=False), BOOLEAN)
        return set_type(when(missing, exp.null(), row), datatype)

    def _join_on(self, join: exp.Join, keys: list[tuple[Slot, Slot]]) -> None:
        if not all(slot.origins for pair in keys for slot in pair):
            return  # a key of unknown tables
        tests = [
            set_type(exp.EQ(this=self._column(left), expression=self._column(right)), BOOLEAN)
            for left, right in keys
        ]
        join.set("using", None)
        join.set("method", None if join.method == "NATURAL" else join.args.get("method"))
        join.set("on", set_type(exp.and_(*tests, copy=False) if tests else exp.true(), BOOLEAN))

    def _finished_copy(self, holder: exp.Expr) -> exp.Expr:
        for node in list(holder.dfs()):
            if pending := self.copying.pop(id(node), None):
                pending()
        return holder.copy()

    def _key(self, output: exp.Expr) -> exp.Expr:
        """An output's expression. A bare constant would be taken for a position."""
        value: exp.Expr = self._finished_copy(output).unalias()
        core = value.unnest()
        if not (core.is_number or isinstance(core, (exp.Literal, exp.Null, exp.Boolean))):
            return value
        datatype = type_of(output) or (INTEGER if core.is_int else TEXT)
        return set_type(cast(value, datatype), datatype)

    def _copy_output(self, node: exp.Expr, slot: Slot, members: list[str]) -> None:
        value = self._key(self.outputs[id(slot)])
        is_operand = isinstance(node.parent, (exp.Binary, exp.Unary, exp.Predicate))
        if is_operand and not isinstance(value, exp.Column):
            value = set_type(exp.Paren(this=value), type_of(value))
        _replace(node, _members(value, members))

    def _group_by_all(self, select: exp.Select) -> None:
        keys = [self._key(output) for output in select.expressions]
        keys = [key for key in keys if not aggregates_rows(key) and not key.find(exp.Window)]
        select.set("group", exp.Group(expressions=keys) if keys else None)

    def _inline_window(self, window: exp.Window, chain: list[exp.Window]) -> None:
        window.set("alias", None)
        for definition in map(self._finished_copy, chain):
            for key in ("partition_by", "order", "spec"):
                if not window.args.get(key):
                    window.set(key, definition.args.get(key))


def _name_in_row(slot: Slot) -> str:
    """A row of a table or of a named type keeps its own names, whatever an alias list says."""
    source = slot.origins[0][0]
    is_named = source.table or (source.node and _gives_named_type(source.node))
    return (is_named and slot.field.stored_as) or slot.field.name


def _gives_named_type(item: exp.Expr) -> bool:
    """Whether an item of FROM is one call, whose rows have a composite type."""
    call = call_of(item)
    has_several = len(item.args.get("rows_from") or ()) > 1
    if has_several or item.args.get("ordinality") or call.args.get("offset"):
        return False
    if function := function_of(call):
        return bool(function.returns and function.returns.name != "record")
    if isinstance(call, exp.Unnest):
        return len(call.expressions) == 1
    return "_populate_record" in (call_name(call) or "")


def _replace(node: exp.Expr, new: exp.Expr) -> None:
    datatype: DataType | None = type_of(new) or type_of(node)
    node.replace(set_type(new, datatype))


def _members(value: exp.Expr, members: list[str]) -> exp.Expr:
    for member in members:
        value = exp.Dot(this=value, expression=identifier(member))
    return value


class Aliases:
    """Writes the names into the tree, and tells what each column is now called."""

    def __init__(self, root: exp.Expr, bindings: Bindings) -> None:
        sources = bindings.sources.values()
        self._aliases: dict[int, str] = {}
        self._listed: dict[int, list[str]] = {}
        placed = [
            (_enclosing(source.node), source, source.node) for source in sources if source.node
        ]
        stored = {node.name.lower() for _, source, node in placed if source.table}
        for cte in list(root.find_all(exp.CTE)):
            name = identifier(unused_name(cte.alias, stored))
            columns = list(map(identifier, bindings.cte_columns.get(id(cte), ())))
            cte.set("alias", exp.TableAlias(this=name, columns=columns or None))
        in_select: dict[int, set[str]] = defaultdict(set)
        for selects, source, node in sorted(placed, key=lambda entry: len(entry[0])):
            if source.joined is not None:
                node.set("alias", None)
                continue
            visible = set().union(*(in_select[select] for select in selects))
            alias = self._aliases[id(node)] = unused_name(source.alias or "subquery", visible)
            in_select[selects[0]].add(alias.lower())
            self._write(source, node, alias)

    def column(self, source: Source, field: Field) -> exp.Expr:
        name = field.stored_as or field.name
        if source.node is None:
            if name.startswith("$"):
                return exp.Parameter(this=exp.Literal.number(name[1:]))
            return exp.Column(this=identifier(name))
        if listed := self._listed.get(id(source.node)):
            name = listed[source.relation.fields.index(field)]
        table = identifier(self._aliases[id(source.node)])
        return exp.Column(this=exp.Star() if field.is_open else identifier(name), table=table)

    def _write(self, source: Source, node: exp.Expr, alias: str) -> None:
        columns = node.args["alias"].columns if node.args.get("alias") else []
        if source.cte:
            node.set("this", identifier(source.cte.alias))
        elif source.table and node.text("db") == "public":
            node.set("db", None)
        fields = source.relation.fields
        if source.table or source.cte or _holds_query(node):
            columns = []
        elif not any(one.is_open for one in fields):
            # Engines name the columns of VALUES and of functions in their own ways.
            taken: set[str] = set()
            names = self._listed[id(node)] = [unused_name(one.name, taken) for one in fields]
            if any(isinstance(column, exp.ColumnDef) for column in columns):
                names[:] = [one.name for one in fields]  # they are also the keys to be read
            else:
                columns = [identifier(name) for name in names]
            call = node.this if isinstance(node, exp.Lateral) else node
            if isinstance(call, exp.Unnest) and call.args.get("offset"):
                call.set("offset", columns.pop())
        node.set("alias", exp.TableAlias(this=identifier(alias), columns=columns or None))


def _holds_query(node: exp.Expr) -> bool:
    while isinstance(node, (exp.Lateral, exp.Subquery)):
        node = node.this
    return isinstance(node, exp.Query)


def _enclosing(node: exp.Expr) -> list[int]:
    """The SELECTs around a node, nearest first."""
    selects = []
    while select := node.parent_select:
        selects.append(id(select))
        node = select
    return selects
