"""Columns that were added, dropped, retyped or computed differently, and the code behind them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from lineage.diff.change_list import Change, ChangeClass, Finding
from lineage.diff.model_side import Side, is_recomputed, kept_tables
from lineage.graph.column_graph import Node
from lineage.graph.shown_sql import expressions, sql_text
from lineage.graph_search import reachable
from lineage.model import UNKNOWN_COLUMNS, Column, DataType, Function, Location, Table, TableKind
from lineage.model.loading import FileColumn
from lineage.sql.fingerprints import signature


def column_changes(old: Side, new: Side) -> Iterator[Finding]:
    retyped: set[Node] = set()
    for was, now in kept_tables(old, new):
        if TableKind.EXTERNAL in (was.kind, now.kind):
            continue  # its columns are only those that queries happen to name
        before, after = _columns(was), _columns(now)
        is_new = (c for name, c in after.items() if name not in before and not c.hidden)
        added = [] if _hides_columns(was) else list(is_new)
        for name, column in before.items():
            if name in after:
                yield from _kept(old, new, Node(now.name, name), retyped)
            elif not (column.hidden or _hides_columns(now)):
                yield _dropped(old, new, Node(now.name, name), added)
        for column in added:
            node = Node(now.name, column.name)
            change = _change(ChangeClass.ADDITIVE, node, column, "column added")
            yield Finding(replace(change, after=" | ".join(_ways(now, column))), (node,))


def _columns(table: Table) -> dict[str, Column]:
    """Without those that only dbt's catalog lists, which may be older than the SQL."""
    if not (table.dbt and table.query):
        return dict(table.by_name)
    return {c.name: c for c in table.columns if c.derivations and c.name != UNKNOWN_COLUMNS}


def _hides_columns(table: Table) -> bool:
    """One side may lack dbt's catalog. A column that it does not list may still be there."""
    return bool(table.dbt) and UNKNOWN_COLUMNS in table.by_name


def _change(change_class: ChangeClass, node: Node, column: Column, detail: str) -> Change:
    return Change(change_class, f"column:{node}", detail, node.table, column.location)


def _dropped(old: Side, new: Side, node: Node, added: list[Column]) -> Finding:
    digest = old.fingerprint(node).digest
    renamed = [c.name for c in added if new.fingerprint(Node(node.table, c.name)).digest == digest]
    table = old.tables[node.table]
    column = table.by_name[node.column or ""]
    hint = f"; its value is now in {renamed[0]}" if renamed and column.derivations else ""
    change = _change(ChangeClass.BREAKING, node, column, f"column dropped{hint}")
    return Finding(replace(change, location=None), (Node(table.name, column.name),), in_old=True)


def _kept(old: Side, new: Side, node: Node, retyped: set[Node]) -> Iterator[Finding]:
    old_table, table = old.tables[node.table], new.tables[node.table]
    was, now = old_table.by_name[node.column or ""], table.by_name[node.column or ""]
    # dbt's types come from YAML or from a catalog, which one side may lack. So they need a cause.
    is_caused = not (table.dbt and table.query) or is_recomputed(node, old, new)
    is_caused = is_caused or any(Node(read.table, read.column) in retyped for read in now.reads)
    if is_caused and was.type and now.type and was.type != now.type:
        retyped.add(node)
        widens = is_widening(was.type, now.type)
        change_class = ChangeClass.WIDENING if widens else ChangeClass.BREAKING
        change = _change(change_class, node, now, f"type changed {_from_to(was.type, now.type)}")
        nodes = (node,) if widens else new.recomputed(node)
        yield Finding(change, nodes, backfill=() if widens else None)
    if is_recomputed(node, old, new):
        before, after = _ways(old_table, was), _ways(table, now)
        how = _how(_inputs(was, old), _inputs(now, new))
        change = _change(ChangeClass.RESTATING, node, now, f"computed differently{how}")
        if node.table in new.scripted:  # of its many statements, only those that differ
            before, after = _only_in(before, after), _only_in(after, before)
            change = replace(change, location=next(filter(None, after.values()), now.location))
        if list(before) != list(after):
            change = replace(change, before=" | ".join(before), after=" | ".join(after))
        yield Finding(change, new.recomputed(node), backfill=None)
    if now.not_null and not was.not_null:
        yield Finding(_change(ChangeClass.BREAKING, node, now, "NULL is now refused"), (node,))
    if was.not_null and not now.not_null:
        yield Finding(_change(ChangeClass.WIDENING, node, now, "NULL is now allowed"), (node,))


def _from_to(was: DataType, now: DataType) -> str:
    return "in its fields" if str(was) == str(now) else f"from {was} to {now}"


def _inputs(column: Column, side: Side) -> set[str]:
    return {str(side.new_node(Node(read.table, read.column))) for read in column.reads}


def _how(before: set[str], after: set[str]) -> str:
    differences = {"now reads": after - before, "no longer reads": before - after}
    parts = [f"{how} {', '.join(sorted(names))}" for how, names in differences.items() if names]
    return f": {'; '.join(parts)}" if parts else ""


_Ways = dict[str, Location | None]


def _ways(table: Table, column: Column) -> _Ways:
    """Each way in which it gets a value, with the place of its statement."""
    ways: _Ways = {}
    if isinstance(column.source, FileColumn):
        ways[f"the file's column {column.source.name}"] = None
    tests = {way.statement: way.condition for way in column.derivations}
    is_loaded = bool(ways)
    for way in (way for way in expressions(table, column) if way.statement or not is_loaded):
        text = way.sql + "".join(f", where {name} = {sql}" for name, sql in way.steps)
        text += "".join(f", if {sql_text(test, table)}" for test in tests[way.statement])
        ways[text] = way.statement and way.statement.location
    return ways


def _only_in(ways: _Ways, others: _Ways) -> _Ways:
    return {text: place for text, place in ways.items() if text not in others}


_INTEGER_DIGITS = {"smallint": 5, "integer": 10, "bigint": 19}
_WIDER = {
    "smallint": ("integer", "bigint", "real", "double precision"),
    "integer": ("bigint", "double precision"),
    "real": ("double precision",),
}
_FRACTION_DIGITS = (6,)


def is_widening(old: DataType, new: DataType) -> bool:
    """
    >>> is_widening(DataType("numeric", (10, 2)), DataType("numeric", (10, 3)))
    False
    """
    if old.element and new.element:
        return is_widening(old.element, new.element)
    if old.is_text and new.is_text:
        if new.name == "char" and old.name != "char":
            return False  # pads its values
        return not new.sizes or (bool(old.sizes) and new.sizes >= old.sizes)
    if new.name == "numeric" and (old.name == "numeric" or old.is_integer):
        sizes = (_INTEGER_DIGITS[old.name],) if old.is_integer else old.sizes
        return not new.sizes or (bool(sizes) and _holds(_digits(new.sizes), _digits(sizes)))
    if old.name == new.name and old.name in ("time", "timestamp", "timestamptz"):
        return (new.sizes or _FRACTION_DIGITS) >= (old.sizes or _FRACTION_DIGITS)
    return new.name in _WIDER.get(old.name, ())


def _digits(sizes: tuple[int, ...]) -> tuple[int, int]:
    """Before and after the decimal point."""
    precision, scale = (*sizes, 0)[:2]
    return precision - scale, scale


def _holds(new: tuple[int, int], old: tuple[int, int]) -> bool:
    return new[0] >= old[0] and new[1] >= old[1]


class _Functions:
    def __init__(self, side: Side) -> None:
        self._side = side
        functions = side.project.functions
        self.by_signature = {self._new_signature(one): one for one in functions}
        self.fingerprints = {name: side.of_function(one) for name, one in self.by_signature.items()}

    def _new_signature(self, function: Function) -> str:
        schema, dot, rest = signature(function).partition(".")
        return f"{self._side.matching.new_schemas.get(schema, schema)}{dot}{rest}"

    def callers(self, name: str) -> tuple[Node, ...]:
        """The columns and rows that call it, directly or through other functions."""
        names = reachable([signature(self.by_signature[name])], self._direct_callers)
        nodes = (pair for one in self._side.tables for pair in self._side.fingerprints[one].items())
        calling = (node for node, found in nodes if not found.calls.isdisjoint(names))
        return tuple(chain.from_iterable(map(self._side.recomputed, calling)))

    def _direct_callers(self, name: str) -> Iterator[str]:
        callers = (caller for caller, found in self.fingerprints.items() if name in found.calls)
        return (signature(self.by_signature[caller]) for caller in callers)


def function_changes(old: Side, new: Side) -> Iterator[Finding]:
    was, now = _Functions(old), _Functions(new)
    for name, function in now.by_signature.items():
        change = Change(ChangeClass.RESTATING, f"function:{name}", "", None, function.location)
        before = was.by_signature.get(name)
        if before is None:
            added = replace(change, change_class=ChangeClass.ADDITIVE, detail="function added")
            yield Finding(added, now.callers(name))
        elif (before.returns, before.returns_set) != (function.returns, function.returns_set):
            shown = replace(change, before=_result(before), after=_result(function))
            retyped = replace(shown, change_class=ChangeClass.BREAKING, detail="result changed")
            yield Finding(retyped, now.callers(name), backfill=None)
        elif was.fingerprints[name].digest != now.fingerprints[name].digest:
            shown = replace(change, before=_body(before), after=_body(function))
            yield Finding(replace(shown, detail="body changed"), now.callers(name), backfill=None)
    for name in was.by_signature:
        if name not in now.by_signature:
            dropped = Change(ChangeClass.BREAKING, f"function:{name}", "function dropped")
            yield Finding(dropped, was.callers(name), in_old=True)


def _result(function: Function) -> str:
    return f"{'SETOF ' * function.returns_set}{function.returns}"


def _body(function: Function) -> str:
    return sql_text(function.body, function) if function.body else ""


def routine_changes(old: Side, new: Side) -> Iterator[Finding]:
    """What an edit does to tables is found with their rows and columns."""
    functions = {one.name for side in (old, new) for one in side.project.functions}
    was, now = old.project.routines, new.project.routines
    for name, routine in {**was, **now}.items():
        change = partial(Change, subject=f"{routine.kind}:{name}", location=routine.location)
        if name in functions:
            continue
        if name not in was:
            yield Finding(change(ChangeClass.ADDITIVE, detail=f"{routine.kind} added"))
        elif name not in now:
            yield Finding(
                change(ChangeClass.BREAKING, detail=f"{routine.kind} dropped", location=None)
            )
        elif was[name].checksum != routine.checksum:
            yield Finding(change(ChangeClass.RESTATING, detail="body changed"))
