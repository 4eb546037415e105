"""What the runtime and the tracer ask of an engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, TypeVar

from sqlglot import exp

from lineage.db.change_statements import Change, CreateAs
from lineage.model import DataType, Diagnostic, LineageError, Location, table_name

if TYPE_CHECKING:
    import pyarrow as pa

    from lineage.ingest import DataFile, Reading, Summary

T = TypeVar("T")
R = TypeVar("R")
Row = tuple[Any, ...]
EMPTY_MARK = "empty"
"""The `change_mark` of a table without rows."""


class EngineError(LineageError):
    """A statement failed. A writer's transaction is lost with it; a reader can go on."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(Diagnostic(message, fix=fix))
        self.message = message
        self.fix = fix


class DatabaseBusy(LineageError):
    """Another process has the database, so a later try may succeed."""

    def __init__(self, message: str, location: Location | None = None, fix: str = "") -> None:
        super().__init__(Diagnostic(message, location, fix))


class Relation(NamedTuple):
    """A table or view, as the database describes it."""

    kind: str
    columns: tuple[tuple[str, str], ...]
    """Each name, with its type in the engine's spelling."""
    query: str
    """For a view, its text as the engine prints it."""
    has_comment: bool
    place: tuple[str, ...] = ()
    """Its schema and its name, as the database spells them."""


class Delivery(Protocol):
    """The rows of some files. An engine iterates over it, or has the files read elsewhere."""

    def __iter__(self) -> Iterator["pa.RecordBatch"]: ...

    def readings(self) -> Mapping["DataFile", "Reading"]:
        """Each can be pickled, and is then to be reported to `finish`."""

    def finish(self, file: "DataFile", summary: "Summary") -> None: ...


class Engine(ABC):
    dialect: ClassVar[str]
    label: str
    """The database's name for messages. It holds no password."""
    version: str
    own_name: str = ""
    """A name that other clients know the database by, and would confuse with a schema's."""
    is_cancelled = False
    unforced: Mapping[str, int] = {}
    """The tables whose forced row security `see_all_rows` has lifted, with their ids."""

    stores_views: ClassVar[bool] = False
    """Whether a view's rows are stored, as a table's are."""
    is_shared: ClassVar[bool] = False
    """Whether other clients can change the rows of our tables."""
    keeps_old_bytes: ClassVar[bool] = False
    """Whether what is deleted stays in its files, until `erasing`."""
    respells_views: ClassVar[bool] = False
    """Whether it prints a view in another way once it has read it back from its file."""
    has_roles: ClassVar[bool] = False
    """Whether its objects have owners, grants and policies, as in PostgreSQL."""
    can_undo: ClassVar[bool] = False
    """Whether it has `attempt`."""
    hashes_nulls: ClassVar[bool] = True
    """Whether it can join on IS NOT DISTINCT FROM without comparing each pair of rows."""

    _RELATIONS: ClassVar[str]
    """Schema, name, kind, column names, column types, the rest."""
    _NAMES: ClassVar[str]
    _FUNCTIONS: ClassVar[str]
    """Both give a schema and a name."""
    _ATTACHED: ClassVar[str]
    """Schema, table, kind and name of what would be dropped along with a table."""
    _KEYS: ClassVar[str] = ""
    """Schema, table and columns of each primary key."""
    _LOOSE: ClassVar[str] = ""
    """The names of the `loose_collations`."""
    _ALL_COLUMNS: ClassVar[str]
    """Those of the row `t`, as a list of values."""

    @abstractmethod
    def execute(self, sql: str, parameters: Sequence[object] = ()) -> None:
        """Run a statement whose parameters are `$1`, `$2`. Raises EngineError."""

    @abstractmethod
    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Run a query and fetch all that it returns. Raises EngineError."""

    @abstractmethod
    def receive(self, name: str, batches: Delivery, change: Change) -> None:
        """Make a change whose query reads the batches, once, as the relation `name`."""

    def cancel(self) -> None:
        """From another thread: end the running query, and refuse all that follow."""
        self.is_cancelled = True

    def keep_stored_order(self) -> None:  # noqa: B027
        """Let a plain scan of a table give its rows in the same order each time."""

    def _require_wanted(self) -> None:
        if self.is_cancelled:
            raise EngineError("the query was cancelled", "ask again")

    def remember(
        self, name: str, query: str, columns: Sequence[str], is_repeatable: bool = False
    ) -> Row:
        """Let later SELECTs read a query's rows as `name`. They stay in our own session's memory.

        The database is only read. Returns the number of rows, then of values in each column.
        A query that `is_repeatable` may be asked again instead.
        """
        self.apply(CreateAs(name, query, temporary=True))
        counts = ", ".join(f"COUNT({column})" for column in columns)
        return self.rows(f"SELECT COUNT(*), {counts} FROM {name}")[0]

    def remembered_texts(self, name: str, columns: Mapping[str, DataType]) -> dict[str, set[str]]:
        """The values of these columns, as text: a driver refuses some dates that an engine holds.

        A column is left out if its collation takes unlike texts for equal, as a literal does not.
        """
        outputs = (
            f"{column}, coalesce(nullif({column}, {column}), 'a') IN ('A', 'á', 'a ')"
            if datatype.is_text
            else f"CAST({column} AS string), false"
            for column, datatype in columns.items()
        )
        found = [*zip(*self.rows(f"SELECT {', '.join(outputs)} FROM {name}"), strict=True)]
        parts = zip(columns, found[::2], found[1::2], strict=True)
        return {column: set(texts) for column, texts, is_loose in parts if not any(is_loose)}

    @cached_property
    def loose_collations(self) -> list[str]:
        """Those that the database may use, and that take unlike texts for equal."""
        return [name for (name,) in self.rows(self._LOOSE)] if self._LOOSE else []

    def hiding_rows(self) -> set[str]:
        """The `key` of each table of which a policy silently shows this role only some rows."""
        return set()

    def bookkeeping(self, schema: str, tables: Collection[str]) -> "Engine":
        """The engine that holds these small tables, which commits along with this one."""
        return self

    def apply(self, *changes: Change) -> None:
        """Raises EngineError."""
        if changes:
            self.execute(";\n".join(map(str, changes)))

    @contextmanager
    def erasing(self, tables: Collection[str]) -> Iterator[None]:
        """Clear the database's files of all that was once deleted from these tables, given in SQL.

        What the block does is committed if that succeeds. The engine is of no use afterwards.
        """
        yield
        self.commit()

    def each(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Call a function that reads files, wherever this engine has them read."""
        return list(map(function, items))

    def value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        return self.rows(sql, parameters)[0][0]

    def commit(self) -> None:
        """Keep all that was done, and start the next transaction."""
        self.execute("COMMIT")
        self.execute("BEGIN")

    def attempt(self) -> AbstractContextManager[None]:
        """Directly after a commit: if the block raises, undo it, so that the run can go on."""
        raise NotImplementedError

    def key(self, name: str) -> str:
        """The same for every spelling of a model's name that means one object here."""
        return name

    def relations(self) -> dict[str, Relation]:
        """The tables and views, by `key`."""
        return {
            self._key(schema, name): Relation(
                kind, tuple(zip(names, types, strict=True)), query, has_comment, (schema, name)
            )
            for schema, name, kind, names, types, query, has_comment in self.rows(self._RELATIONS)
        }

    def relation_names(self) -> set[str]:
        """The keys of `relations`, for less work."""
        return {self._key(schema, name) for schema, name in self.rows(self._NAMES)}

    def primary_keys(self) -> dict[str, list[str]]:
        """The columns of those that the engine enforces, by the table's `key`."""
        found = self.rows(self._KEYS) if self._KEYS else []
        return {self._key(schema, name): columns for schema, name, columns in found}

    def search_path(self) -> list[str]:
        return list(self.value("SELECT current_schemas(false)"))

    def functions(self) -> set[str]:
        """The `key` of each function that is not the engine's own."""
        return {self._key(schema, name) for schema, name in self.rows(self._FUNCTIONS)}

    def attached(self) -> set[tuple[str, str, str]]:
        """The table's `key`, the kind and the name of each index, trigger and the like."""
        found = self.rows(self._ATTACHED)
        return {(self._key(schema, table), kind, name) for schema, table, kind, name in found}

    def watches_deletes(self, table_sql: str) -> bool:
        """Whether a DELETE would set off what TRUNCATE does not, such as a cascade."""
        return False

    def ensure_schema(self, schema: str | None) -> None:
        # Even IF NOT EXISTS needs the right to create one.
        known = "information_schema.schemata WHERE catalog_name = current_database()"
        present = {"public", *(name for (name,) in self.rows(f"SELECT schema_name FROM {known}"))}
        if schema and schema not in present:
            name = exp.to_identifier(schema, quoted=True).sql(self.dialect)
            self.execute(f"CREATE SCHEMA IF NOT EXISTS {name}")

    @abstractmethod
    def hold(self, table: str) -> None:
        """Keep other clients from changing a table, given in SQL, until the transaction ends."""

    def see_all_rows(self, tables: Collection[str]) -> None:  # noqa: B027
        """Until the commit, let no policy hide from its owner a row of these tables, in SQL."""

    @abstractmethod
    def types_of(self, query: str) -> list[object]:
        """The types of a query's columns, for comparing with those of another."""

    def change_mark(self, table: str) -> str:
        """A word that changes with the table's rows, and costs less than `hash_sum`. Or nothing."""
        return ""

    def has_narrow_format(self) -> bool:
        """Whether `erasing` would leave files that more clients can open."""
        return False

    @abstractmethod
    def hash_sql(self, values: str) -> str:
        """SQL for a number that stands for a list of values."""

    def count(self, table: str) -> int:
        """The rows of a table, given by its name in SQL."""
        return self.count_rows(table)

    def count_rows(self, source: str) -> int:
        """`source` is all that follows FROM in a query."""
        return int(self.value(f"SELECT COUNT(*) FROM {source}"))

    def digest(self, table: str) -> str:
        """A text that changes with the table's rows. Every value is computed for it."""
        return str(self.hash_sum(table))

    def hash_sum(self, table: str, condition: str = "TRUE") -> int:
        """The sum of a hash of each row that meets the condition."""
        total = f"SUM({self.hash_sql(self._ALL_COLUMNS)})"
        return int(self.value(f"SELECT {total} FROM {table} AS t WHERE {condition}") or 0)

    def _key(self, schema: str, name: str) -> str:
        return self.key(table_name(schema, name))
