"""Spark: executors read the files and compute the tables, which are kept as Parquet."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import duckdb

from lineage.db.duckdb import DuckDB
from lineage.db.engine import Engine
from lineage.db.spark.session import Cluster, parse_address
from lineage.db.spark.spark_engine import Bookkeeping, Spark
from lineage.db.spark.warehouse import open_warehouse


@contextmanager
def connect(db: str, write: bool, memory_limit: str | None, overloads: bool) -> Iterator[Engine]:
    address = parse_address(db)
    with (
        open_warehouse(address.warehouse, write=write) as warehouse,
        duckdb.connect() as memory,
        ThreadPoolExecutor(1) as worker,
        Cluster(address, memory_limit) as cluster,
    ):
        bookkeeping = Bookkeeping(DuckDB(memory, worker, address.label), warehouse)
        yield Spark(cluster, warehouse, bookkeeping, address.label)
