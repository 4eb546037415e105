"""The postgres dialect."""

from lineage.compiler.dialects.base import Dialect
from lineage.model import DataType
from lineage.sql.types import to_sqlglot


class Postgres(Dialect):
    name = "postgres"

    def type_sql(self, datatype: DataType) -> str:
        return to_sqlglot(datatype).sql(self.name)
