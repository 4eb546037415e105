"""DuckDB: a database in one file."""

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
from sqlglot import exp

from lineage.db.change_statements import Change
from lineage.db.engine import DatabaseBusy, Engine, EngineError, Relation, Row, T
from lineage.db.waiting_run import is_reader_leaving
from lineage.model import LineageError, Location, fault

if TYPE_CHECKING:
    import pyarrow as pa


# The file is attached under this name: under its own, one that is named like a schema would make
# two-part names ambiguous.
_CATALOG = '"lineage warehouse"'
_TRIES = 20
_COPY = '"lineage copy"'
_LEAVE = f"ATTACH ':memory:' AS memory; USE memory; DETACH {_CATALOG}"
_HERE = "database_name = current_database()"
_ENTRIES = f"""
    SELECT schema_name, table_name, 'table' AS kind, '' AS query, comment
    FROM duckdb_tables() WHERE {_HERE}
    UNION ALL
    SELECT schema_name, view_name, 'view', sql, comment FROM duckdb_views() WHERE {_HERE}"""
_STORAGE, _STORAGE_FOR_OVERLOADS = "v1.0.0", "v1.4.0"
"""Most BI tools embed DuckDB 1, which cannot open what DuckDB 2 writes by default."""
_PLACE = f"SELECT path, rtrim(tags['storage_version'], '+') FROM duckdb_databases() WHERE {_HERE}"
_HAS_OVERLOADS = f"FROM duckdb_functions() WHERE {_HERE} AND list_count(parameter_types) > 0"
_HAS_NEW_TYPES = f"FROM duckdb_columns() WHERE {_HERE} AND data_type ~ '.*(GEOMETRY|VARIANT|_NS).*'"
_NAME_IN_VIEWS = rf"""
    SELECT mode(part[1]) FROM (
        SELECT string_split(replace(unnest(regexp_extract_all(
            sql, '((\w+|"[^"]+")\.){{2}}(\w+|"[^"]+")')), '"', ''), '.') AS part
        FROM duckdb_views() WHERE {_HERE}
    ) WHERE (part[2], part[3]) IN (SELECT (schema_name, table_name) FROM ({_ENTRIES}))
    AND (lower(part[1]) = $1 OR part[1] NOT IN (SELECT schema_name FROM duckdb_schemas()))"""
"""DuckDB 1 writes into a view the name that the database had then."""
_DISK_FIX = "check that the disk has room, and run again"
_FIXES: dict[type[duckdb.Error], str] = {
    duckdb.OutOfMemoryException: "raise --memory-limit, or make room on the disk",
    duckdb.InterruptException: "ask again",
    duckdb.IOException: _DISK_FIX,
    duckdb.TransactionException: _DISK_FIX,
    duckdb.FatalException: _DISK_FIX,
}


class DuckDB(Engine):
    dialect = "duckdb"
    version = duckdb.__version__
    is_shared = True
    keeps_old_bytes = True
    respells_views = True
    can_undo = True

    _RELATIONS = f"""
        SELECT schema_name, table_name, kind, names, types, query, comment IS NOT NULL
        FROM ({_ENTRIES}) JOIN (
            SELECT schema_name, table_name, list(column_name ORDER BY column_index) AS names,
                list(data_type ORDER BY column_index) AS types
            FROM duckdb_columns() WHERE {_HERE} GROUP BY ALL
        ) USING (schema_name, table_name)"""
    _NAMES = f"SELECT schema_name, table_name FROM ({_ENTRIES})"
    _FUNCTIONS = f"SELECT schema_name, function_name FROM duckdb_functions() WHERE {_HERE}"
    _ATTACHED = f"""
        SELECT schema_name, table_name, 'index', index_name FROM duckdb_indexes() WHERE {_HERE}"""
    _LOOSE = r"""
        SELECT DISTINCT unnest(regexp_extract_all(lower(sql), 'collate\W+(no[\w.]+|\w+\.no\w+)', 1))
        FROM (SELECT sql FROM duckdb_tables UNION ALL SELECT sql FROM duckdb_views)"""
    _KEYS = f"""
        SELECT schema_name, table_name, constraint_column_names FROM duckdb_constraints()
        WHERE {_HERE} AND constraint_type = 'PRIMARY KEY'"""
    _ALL_COLUMNS = "*COLUMNS(t.*)"

    def __init__(self, connection: duckdb.DuckDBPyConnection, worker: Executor, label: str) -> None:
        self._worker = worker
        self._connection = connection
        self.label = label
        self.own_name = Path(label).name.partition(".")[0].lower()
        self.has_committed = self.is_new = False
        self.catalog: tuple[str, ...] = ()
        """The name that it is attached under, if a schema has that too: tables then need both."""

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> None:
        self._wait_for(lambda: self._connection.execute(sql, parameters or None))

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        return self._wait_for(lambda: self._connection.execute(sql, parameters or None).fetchall())

    def _wait_for(self, call: Callable[[], T]) -> T:
        """DuckDB does not look for Ctrl-C within a long step, so another thread makes the call."""
        self._require_wanted()
        future = self._worker.submit(call)
        try:
            return future.result()
        except duckdb.Error as error:
            # What follows the first paragraph quotes our SQL, or advises on DuckDB's settings.
            message = re.sub(r"^[\w ]+ Error: ", "", str(error).split("\n\n")[0]).strip()
            raise EngineError(message, _FIXES.get(type(error), "")) from None
        finally:
            while not future.done():
                self._connection.interrupt()
                wait([future], timeout=0.05)

    def cancel(self) -> None:
        super().cancel()
        with suppress(duckdb.Error):  # it has just been closed
            self._connection.interrupt()

    def relations(self) -> dict[str, Relation]:
        found = super().relations()
        return {key: one._replace(place=one.place + self.catalog) for key, one in found.items()}

    def functions(self) -> set[str]:
        """Listing them is slow, and a file that we have just created had none."""
        return set() if self.is_new else super().functions()

    def key(self, name: str) -> str:
        return name.lower().removeprefix("main.")

    def hash_sql(self, values: str) -> str:
        return f"hash({values})"

    def types_of(self, query: str) -> list[object]:
        return [row[1] for row in self.rows(f"DESCRIBE {query}")]

    def hold(self, table: str) -> None:
        """A writer has the whole file to itself."""

    def commit(self) -> None:
        super().commit()
        self.has_committed = True

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.execute("ROLLBACK; BEGIN")
            raise

    def has_narrow_format(self) -> bool:
        """As release 0.1.0 made its files, unless another client's columns may need that."""
        return self.rows(_PLACE)[0][1] == "v1.5.0" and not self.rows(_HAS_NEW_TYPES)

    @contextmanager
    def erasing(self, tables: Collection[str]) -> Iterator[None]:
        """DuckDB clears no block that it frees, so a copy takes the file's place."""
        ((file, version),) = self.rows(_PLACE)
        path = Path(file).resolve()
        if self.has_narrow_format():
            version = _STORAGE_FOR_OVERLOADS if self.rows(_HAS_OVERLOADS) else _STORAGE
        try:
            for left in path.parent.glob(f"{glob.escape(_scratch_prefix(path))}*"):
                shutil.rmtree(left)  # by a killed process; it may be a copy, or a hard link
            if path.stat().st_nlink > 1:
                message = "the file has a hard link, under which the old one would live on"
                raise EngineError(message, "remove the file's other names, and run again")
            with _scratch_file(path) as copy:
                self._copy_to(copy, version)
                yield
                self.execute("COMMIT; CHECKPOINT")
                _give_rights_of(path, copy)
                self._swap(copy, path)
        except OSError as error:
            raise EngineError(error.strerror or str(error), _DISK_FIX) from None

    def _swap(self, copy: Path, path: Path) -> None:
        try:
            copy.replace(path)
        except PermissionError:  # Windows replaces no file that is open, to us or to another
            self.execute(f"{_LEAVE}; DETACH {_COPY}")
            copy.replace(path)
        else:  # the copy is still locked, so nobody has begun a log that closing would remove
            self.execute(f"DETACH {_CATALOG}")

    def _copy_to(self, copy: Path, version: str) -> None:
        """Go on in the copy, in a new transaction."""
        options = f"STORAGE_VERSION {_text(version)}"
        self.execute(f"COMMIT; CHECKPOINT; ATTACH {_text(copy)} AS {_COPY} ({options})")
        try:
            self.execute(f"COPY FROM DATABASE {_CATALOG} TO {_COPY}; USE {_COPY}; BEGIN")
        except EngineError as error:
            fix = "move the other client's table or type that causes this to another file"
            message = f"DuckDB cannot copy the database: {error.message}"
            raise EngineError(message, error.fix or f"{fix}, and run again") from None

    def receive(self, name: str, batches: Iterable["pa.RecordBatch"], change: Change) -> None:
        import pyarrow as pa

        remaining = iter(batches)
        first = next(remaining, None)
        if first is None:
            return
        raised: list[BaseException] = []

        def watched() -> Iterator["pa.RecordBatch"]:
            # DuckDB would turn an exception into text, so the stream ends and it is raised here.
            try:
                yield from chain([first], remaining)
            except (Exception, KeyboardInterrupt) as error:
                raised.append(error)

        reader = pa.RecordBatchReader.from_batches(first.schema, watched())
        # Given the reader itself, DuckDB scans it through pyarrow, which reads ahead without limit.
        self._connection.register(name, reader.__arrow_c_stream__())
        self.apply(change)
        self._connection.unregister(name)
        if raised:
            raise raised[0]


@contextmanager
def connect(db: str, write: bool, memory_limit: str | None, overloads: bool) -> Iterator[Engine]:
    path = Path(db).expanduser().absolute()
    is_new = not path.exists()
    if is_new and not write:
        fix = "build it with `lineage run`, or name yours with --db"
        raise fault("there is no such database", Location(db), fix)
    with ExitStack() as stack:
        spill = f"{path}.tmp" if write else stack.enter_context(tempfile.TemporaryDirectory())
        settings = {"temp_directory": spill, "autoinstall_known_extensions": "false"}
        connection = stack.enter_context(duckdb.connect(config={**settings}))
        engine = DuckDB(connection, stack.enter_context(ThreadPoolExecutor(1)), db)
        if memory_limit:
            engine.execute(f"SET memory_limit = {_text(memory_limit)}")
        try:
            is_new = is_new and _create(engine, path)
            _attach(engine, path, write, "" if path.exists() else _STORAGE)
            if overloads and engine.rows(_PLACE)[0][1] < _STORAGE_FOR_OVERLOADS:
                engine.execute(_LEAVE)
                _attach(engine, path, write, _STORAGE_FOR_OVERLOADS)
            if not write and (name := engine.value(_NAME_IN_VIEWS, [engine.own_name])):
                schemas = {key.partition(".")[0] for key in engine.relation_names()}
                engine.catalog = (name,) if name.lower() in schemas else ()
                engine.execute(_LEAVE)
                _attach(engine, path, write, "", exp.to_identifier(name, quoted=True).sql())
            # Another run may have come between.
            engine.is_new = is_new and not engine.relation_names()
        except (EngineError, OSError) as error:
            raise _cannot_open(db, error) from None
        engine.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        if write:  # nobody can change the file while a reader has it
            engine.execute("BEGIN")
        try:
            yield engine
        finally:
            if engine.is_new and not engine.has_committed:
                with suppress(OSError):
                    _log_of(path).unlink(missing_ok=True)
                    path.unlink()


def _create(engine: Engine, path: Path) -> bool:
    """Put an empty database in place in one step, and say whether another process did not."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _scratch_file(path) as empty:
        options = f"STORAGE_VERSION {_text(_STORAGE)}"
        engine.execute(f"ATTACH {_text(empty)} AS empty ({options}); DETACH empty")
        if not path.exists():  # the log of a database that was deleted after a crash
            _log_of(path).unlink(missing_ok=True)
        try:
            path.hardlink_to(empty)
        except OSError as error:  # without hard links, DuckDB creates the file as it attaches it
            return not isinstance(error, FileExistsError)
    return True


def _scratch_prefix(path: Path) -> str:
    return f".{path.name}.lineage-draft-"


@contextmanager
def _scratch_file(path: Path) -> Iterator[Path]:
    """A place for the file that will take this name, which no other user can read."""
    with tempfile.TemporaryDirectory(prefix=_scratch_prefix(path), dir=path.parent) as folder:
        yield Path(folder, "draft")


def _give_rights_of(path: Path, copy: Path) -> None:
    shutil.copystat(path, copy)  # unlike copymode, with the access control list
    os.utime(copy)  # or a backup would take it for unchanged
    if hasattr(os, "chown"):  # not on Windows
        with suppress(PermissionError):
            os.chown(copy, -1, path.stat().st_gid)
            os.chown(copy, path.stat().st_uid, -1)


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.wal")


def _attach(engine: Engine, path: Path, write: bool, version: str, name: str = _CATALOG) -> None:
    options = "TYPE duckdb" if write else "TYPE duckdb, READ_ONLY"
    before = path.stat() if path.exists() else None
    options += version and f", STORAGE_VERSION {_text(version)}"
    tries_left = _TRIES
    while True:
        try:
            engine.execute(f"ATTACH {_text(path)} AS {name} ({options})")
            break
        except EngineError as error:  # `lineage serve` reads the counts for an instant
            if not (tries_left and "able to open this database in read-only mode" in error.message):
                raise
            tries_left -= not is_reader_leaving(path, 0.1)
    if before and not os.path.samestat(before, path.stat()):
        raise EngineError("it was being used, and has been replaced")
    engine.execute(f"USE {name}.main; DETACH memory")


def _text(value: object) -> str:
    return exp.Literal.string(str(value)).sql("duckdb")


def _cannot_open(db: str, error: EngineError | OSError) -> LineageError:
    reason = error.message if isinstance(error, EngineError) else error.strerror or ""
    if re.search("Could not set lock|file handle conflict|already attached|being used", reason):
        holder = re.search(r"\(PID \d+\)", reason)
        return DatabaseBusy(
            f"another run or program has this database open {holder[0] if holder else ''}".strip(),
            Location(db),
            "wait for it to end, or close it, and try again",
        )
    return fault(
        f"cannot open this database: {reason}",
        Location(db),
        "give --db a DuckDB file, in a folder that you may write to and that has room",
    )
