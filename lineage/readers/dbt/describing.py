"""What a project's YAML and its catalog say about a table and its columns."""

from dataclasses import replace

from lineage.model import UNKNOWN_COLUMNS, Column, Diagnostics, Layer, Table, did_you_mean
from lineage.model.wording import UNDESCRIBED
from lineage.readers.dbt.entries import CatalogColumn, ColumnEntry, Described
from lineage.readers.dbt.manifest import Node
from lineage.readers.externals import column_behind_star
from lineage.sql.parsing import parse_type


def described(table: Table, node: Node, diagnostics: Diagnostics) -> Table:
    documented, catalogued = node.entry.columns, node.catalogued.columns
    columns = list(table.columns)
    present = {column.name.lower() for column in columns}
    entries = {name.lower(): entry for name, entry in documented.items()}
    stored = {name.lower(): entry for name, entry in catalogued.items()}
    for name in {**stored, **entries}:
        if name in present or "." in name:
            continue
        if UNKNOWN_COLUMNS in table.by_name:
            columns.append(column_behind_star(table, name))
        elif name in entries:
            diagnostics.warn(
                f'this file describes the column "{name}", which {table.name} does not have',
                node.documented_at,
                did_you_mean(name, table.by_name, "remove its entry"),
            )

    def completed(column: Column) -> Column:
        # Two columns may differ only in case.
        name, folded = column.name, column.name.lower()
        entry = documented.get(name) or entries.get(folded) or ColumnEntry()
        return _column(column, entry, catalogued.get(name) or stored.get(folded), node.dialect)

    comment = node.catalogued.metadata.comment
    comment = "" if comment == UNDESCRIBED else comment
    layer = str(node.entry.all_meta.get("layer")).lower()
    return replace(
        table,
        columns=tuple(map(completed, columns)),
        description=node.entry.description or comment or table.description,
        tags=node.entry.all_tags,
        owner=_owner(node.entry),
        layer=next((one for one in Layer if one == layer), None),
        facts=table.facts + _facts(node),
    )


def _column(column: Column, entry: ColumnEntry, held: CatalogColumn | None, dialect: str) -> Column:
    written = (held and held.type) or entry.data_type
    return replace(
        column,
        stored_type=parse_type(written, dialect) if written else column.stored_type,
        description=entry.description or (held and held.comment) or column.description,
        tags=entry.all_tags,
        owner=_owner(entry),
    )


def _owner(entry: Described) -> str:
    owner = entry.all_meta.get("owner") or ""
    return str(owner.get("name", "") if isinstance(owner, dict) else owner)


def _facts(node: Node) -> tuple[tuple[str, str], ...]:
    facts = {
        f"dbt {node.resource}": node.name,
        "dbt file": node.entry.original_file_path,
        "Materialized": node.entry.config.materialized if node.resource == "model" else "",
        "Source": node.entry.source_description,
    }
    return tuple((label, text) for label, text in facts.items() if text)
