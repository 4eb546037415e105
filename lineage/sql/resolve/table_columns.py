"""Filling in a table's columns, types and reads from its query."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from sqlglot import exp

from lineage.model import Column, Derivation, Diagnostics, EdgeKind, Location, RowRule, Table
from lineage.model.datatype import BIGINT, VARCHAR
from lineage.model.loading import FILE, RECORD, Computed, FileColumn, FileName, RecordNumber
from lineage.sql.resolve.expressions import value_of
from lineage.sql.resolve.from_clause import renamed
from lineage.sql.resolve.queries import context_of, resolve_query
from lineage.sql.resolve.relation import (
    Catalog,
    Field,
    Relation,
    column_node,
    either,
    stored_relation,
)
from lineage.sql.resolve.scope import Context, Scope, Source
from lineage.sql.resolve.stored_fields import MOST_FIELDS
from lineage.sql.resolve.structs import as_type
from lineage.sql.trees import line_of
from lineage.sql.types.coercion import settled

_Reading = TypeVar("_Reading", Derivation, RowRule)


def resolve_table(table: Table, catalog: Catalog, diagnostics: Diagnostics) -> Table:
    context = context_of(table, catalog, diagnostics)
    outputs: dict[str, Field] = {}
    rules: list[RowRule] = []
    scope = Scope(context)
    if table.query:
        relation = resolve_query(table.query, scope)
        relation = renamed(relation, list(table.output_names), table.query, scope)
        outputs, rules = _by_name(relation, table, diagnostics), _row_rules(relation)
    names = [*table.by_name, *outputs] if table.fixed_columns else [*outputs, *table.by_name]
    columns = [_column(table, name, outputs.get(name), scope) for name in dict.fromkeys(names)]
    if table.loading:
        columns += _provenance(table)
    table = replace(table, columns=tuple(columns), outputs=tuple(outputs), row_rules=tuple(rules))
    if any(_reads_own_table(column) for column in columns):
        scope = own_columns(table, context)
        columns = [_from_own_table(c, table, scope) if _reads_own_table(c) else c for c in columns]
        table = replace(table, columns=tuple(columns))
    return table


def own_columns(table: Table, context: Context) -> Scope:
    """The scope of a generated column."""
    relation = stored_relation(table.name, table, context.catalog.types)
    return Scope(context).inner([Source(table.relation, relation, table=table.name)])


def _by_name(relation: Relation, table: Table, diagnostics: Diagnostics) -> dict[str, Field]:
    outputs: dict[str, Field] = {}
    for one in relation.fields:
        earlier = outputs.setdefault(one.name, one)
        if earlier is not one and one.is_open:
            outputs[one.name] = either([earlier.doubted(), one.doubted()], None)
        elif earlier is not one:
            diagnostics.error(
                f'{table.name} has two columns called "{one.name}"',
                _place(table, one),
                "give one of them another name, or leave it out",
            )
    return outputs


def _row_rules(relation: Relation) -> list[RowRule]:
    rules = list(map(_settled, relation.rules.values()))
    reads = [*relation.row_reads(), *(read for one in relation.fields for read in one.reads)]
    if unnamed := relation.unnamed_tables(reads, EdgeKind.JOIN):
        rules.insert(0, RowRule("FROM", (), unnamed))
    return rules


def _settled(part: _Reading) -> _Reading:
    """Without the uncertain reads that are also certain."""
    echoes = [r for r in part.reads if r.uncertain and r._replace(uncertain=False) in part.reads]
    return replace(part, reads=tuple(r for r in part.reads if r not in echoes)) if echoes else part


def _place(table: Table, output: Field) -> Location:
    line = line_of(output.derivations()[0].expression)
    return Location(table.location.file, line) if line else table.location


def _column(table: Table, name: str, output: Field | None, scope: Scope) -> Column:
    column = table.by_name.get(name)
    if output is None:
        column = table.by_name[name]
        is_plain = table.loading and not (column.source or column.generated)
        source = FileColumn(name) if is_plain else column.source
        return column.changed(source=source, stored_type=column.declared_type)
    declared = column.declared_type if column and table.fixed_columns else None
    linked: dict[str, Any] = {
        "stored_type": declared or settled(output.type),
        "derivations": tuple(map(_settled, output.derivations())),
        "functions": tuple(dict.fromkeys(output.functions)),
    }
    column = column.changed(**linked) if column else Column(name, _place(table, output), **linked)
    return _with_fields(column, output, scope) if output.members else column


def _with_fields(column: Column, value: Field, scope: Scope) -> Column:
    """Add how each field of a struct is computed to what the model says of it."""
    known = {one.name.lower(): one for one in column.fields}

    def computed(parent: str, members: tuple[Field, ...]) -> Iterator[Column]:
        for one in members:
            name = f"{parent}.{one.name}"
            yield replace(
                known.get(name.lower()) or Column(name, column.location, field_of=parent),
                stored_type=settled(one.type),
                derivations=tuple(map(_settled, one.derivations())),
                functions=one.functions,
            )
            yield from computed(name, one.members)

    members = as_type(value, column.stored_type, scope)
    found = list(islice(computed(column.name, members), MOST_FIELDS + 1))
    known |= {one.name.lower(): one for one in found if len(found) <= MOST_FIELDS}
    return replace(column, fields=tuple(known.values()))


_PROVENANCE = (
    (FILE, FileName(), VARCHAR, "The file that this row was loaded from."),
    (RECORD, RecordNumber(), BIGINT, "The line of that file on which the record starts."),
)


def _provenance(table: Table) -> list[Column]:
    declared = {type(column.source) for column in table.columns}
    return [
        Column(name, table.location, kind, text, source=source, hidden=True, stored_type=kind)
        for name, source, kind, text in _PROVENANCE
        if type(source) not in declared and name not in table.by_name
    ]


def _reads_own_table(column: Column) -> bool:
    computed = isinstance(column.source, Computed) and column.source.parameters
    return bool(column.generated or column.decided_by or computed)


def _from_own_table(column: Column, table: Table, scope: Scope) -> Column:
    scope.context.subject = f"{table.name}.{column.name}"
    scope.context.location = column.location
    if column.generated:
        value = value_of(column.generated, scope)
        column = replace(
            column,
            stored_type=column.declared_type or settled(value.type),
            derivations=value.derivations(),
            functions=value.functions,
        )
        return _with_fields(column, value, scope) if value.members else column
    if isinstance(column.source, Computed):
        names, kind, shown = column.source.parameters, EdgeKind.TRANSFORMATION, column.source.code
    else:
        names, kind, shown = column.decided_by, EdgeKind.CONDITIONAL, "set by the key checks"
    reads = [read for name in names for read in value_of(column_node(name), scope).reads]
    way = Derivation(exp.Var(this=shown), tuple(read._replace(kind=kind) for read in reads))
    return replace(column, derivations=(*column.derivations, way))
