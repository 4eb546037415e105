"""What a table needs in order to be built, and a fingerprint of what decides its rows."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace

from sqlglot import exp

from lineage.model import (
    Column,
    DataType,
    Diagnostics,
    Function,
    Loading,
    Project,
    Table,
    TableKind,
    table_name,
)
from lineage.sql.names import call_name, find_on_path, name_of, table_references
from lineage.sql.natural_order import without_natural_order

_WITHOUT_EFFECT_ON_ROWS = ("files", "data_folder", "optional", "redacted")


def checksum(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def functions_called(table: Table, project: Project) -> list[Function]:
    """Every overload of the model's functions that the table may call, directly or not."""
    called = _functions_in_trees(table, project)
    inner = {name for function in called for name in function.calls}
    return called + [f for f in project.functions if f.name in inner and f not in called]


def _functions_in_trees(table: Table, project: Project) -> list[Function]:
    called: list[Function] = []
    trees = _trees(table) if project.functions else []
    while trees:
        names = {_bare(call_name(call) or "") for call in trees.pop().find_all(exp.Anonymous)}
        for function in project.functions:
            if _bare(function.name) in names and function not in called:
                called.append(function)
                trees += filter(None, [function.body, *(p.default for p in function.parameters)])
    return called


def tables_before(function: Function, project: Project) -> list[str]:
    """Those that a body which is not followed names, but for any that needs the function first."""
    named = (project.tables[name] for name in function.reads if name in project.tables)
    return [table.name for table in named if function not in functions_called(table, project)]


def inputs(table: Table, project: Project) -> list[str]:
    """The other tables that this one reads, through functions too, refers to or journals."""
    if table.journal_of:
        return [table.journal_of]
    names = {key.table for key in table.foreign_keys}
    for tree in _trees(table):
        names.update(map(name_of, table_references(tree, table.dialect)))
    for function in functions_called(table, project):
        names.update(_tables_read(function, project))
    return sorted((names & project.tables.keys()) - {table.name})


def upstream(names: Iterable[str], project: Project) -> set[str]:
    """These tables, and all that they need."""
    found, waiting = set(), list(names)
    while waiting:
        name = waiting.pop()
        if name not in found:
            found.add(name)
            waiting += inputs(project.tables[name], project)
    return found


def fingerprint(table: Table, project: Project) -> str:
    """Changes with all that decides the table's rows from its inputs: not with prose or indexes."""
    # A loaded table's must stay as it is, or its files would have to be loaded again.
    called = (_functions_in_trees if table.loading else functions_called)(table, project)
    return checksum(
        str(table.kind),
        [_column(column) for column in table.columns],
        table.journal_of or (_text(table.query), table.dialect),
        table.loading and _reading_settings(table.loading),
        table.primary_key,
        [(key.columns, key.table, key.referenced, key.is_parent) for key in table.foreign_keys],
        (table.validation.action, table.validation.journal, table.validation.duplicate_flag),
        sorted(repr(_function(function)) for function in called),
        *_judging(table),
    )


def is_defined_as(stored: str, table: Table, project: Project) -> bool:
    """Whether a stored fingerprint is the table's. A key that was dropped needs no new load."""
    if stored == fingerprint(table, project):
        return True
    if not table.keys_before_drops:
        return False
    primary_key, keys = table.keys_before_drops
    known = {name: one.primary_key for name, one in project.tables.items()}
    keys = tuple(replace(k, referenced=k.referenced or known.get(k.table, ())) for k in keys)
    before = replace(table, primary_key=primary_key, foreign_keys=keys)
    return stored == fingerprint(before, project)


def _judging(table: Table) -> Iterator[object]:
    """What decides a table's rejects, or stops its run, beside its query."""
    if table.routing:
        yield from (_text(table.routing.verdicts), _text(table.routing.entries))
        yield from (_text(tree) for pair in table.routing.redaction for tree in pair)
    yield from ((audit.name, audit.blocking, _text(audit.query)) for audit in table.audits)


def _trees(table: Table) -> list[exp.Expr]:
    of_columns = (tree for column in table.columns for tree in (column.generated, column.default))
    return [] if table.journal_of else list(filter(None, (table.query, *of_columns)))


def _bare(name: str) -> str:
    return name.rpartition(".")[2]


def _tables_read(function: Function, project: Project) -> Iterator[str]:
    yield from function.reads
    for node in table_references(function.body, function.dialect) if function.body else ():
        schema = None if node.db else find_on_path(node.name, function.search_path, project.tables)
        yield table_name(schema, node.name) if schema else name_of(node)


def _text(tree: exp.Expr | None) -> str | None:
    """With the kinds of its nodes, since PostgreSQL's SQL has no word for some, as for TRY_CAST."""
    if not tree:
        return None
    tree = without_natural_order(tree)  # it follows from the rest, which older databases know
    kinds = " ".join(node.key for node in tree.walk())
    return f"{tree.sql('postgres', comments=False, identify=True)}\n{kinds}"


def _type(datatype: DataType | None) -> object:
    members = (datatype.element or datatype).fields if datatype else ()
    return [(name, _type(member)) for name, member in members] or str(datatype)


def _column(column: Column) -> tuple[object, ...]:
    return (
        column.name,
        _type(column.stored_type or column.declared_type),
        column.not_null,
        _text(None if column.has_domain_default else column.default),
        _text(column.generated),
        column.source,
    )


def _reading_settings(loading: Loading) -> list[tuple[str, object]]:
    """Only those that are set, so that a new kind of setting leaves old fingerprints valid."""
    return [
        (field.name, getattr(loading, field.name))
        for field in fields(loading)
        if field.name not in _WITHOUT_EFFECT_ON_ROWS
        and getattr(loading, field.name) != field.default
    ]


def _function(function: Function) -> tuple[object, ...]:
    return (
        function.name,
        [(p.name, _type(p.type), _text(p.default), p.variadic) for p in function.parameters],
        (_type(function.returns), function.returns_set, function.strict, function.search_path),
        _text(function.body) or function.definition,
    )


_NAMED = 3


def require_followed(project: Project, tables: Iterable[str] | None = None) -> None:
    """Raises LineageError if a gap could change these tables, or any that they need.

    By default, all the model's own.
    """
    gaps = [gap for gap in project.gaps if gap.changes_rows]
    if not gaps:
        return
    own = (name for name, table in project.tables.items() if table.kind is not TableKind.EXTERNAL)
    needed, refusals = upstream(own if tables is None else tables, project), Diagnostics()
    for gap in gaps:
        if changed := [name for name in gap.writes if name in needed]:
            more = f" and {len(changed) - _NAMED} more" if changed[_NAMED:] else ""
            refusals.error(
                f"{', '.join(changed[:_NAMED])}{more} could get the wrong rows: {gap.reason}",
                gap.location,
                f"{gap.fix or 'remove it'}; `lineage run --table` builds the other tables",
            )
    refusals.settle(project.texts)
