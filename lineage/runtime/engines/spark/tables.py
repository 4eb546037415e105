"""The warehouse's tables and the temporary ones, as one session reads and writes them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pyspark.sql import DataFrame

from lineage.compiler.dialects.spark import quoted_name, text_literal
from lineage.runtime.engines.base import EngineError
from lineage.runtime.engines.spark.cluster import Cluster
from lineage.runtime.engines.spark.names import with_tables
from lineage.runtime.engines.spark.warehouse import SHARE_IT, Field, Stored, Warehouse


class Tables:
    """Each is a view of the session alone, so other users of the cluster see nothing of a run."""

    def __init__(self, cluster: Cluster, warehouse: Warehouse) -> None:
        self._cluster, self._warehouse = cluster, warehouse
        self.stored = warehouse.tables
        self.temporary: dict[str, list[Field]] = {}
        self._shown: dict[str, Stored] = {}

    def query(self, sql: str) -> DataFrame:
        return self._cluster.session.sql(with_tables(sql, self._view))

    def columns(self, key: str) -> list[Field]:
        if key not in self.temporary and key not in self.stored:
            raise EngineError(f"the warehouse has no table {key}")
        return self.temporary.get(key) or self.stored[key].columns

    def is_empty(self, key: str) -> bool:
        """As far as is known without a job."""
        return key not in self.temporary and not self.stored[key].rows

    def hold(self, key: str, rows: DataFrame) -> None:
        """Compute the rows, and keep them on the executors as a temporary table."""
        self.temporary[key] = fields(rows)
        rows.localCheckpoint().createOrReplaceTempView(quoted_name(key))

    def drop(self, key: str) -> None:
        self.columns(key)
        if self.temporary.pop(key, None) is None:
            del self.stored[key]
        else:
            self._cluster.session.catalog.dropTempView(key)

    def write(self, key: str, rows: DataFrame, given: Sequence[str] = (), *, append: bool) -> None:
        """Store rows beside the table's own or in their place. They have all columns or `given`."""
        given = given or [field.name for field in self.columns(key)]
        places = {name.lower(): f"c{at}" for at, name in enumerate(given)}
        values = [_value(key, field, places.get(field.name.lower())) for field in self.columns(key)]
        rows = rows.toDF(*places.values()).selectExpr(*values)
        if key in self.temporary:
            if append:
                rows = rows.union(self._cluster.session.table(quoted_name(key)))
            self.hold(key, rows)
            return
        part, before = self._warehouse.new_part(key), self.stored[key]
        rows.write.parquet(f"file:{self._warehouse.folder / part}")
        if not (self._warehouse.folder / part).is_dir():
            raise EngineError(f"what Spark wrote is not in {self._warehouse.folder}", SHARE_IT)
        count = self._warehouse.count(part)
        kept = before if append else replace(before, parts=[], rows=0)
        self.stored[key] = replace(
            kept, parts=kept.parts + [part] * bool(count), rows=kept.rows + count
        )
        self.require_unique(key)

    def require_unique(self, key: str) -> None:
        stored = self.stored[key]
        for index, names in stored.unique.items() if stored.rows > 1 else ():
            listed = ", ".join(map(quoted_name, names))
            repeated = self._frame(stored).selectExpr(*map(quoted_name, names)).dropna()
            repeated = repeated.groupBy(*map(quoted_name, names)).agg({"*": "count"})
            for *values, _ in repeated.where("`count(1)` > 1").head(1):
                shown = ", ".join(map(str, values))
                raise EngineError(
                    f"the unique index {index} has ({listed.replace('`', '')}) = ({shown}) twice"
                )

    def read(self, folders: Sequence[Path], schema: str | None = None) -> DataFrame:
        reader = self._cluster.session.read
        paths = ("file:" + re.sub(r"[][{}*?\\]", r"\\\g<0>", str(folder)) for folder in folders)
        return (reader.schema(schema) if schema else reader).parquet(*paths)

    def _view(self, key: str) -> str | None:
        if key in self.temporary or key not in self.stored:
            return None
        if self._shown.get(key) is not self.stored[key]:
            self._frame(self.stored[key]).createOrReplaceTempView(quoted_name(key))
            self._shown[key] = self.stored[key]
        return quoted_name(key)

    def _frame(self, stored: Stored) -> DataFrame:
        if not stored.parts:
            nothing = ", ".join(
                _value("", field._replace(required=False), None) for field in stored.columns
            )
            return self._cluster.session.sql(f"SELECT {nothing} LIMIT 0")
        schema = ", ".join(f"{quoted_name(field.name)} {field.type}" for field in stored.columns)
        return self.read([self._warehouse.folder / part for part in stored.parts], schema)


def fields(rows: DataFrame) -> list[Field]:
    return [Field(name, kind.replace("void", "string")) for name, kind in _types(rows)]


def _types(rows: DataFrame) -> list[tuple[str, str]]:
    """Here a plain `timestamp` would be read back as one without a zone."""
    return [(name, re.sub(r"\btimestamp\b", "timestamp_ltz", kind)) for name, kind in rows.dtypes]


def _value(table: str, field: Field, source: str | None) -> str:
    value = f"CAST({source or 'NULL'} AS {field.type})"
    if field.required:
        message = f"NOT NULL constraint failed: {table}.{field.name}"
        value = f"coalesce({value}, raise_error({text_literal(message)}))"
    return f"{value} AS {quoted_name(field.name)}"
