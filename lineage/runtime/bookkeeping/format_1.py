"""The migration from format 1, which release 0.1.0 wrote. Nothing else knows that format.

Its tables are those of today. But its fingerprints have no version, and hash sqlglot's text and the
repr of a column's source; it did not look into functions whose bodies are not followed; and it kept
the first row of a key by the bytes of a text, not in natural order. It also read two things in
entities otherwise: see `read_as_released`.

A table's entry is read by these rules until a run handles the table and stores its new fingerprint.
"""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import TypeVar

from sqlglot import exp

from lineage.model import Column, DataType, Function, Loading, Project, Table, fault
from lineage.model.quality import DUPLICATE
from lineage.readers.definitions import SourceFile
from lineage.runtime.bookkeeping.ledger import AccountEntry, Ledger, TableEntry
from lineage.runtime.bookkeeping.sized_results import with_sized_results
from lineage.sql.dependencies import find_uses, functions_called, upstream, with_dependencies
from lineage.sql.fingerprints import checksum
from lineage.sql.names import call_name, table_references
from lineage.sql.natural_order import REFINES, naturally

_Tree = TypeVar("_Tree", bound=exp.Expr)
_WITHOUT_EFFECT_ON_ROWS = ("files", "data_folder", "optional", "redacted")


def wrote(entry: TableEntry | None) -> bool:
    return entry is not None and ":" not in entry.definition


def _as_released(table: Table, project: Project) -> Table:
    """An entity, its rejects or the quality mart, with the queries that the release gave it."""
    is_of_rules = project.tables[table.journal_of or table.name].ruleset or table.lasting_journal
    if not is_of_rules:
        return table
    from lineage.readers.entities import read_as_released

    read = read_as_released(*(SourceFile(*pair) for pair in project.texts.items())).tables
    old = next((one for one in read if isinstance(one, Table) and one.name == table.name), table)
    return replace(table, query=old.query, ruleset=old.ruleset, audits=old.audits)


def fingerprint(table: Table, project: Project) -> str:
    table = _as_released(table, project)
    return checksum(
        str(table.kind),
        [_column(column) for column in with_sized_results(project)[table.name].columns],
        table.journal_of or (_text(table.query), table.dialect),
        table.loading and _reading_settings(table.loading),
        table.primary_key,
        [(key.columns, key.table, key.referenced, key.is_parent) for key in table.foreign_keys],
        (table.validation.action, table.validation.journal, table.validation.duplicate_flag),
        sorted(repr(_function(function)) for function in _functions(table, project)),
        *_rules_and_audits(table),
    )


def input_state(
    table: Table, project: Project, ledger: Ledger, state_of: Callable[[str], object]
) -> str:
    """It noted the rows that others had added or deleted by their count alone."""
    uses = find_uses(table, None)
    for function in _functions(table, project):
        named = table_references(function.body, function.dialect) if function.body else ()
        uses.tables += ((node, function) for node in named)
    order, states = list(project.tables), []
    for name in with_dependencies(table, uses, order[: order.index(table.name)]).inputs:
        match state := state_of(name):
            case (key, count, _) if count != ledger.tables[name].row_count:
                state = key, count
        states.append(state)
    return checksum(states)


def to_fill_again(project: Project, ledger: Ledger) -> set[str]:
    """The tables with a query that may get other rows today, from the same inputs."""
    old = (t for t in project.tables.values() if t.query and wrote(ledger.tables.get(t.name)))
    with_unread = (t for t in old if any(f.reads or f.calls for f in functions_called(t, project)))
    return {table.name for table in (*with_unread, *_in_byte_order(project, ledger))}


def as_filled(project: Project, ledger: Ledger) -> Project:
    """The project with the queries that gave the stored rows. Raises LineageError."""
    tables = {
        name: _as_released(one, project)
        if wrote(ledger.tables.get(one.journal_of or name))
        else one
        for name, one in project.tables.items()
    }
    for table in (tables[one.name] for one in _in_byte_order(project, ledger)):
        if not (table.ruleset and table.query):
            message = f"{ledger.engine.label} is out of date: {table.name} may keep other rows now"
            raise fault(message, table.location, "bring it up to date with `lineage run`")
        rows, verdicts = map(_without_natural_order, (table.ruleset.rows, table.ruleset.verdicts))
        ruleset = replace(table.ruleset, rows=rows, verdicts=verdicts)
        query = _without_natural_order(table.query)
        tables[table.name] = replace(table, query=query, ruleset=ruleset)
    return replace(project, tables=tables)


def _in_byte_order(project: Project, ledger: Ledger) -> list[Table]:
    """Those of which natural order may keep other rows."""
    old = [t for t in project.tables.values() if t.query and wrote(ledger.tables.get(t.name))]
    entries = ledger.read(AccountEntry) if old else []
    with_duplicates = {entry.table_name for entry in entries if entry.reason == DUPLICATE}

    def has_numbered_files(table: Table) -> bool:
        names = (n for read in upstream([table.name], project) for n in ledger.files.get(read, ()))
        in_order = sorted(names)
        return in_order != sorted(in_order, key=naturally)

    return [t for t in old if t.ruleset or (t.name in with_duplicates and has_numbered_files(t))]


def _without_natural_order(tree: _Tree) -> _Tree:
    if any(REFINES in term.meta for term in tree.find_all(exp.Ordered)):
        tree = tree.copy()
        for term in [term for term in tree.find_all(exp.Ordered) if REFINES in term.meta]:
            term.pop()
    return tree


def _functions(table: Table, project: Project) -> list[Function]:
    """It told the functions that a table calls by their names without the schema."""
    of_columns = (tree for column in table.columns for tree in (column.generated, column.default))
    trees = [] if table.journal_of else list(filter(None, (table.query, *of_columns)))
    called: list[Function] = []
    while trees and project.functions:
        calls = trees.pop().find_all(exp.Anonymous)
        names = {(call_name(call) or "").rpartition(".")[2] for call in calls}
        for function in project.functions:
            if function.name.rpartition(".")[2] in names and function not in called:
                called.append(function)
                trees += filter(None, [function.body, *(p.default for p in function.parameters)])
    return called


def _rules_and_audits(table: Table) -> Iterator[object]:
    if table.ruleset:
        yield from (_text(table.ruleset.verdicts), _text(table.ruleset.entries))
        yield from (_text(tree) for pair in table.ruleset.redaction for tree in pair)
    yield from ((audit.name, audit.blocking, _text(audit.query)) for audit in table.audits)


def _text(tree: exp.Expr | None) -> str | None:
    if not tree:
        return None
    tree = _without_natural_order(tree)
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
    """It passed over COPY, and loaded the files that have the table's name."""
    loading = Loading() if loading.copies else loading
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
