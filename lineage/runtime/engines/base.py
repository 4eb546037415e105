"""What the runtime and the tracer ask of an engine."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from sqlglot import exp

from lineage.model import Diagnostic, LineageError, table_name

if TYPE_CHECKING:
    import pyarrow as pa

Row = tuple[Any, ...]


class EngineError(LineageError):
    """A statement failed. The transaction is lost with it."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(Diagnostic(message, fix=fix))
        self.message = message
        self.fix = fix


class Relation(NamedTuple):
    """A table or view, as the database describes it."""

    kind: str
    columns: tuple[tuple[str, str], ...]
    """Each name, with its type in the engine's spelling."""
    query: str
    """For a view, its text as the engine prints it."""


class Engine(ABC):
    dialect: ClassVar[str]
    label: str
    """The database's name for messages. It holds no password."""
    own_name: str = ""
    """A name that other clients know the database by, and would confuse with a schema's."""

    _RELATIONS: ClassVar[str]
    """Schema (NULL for the default one), name, kind, column names, column types, view text."""
    _NAMES: ClassVar[str]
    _FUNCTIONS: ClassVar[str]
    """Both give a schema and a name."""
    _ATTACHED: ClassVar[str]
    """Schema, table, kind and name of what would be dropped along with a table."""
    _ROW_HASH: ClassVar[str]
    """A number for the row `t`."""

    @abstractmethod
    def execute(self, sql: str, parameters: Sequence[object] = ()) -> None:
        """Run a statement whose parameters are `$1`, `$2`. Raises EngineError."""

    @abstractmethod
    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Run a query and fetch all that it returns. Raises EngineError."""

    @abstractmethod
    def stream(self, sql: str) -> Iterator[Row]:
        """Yield a query's rows without holding them all. Run nothing else meanwhile."""

    @abstractmethod
    def receive(self, name: str, batches: Iterable["pa.RecordBatch"], statement: str) -> None:
        """Run a statement that reads the batches, once, as the relation `name`."""

    def value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        return self.rows(sql, parameters)[0][0]

    def commit(self) -> None:
        """Keep all that was done, and start the next transaction."""
        self.execute("COMMIT")
        self.execute("BEGIN")

    def relations(self) -> dict[str, Relation]:
        """The tables and views, under the names that a model gives them."""
        return {
            table_name(schema, name): Relation(kind, tuple(zip(names, types, strict=True)), text)
            for schema, name, kind, names, types, text in self.rows(self._RELATIONS)
        }

    def relation_names(self) -> set[str]:
        """The keys of `relations`, for less work."""
        return {table_name(schema, name) for schema, name in self.rows(self._NAMES)}

    def functions(self) -> set[str]:
        """The names of the functions that are not the engine's own."""
        return {table_name(schema, name) for schema, name in self.rows(self._FUNCTIONS)}

    def attached(self) -> list[tuple[str, str, str]]:
        """The table, kind and name of each index, trigger and the like."""
        found = self.rows(self._ATTACHED)
        return [(table_name(schema, table), kind, name) for schema, table, kind, name in found]

    @abstractmethod
    def hold(self, table: exp.Table) -> None:
        """Keep other clients from changing a table until the transaction ends."""

    def count(self, table: exp.Table) -> int:
        return int(self.value(f"SELECT COUNT(*) FROM {table.sql(self.dialect)}"))

    def digest(self, table: exp.Table) -> str:
        """A text that changes with the table's rows."""
        source = table.sql(self.dialect)
        return str(self.rows(f"SELECT COUNT(*), SUM({self._ROW_HASH}) FROM {source} AS t")[0])
