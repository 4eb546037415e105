"""What a project's YAML and its catalog say about a table and its columns."""

from dataclasses import replace

from lineage.model import UNKNOWN_COLUMNS, Column, Diagnostics, Layer, Table, did_you_mean
from lineage.readers.dbt.manifest import Json, Node
from lineage.sql.parsing import parse_type
from lineage.sql.resolve.relation import Field


def described(table: Table, node: Node, diagnostics: Diagnostics) -> Table:
    documented = {name.lower(): entry for name, entry in (node.entry.get("columns") or {}).items()}
    catalogued = {n.lower(): entry for n, entry in (node.catalogued.get("columns") or {}).items()}
    columns = list(table.columns)
    present = {column.name.lower() for column in columns}
    star = table.by_name.get(UNKNOWN_COLUMNS)
    for name in {**catalogued, **documented}:
        if name in present or "." in name:
            continue
        if star:
            ways = Field(UNKNOWN_COLUMNS, reads=star.reads).column(name).derivations()
            columns.append(Column(name, table.location, derivations=ways if star.reads else ()))
        elif name in documented:
            diagnostics.warn(
                f'this file describes the column "{name}", which {table.name} does not have',
                node.documented_at,
                did_you_mean(name, table.by_name, "remove its entry"),
            )
    meta = meta_of(node.entry)
    return replace(
        table,
        columns=tuple(
            _column(c, documented.get(c.name.lower(), {}), catalogued.get(c.name.lower(), {}), node)
            for c in columns
        ),
        description=node.entry.get("description")
        or (node.catalogued.get("metadata") or {}).get("comment")
        or table.description,
        tags=_tags(node.entry),
        owner=_owner(meta),
        layer=next((one for one in Layer if one == str(meta.get("layer")).lower()), None),
        facts=table.facts + _facts(node),
    )


def _column(column: Column, entry: Json, catalogued: Json, node: Node) -> Column:
    written = catalogued.get("type") or entry.get("data_type")
    return replace(
        column,
        stored_type=parse_type(written, node.dialect) if written else column.stored_type,
        description=entry.get("description") or catalogued.get("comment") or column.description,
        tags=_tags(entry),
        owner=_owner(meta_of(entry)),
    )


def meta_of(entry: Json) -> Json:
    return {**(entry.get("meta") or {}), **((entry.get("config") or {}).get("meta") or {})}


def _tags(entry: Json) -> tuple[str, ...]:
    lists = [entry.get("tags") or [], (entry.get("config") or {}).get("tags") or []]
    tags = [tag for one in lists for tag in ([one] if isinstance(one, str) else one)]
    return tuple(dict.fromkeys(tags))


def _owner(meta: Json) -> str:
    owner = meta.get("owner") or ""
    return str(owner.get("name", "") if isinstance(owner, dict) else owner)


def _facts(node: Node) -> tuple[tuple[str, str], ...]:
    entry = node.entry
    facts = {
        f"dbt {node.resource}": ".".join(filter(None, (entry.get("source_name"), entry["name"]))),
        "dbt file": entry.get("original_file_path"),
        "Materialized": node.resource == "model" and node.config.get("materialized"),
        "Source": entry.get("source_description"),
    }
    return tuple((label, text) for label, text in facts.items() if text)
