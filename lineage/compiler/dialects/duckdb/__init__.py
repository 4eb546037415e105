"""The duckdb dialect."""

from lineage.compiler.dialects.base import Dialect
from lineage.model import DataType
from lineage.sql.types import to_sqlglot


class DuckDB(Dialect):
    name = "duckdb"

    def type_sql(self, datatype: DataType) -> str:
        return to_sqlglot(datatype).sql(self.name)
