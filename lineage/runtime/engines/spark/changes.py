"""Changing tables. Parquet cannot be changed, so each change becomes a query and a write."""

from dataclasses import replace

from lineage.compiler import changes
from lineage.compiler.dialects.spark import quoted_name
from lineage.runtime.engines.base import EngineError
from lineage.runtime.engines.spark.names import key_of, parts_of
from lineage.runtime.engines.spark.tables import Tables, fields
from lineage.runtime.engines.spark.warehouse import Field, Stored

_ALIAS, _PLACE = "_lineage_changed", "_lineage_place"


def apply(tables: Tables, change: changes.Change) -> None:
    """Raises EngineError, or one of Spark's exceptions."""
    match change:
        case changes.CreateTable():
            columns = [Field(_bare(c.name), c.type, c.required) for c in change.columns]
            tables.stored.setdefault(key_of(change.table), Stored(columns))
        case changes.CreateAs():
            _create_as(tables, change)
        case changes.SetNotNull():
            _require(tables, key_of(change.table), _bare(change.column))
        case changes.CreateIndex(unique=True):
            _index(tables, change)
        case changes.Insert():
            given = list(map(_bare, change.columns))
            tables.write(key_of(change.table), tables.query(change.query), given, append=True)
        case changes.Update():
            _update(tables, change)
        case changes.Delete():
            if not tables.is_empty(key := key_of(change.table)):
                tables.write(key, tables.query(_others(change)), append=False)
        case changes.Truncate():
            key = key_of(change.table)
            tables.stored[key] = replace(tables.stored[key], parts=[], rows=0)
        case changes.Drop(kind="index"):
            _drop_index(tables, change.name)
        case changes.Drop():
            tables.drop(key_of(change.name))
        case str():
            raise EngineError(f"a Spark warehouse cannot run {' '.join(change.split()[:3])}")
        case changes.Analyze() | changes.CreateIndex():
            pass  # they only make a database faster


def _bare(name: str) -> str:
    return parts_of(name)[0]


def _create_as(tables: Tables, change: changes.CreateAs) -> None:
    key, rows = key_of(change.table), tables.query(change.query)
    if change.temporary:
        tables.hold(key, rows)
    else:
        tables.stored[key] = Stored(fields(rows))
        tables.write(key, rows, append=False)


def _require(tables: Tables, key: str, name: str) -> None:
    stored = tables.stored[key]
    columns = [f._replace(required=f.required or f.name == name) for f in stored.columns]
    tables.stored[key] = replace(stored, columns=columns)


def _others(change: changes.Update | changes.Delete) -> str:
    """A query for the rows that the change leaves alone."""
    alias, beside, where = change.alias or _ALIAS, change.beside, change.where
    test = f"LEFT ANTI JOIN {beside} ON {where}" if beside else f"WHERE ({where}) IS NOT TRUE"
    return f"SELECT {alias}.* FROM {change.table} AS {alias} {test}"


def _update(tables: Tables, change: changes.Update) -> None:
    key, alias = key_of(change.table), change.alias or _ALIAS
    if tables.is_empty(key):
        return
    new = {_bare(name): value for name, value in change.values.items()}
    values = ", ".join(
        f"CAST({new.get(f.name) or f'{alias}.{quoted_name(f.name)}'} AS {f.type}) AS c{at}"
        for at, f in enumerate(tables.columns(key))
    )
    if change.beside:  # a row that matches several is changed once
        numbered = f"(SELECT *, monotonically_increasing_id() AS {_PLACE} FROM {change.table})"
        matched = f"{numbered} AS {alias} JOIN {change.beside} ON {change.where}"
        changed = tables.query(f"SELECT {values}, {_PLACE} FROM {matched}")
        changed = changed.dropDuplicates([_PLACE]).drop(_PLACE)
    else:
        matched = f"{change.table} AS {alias} WHERE {change.where}"
        changed = tables.query(f"SELECT {values} FROM {matched}")
    tables.write(key, changed.union(tables.query(_others(change))), append=False)


def _index(tables: Tables, change: changes.CreateIndex) -> None:
    stored = tables.stored[key := key_of(change.table)]
    unique = {**stored.unique, _bare(change.name): list(map(_bare, change.columns))}
    tables.stored[key] = replace(stored, unique=unique)
    tables.require_unique(key)


def _drop_index(tables: Tables, index: str) -> None:
    *schema, name = parts_of(index)
    for key, stored in tables.stored.items():
        if name in stored.unique and key.rpartition(".")[0] == "".join(schema).lower():
            others = {other: columns for other, columns in stored.unique.items() if other != name}
            tables.stored[key] = replace(stored, unique=others)
