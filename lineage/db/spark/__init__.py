"""Spark as an `Engine`: executors read the files and compute the tables, which are kept as Parquet.

The cluster is in session.py, the folder that stores in warehouse.py, and the statements that change
it in parquet_tables.py.
"""

import shutil
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pyspark

from lineage.db.change_statements import Change
from lineage.db.duckdb import DuckDB
from lineage.db.engine import Delivery, Engine, R, Relation, Row, T
from lineage.db.spark import parquet_tables
from lineage.db.spark.parquet_tables import Tables, key_of
from lineage.db.spark.session import Cluster, parse_address, reporting
from lineage.db.spark.warehouse import SHARE_IT, Field, Stored, Warehouse, open_warehouse
from lineage.ingest import Reading, Summary
from lineage.model import fault


@contextmanager
def connect(db: str, write: bool, memory_limit: str | None, overloads: bool) -> Iterator[Engine]:
    address = parse_address(db)
    with (
        open_warehouse(address.warehouse, write=write) as warehouse,
        duckdb.connect() as memory,
        ThreadPoolExecutor(1) as worker,
        closing(Cluster(address, memory_limit)) as cluster,
    ):
        bookkeeping = Bookkeeping(DuckDB(memory, worker, address.label), warehouse)
        yield Spark(cluster, warehouse, bookkeeping, address.label)


_SPARK_TYPES = {"VARCHAR": "STRING", "TIMESTAMP": "TIMESTAMP_NTZ"}


class Bookkeeping:
    """Stored in the warehouse as any table is, and worked on in an in-memory DuckDB."""

    def __init__(self, memory: Engine, warehouse: Warehouse) -> None:
        self.memory, self._warehouse = memory, warehouse
        self._saved: dict[str, str] = {}

    def load(self, schema: str, tables: Collection[str]) -> None:
        """Bring those that the warehouse has into memory, unless they are there."""
        self.memory.ensure_schema(schema)
        for name in (f"{schema}.{table}" for table in tables):
            if name in self._warehouse.tables and name not in self._saved:
                [part] = self._warehouse.tables[name].parts
                file = self._file(part)
                self.memory.execute(f"CREATE TABLE {name} AS FROM read_parquet($1)", [file])
                self._saved[name] = self.memory.digest(name)

    def save(self) -> None:
        """Put the tables that have changed into the warehouse."""
        relations = self.memory.relations()
        digests = {name: self.memory.digest(name) for name in relations}
        for name in (name for name in digests if digests[name] != self._saved.get(name)):
            part = self._warehouse.new_part(name)
            (self._warehouse.folder / part).mkdir(parents=True)
            self.memory.execute(f"COPY {name} TO $1 (FORMAT parquet)", [self._file(part)])
            columns = [Field(n, _SPARK_TYPES.get(t, t)) for n, t in relations[name].columns]
            self._warehouse.tables[name] = Stored(columns, [part], self.memory.count(name))
        self._saved = digests

    def _file(self, part: str) -> str:
        return str(self._warehouse.folder / part / "part.parquet")


class Spark(Engine):
    dialect = "spark"
    version = pyspark.__version__
    stores_views = True

    _ALL_COLUMNS = "t.*"

    def __init__(
        self, cluster: Cluster, warehouse: Warehouse, bookkeeping: Bookkeeping, label: str
    ) -> None:
        self._cluster, self._warehouse, self._bookkeeping = cluster, warehouse, bookkeeping
        self._tables = Tables(cluster, warehouse)
        self.label = label

    def bookkeeping(self, schema: str, tables: Collection[str]) -> Engine:
        self._bookkeeping.load(schema, tables)
        return self._bookkeeping.memory

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> None:
        self.apply(sql)

    def apply(self, *wanted: Change) -> None:
        with reporting():
            for change in wanted:
                parquet_tables.apply(self._tables, change)

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        assert not parameters  # only queries on the bookkeeping have any
        with reporting():
            found = self._tables.query(sql).toArrow()
        return list(zip(*(column.to_pylist() for column in found.columns), strict=True))

    def each(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        return self._cluster.each(function, items)

    def receive(self, name: str, batches: Delivery, change: Change) -> None:
        """Executors write each file's rows as Parquet, which Spark can then split as it likes."""
        folder = self._warehouse.folder / self._warehouse.new_part(name)
        folder.mkdir(parents=True)
        readings = batches.readings()
        outcomes = self.each(partial(_convert, folder), list(enumerate(readings.values())))
        for file, summary in zip(readings, outcomes, strict=True):
            batches.finish(file, summary)
        with reporting():
            self._tables.read([folder]).createOrReplaceTempView(name)
        self.apply(change)
        shutil.rmtree(folder)

    def commit(self) -> None:
        self._bookkeeping.save()
        self._warehouse.commit()

    def key(self, name: str) -> str:
        return name.lower()

    def relations(self) -> dict[str, Relation]:
        return {
            key: Relation("table", tuple(field[:2] for field in stored.columns), "", True)
            for key, stored in self._tables.stored.items()
        }

    def relation_names(self) -> set[str]:
        return set(self._tables.stored)

    def functions(self) -> set[str]:
        return set()

    def attached(self) -> set[tuple[str, str, str]]:
        stored = self._tables.stored
        return {(key, "index", name) for key in stored for name in stored[key].unique}

    def ensure_schema(self, schema: str | None) -> None:
        """A schema is only a part of its tables' names."""

    def hold(self, table: str) -> None:
        """A writer has the whole warehouse to itself."""

    def types_of(self, query: str) -> list[object]:
        with reporting():
            return [field.dataType for field in self._tables.query(query).schema]

    def hash_sql(self, values: str) -> str:
        """Spark's hash passes over a NULL, and its JSON drops microseconds."""
        return f"CAST(xxhash64(to_json(struct({values})), {values}) AS DECIMAL(20, 0))"

    def count(self, table: str) -> int:
        stored = self._tables.stored.get(key_of(table))
        return sum(map(self._warehouse.count, stored.parts)) if stored else super().count(table)

    def digest(self, table: str) -> str:
        """Parts are never changed, so their names will do."""
        self._tables.columns(key := key_of(table))
        return str(self._tables.stored[key].parts)


def _convert(folder: Path, task: tuple[int, Reading]) -> Summary:
    """Runs on an executor. A task may be tried twice at once, so its file appears in one step."""
    number, reading = task
    if not folder.is_dir():
        raise fault(f"an executor does not have the folder {folder.parent.parent}", fix=SHARE_IT)
    unfinished = folder / f".{uuid.uuid4().hex}"
    with pq.ParquetWriter(unfinished, reading.schema) as writer:
        for batch in reading:
            writer.write_batch(batch)
    unfinished.replace(folder / f"{number}.parquet")
    return reading.summary
