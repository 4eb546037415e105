"""Reading the keys of one table.

A fault in a column is reported and leaves the column empty, so that linking still checks the
other columns and the tables that read this one.
"""

from collections.abc import Iterator
from dataclasses import replace

from lineage.model import Diagnostic, Diagnostics, Layer, Table, TableKind, fault
from lineage.readers.domain import federation, loaded, patterns, selection
from lineage.readers.domain.columns import Entry, read_columns
from lineage.readers.domain.drafts import Draft, Federated, Loaded, Selected, Shared
from lineage.readers.domain.fields import Fields, read_fields
from lineage.readers.domain.indexes import read_indexing
from lineage.readers.domain.sources import renamed_sources
from lineage.readers.domain.validation import Policy


def read_table(
    head: Table, fields: Fields, policy: Policy | None, parent: str | None, shared: Shared
) -> Draft:
    """`head` holds the table's name and place. Raises LineageError if no table can be made."""
    diagnostics = shared.diagnostics
    entries = read_columns(fields, shared.repetitions, diagnostics)
    indexing = read_indexing(fields, head.relation, entries, diagnostics)
    table = replace(
        _described(head, fields, diagnostics),
        columns=tuple(entry.column for entry in entries),
        primary_key=fields.names("primary_key"),
    )
    shared.renames[table.name] = renamed_sources(entries)
    shared.primary_keys[table.name] = table.primary_key
    create = read_fields("create", fields["create"], diagnostics) if "create" in fields else None
    if not entries and not (create and "select" in create):
        raise fault(f"{table.name} has no columns", table.location, 'list them in "columns"')
    if fields.flag("hard_linked") and (create or not parent):
        message = "only a child that is loaded from files can be hard_linked"
        raise fault(message, fields["hard_linked"].location, "remove it")
    is_federation = bool(create and patterns.is_federation(create))
    parts = (fields, create, *(part for entry in entries for part in (entry.fields, entry.source)))
    shared.pass_over(table.name, dict.fromkeys(w for part in parts if part for w in part.misspelt))
    shared.pass_over(table.name, _idle_casts(entries, is_federation))

    common = fields, entries, indexing, policy, parent, shared
    if not create:
        loading = loaded.read_loading(fields, table.relation, diagnostics)
        columns = loaded.loaded_columns(entries, loading, diagnostics)
        return Loaded(replace(table, columns=columns, loading=loading), *common)
    kind = TableKind(create.read("type", "table"))
    is_fixed = kind is TableKind.TABLE and "select" not in create
    table = replace(table, kind=kind, fixed_columns=is_fixed)
    if is_federation:
        picks = federation.read_picks(create, entries, shared.repetitions, diagnostics)
        return Federated(table, *common, create, picks)
    if "distinct" in create:
        fix = 'start "select" with DISTINCT, or write "from" as a list'
        raise fault('only a federation has "distinct"', create["distinct"].location, fix)
    return Selected(table, *common, selection.read_selection(create, entries, diagnostics))


def _described(table: Table, fields: Fields, diagnostics: Diagnostics) -> Table:
    with diagnostics.collecting():
        description, facts = fields.prose()
        return replace(
            table,
            layer=Layer(fields.read("layer")) if "layer" in fields else None,
            description=description,
            reference=fields.text("reference"),
            facts=facts,
            tags=fields.read("tags", ()),
            owner=fields.text("owner"),
        )
    return table


def _idle_casts(entries: list[Entry], is_federation: bool) -> Iterator[Diagnostic]:
    for entry in entries:
        if "cast" in entry.fields and not is_federation:
            problem, fix = (
                "outside a federation",
                'write it as SQL, or make "from" a list',
            )
        elif "cast" in entry.fields and "type" not in entry.fields:
            problem, fix = 'without "type"', 'add the "type" that it gives'
        else:
            continue
        yield Diagnostic(f'"cast" does nothing {problem}', entry.column.location, fix, "warning")
