"""An entity's journal of rejects: its table, its entries and their redaction."""

from sqlglot import exp

from lineage.model import Column, Index, Layer, Table
from lineage.model.datatype import ANY_LAYOUT, TEXT
from lineage.model.loading import FILE, RECORD
from lineage.model.quality import (
    FAILED_RULES,
    FIRED,
    INGESTED_AT,
    KEY_VALUES,
    LOAD_ID,
    RAW,
    REJECT_ID,
    RESOLVED_AT,
    ROW_ID,
    SOURCE,
    SOURCE_RELATION,
)
from lineage.readers.entities.entity_queries import EntityQueries
from lineage.readers.entities.field_types import family
from lineage.readers.entities.specs import Source
from lineage.sql import trees
from lineage.sql.parse.parser import sql
from lineage.sql.trees import column, columns, literal

DESCRIPTIONS = {
    SOURCE: "The source that the row came from.",
    LOAD_ID: "The delivery that the row came in.",
    INGESTED_AT: "When that delivery arrived, in UTC.",
    ROW_ID: "Identifies the row within its source.",
    FILE: "The file that the row was loaded from.",
    RECORD: "The line of that file on which the record starts.",
}
_COLUMNS = {
    REJECT_ID: "Identifies the reject: a SHA-256 of its source and its row id.",
    SOURCE_RELATION: DESCRIPTIONS[SOURCE],
    "mapping": "The source and the entity.",
    "mapping_version": "The version of the mapping's format.",
    FAILED_RULES: "Every rule that the row fired, whatever its disposition.",
    KEY_VALUES: "The transformed key, with null where it did not convert.",
    RAW: "The source's columns as they were delivered, without the redacted ones.",
    **{name: DESCRIPTIONS[name] for name in (LOAD_ID, INGESTED_AT, ROW_ID)},
    "first_seen": "When the row was first delivered.",
    "last_seen": "When it was last delivered.",
    RESOLVED_AT: "When it entered the entity. NULL while it has not.",
    "last_evaluated_at": "When a replay last judged it.",
    **{name: DESCRIPTIONS[name] for name in (FILE, RECORD)},
}
_REJECT_ID = (
    "encode(sha256(convert_to('S' || CAST(length(_source) AS text) || ':' || _source || 'S' || "
    "CAST(length(_source_row_id) AS text) || ':' || _source_row_id, 'UTF8')), 'hex')"
)
_AS_MEMBER = {"decimal": "CAST(CAST(x AS text) AS json)", "timestamp": "CAST(x AS text)"}
"""A key in JSON: a number that every engine writes, and a time as the entity shows it."""


def reject_table(queries: EntityQueries) -> Table:
    spec = queries.spec
    at, relation = spec.given["quarantine"].at, f"{spec.name}__reject"
    return Table(
        "silver",
        relation,
        at,
        columns=tuple(
            Column(name, at, description=text, hidden=name in (FILE, RECORD))
            for name, text in _COLUMNS.items()
        ),
        query=queries.rejected(entry_values(queries)),
        journal_of=spec.table,
        indexes=(Index(f"{relation}_row_idx", (ROW_ID,)),),
        layer=Layer.SILVER,
        description=f"The rows that a rule kept out of {spec.table}, until they are purged.",
        grain="one row per rejected source row",
        facts=(("retention", str(spec.given["quarantine"]["retention"])),),
        tags=tuple(spec.given.get("tags", ())),
        owner=spec.given.get("owner", ""),
    )


def entry_values(queries: EntityQueries) -> dict[str, exp.Expr]:
    spec = queries.spec
    key = {
        str(spec.spellings[name]): sql(
            _AS_MEMBER.get(family(spec.types[name]), "x"), x=column(queries.name("key", name))
        )
        for name in spec.key
    }
    raws = [
        exp.If(this=literal(source.name), true=_raw(queries, source)) for source in spec.sources
    ]
    return {
        REJECT_ID: sql(_REJECT_ID),
        SOURCE_RELATION: column(SOURCE),
        "mapping": sql("_source || target", target=f"->{spec.name}"),
        "mapping_version": literal(1),
        FAILED_RULES: column(FIRED),
        KEY_VALUES: _object(key),
        RAW: exp.Case(this=column(SOURCE), ifs=raws) if raws[1:] else raws[0].args["true"],
        **columns((LOAD_ID, INGESTED_AT, ROW_ID)),
        **{name: column(INGESTED_AT) for name in ("first_seen", "last_seen")},
        **{name: sql("CAST(NULL AS timestamp)") for name in (RESOLVED_AT, "last_evaluated_at")},
        **columns((FILE, RECORD)),
    }


def _raw(queries: EntityQueries, source: Source) -> exp.Expr:
    return _object({w: column(queries.name("raw", name)) for name, w in source.stored.items()})


_MOST_MEMBERS = 50
"""PostgreSQL's functions take 100 arguments."""


def _object(members: trees.Values) -> exp.Expr:
    pairs = [(literal(name), value) for name, value in members.items()]
    parts = [
        trees.call(
            "json_build_object", *(n for pair in pairs[at : at + _MOST_MEMBERS] for n in pair)
        )
        for at in range(0, len(pairs), _MOST_MEMBERS)
    ]
    for part in parts:
        part.meta[ANY_LAYOUT] = True
    whole = parts[0]
    for part in parts[1:]:
        joined = "CAST(left(a, -1) || ',' || substr(b, 2) AS json)"
        whole = sql(joined, a=trees.cast(whole, TEXT), b=trees.cast(part, TEXT))
    return whole


def redactions(queries: EntityQueries) -> tuple[tuple[exp.Expr, exp.Expr], ...]:
    """For rejects that were journaled before a column was redacted."""
    found = []
    for source in queries.spec.sources:
        if hidden := [w for name, w in source.mentioned.items() if name not in source.stored]:
            holds = (sql("json_extract_path(raw, name) IS NOT NULL", name=name) for name in hidden)
            where = sql("source_relation = name AND x", name=source.name, x=trees.any_of(holds))
            kept = {
                w: sql("json_extract_path_text(raw, name)", name=w) for w in source.stored.values()
            }
            found.append((where, _object(kept)))
    return tuple(found)
