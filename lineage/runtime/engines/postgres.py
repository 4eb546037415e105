"""PostgreSQL, through psycopg."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import psycopg

from lineage.compiler.abilities import JUDGED_SETTING
from lineage.compiler.changes import Change
from lineage.model import fault
from lineage.runtime.engines.base import Engine, EngineError, Row
from lineage.runtime.engines.postgres_vacuum import rewrite

if TYPE_CHECKING:
    import pyarrow as pa

PATIENCE = 5.0
"""The seconds for which another run is waited for, or whatever holds up an erasure."""
_LOCK = int.from_bytes(b"lineage")
_USUAL_PATH = "nullif(current_setting('search_path'), '')"
_SETTINGS = f"""
    SELECT set_config('search_path', concat_ws(', ', 'public', {_USUAL_PATH}), false);
    SET TimeZone = 'UTC'; SET DateStyle = 'ISO, MDY';
    SET standard_conforming_strings = on; SET extra_float_digits = 1;
    SET tcp_keepalives_idle = 60; SET tcp_keepalives_interval = 10;
    SET client_min_messages = warning; SET {JUDGED_SETTING} = 'on'"""
_KEEPALIVE: dict[str, Any] = {"keepalives_idle": 60, "keepalives_interval": 10}
"""In seconds. By the system's default, a connection that falls silent is waited on for hours."""
_USER_SCHEMA = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
_FIXES: dict[type[psycopg.Error], str] = {
    psycopg.errors.DependentObjectsStillExist: (
        "lineage drops nothing that it did not create: drop that yourself, run again, "
        "and then restore it"
    ),
    psycopg.errors.InsufficientPrivilege: "connect as a role that has this right",
    psycopg.errors.LockNotAvailable: "run again when other clients have ended their transactions",
    psycopg.errors.DiskFull: "free some space on the server, and run again",
}


class PostgreSQL(Engine):
    dialect = "postgres"
    is_shared = True
    keeps_old_bytes = True

    _RELATIONS = f"""
        SELECT n.nspname, c.relname,
            CASE c.relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' ELSE 'table' END,
            array_agg(a.attname::text ORDER BY a.attnum),
            array_agg(format_type(a.atttypid, a.atttypmod) ORDER BY a.attnum),
            CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) ELSE '' END,
            obj_description(c.oid, 'pg_class') IS NOT NULL
        FROM pg_class AS c
        JOIN pg_namespace AS n ON n.oid = c.relnamespace
        JOIN pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
        WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND {_USER_SCHEMA}
        GROUP BY n.nspname, c.relname, c.relkind, c.oid"""
    _NAMES = f"""
        SELECT n.nspname, c.relname
        FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND {_USER_SCHEMA}"""
    _FUNCTIONS = f"""
        SELECT n.nspname, p.proname
        FROM pg_proc AS p JOIN pg_namespace AS n ON n.oid = p.pronamespace WHERE {_USER_SCHEMA}"""
    _ATTACHED = f"""
        SELECT n.nspname, c.relname, kind, name FROM (
            SELECT indrelid, 'index', relname FROM pg_index JOIN pg_class ON oid = indexrelid
            WHERE NOT indisprimary
            UNION ALL SELECT tgrelid, 'trigger', tgname FROM pg_trigger WHERE NOT tgisinternal
            UNION ALL SELECT polrelid, 'policy', polname FROM pg_policy
            UNION ALL SELECT conrelid, 'constraint', conname FROM pg_constraint
            WHERE contype IN ('c', 'f')
        ) AS attached (owner, kind, name)
        JOIN pg_class AS c ON c.oid = owner
        JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE {_USER_SCHEMA}"""
    _ALL_COLUMNS = "t.*"

    def __init__(self, connection: psycopg.Connection[Row]) -> None:
        self._connection = connection
        info = connection.info
        self.version = str(info.server_version)
        self.label = f"postgresql://{info.user}@{info.host}:{info.port}/{info.dbname}"

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> None:
        with self._translated():
            self._connection.execute(sql.encode(), parameters or None)

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        with self._translated():
            return self._connection.execute(sql.encode(), parameters or None).fetchall()

    def receive(self, name: str, batches: Iterable["pa.RecordBatch"], change: Change) -> None:
        from lineage.runtime.engines.postgres_copy import as_csv, staging

        remaining = iter(batches)
        first = next(remaining, None)
        if first is None:
            return
        self.execute(staging(f"{name}_copy", name, first.schema))
        command = f"COPY {name}_copy FROM STDIN (FORMAT csv)".encode()
        with self._translated(), self._connection.cursor().copy(command) as copy:
            for batch in chain([first], remaining):
                copy.write(as_csv(batch))
        self.apply(change)
        self.execute(f"DROP VIEW {name}; DROP TABLE {name}_copy")

    @contextmanager
    def erasing(self, tables: Collection[str]) -> Iterator[None]:
        self.execute("COMMIT")  # VACUUM refuses a transaction, and the lock is the session's
        rewrite(self, tables, PATIENCE)
        self.execute("BEGIN")
        yield
        self.commit()

    def hash_sql(self, values: str) -> str:
        return f"hashtextextended(ROW({values})::text, 0)"

    def hold(self, table: str) -> None:
        self.execute(f"LOCK TABLE {table} IN SHARE ROW EXCLUSIVE MODE")

    def lock(self, write: bool) -> None:
        """Wait a little, since the server needs a moment to notice that a client was killed."""
        function = "pg_advisory_lock" if write else "pg_advisory_lock_shared"
        with self._translated():
            try:
                self._connection.execute(
                    f"SET LOCAL lock_timeout = '{PATIENCE}s'; SELECT {function}({_LOCK})"
                )
            except psycopg.errors.LockNotAvailable:
                message = f"another run or trace is using {self.label}"
                raise fault(message, fix="wait for it to end, and try again") from None

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            if self._connection.broken:
                raise EngineError(
                    f"the connection to {self.label} was lost",
                    "try again; what was not committed has been undone",
                ) from None
            said = filter(None, (error.diag.message_primary, error.diag.message_detail))
            raise EngineError(": ".join(said) or str(error), _FIXES.get(type(error), "")) from None


@contextmanager
def connect(url: str, write: bool, memory_limit: str | None) -> Iterator[Engine]:
    """The server has its own limits on memory, so `memory_limit` does not apply."""
    with closing(_connection(url)) as connection:
        engine = PostgreSQL(connection)
        engine.execute(_SETTINGS)
        if "linux" in engine.value("SELECT version()") and connection.info.server_version >= 140000:
            engine.execute("SET client_connection_check_interval = '500ms'")
        engine.lock(write)
        engine.execute("BEGIN" if write else "BEGIN ISOLATION LEVEL REPEATABLE READ")
        yield engine


def _connection(url: str) -> psycopg.Connection[Row]:
    # With these in a password, libpq would take part of it for the host, and quote that.
    authority, at, _ = url.partition("://")[2].rpartition("@")
    is_in_query = re.fullmatch(
        r"([^@/?]*@)?[^@/?:]*(:\d*)?/[^@?]*\?.*(user|password)=.*", authority
    )
    if "://" not in url or (at and re.search("[@/]", authority) and not is_in_query):
        raise fault("the database URL cannot be read", fix=_URL_FIX)
    try:
        return psycopg.connect(
            url,
            autocommit=True,
            cursor_factory=psycopg.RawCursor,
            prepare_threshold=None,
            client_encoding="UTF8",
            fallback_application_name="lineage",
            **({} if "keepalives" in url else _KEEPALIVE),
        )
    except (psycopg.ProgrammingError, UnicodeError):
        raise fault("the database URL cannot be read", fix=_URL_FIX) from None
    except psycopg.Error as error:
        reason = " ".join(str(error).split("\n")[0].removeprefix("connection failed:").split())
        for secret in re.findall(r"(?<=password=)[^&]+", url) + authority.split(":", 1)[1:]:
            for spelling in filter(None, (secret, unquote(secret))):
                reason = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", reason)
        raise fault(
            f"cannot connect to PostgreSQL: {reason}",
            fix="check the URL, and that the server is running",
        ) from None


_URL_FIX = (
    "write postgresql://user:password@host:port/database; "
    "in a password, write @ as %40, / as %2F and % as %25"
)
