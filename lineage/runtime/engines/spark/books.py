"""The bookkeeping, which takes hundreds of tiny statements: a Spark job for each would be slow.

It holds no rows of the data. It is kept in the warehouse as any table is, and worked on in memory.
"""

from lineage.runtime.bookkeeping import ledger
from lineage.runtime.engines.base import Engine
from lineage.runtime.engines.spark.warehouse import Field, Stored, Warehouse

_TABLES = tuple(f"{ledger.SCHEMA}.{name}" for name in ledger.TABLES)
_SPARK_TYPES = {"VARCHAR": "STRING", "TIMESTAMP": "TIMESTAMP_NTZ"}


class Books:
    def __init__(self, memory: Engine, warehouse: Warehouse) -> None:
        self.memory, self._warehouse = memory, warehouse
        memory.ensure_schema(ledger.SCHEMA)
        for name in filter(warehouse.tables.__contains__, _TABLES):
            [part] = warehouse.tables[name].parts
            memory.execute(f"CREATE TABLE {name} AS FROM read_parquet($1)", [self._file(part)])
        self._saved = self._digests()

    def save(self) -> None:
        """Put the tables that have changed into the warehouse."""
        relations, digests = self.memory.relations(), self._digests()
        for name in (name for name in digests if digests[name] != self._saved.get(name)):
            part = self._warehouse.new_part(name)
            (self._warehouse.folder / part).mkdir(parents=True)
            self.memory.execute(f"COPY {name} TO $1 (FORMAT parquet)", [self._file(part)])
            columns = [Field(n, _SPARK_TYPES.get(t, t)) for n, t in relations[name].columns]
            self._warehouse.tables[name] = Stored(columns, [part], self.memory.count(name))
        self._saved = digests

    def _digests(self) -> dict[str, str]:
        return {name: self.memory.digest(name) for name in self.memory.relation_names()}

    def _file(self, part: str) -> str:
        return str(self._warehouse.folder / part / "part.parquet")
