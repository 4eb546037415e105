"""Statements that change tables. Parquet cannot be changed, so each becomes a query and a write."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from lineage.compiler.dialects.spark import quoted_name
from lineage.runtime.engines.base import EngineError
from lineage.runtime.engines.spark.tables import Tables, fields
from lineage.runtime.engines.spark.text import TABLE, clause, key_of, names, split
from lineage.runtime.engines.spark.warehouse import Field, Stored

_PLAIN_TYPES = {"TEXT": "STRING", "TIMESTAMP": "TIMESTAMP_NTZ"}


def _create(tables: Tables, table: str, definitions: str) -> None:
    columns = []
    for definition in split(definitions, ","):
        name, *words = split(definition, " ")
        kind = " ".join(words)
        bare = kind.removesuffix(" NOT NULL")
        columns.append(Field(names(name)[0], _PLAIN_TYPES.get(bare, bare), bare != kind))
    tables.stored.setdefault(key_of(table), Stored(columns))


def _create_as(tables: Tables, temporary: str | None, table: str, query: str) -> None:
    key, rows = key_of(table), tables.query(query)
    if temporary:
        tables.hold(key, rows)
    else:
        tables.stored[key] = Stored(fields(rows))
        tables.write(key, rows, rows.columns, append=False)


def _require(tables: Tables, table: str, column: str) -> None:
    stored = tables.stored[key := key_of(table)]
    columns = [f._replace(required=f.required or [f.name] == names(column)) for f in stored.columns]
    tables.stored[key] = replace(stored, columns=columns)


def _insert(tables: Tables, table: str, listed: str | None, query: str) -> None:
    key = key_of(table)
    given = names(listed) if listed else [field.name for field in tables.columns(key)]
    tables.write(key, tables.query(query), given, append=True)


def _truncate(tables: Tables, table: str) -> None:
    key = key_of(table)
    tables.stored[key] = replace(tables.stored[key], parts=[], rows=0)


def _others(table: str, alias: str, beside: str, where: str) -> str:
    """The rows that an UPDATE or a DELETE leaves alone."""
    test = f"LEFT ANTI JOIN {beside} ON {where}" if beside else f"WHERE ({where}) IS NOT TRUE"
    return f"SELECT {alias}.* FROM {table} AS {alias} {test}"


def _delete(tables: Tables, table: str, alias: str | None, rest: str) -> None:
    before, where = clause(f"_ {rest}", "WHERE")
    key = key_of(table)
    if tables.stored[key].rows:
        kept = _others(table, alias or "changed", clause(before, "USING")[1], where or "TRUE")
        rows = tables.query(kept)
        tables.write(key, rows, [field.name for field in tables.columns(key)], append=False)


def _update(tables: Tables, table: str, alias: str | None, rest: str) -> None:
    key, alias = key_of(table), alias or "changed"
    if key not in tables.temporary and not tables.stored[key].rows:
        return
    before, where = clause(rest, "WHERE")
    (changes, beside), where = clause(before, "FROM"), where or "TRUE"
    pairs = (clause(change, "=") for change in split(changes, ","))
    new = {names(name)[0]: value for name, value in pairs}
    columns = tables.columns(key)
    values = ", ".join(
        f"CAST({new.get(f.name) or f'{alias}.{quoted_name(f.name)}'} AS {f.type}) AS c{at}"
        for at, f in enumerate(columns)
    )
    if beside:  # a row that matches several is changed once
        numbered = f"(SELECT *, monotonically_increasing_id() AS lineage_place FROM {table})"
        matched = f"{numbered} AS {alias} JOIN {beside} ON {where}"
        changed = tables.query(f"SELECT {values}, lineage_place FROM {matched}")
        changed = changed.dropDuplicates(["lineage_place"]).drop("lineage_place")
    else:
        changed = tables.query(f"SELECT {values} FROM {table} AS {alias} WHERE {where}")
    rows = changed.union(tables.query(_others(table, alias, beside, where)))
    tables.write(key, rows, [field.name for field in columns], append=False)


def _index(tables: Tables, index: str, table: str, columns: str) -> None:
    stored = tables.stored[key := key_of(table)]
    tables.stored[key] = replace(stored, unique={**stored.unique, names(index)[0]: names(columns)})
    tables.require_unique(key)


def _drop_index(tables: Tables, index: str) -> None:
    *schema, name = names(index)
    for key, stored in tables.stored.items():
        if name in stored.unique and key.rpartition(".")[0] == "".join(schema).lower():
            others = {other: columns for other, columns in stored.unique.items() if other != name}
            tables.stored[key] = replace(stored, unique=others)


_T = f"({TABLE})"
_CHANGES: Mapping[str, Callable[..., None]] = {
    rf"CREATE TABLE (?:IF NOT EXISTS )?{_T} \((.*)\)": _create,
    rf"CREATE (TEMPORARY )?TABLE {_T} AS\s(.*)": _create_as,
    rf"ALTER TABLE {_T} ALTER COLUMN (.*) SET NOT NULL": _require,
    rf"INSERT INTO {_T}(?: \(((?:`(?:[^`]|``)*`|[\w, ])*)\))?\s(.*)": _insert,
    rf"UPDATE {_T}(?: AS (\w+))? SET (.*)": _update,
    rf"DELETE FROM {_T}(?: AS (\w+))?(.*)": _delete,
    rf"TRUNCATE {_T}": _truncate,
    rf"DROP TABLE {_T}": lambda tables, table: tables.drop(key_of(table)),
    rf"CREATE UNIQUE INDEX {_T} ON {_T} \((.*)\)": _index,
    rf"DROP INDEX {_T}": _drop_index,
    r"(?:ANALYZE|COMMENT ON) .*": lambda _: None,
}


def change(tables: Tables, statement: str) -> None:
    for pattern, apply in _CHANGES.items():
        if found := re.fullmatch(pattern, statement, re.DOTALL):
            apply(tables, *found.groups())
            return
    raise EngineError(f"a Spark warehouse cannot run {' '.join(statement.split()[:3])}")
